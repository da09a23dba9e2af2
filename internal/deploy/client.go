package deploy

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/kubeapi/target"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/sim/certmanager"
)

const (
	fieldOwner   = "slipway"
	pollInterval = 50 * time.Millisecond
	// DefaultTimeout bounds the wait for a rollout or a deletion.
	DefaultTimeout = 3 * time.Minute
)

// Client changes one cluster.
type Client struct {
	*target.Cluster
	Objects client.Client
	Typed   kubernetes.Interface
	// Migrate lets Apply rewrite stored objects, so that a CRD can drop their version.
	Migrate bool
	// Adopt lets Apply change objects that slipway did not apply.
	Adopt bool
	// Confirm is asked before custom resources outside a sandbox are deleted. An error stops that.
	Confirm func(context.Context, []Resource) error
}

// Connect fails if the cluster cannot be reached. ctx is that of the whole command.
func Connect(ctx context.Context, cluster *target.Cluster) (c *Client, err error) {
	if err := cluster.Reach(ctx); err != nil {
		return nil, err
	}
	c = &Client{Cluster: cluster.Bounded(ctx)}
	if c.Objects, err = client.New(c.Config, client.Options{Scheme: olm.Scheme()}); err != nil {
		return nil, err
	}
	c.Typed, err = kubernetes.NewForConfig(c.Config)
	return c, err
}

// Change is what became, or would become, of one object.
type Change struct {
	Object manifest.Object
	// Verb is created, configured, unchanged or deleted.
	Verb string
	// Diff is set by a dry run.
	Diff string
	// Reason is set if the object is left as it is, whatever its manifest says.
	Reason string
}

// String is the line that kubectl would print.
func (c Change) String() string {
	line := qualified(c.Object) + " " + c.Verb
	if c.Reason != "" {
		line += " (" + c.Reason + ")"
	}
	return line
}

func qualified(o manifest.Object) string {
	return strings.ToLower(o.GroupVersionKind().GroupKind().String()) + "/" + o.GetName()
}

// live returns the object as the cluster has it, or nil. It gives o a namespace if it needs one.
func (c *Client) live(ctx context.Context, o manifest.Object) (*unstructured.Unstructured, error) {
	namespaced, err := c.Objects.IsObjectNamespaced(o.Unstructured)
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	if !namespaced {
		o.SetNamespace("")
	} else if o.GetNamespace() == "" {
		o.SetNamespace(metav1.NamespaceDefault)
	}
	found := &unstructured.Unstructured{}
	found.SetGroupVersionKind(o.GroupVersionKind())
	if err == nil {
		err = c.Objects.Get(ctx, client.ObjectKeyFromObject(o), found)
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return found, err
}

// Poll calls check until it has nothing to wait for. A timeout says what that was.
func Poll(ctx context.Context, timeout time.Duration, check func() (waitingFor string, err error)) error {
	for began := time.Now(); ; {
		waitingFor, err := check()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil || waitingFor == "" {
			return err
		}
		if time.Since(began) > timeout {
			return fmt.Errorf("gave up after %s of waiting for %s", timeout, waitingFor)
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(pollInterval+time.Since(began)/20, time.Second)):
		}
	}
}

func (c *Client) hasCertManager() bool {
	_, err := c.Objects.RESTMapper().RESTMapping(schema.GroupKind{Group: certmanager.Group, Kind: "Certificate"})
	return err == nil
}
