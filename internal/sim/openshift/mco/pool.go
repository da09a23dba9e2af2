package mco

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const master, worker = "master", "worker"

// pool is a MachineConfigPool, and what a pass has found out about it.
type pool struct {
	Spec struct {
		MachineConfigSelector *metav1.LabelSelector `json:"machineConfigSelector"`
		NodeSelector          *metav1.LabelSelector `json:"nodeSelector"`
		MaxUnavailable        *intstr.IntOrString   `json:"maxUnavailable"`
		Paused                bool                  `json:"paused"`
		Configuration         configuration         `json:"configuration"`
	} `json:"spec"`
	Status status `json:"status"`

	object        *unstructured.Unstructured
	members       []machine
	renderFailure string
}

type configuration struct {
	Name   string                   `json:"name,omitempty"`
	Source []corev1.ObjectReference `json:"source,omitempty"`
}

type status struct {
	ObservedGeneration int64         `json:"observedGeneration"`
	Configuration      configuration `json:"configuration"`
	Machines           int           `json:"machineCount"`
	Updated            int           `json:"updatedMachineCount"`
	Ready              int           `json:"readyMachineCount"`
	Unavailable        int           `json:"unavailableMachineCount"`
	Degraded           int           `json:"degradedMachineCount"`
	Conditions         []condition   `json:"conditions"`
}

// condition is not a metav1.Condition: as upstream, its reason may be empty or a sentence.
type condition struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason"`
	Message            string                 `json:"message"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
}

func newPool(object *unstructured.Unstructured) (*pool, error) {
	p := pool{object: object}
	data, err := object.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(data, &p)
	}
	if err != nil {
		return nil, fmt.Errorf("reading MachineConfigPool %s: %w", object.GetName(), err)
	}
	return &p, nil
}

func (p *pool) name() string   { return p.object.GetName() }
func (p *pool) target() string { return p.Spec.Configuration.Name }

// selects is false for an empty selector.
func selects(selector *metav1.LabelSelector, o metav1.Object) bool {
	s, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && !s.Empty() && s.Matches(labels.Set(o.GetLabels()))
}

func (p *pass) pool(name string) *pool {
	if i := slices.IndexFunc(p.pools, func(pool *pool) bool { return pool.name() == name }); i >= 0 {
		return p.pools[i]
	}
	return nil
}

// poolOf returns the one pool in which a node counts: master, else its only custom pool, else worker. With two custom pools it has none.
func (p *pass) poolOf(n machine) *pool {
	matches := slices.DeleteFunc(slices.Clone(p.pools), func(pool *pool) bool { return !selects(pool.Spec.NodeSelector, n) })
	custom := slices.DeleteFunc(slices.Clone(matches), func(pool *pool) bool { return pool.name() == master || pool.name() == worker })
	switch {
	case len(matches) == 0 || len(custom) > 1 || n.Labels[corev1.LabelOSStable] == "windows":
		return nil
	case slices.Contains(matches, p.pool(master)):
		return p.pool(master)
	case len(custom) == 1:
		return custom[0]
	}
	return matches[0]
}

// rollOut is the node loop: it gives the pool's target to as many nodes as its budget allows.
func (p *pass) rollOut(ctx context.Context, pool *pool) error {
	if pool.target() == "" || pool.Spec.Paused || pool.object.GetDeletionTimestamp() != nil {
		return nil
	}
	budget, _ := intstr.GetScaledValueFromIntOrPercent(pool.Spec.MaxUnavailable, len(pool.members), false)
	capacity := max(budget, 1)
	var waiting []machine
	for _, n := range pool.members {
		if n.unavailable() || n.failing() && n.desired() == pool.target() {
			capacity--
		} else if n.desired() != pool.target() {
			waiting = append(waiting, n)
		}
	}
	slices.SortStableFunc(waiting, func(a, b machine) int {
		const last = "\xff"
		return cmp.Or(strings.Compare(cmp.Or(a.Labels[corev1.LabelTopologyZone], last), cmp.Or(b.Labels[corev1.LabelTopologyZone], last)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	for _, n := range waiting[:min(max(capacity, 0), len(waiting))] {
		if err := p.edit(ctx, n, func() { n.set(desiredConfig, pool.target()) }); err != nil {
			return err
		}
	}
	return nil
}

// report writes the pool's status, if that has changed.
func (p *pass) report(ctx context.Context, pool *pool) error {
	next := status{ObservedGeneration: pool.object.GetGeneration(), Configuration: pool.Status.Configuration}
	set := func(kind string, holds bool, reason, message string) {
		c := condition{Type: kind, Status: metav1.ConditionFalse, LastTransitionTime: metav1.Now()}
		if holds {
			c.Status, c.Reason, c.Message = metav1.ConditionTrue, reason, message
		}
		if i := slices.IndexFunc(pool.Status.Conditions, func(old condition) bool { return old.Type == kind && old.Status == c.Status }); i >= 0 {
			c.LastTransitionTime = pool.Status.Conditions[i].LastTransitionTime
		}
		next.Conditions = append(next.Conditions, c)
	}
	if pool.target() != "" {
		reasons := next.count(pool)
		updated := next.Ready == next.Machines && next.Unavailable == 0
		if updated {
			next.Configuration = pool.Spec.Configuration
		}
		set("Updated", updated, "", "All nodes are updated with "+pool.target()+" (simulated)")
		set("Updating", !updated && !pool.Spec.Paused, "", "All nodes are updating to "+pool.target()+" (simulated)")
		set("NodeDegraded", next.Degraded > 0, fmt.Sprintf("%d nodes are reporting degraded status on sync", next.Degraded), strings.Join(reasons, ", "))
	}
	set("RenderDegraded", pool.renderFailure != "", "", pool.renderFailure)
	set("Degraded", next.Degraded > 0 || pool.renderFailure != "", "", "")
	if equality.Semantic.DeepEqual(next, pool.Status) {
		return nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&next)
	if err != nil {
		return err
	}
	pool.object.Object["status"] = fields
	return p.Status().Update(ctx, pool.object)
}

// count tallies the members, and returns why any are degraded.
func (s *status) count(pool *pool) (reasons []string) {
	s.Machines = len(pool.members)
	for _, n := range pool.members {
		if n.done() && n.current() == pool.target() {
			s.Updated++
			if n.healthy() {
				s.Ready++
			}
		}
		if n.unavailable() {
			s.Unavailable++
		}
		if n.failing() {
			s.Degraded++
			reasons = append(reasons, fmt.Sprintf("Node %s is reporting: %q", n.Name, n.Annotations[reasonKey]))
		}
	}
	return reasons
}
