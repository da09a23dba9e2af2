package bootstrap

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// inventoryKey holds a JSON array of entries.
const inventoryKey = "objects"

type entry struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// inventory is the ConfigMap that lists what has been applied. An object is listed before it is
// written and until it has been deleted, so that no interruption loses track of one.
type inventory struct {
	step
	current, stale []entry
}

func (r *run) inventoryName() string { return r.Namespace + "/" + r.Inventory }

func (r *run) readInventory(ctx context.Context) (*inventory, error) {
	inv := &inventory{}
	inv.resource = r.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace(r.Namespace)
	inv.Object.Unstructured = &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}
	inv.Object.SetNamespace(r.Namespace)
	inv.Object.SetName(r.Inventory)
	for _, s := range r.steps {
		if s.Object.identity() == inv.Object.identity() {
			return nil, s.Object.fail(errors.New("the inventory has this name: choose another for it"))
		}
		inv.current = append(inv.current, entry{s.Object.kind().Group, s.Object.GetKind(), s.Object.GetNamespace(), s.Object.GetName()})
	}
	if err := r.inspect(ctx, &inv.step); err != nil || inv.live == nil {
		return inv, inv.Object.fail(err)
	}
	listed, _, _ := unstructured.NestedString(inv.live.Object, "data", inventoryKey)
	if err := json.NewDecoder(strings.NewReader(listed)).Decode(&inv.stale); err != nil {
		return nil, inv.Object.fail(fmt.Errorf("it is not an inventory (%w): delete it, or choose another name", err))
	}
	inv.stale = slices.DeleteFunc(inv.stale, func(e entry) bool { return slices.Contains(inv.current, e) })
	return inv, nil
}

func (r *run) list(ctx context.Context, inv *inventory, entries []entry) error {
	data, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	inv.Object.Object["data"] = map[string]any{inventoryKey: string(data)}
	if inv.wanted, err = r.prepared(inv.Object); err != nil {
		return err
	}
	inv.upToDate = upToDate(inv.live, inv.wanted, r.FieldManager)
	return inv.Object.fail(r.write(ctx, &inv.step))
}

// prune deletes what has left the set, in the reverse of its order.
func (r *run) prune(ctx context.Context, inv *inventory) error {
	for _, e := range slices.Backward(inv.stale) {
		result, err := r.remove(ctx, e)
		if err != nil {
			return fmt.Errorf("pruning %s %s: %w", e.Kind, e.Name, err)
		}
		if result.Action != "" && !slices.ContainsFunc(r.removed, func(old Result) bool { return old.Object.identity() == result.Object.identity() }) {
			r.removed = append(r.removed, result)
		}
	}
	return nil
}

// remove leaves alone an object that someone else has made in place of ours, or that has moved to another set.
func (r *run) remove(ctx context.Context, e entry) (Result, error) {
	resource, err := r.anyVersion(ctx, schema.GroupKind{Group: e.Group, Kind: e.Kind})
	if errors.Is(err, ErrUnknownKind) {
		return Result{}, nil
	} else if err != nil {
		return Result{}, err
	}
	client := r.Resource(resource).Namespace(e.Namespace)
	live, err := find(ctx, client, e.Name)
	if live == nil || live.GetAnnotations()[InventoryAnnotation] != r.inventoryName() {
		return Result{}, err
	}
	result := Result{Object: Object{Unstructured: live}, Action: Pruned, Before: live}
	if result.Object.isFoundation() {
		result.Action, result.After = Orphaned, live
	} else if !r.DryRun {
		err = client.Delete(ctx, e.Name, metav1.DeleteOptions{
			Preconditions: metav1.NewUIDPreconditions(string(live.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	if apierrors.IsNotFound(err) {
		err = nil
	}
	return result, err
}
