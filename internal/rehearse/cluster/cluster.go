// Package cluster is where trials run: a sandbox, or a cluster of the user's. A Cluster says what it
// can do, so that nothing else has to ask which of the two it is.
package cluster

import (
	"context"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/apiproxy"
)

// Cluster is all that a trial needs of one.
type Cluster struct {
	record.Cluster
	Config *rest.Config
	// Kubeconfig and Context reach it from another program. Context is empty for the file's current one.
	Kubeconfig, Context string
	Images              ImageSink
	// Requests is nil without the signal record.Audit.
	Requests RequestSource
	// Faults and History are nil on a user's cluster.
	Faults  FaultSink
	History HistoryTrimmer
	// Footprint is nil in a sandbox, which is thrown away whole.
	Footprint *Footprint
}

// ImageSink takes images for the cluster's nodes to pull.
type ImageSink interface {
	Push(ctx context.Context, ref name.Tag, img v1.Image) error
	PushAsAnyTag(ctx context.Context, repo name.Repository, img v1.Image) error
}

// RequestSource tells of each request that a ServiceAccount makes, until ctx ends.
type RequestSource interface {
	Audit(ctx context.Context, each func(*auditv1.Event)) error
}

// FaultSink has a pod meet a fault, and reports whether the one before has struck.
type FaultSink interface {
	Disturb(ctx context.Context, fault apiproxy.Fault) (hasStruck bool, err error)
}

// HistoryTrimmer deletes all Events, and the cluster's revisions from before its last call.
type HistoryTrimmer interface {
	TrimHistory(ctx context.Context) error
}

// OfSandbox returns a sandbox that will stand in for some APIs.
func OfSandbox(box *sandbox.Sandbox, supplied supply.APIs) *Cluster {
	return &Cluster{
		Cluster:    record.Cluster{Signals: record.Audit, Sandbox: true, Isolated: box.Isolated(), Supplied: supplied},
		Config:     box.Config(),
		Kubeconfig: box.Kubeconfig(),
		Images:     box,
		Requests:   box,
		Faults:     box,
		History:    box,
	}
}

// NewClient returns an administrator's client. It remembers which versions a kind has, so a new one is needed once a CRD has gone.
func (c *Cluster) NewClient() (client.Client, error) {
	return client.New(c.Config, client.Options{Scheme: olm.Scheme()})
}

// Create creates an object through a client. On a shared cluster, it is removed again at the end.
func (c *Cluster) Create(ctx context.Context, api client.Client, o client.Object) error {
	if c.Footprint != nil {
		return c.Footprint.create(ctx, api, o)
	}
	return api.Create(ctx, o)
}
