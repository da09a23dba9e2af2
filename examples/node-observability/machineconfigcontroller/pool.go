package machineconfigcontroller

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/examples/node-observability/internal/mco"
)

const ignition = `{
	"ignition": {"version": "3.2.0"},
	"systemd": {"units": [{
		"name": "crio.service",
		"dropins": [{"name": "10-mco-profile-unix-socket.conf", "contents": "[Service]\nEnvironment=\"` + CrioUnixSocketEnvString + `\""}]
	}]}
}`

// ensurePool creates or repairs the MachineConfig and then the pool, whose first rendering thus has it.
// A pool's maxUnavailable and paused are its administrator's.
func (r *MachineConfigReconciler) ensurePool(ctx context.Context, c *cluster) error {
	config := cmp.Or(c.config, &mco.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: configName}})
	if err := r.ensure(ctx, config, func() {
		config.Labels = labels.Merge(config.Labels, MachineConfigLabels)
		// Rewriting the same config in other words would reboot every node.
		if !sameJSON(config.Spec.Config.Raw, []byte(ignition)) {
			config.Spec.Config.Raw = []byte(ignition)
		}
	}); err != nil {
		return err
	}
	pool := cmp.Or(c.pools[ProfilingMCPName], &mco.MachineConfigPool{
		ObjectMeta: metav1.ObjectMeta{Name: ProfilingMCPName},
		Spec:       mco.PoolSpec{Configuration: mco.Configuration{Source: []corev1.ObjectReference{{APIVersion: MCAPIVersion, Kind: MCKind, Name: configName}}}},
	})
	return r.ensure(ctx, pool, func() {
		pool.Labels = labels.Merge(pool.Labels, MachineConfigLabels)
		pool.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: maps.Clone(NodeSelectorLabels)}
		pool.Spec.MachineConfigSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: MCRoleLabelName, Operator: metav1.LabelSelectorOpIn, Values: []string{WorkerNodeRoleName, NodeObservabilityNodeRoleName}},
		}}
	})
}

// ensure writes what change does to an object, creating that if it is new.
func (r *MachineConfigReconciler) ensure(ctx context.Context, o client.Object, change func()) (err error) {
	before := o.DeepCopyObject().(client.Object)
	if change(); o.GetUID() == "" {
		err = r.Client.Create(ctx, o)
	} else if !reflect.DeepEqual(before, o) {
		err = r.Client.Patch(ctx, o, changesTo(before))
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", o.GetName(), err)
	}
	return nil
}

// objects returns those of the pool and the MachineConfig that exist, in the order in which to delete them.
func (c *cluster) objects() (all []client.Object) {
	if pool := c.pools[ProfilingMCPName]; pool != nil {
		all = append(all, pool)
	}
	if c.config != nil {
		all = append(all, c.config)
	}
	return all
}

// disown drops the owner references that OpenShift's operator set. With them, a foreground deletion would
// have the garbage collector take the pool from under its nodes. The finalizer cleans up instead.
func (r *MachineConfigReconciler) disown(ctx context.Context, c *cluster) error {
	isResource := func(owner metav1.OwnerReference) bool { return owner.Kind == "NodeObservabilityMachineConfig" }
	for _, o := range c.objects() {
		if err := r.ensure(ctx, o, func() { o.SetOwnerReferences(slices.DeleteFunc(o.GetOwnerReferences(), isResource)) }); err != nil {
			return err
		}
	}
	return nil
}

// removePool deletes the objects once no node needs them. That cannot be undone, so it asks the API server and not only the cache.
func (r *MachineConfigReconciler) removePool(ctx context.Context, c *cluster) error {
	if len(c.objects()) == 0 || !c.isVacated() {
		return nil
	}
	live, err := observe(ctx, r.Client.Live())
	if err != nil || !live.isVacated() {
		return err
	}
	for _, o := range live.objects() {
		if err := r.Client.Delete(ctx, o); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s: %w", o.GetName(), err)
		}
	}
	return nil
}

// sameJSON ignores empty objects, of which Ignition's Go types write many.
func sameJSON(a, b []byte) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(trimmed(x), trimmed(y))
}

func trimmed(value any) any {
	fields, ok := value.(map[string]any)
	if !ok {
		return value
	}
	if maps.DeleteFunc(fields, func(_ string, field any) bool { return trimmed(field) == nil }); len(fields) == 0 {
		return nil
	}
	return fields
}
