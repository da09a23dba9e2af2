package machineconfigcontroller

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-dev/slipway/examples/node-observability/api/v1alpha2"
	"github.com/slipway-dev/slipway/examples/node-observability/internal/mco"
)

// goal is what a resource asks of the cluster.
type goal struct {
	// wanted is false once the resource is disabled, deleted or has failed.
	wanted bool
	// selected are the nodes to profile, and members those of them that need the pool for it.
	selected []node
	members  sets.Set[string]
	// skipped match the selector, and belong to another pool.
	skipped []string
	// failure is why profiling is taken back.
	failure string
}

func plan(o *resource, c *cluster) goal {
	if hasFailed(o) {
		return goal{failure: meta.FindStatusCondition(o.Status.Conditions, v1alpha2.DebugReady).Message}
	}
	g := goal{wanted: o.Spec.Debug.EnableCrioProfiling && o.DeletionTimestamp == nil, members: sets.New[string]()}
	if !g.wanted || len(o.Spec.NodeSelector) == 0 {
		return g
	}
	selector := labels.SelectorFromValidatedSet(o.Spec.NodeSelector)
	for _, n := range c.nodes {
		switch {
		case !selector.Matches(labels.Set(n.Labels)):
		case !c.canJoin(n):
			g.skipped = append(g.skipped, n.Name)
		case n.degraded() && renderedForPool.MatchString(n.Annotations[mco.DesiredConfig]) && n.has(NodeObservabilityNodeRoleLabelName):
			return goal{failure: fmt.Sprintf("node %s degraded: %s; change the spec to try again", n.Name, n.Annotations[mco.Reason])}
		default:
			if g.selected = append(g.selected, n); !c.workersProfile() {
				g.members.Insert(n.Name)
			}
		}
	}
	return g
}

// hasFailed reports whether this generation has been tried and taken back. Deletion is a new generation.
func hasFailed(o *resource) bool {
	ready := meta.FindStatusCondition(o.Status.Conditions, v1alpha2.DebugReady)
	return ready != nil && ready.Reason == v1alpha2.ReasonFailed && ready.ObservedGeneration == o.Generation
}
