package deploy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/pki"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

// hostService stands for a Deployment's manager while that runs on the host. A Deployment's name may be longer than a Service's, and have dots.
func hostService(deployment string) client.ObjectKey {
	name := "slipway-host-" + strings.ReplaceAll(deployment, ".", "-")
	return client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: strings.TrimRight(name[:min(len(name), validation.DNS1035LabelMaxLength)], "-")}
}

// HostWebhooks are a project's webhooks, pointed at a process of the host.
type HostWebhooks struct {
	// Serving is the certificate that the process must present.
	Serving *pki.Pair

	client         *Client
	service        *corev1.Service
	configurations []manifest.Object
	listener       net.Listener
	socket         string
}

// WebhooksOnHost applies the CRDs and webhook configurations to a sandbox, with every webhook at an address of the host.
func (c *Client) WebhooksOnHost(ctx context.Context, m *Manifests, address string) (*HostWebhooks, error) {
	key := hostService(m.Deployment.Name)
	ca, err := pki.NewCA("slipway-webhooks")
	if err != nil {
		return nil, err
	}
	serving, err := ca.Server(manifest.ServiceHost(key))
	if err != nil {
		return nil, err
	}
	h := &HostWebhooks{Serving: serving, client: c, service: &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Annotations: map[string]string{network.HostAnnotation: "true"}},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 443, TargetPort: intstr.FromInt32(443)}}},
	}}
	for _, o := range m.Objects {
		for _, config := range clientConfigs(o) {
			config.Trust(ca.Cert)
			service := config["service"].(map[string]any)
			service["namespace"], service["name"], service["port"] = key.Namespace, key.Name, int64(443)
		}
		if isAdmission(o) {
			h.configurations = append(h.configurations, o)
		}
	}
	if err := errors.Join(client.IgnoreAlreadyExists(c.Objects.Create(ctx, h.service)), c.Objects.Get(ctx, key, h.service)); err != nil {
		return nil, fmt.Errorf("creating a Service for the webhooks: %w", err)
	}
	if h.listener, h.socket, err = network.ListenAsService(c.Sandbox.Dir, h.service); err == nil {
		go network.Forward(h.listener, func() (net.Conn, error) { return net.Dial("tcp", address) })
		_, err = c.Apply(ctx, append(m.CRDs(), h.configurations...), false)
	}
	if err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// Close removes the webhook configurations, which would otherwise refuse every request.
func (h *HostWebhooks) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if h.listener != nil {
		_, _ = h.listener.Close(), os.Remove(h.socket)
	}
	own, err := h.client.selectOwn(ctx, h.configurations, func(...finding.Finding) {})
	if err == nil {
		_, err = h.client.Delete(ctx, own, false, time.Minute, func(string) {})
	}
	return errors.Join(err, client.IgnoreNotFound(h.client.Objects.Delete(ctx, h.service)))
}

// IsDeployed reports whether the manager runs in the cluster.
func (c *Client) IsDeployed(ctx context.Context, m *Manifests) bool {
	d, err := c.Typed.AppsV1().Deployments(m.Deployment.Namespace).Get(ctx, m.Deployment.Name, metav1.GetOptions{})
	return err == nil && ptr.Deref(d.Spec.Replicas, 1) > 0
}
