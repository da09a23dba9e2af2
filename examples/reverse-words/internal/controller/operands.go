package controller

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-dev/slipway/examples/reverse-words/api/v1alpha1"
)

const (
	appLabel      = "app"
	containerName = "reversewords"
	port          = 8080
)

// ManagedBy marks the pods that this operator runs.
var ManagedBy = labels.Set{"app.kubernetes.io/managed-by": "reverse-words"}

func selector(app *v1alpha1.ReverseWordsApp) labels.Set { return labels.Set{appLabel: app.Name} }

func wantedReplicas(app *v1alpha1.ReverseWordsApp) int32 { return max(app.Spec.Replicas, 1) }

// ensureDeployment sets only the fields that the app decides, so that the API server's
// defaults never look like a change.
func (r *Reconciler) ensureDeployment(ctx context.Context, app *v1alpha1.ReverseWordsApp) (*appsv1.Deployment, error) {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: "dp-" + app.Name}}
	_, err := controllerutil.CreateOrPatch(ctx, r.Client, d, func() error {
		if d.CreationTimestamp.IsZero() {
			d.Labels = selector(app)
			d.Spec.Selector = &metav1.LabelSelector{MatchLabels: selector(app)}
			d.Spec.Template.Spec = podSpec()
		}
		d.Spec.Replicas = new(wantedReplicas(app))
		d.Spec.Template.Labels = labels.Merge(d.Spec.Template.Labels, labels.Merge(selector(app), ManagedBy))
		for i := range d.Spec.Template.Spec.Containers {
			if c := &d.Spec.Template.Spec.Containers[i]; c.Name == containerName {
				c.Image = r.Repository + ":" + app.Spec.AppVersion
			}
		}
		return controllerutil.SetControllerReference(app, d, r.Scheme())
	})
	if err != nil {
		return d, fmt.Errorf("ensuring Deployment %s: %w", d.Name, err)
	}
	return d, nil
}

func podSpec() corev1.PodSpec {
	probe := &corev1.Probe{
		ProbeHandler:        corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/health", Port: intstr.FromInt32(port)}},
		InitialDelaySeconds: 5, TimeoutSeconds: 2, PeriodSeconds: 15,
	}
	return corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		// A Service named "app" would otherwise set APP_PORT, which the app reads.
		EnableServiceLinks: new(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name:          containerName,
			Ports:         []corev1.ContainerPort{{Name: containerName, ContainerPort: port}},
			LivenessProbe: probe, ReadinessProbe: probe,
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
				Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
}

func (r *Reconciler) ensureService(ctx context.Context, app *v1alpha1.ReverseWordsApp) error {
	s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: "service-" + app.Name}}
	_, err := controllerutil.CreateOrPatch(ctx, r.Client, s, func() error {
		wanted := corev1.ServicePort{Name: "http", Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromInt32(port)}
		if len(s.Spec.Ports) > 0 {
			wanted.NodePort = s.Spec.Ports[0].NodePort
		}
		s.Labels = labels.Merge(s.Labels, selector(app))
		s.Spec.Type, s.Spec.Selector, s.Spec.Ports = corev1.ServiceTypeLoadBalancer, selector(app), []corev1.ServicePort{wanted}
		return controllerutil.SetControllerReference(app, s, r.Scheme())
	})
	if err != nil {
		return fmt.Errorf("ensuring Service %s: %w", s.Name, err)
	}
	return nil
}
