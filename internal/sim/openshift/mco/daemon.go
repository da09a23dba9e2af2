package mco

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The annotations with which a user steers a node's update.
const (
	// faultAnnotation makes every update fail, with its value as the reason. One that is under way leaves the node cordoned.
	faultAnnotation = "slipway.dev/mco-fault"
	// holdAnnotation set to "true" keeps an update from getting past the cordon.
	holdAnnotation = "slipway.dev/mco-hold"
)

const (
	currentConfig = "machineconfiguration.openshift.io/currentConfig"
	desiredConfig = "machineconfiguration.openshift.io/desiredConfig"
	stateKey      = "machineconfiguration.openshift.io/state"
	reasonKey     = "machineconfiguration.openshift.io/reason"

	done, working, degraded = "Done", "Working", "Degraded"
	// The reasons of a node's Ready condition tell how far its reboot has got.
	rebooting, rebooted, steady = "SimulatedReboot", "SimulatedBoot", "KubeletReady"
)

// machine is a node, as the MCO reads it.
type machine struct{ *corev1.Node }

func (n machine) current() string       { return n.Annotations[currentConfig] }
func (n machine) desired() string       { return n.Annotations[desiredConfig] }
func (n machine) state() string         { return n.Annotations[stateKey] }
func (n machine) set(key, value string) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, key, value) }

func (n machine) done() bool {
	return n.current() != "" && n.current() == n.desired() && n.state() == done
}
func (n machine) failing() bool     { return n.state() == degraded }
func (n machine) unavailable() bool { return !n.healthy() || !n.done() && !n.failing() }

func (n machine) healthy() bool {
	return !n.Spec.Unschedulable && !slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue ||
			(c.Type == corev1.NodeDiskPressure || c.Type == corev1.NodeNetworkUnavailable) && c.Status != corev1.ConditionFalse
	})
}

// ready returns the node's Ready condition, for editing.
func (n machine) ready() *corev1.NodeCondition {
	for i, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return &n.Status.Conditions[i]
		}
	}
	n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue})
	return &n.Status.Conditions[len(n.Status.Conditions)-1]
}

// advance is the daemon: it takes one step towards the node's desired config.
func (p *pass) advance(ctx context.Context, n machine) error {
	if n.current() == "" {
		return p.boot(ctx, n)
	}
	if fault := p.fault(n); fault != "" && (n.state() != working || n.ready().Reason != rebooting) {
		return p.edit(ctx, n, func() { n.enter(degraded, fault) })
	}
	switch stage := n.ready().Reason; {
	case n.state() != working && n.current() == n.desired():
		return p.edit(ctx, n, func() { n.enter(done, "") })
	case n.state() != working:
		return p.edit(ctx, n, func() {
			n.enter(working, "")
			n.Spec.Unschedulable = true
		})
	case n.Annotations[holdAnnotation] == "true":
		return nil
	case stage == rebooting:
		return p.setReady(ctx, n, corev1.ConditionTrue, rebooted)
	case stage != rebooted:
		return p.setReady(ctx, n, corev1.ConditionFalse, rebooting)
	}
	if err := p.setReady(ctx, n, corev1.ConditionTrue, steady); err != nil {
		return err
	}
	return p.edit(ctx, n, func() {
		n.enter(done, "")
		n.Spec.Unschedulable = false
		n.set(currentConfig, n.desired())
	})
}

func (n machine) enter(state, reason string) {
	n.set(stateKey, state)
	n.set(reasonKey, reason)
}

// fault says why the node cannot go on, or returns "".
func (p *pass) fault(n machine) string {
	for _, name := range []string{n.current(), n.desired()} {
		if !p.hasConfig(name) {
			return fmt.Sprintf("machineconfig.machineconfiguration.openshift.io %q not found", name)
		}
	}
	if n.current() != n.desired() {
		return n.Annotations[faultAnnotation]
	}
	return ""
}

// boot gives a new node the config that it would have been installed with.
func (p *pass) boot(ctx context.Context, n machine) error {
	first := p.poolOf(n)
	if first == nil {
		return nil
	}
	if first.name() != master {
		first = p.pool(worker)
	}
	if first == nil || first.target() == "" {
		return nil
	}
	return p.edit(ctx, n, func() {
		n.set(currentConfig, first.target())
		n.set(desiredConfig, first.target())
		n.enter(done, "")
	})
}

// edit writes what change does to a node, if anything. After a failure the node is as it was.
func (p *pass) edit(ctx context.Context, n machine, change func()) error {
	before := n.DeepCopy()
	change()
	if maps.Equal(before.Annotations, n.Annotations) && before.Spec.Unschedulable == n.Spec.Unschedulable {
		return nil
	}
	err := p.Patch(ctx, n.Node, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if err != nil {
		*n.Node = *before
	}
	return err
}

func (p *pass) setReady(ctx context.Context, n machine, status corev1.ConditionStatus, reason string) error {
	c := n.ready()
	if c.Status != status {
		c.LastTransitionTime = metav1.Now()
	}
	c.Status, c.Reason = status, reason
	return p.Status().Update(ctx, n.Node)
}
