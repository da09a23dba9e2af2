package machineconfigcontroller

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ResourcePatchValue is one operation of a JSON Patch.
type ResourcePatchValue struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// label gives the pool's label to the members, and takes it from every other node.
func (r *MachineConfigReconciler) label(ctx context.Context, c *cluster, members sets.Set[string]) error {
	for _, n := range c.nodes {
		if n.has(NodeObservabilityNodeRoleLabelName) == members.Has(n.Name) {
			continue
		}
		op := ResourcePatchValue{Op: "remove", Path: ResourceLabelsPath + "/" + strings.ReplaceAll(NodeObservabilityNodeRoleLabelName, "/", "~1")}
		if members.Has(n.Name) {
			op.Op, op.Value = "add", ""
		}
		patch, err := json.Marshal([]ResourcePatchValue{op})
		if err == nil {
			err = r.Client.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}, client.RawPatch(types.JSONPatchType, patch))
		}
		switch {
		case err == nil:
			r.Log.Info("Changed a node's label", "node", n.Name, "op", op.Op)
		case apierrors.IsNotFound(err), op.Op == "remove" && apierrors.IsInvalid(err): // the node or the label has gone already
		default:
			return fmt.Errorf("labelling node %s: %w", n.Name, err)
		}
	}
	return nil
}
