package controller

import (
	"context"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm"
)

// installed is the CSVs of a namespace, without copies.
type installed []v1alpha1.ClusterServiceVersion

func (c *controllers) csvsIn(ctx context.Context, namespace string) (installed, error) {
	var csvs v1alpha1.ClusterServiceVersionList
	err := c.List(ctx, &csvs, client.InNamespace(namespace), olm.Originals())
	return csvs.Items, err
}

func (all installed) named(name string) *v1alpha1.ClusterServiceVersion {
	return first(all, func(csv *v1alpha1.ClusterServiceVersion) bool { return csv.Name == name })
}

func (all installed) successorOf(csv *v1alpha1.ClusterServiceVersion) *v1alpha1.ClusterServiceVersion {
	return first(all, func(o *v1alpha1.ClusterServiceVersion) bool { return o.Spec.Replaces == csv.Name && o.Name != csv.Name })
}

func (all installed) predecessorOf(csv *v1alpha1.ClusterServiceVersion) *v1alpha1.ClusterServiceVersion {
	return first(all, func(o *v1alpha1.ClusterServiceVersion) bool { return o.Name == csv.Spec.Replaces && o.Name != csv.Name })
}

// walk returns a CSV and those that step leads to from it, each once.
func walk(csv *v1alpha1.ClusterServiceVersion, step func(*v1alpha1.ClusterServiceVersion) *v1alpha1.ClusterServiceVersion) (chain installed) {
	for ; csv != nil && chain.named(csv.Name) == nil; csv = step(csv) {
		chain = append(chain, *csv)
	}
	return chain
}

// lastAfter returns the end of a CSV's chain of successors, which may be itself.
func (all installed) lastAfter(csv *v1alpha1.ClusterServiceVersion) *v1alpha1.ClusterServiceVersion {
	chain := walk(csv, all.successorOf)
	return &chain[len(chain)-1]
}

// chainOf returns a CSV with all that it replaces, and all that replace it.
func (all installed) chainOf(csv *v1alpha1.ClusterServiceVersion) installed {
	return slices.Concat(walk(csv, all.predecessorOf), walk(csv, all.successorOf))
}
