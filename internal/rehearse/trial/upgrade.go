package trial

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// upgrade moves to the stage's release, and waits until that has taken over the samples.
func (s *Session) upgrade(ctx context.Context) error {
	if err := s.prime(ctx); err != nil {
		return err
	}
	s.before = s.readState(ctx, s.now(), nil)
	if err := s.apply(ctx, s.unfitObjects(ctx)); err != nil {
		return err
	}
	return s.settle(ctx, newEvidence(s.since, nil))
}

// read returns a recorded object whole, or nil if it cannot be had.
func (s *Session) read(ctx context.Context, all *record.Activity, key record.Key) *unstructured.Unstructured {
	kind, err := s.client.RESTMapper().KindFor(key.WithVersion(all.Objects[key].Version))
	if err != nil {
		return nil
	}
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(kind)
	if s.client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: key.Name}, live) != nil {
		return nil
	}
	return live
}

// unfitObjects finds objects that the installed release takes, and that lack a field which the next one requires. Nothing is stored.
func (s *Session) unfitObjects(ctx context.Context) (found []record.Unfit) {
	if s.Plan.Via != plan.OLM { // which alone checks the stored objects before an upgrade
		return nil
	}
	for _, crd := range s.Plan.Before(s.release).CRDs {
		o, ok := s.derive(crd, crdschema.Minimal, "minimal")
		if !ok {
			continue
		}
		kind := o.GroupVersionKind()
		newer, isKept := s.release.CRDOf(kind.GroupKind())
		if !isKept || newer.Internal {
			continue
		}
		schema := crdschema.Root(newer.CustomResourceDefinition, kind.Version).Schema
		if schema == nil || lackedField(schema, o.Object) == "" || s.now().LacksDefaults() {
			continue
		}
		// The server's answer has the defaults of the old schema and webhooks.
		if s.client.Create(ctx, o.Unstructured, client.DryRunAll) != nil {
			continue
		}
		if name := lackedField(schema, o.Object); name != "" {
			found = append(found, record.Unfit{Kind: kind.Kind, Version: kind.Version, Field: name})
		}
	}
	return found
}

// lackedField returns the first field that a schema requires and an object lacks, or "".
func lackedField(schema *crdschema.Schema, object map[string]any) string {
	for _, refusal := range crdschema.Validate(schema, object) {
		if refusal.Type == field.ErrorTypeRequired {
			return refusal.Field
		}
	}
	return ""
}
