package deploy

import (
	"context"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm"
)

// owner is whose an object in the cluster is. slipway changes and deletes only its own.
type owner int

const (
	ownedBySlipway owner = iota
	ownedByOLM
	ownedByOthers
)

// reason says why slipway leaves an object of this owner alone.
func (o owner) reason() string {
	if o == ownedByOLM {
		return "OLM manages it"
	}
	return "slipway did not apply it"
}

// olmManagedLabel is on all that OLM has installed. It stays on a CRD after its operator has gone.
const olmManagedLabel = "olm.managed"

// owners tells whose objects are. It reads the cluster's CSVs once, when it is first asked about a CRD.
type owners struct {
	cluster *Client
	// olmCRDs holds the names of the CRDs that a CSV owns.
	olmCRDs map[string]bool
	// csvsHidden is set if the user may not list CSVs.
	csvsHidden bool
}

func (o *owners) of(ctx context.Context, live *unstructured.Unstructured) (owner, error) {
	// OLM comes first, because it takes over what exists and leaves slipway's marks on it.
	managed, err := o.isManagedByOLM(ctx, live)
	switch {
	case err != nil:
		return ownedByOthers, err
	case managed:
		return ownedByOLM, nil
	case slices.ContainsFunc(live.GetManagedFields(), isSlipwaysApply):
		return ownedBySlipway, nil
	}
	return ownedByOthers, nil
}

func isSlipwaysApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == fieldOwner && entry.Operation == metav1.ManagedFieldsOperationApply
}

func (o *owners) isManagedByOLM(ctx context.Context, live *unstructured.Unstructured) (bool, error) {
	if live.GetKind() != crdKind {
		return live.GetLabels()[olm.OwnerLabel] != "", nil
	}
	if o.olmCRDs == nil {
		if err := o.readCSVs(ctx); err != nil {
			return false, fmt.Errorf("looking for operators that OLM has installed: %w", err)
		}
	}
	if o.csvsHidden {
		return live.GetLabels()[olmManagedLabel] != "", nil
	}
	return o.olmCRDs[live.GetName()], nil
}

func (o *owners) readCSVs(ctx context.Context) error {
	o.olmCRDs = map[string]bool{}
	var csvs v1alpha1.ClusterServiceVersionList
	err := o.cluster.Objects.List(ctx, &csvs, olm.Originals())
	o.csvsHidden = apierrors.IsForbidden(err)
	if o.csvsHidden || meta.IsNoMatchError(err) {
		return nil
	}
	for _, csv := range csvs.Items {
		for _, crd := range csv.Spec.CustomResourceDefinitions.Owned {
			o.olmCRDs[crd.Name] = true
		}
	}
	return client.IgnoreNotFound(err)
}
