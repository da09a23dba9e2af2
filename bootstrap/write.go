package bootstrap

import (
	"context"
	"maps"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// try is a dry run of one change. It passes over what an earlier object of the set may cure.
func (r *run) try(ctx context.Context, s *step) error {
	after, err := s.wanted, error(nil)
	if !s.unserved && !s.unread && (s.definedBy == nil || s.definedBy.upToDate) {
		after, err = r.send(ctx, s, s.bridge(), []string{metav1.DryRunAll})
	}
	denied := err != nil && strings.Contains(err.Error(), "denied the request")
	switch {
	case isMalformed(err) && !denied, apierrors.IsConflict(err), r.DryRun && err != nil && !apierrors.IsNotFound(err):
		return err
	case r.DryRun && err != nil, r.DryRun && s.crd != nil && s.bridge() != s.wanted:
		s.record(s.wanted)
	case r.DryRun:
		s.record(after)
	}
	return nil
}

// write makes the cluster have the object.
func (r *run) write(ctx context.Context, s *step) error {
	if s.unread {
		if err := r.inspect(ctx, s); err != nil {
			return err
		}
	}
	if s.upToDate {
		s.record(s.live)
		return nil
	}
	after, err := r.send(ctx, s, s.bridge(), nil)
	if err == nil {
		s.record(after)
	}
	return err
}

// record notes what a write did. A later attempt finds nothing to do, which must not hide that.
func (s *step) record(after *unstructured.Unstructured) {
	if s.Action == "" || s.Action == Unchanged {
		s.Action, s.Before = Configured, s.live
		if s.live == nil {
			s.Action = Created
		} else if s.live == after || reflect.DeepEqual(content(s.live), content(after)) {
			s.Action = Unchanged
		}
	}
	s.After, s.live = after, after
}

// content is an object without the bookkeeping, the cluster's or this package's.
func content(u *unstructured.Unstructured) map[string]any {
	u = u.DeepCopy()
	delete(u.Object, "status")
	for _, field := range []string{"resourceVersion", "generation", "managedFields"} {
		unstructured.RemoveNestedField(u.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(u.Object, "metadata", "annotations", HashAnnotation)
	if len(u.GetAnnotations()) == 0 {
		u.SetAnnotations(nil)
	}
	return u.Object
}

func (r *run) send(ctx context.Context, s *step, body *unstructured.Unstructured, dryRun []string) (*unstructured.Unstructured, error) {
	// Another release may write between the check of the version and this. The API server ignores the
	// resourceVersion when it creates, and no object has "1".
	if body.GetAnnotations()[VersionAnnotation] != "" && !r.AllowDowngrade {
		body = body.DeepCopy()
		if body.SetResourceVersion("1"); s.live != nil {
			body.SetResourceVersion(s.live.GetResourceVersion())
		}
	}
	data, err := body.MarshalJSON()
	if err != nil {
		return nil, err
	}
	after, err := s.resource.Patch(ctx, body.GetName(), types.ApplyPatchType, data, metav1.PatchOptions{
		FieldManager: r.FieldManager, Force: new(!r.NoForce), DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict,
	})
	if s.definedBy != nil && (isMalformed(err) || apierrors.IsNotFound(err)) { // this replica or another may just have written its CRD
		return nil, lagging{err}
	}
	if apierrors.IsForbidden(err) && r.orUpdate {
		return r.replace(ctx, s, body.DeepCopy(), dryRun)
	}
	return after, err
}

// replace writes a CRD for an account that may not patch, and keeps what others have added to it.
func (r *run) replace(ctx context.Context, s *step, crd *unstructured.Unstructured, dryRun []string) (*unstructured.Unstructured, error) {
	if crd.SetResourceVersion(""); s.live == nil {
		return s.resource.Create(ctx, crd, metav1.CreateOptions{FieldManager: r.FieldManager, DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
	}
	next := s.live.DeepCopy()
	next.Object["spec"] = crd.Object["spec"]
	next.SetLabels(overlay(next.GetLabels(), crd.GetLabels()))
	next.SetAnnotations(overlay(next.GetAnnotations(), crd.GetAnnotations()))
	webhook := []string{"spec", "conversion", "webhook", "clientConfig"}
	ca, _, _ := unstructured.NestedString(s.live.Object, append(webhook, "caBundle")...)
	found, _, _ := unstructured.NestedFieldNoCopy(next.Object, webhook...)
	if config, ok := found.(map[string]any); ok && config["caBundle"] == nil && ca != "" {
		config["caBundle"] = ca
	}
	return s.resource.Update(ctx, next, metav1.UpdateOptions{FieldManager: r.FieldManager, DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
}

func overlay(under, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}
