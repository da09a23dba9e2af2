package bootstrap

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	clientretry "k8s.io/client-go/util/retry"
)

func (s *step) stored() (versions []string) {
	if s.crd != nil && s.live != nil {
		versions, _, _ = unstructured.NestedStringSlice(s.live.Object, "status", "storedVersions")
	}
	return versions
}

// dropped returns the versions in which objects may be stored, and which the new CRD lacks.
func (s *step) dropped() []string {
	return slices.DeleteFunc(s.stored(), func(v string) bool { return hasVersion(s.crd, v) })
}

func hasVersion(crd *apiextensionsv1.CustomResourceDefinition, name string) bool {
	return slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == name })
}

// needsMigration reports whether objects may be stored in another version than the new CRD's.
func (s *step) needsMigration() bool {
	storage, err := apihelpers.GetCRDStorageVersion(s.crd)
	return err == nil && slices.ContainsFunc(s.stored(), func(v string) bool { return v != storage })
}

// bridge is the object to write first: a CRD keeps its dropped versions until their objects have left them.
func (s *step) bridge() *unstructured.Unstructured {
	dropped := s.dropped()
	if len(dropped) == 0 {
		return s.wanted
	}
	versions, _, _ := unstructured.NestedSlice(s.wanted.Object, "spec", "versions")
	old, _, _ := unstructured.NestedSlice(s.live.Object, "spec", "versions")
	for _, v := range old {
		if v, ok := v.(map[string]any); ok && slices.Contains(dropped, fmt.Sprint(v["name"])) {
			v["storage"] = false
			versions = append(versions, v)
		}
	}
	bridge := s.wanted.DeepCopy()
	_ = unstructured.SetNestedSlice(bridge.Object, versions, "spec", "versions") // asCRD has seen that spec is a map
	return bridge
}

func (r *run) checkStorage(ctx context.Context, s *step) error {
	live, err := asCRD(s.live)
	switch dropped := s.dropped(); {
	case err != nil:
		return err
	case live.Spec.Scope != s.crd.Spec.Scope && s.crd.Spec.Scope != "":
		return fmt.Errorf("%w: its scope is %s, and cannot become %s", ErrStranded, live.Spec.Scope, s.crd.Spec.Scope)
	case len(dropped) > 0 && !r.Migrate:
		return fmt.Errorf("%w: some may be in version %s, which it drops", ErrNeedsMigration, strings.Join(dropped, " and "))
	case !r.Migrate || !s.needsMigration() || hasWebhook(s.crd):
		return nil
	case hasWebhook(live):
		return fmt.Errorf("%w: it drops the conversion webhook that they need: migrate them in a release that still has it", ErrStranded)
	}
	return r.checkFields(ctx, live, s.crd)
}

func hasWebhook(crd *apiextensionsv1.CustomResourceDefinition) bool {
	return crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

// checkFields refuses a migration without a conversion webhook if the new schema lacks a field that an object has.
func (r *run) checkFields(ctx context.Context, live, next *apiextensionsv1.CustomResourceDefinition) error {
	storage, _ := apihelpers.GetCRDStorageVersion(next)
	validation, err := apihelpers.GetSchemaForVersion(next, storage)
	if err != nil || validation == nil || validation.OpenAPIV3Schema == nil {
		return err
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(validation.OpenAPIV3Schema, &props, nil); err != nil {
		return err
	}
	structural, err := structuralschema.NewStructural(&props)
	if err != nil {
		return err
	}
	readable := slices.DeleteFunc(servedVersions(live), func(v string) bool { return !slices.Contains(live.Status.StoredVersions, v) })
	if len(readable) == 0 {
		readable = servedVersions(live)
	}
	for _, version := range readable {
		if err := r.eachStored(ctx, resourceOf(live, version), func(o *unstructured.Unstructured) error {
			if lost := pruning.PruneWithOptions(o.Object, structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}); len(lost) > 0 {
				return fmt.Errorf("%w: %s would lose %s, which version %s lacks: add that, or a conversion webhook", ErrStranded, Object{Unstructured: o}, strings.Join(lost, ", "), storage)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func resourceOf(crd *apiextensionsv1.CustomResourceDefinition, version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: crd.Spec.Group, Version: version, Resource: crd.Spec.Names.Plural}
}

func (r *run) eachStored(ctx context.Context, resource schema.GroupVersionResource, do func(*unstructured.Unstructured) error) error {
	return pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return r.Resource(resource).List(ctx, o)
	}).EachListItem(ctx, metav1.ListOptions{}, func(o runtime.Object) error { return do(o.(*unstructured.Unstructured)) })
}

// migrate rewrites the objects of a CRD that has been written with its bridge, and then takes the bridge away.
func (r *run) migrate(ctx context.Context, s *step) error {
	if !s.needsMigration() {
		return nil
	}
	storage, _ := apihelpers.GetCRDStorageVersion(s.crd)
	if !apihelpers.HasServedCRDVersion(s.crd, storage) {
		return fmt.Errorf("its objects cannot be migrated to version %s, which it does not serve", storage)
	}
	// Nothing shows when every API server has begun to store the new version.
	if err := sleep(ctx, cacheLag); err != nil {
		return err
	}
	resource := resourceOf(s.crd, storage)
	s.Migrated = 0
	if err := r.eachStored(ctx, resource, func(o *unstructured.Unstructured) error {
		s.Migrated++
		return Object{Unstructured: o}.fail(r.rewrite(ctx, s, resource, o))
	}); err != nil {
		return err
	}
	done := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":{"storedVersions":[%q]}}`, s.live.GetResourceVersion(), storage)
	live, err := s.resource.Patch(ctx, s.Object.GetName(), types.MergePatchType, done, metav1.PatchOptions{FieldManager: r.FieldManager}, "status")
	if err != nil {
		return err
	}
	s.live, s.upToDate = live, upToDate(live, s.wanted, r.FieldManager)
	return r.write(ctx, s)
}

// rewrite has the API server store an object again. Entries of managedFields move too: one in a version that is gone breaks server-side apply.
func (r *run) rewrite(ctx context.Context, s *step, resource schema.GroupVersionResource, o *unstructured.Unstructured) error {
	client := r.Resource(resource).Namespace(o.GetNamespace())
	err := clientretry.RetryOnConflict(clientretry.DefaultBackoff, func() error {
		patch := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: o.GetResourceVersion(), ManagedFields: o.GetManagedFields()}}
		for i, entry := range patch.ManagedFields {
			if _, version, _ := strings.Cut(entry.APIVersion, "/"); !hasVersion(s.crd, version) {
				patch.ManagedFields[i].APIVersion = resource.GroupVersion().String()
			}
		}
		data, err := json.Marshal(patch)
		if err == nil {
			_, err = client.Patch(ctx, o.GetName(), types.MergePatchType, data, metav1.PatchOptions{FieldManager: r.FieldManager})
		}
		if apierrors.IsConflict(err) {
			newer, err := client.Get(ctx, o.GetName(), metav1.GetOptions{})
			if err != nil {
				return err
			}
			o = newer
		}
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
