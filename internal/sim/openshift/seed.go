package openshift

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

//go:embed seed.yaml
var seedManifests []byte

// minorOffset is how far the minor version of OpenShift 4 is behind that of its Kubernetes.
const minorOffset = 13

// seed creates the objects of a new cluster, and keeps those of an earlier start as their user left them.
func (s *simulator) seed(ctx context.Context) error {
	info, err := discovery.NewDiscoveryClientForConfigOrDie(s.Config).ServerVersion()
	if err != nil {
		return err
	}
	release := fmt.Appendf(nil, "4.%d.0", version.MustParse(info.GitVersion).Minor()-minorOffset)
	objects, err := manifest.ParseObjects("seed.yaml", bytes.ReplaceAll(seedManifests, []byte("OPENSHIFT_VERSION"), release))
	if err != nil {
		return err
	}
	var all errgroup.Group
	for _, o := range objects {
		all.Go(func() error {
			status := o.Object["status"]
			o.SetAnnotations(map[string]string{node.SimulatedAnnotation: "true"})
			if err := s.Create(ctx, o.Unstructured); err != nil || status == nil || o.Object["status"] != nil {
				return client.IgnoreAlreadyExists(err)
			}
			o.Object["status"] = status
			return s.Status().Update(ctx, o.Unstructured)
		})
	}
	all.Go(func() error { return s.seedConstraints(ctx) })
	return all.Wait()
}
