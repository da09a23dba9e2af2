package trial

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// upgrade moves to the stage's release, and waits until that has taken over the samples.
func (s *Session) upgrade(ctx context.Context) error {
	before := s.podTemplates(ctx)
	if err := s.apply(ctx, s.unfitObjects(ctx)); err != nil {
		return err
	}
	if err := s.settle(ctx, newEvidence(s.since, nil)); err != nil || s.hasShownTooLittle() {
		return err
	}
	after := s.podTemplates(ctx)
	w := s.window(record.Compared)
	for _, key := range slices.SortedFunc(maps.Keys(after), record.Key.Compare) {
		if t := after[key]; before[key].After != nil {
			t.Before = before[key].After
			w.Templates = append(w.Templates, t)
		}
	}
	return s.add(w)
}

// podTemplates returns those of the workloads that the samples own, each as its After.
func (s *Session) podTemplates(ctx context.Context) map[record.Key]record.Template {
	all, templates := s.recorder.Snapshot(), map[record.Key]record.Template{}
	for _, owner := range s.samples {
		for _, key := range all.Owned(owner.UID) {
			if key.Group != "apps" || !slices.Contains([]string{"deployments", "statefulsets", "daemonsets"}, key.Resource) {
				continue
			}
			if live := s.read(ctx, all, key); live != nil {
				content, _, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", "template")
				templates[key] = record.Template{Workload: key, Owner: owner.object.GetKind(), After: content}
			}
		}
	}
	return templates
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
