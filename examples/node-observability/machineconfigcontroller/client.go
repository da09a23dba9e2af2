package machineconfigcontroller

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-dev/slipway/examples/node-observability/api/v1alpha2"
	"github.com/slipway-dev/slipway/examples/node-observability/internal/mco"
)

// AddToScheme registers the kinds that the reconciler uses. It has its own types for the MCO's, so the scheme must have no others for them.
func AddToScheme(s *runtime.Scheme) error {
	return errors.Join(corev1.AddToScheme(s), v1alpha2.AddToScheme(s), mco.AddToScheme(s))
}

// Client is all that the reconciler does to a cluster. It has no Update, which would drop the fields that it does not know.
type Client interface {
	// Reader reads the cache, and Live the API server.
	client.Reader
	Live() client.Reader
	client.StatusClient
	Create(context.Context, client.Object, ...client.CreateOption) error
	Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error
	Delete(context.Context, client.Object, ...client.DeleteOption) error
}

// NewClient returns a manager's client as a Client.
func NewClient(m manager.Manager) Client { return managerClient{m.GetClient(), m.GetAPIReader()} }

type managerClient struct {
	client.Client
	live client.Reader
}

func (c managerClient) Live() client.Reader { return c.live }
