package machineconfigcontroller

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/examples/node-observability/internal/mco"
)

// cluster is what one pass has read.
type cluster struct {
	nodes []node
	pools map[string]*mco.MachineConfigPool
	// config is this operator's, or nil.
	config *mco.MachineConfig
	// profiling holds the names of the configs that turn profiling on.
	profiling map[string]bool
}

func observe(ctx context.Context, from client.Reader) (*cluster, error) {
	var nodes metav1.PartialObjectMetadataList
	var configs mco.MachineConfigList
	var pools mco.MachineConfigPoolList
	nodes.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NodeList"))
	// Rendered configs are large, and only read here.
	if err := errors.Join(from.List(ctx, &nodes), from.List(ctx, &pools), from.List(ctx, &configs, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, err
	}
	c := &cluster{pools: map[string]*mco.MachineConfigPool{}, profiling: map[string]bool{}}
	for _, n := range nodes.Items {
		c.nodes = append(c.nodes, node{n.ObjectMeta})
	}
	slices.SortFunc(c.nodes, func(a, b node) int { return strings.Compare(a.Name, b.Name) })
	for _, pool := range pools.Items {
		c.pools[pool.Name] = &pool
	}
	for _, config := range configs.Items {
		if c.profiling[config.Name] = bytes.Contains(config.Spec.Config.Raw, []byte(CrioUnixSocketEnvString)); config.Name == configName {
			c.config = config.DeepCopy()
		}
	}
	return c, nil
}

// node is read by its own annotations. A pool's counts are stale after a change of labels, and include nodes that are no concern here.
type node struct{ metav1.ObjectMeta }

func (n node) has(label string) bool {
	_, ok := n.Labels[label]
	return ok
}

var renderedForPool = regexp.MustCompile(`^rendered-` + ProfilingMCPName + `-[0-9a-f]{32}$`)

// needsPool reports whether the node would degrade if the pool went, and its rendered configs with it.
func (n node) needsPool() bool {
	return n.has(NodeObservabilityNodeRoleLabelName) || renderedForPool.MatchString(n.Annotations[mco.CurrentConfig]) || renderedForPool.MatchString(n.Annotations[mco.DesiredConfig])
}

func (n node) degraded() bool {
	return n.Annotations[mco.State] == "Degraded" || n.Annotations[mco.State] == "Unreconcilable"
}

func (c *cluster) isProfiled(n node) bool {
	return c.profiling[n.Annotations[mco.CurrentConfig]] && c.profiling[n.Annotations[mco.DesiredConfig]]
}

// workersProfile reports whether the workers' own configuration turns profiling on, as OpenShift's stock one does.
func (c *cluster) workersProfile() bool {
	worker := c.pools[WorkerNodeMCPName]
	return worker != nil && c.profiling[worker.Spec.Configuration.Name]
}

// canJoin reports whether the MCO would move a node from the worker pool to this operator's, and back.
func (c *cluster) canJoin(n node) bool {
	for name, pool := range c.pools {
		selector, err := metav1.LabelSelectorAsSelector(pool.Spec.NodeSelector)
		if name != WorkerNodeMCPName && name != ProfilingMCPName && err == nil && !selector.Empty() && selector.Matches(labels.Set(n.Labels)) {
			return false
		}
	}
	return n.has(WorkerNodeRoleLabelName) && n.Labels[corev1.LabelOSStable] != "windows"
}

// isVacated reports whether the pool can go: no node needs it, and the MCO has seen them leave.
func (c *cluster) isVacated() bool {
	pool := c.pools[ProfilingMCPName]
	return !slices.ContainsFunc(c.nodes, node.needsPool) && (pool == nil || pool.Status.MachineCount == 0)
}

// obstacle says what keeps a pool from updating its nodes, or returns "".
func (c *cluster) obstacle(name string) string {
	pool := c.pools[name]
	if pool == nil {
		return ""
	}
	if pool.Spec.Paused {
		return "MachineConfigPool " + name + " is paused"
	}
	for _, condition := range pool.Status.Conditions {
		if condition.Type == "RenderDegraded" && condition.Status == metav1.ConditionTrue && pool.Status.ObservedGeneration == pool.Generation {
			return "MachineConfigPool " + name + " is degraded: " + condition.Message
		}
	}
	return ""
}
