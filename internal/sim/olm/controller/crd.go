package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm"
)

var errTooRestrictive = errors.New("updated validation is too restrictive")

func (e execution) applyCRD(ctx context.Context, o *unstructured.Unstructured, csv *v1alpha1.ClusterServiceVersion) (created bool, err error) {
	var crd, current apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &crd); err != nil {
		return false, err
	}
	metav1.SetMetaDataAnnotation(&crd.ObjectMeta, olm.AlongsidePrefix+hash(csv.Namespace, csv.Name), csv.Namespace+"/"+csv.Name)
	err = e.Get(ctx, client.ObjectKeyFromObject(&crd), &current)
	if apierrors.IsNotFound(err) {
		if err := e.Create(ctx, &crd); err != nil {
			return false, err
		}
		return true, e.establish(ctx, &crd)
	}
	if err != nil {
		return false, err
	}
	if err := e.checkUpgrade(ctx, &current, &crd); err != nil {
		return false, err
	}
	// Only CSVs that still exist keep their mark, or a second upgrade to one would seem to have its CRD.
	for key, other := range cameWith(&current) {
		if err := e.Get(ctx, other, &v1alpha1.ClusterServiceVersion{}); err == nil {
			crd.Annotations[key] = other.String()
		} else if !apierrors.IsNotFound(err) {
			return false, err
		}
	}
	crd.Labels = labels.Merge(componentLabels(&current), crd.Labels)
	crd.ResourceVersion = current.ResourceVersion
	return false, e.Update(ctx, &crd)
}

// cameWith returns the CSVs that a CRD came with, by the annotation that names each.
func cameWith(crd client.Object) map[string]client.ObjectKey {
	csvs := map[string]client.ObjectKey{}
	for key, value := range crd.GetAnnotations() {
		if namespace, name, _ := strings.Cut(value, "/"); strings.HasPrefix(key, olm.AlongsidePrefix) && namespace != "" && name != "" {
			csvs[key] = client.ObjectKey{Namespace: namespace, Name: name}
		}
	}
	return csvs
}

// cameOnlyWith reports whether a CRD is still the one of a CSV's predecessor.
func cameOnlyWith(crd *apiextensionsv1.CustomResourceDefinition, csv *v1alpha1.ClusterServiceVersion) bool {
	marks := slices.Collect(maps.Values(cameWith(crd)))
	return slices.Contains(marks, client.ObjectKey{Namespace: csv.Namespace, Name: csv.Spec.Replaces}) && !slices.Contains(marks, client.ObjectKeyFromObject(csv))
}

// checkUpgrade makes upstream's only two checks. Schemas are not compared, and CEL rules not evaluated.
func (e execution) checkUpgrade(ctx context.Context, current, next *apiextensionsv1.CustomResourceDefinition) error {
	converts := next.Spec.Conversion != nil && next.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
	for _, version := range next.Spec.Versions {
		if !version.Served || version.Schema == nil || !apihelpers.HasServedCRDVersion(current, version.Name) {
			continue
		}
		err := e.validateStored(ctx, current, version)
		if converts && errors.Is(err, errTooRestrictive) { // the new webhook may mend them
			e.events.Event(e.plan, corev1.EventTypeWarning, "CRDValidation", err.Error())
		} else if err != nil {
			return fmt.Errorf("error validating existing CRs against new CRD's schema for %q: %w", next.Name, err)
		}
	}
	for _, stored := range current.Status.StoredVersions {
		if !slices.ContainsFunc(next.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == stored }) {
			return fmt.Errorf("risk of data loss updating %q: new CRD removes version %s that is listed as a stored version on the existing CRD", next.Name, stored)
		}
	}
	return nil
}

func (e execution) validateStored(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition, version apiextensionsv1.CustomResourceDefinitionVersion) error {
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, &internal, nil); err != nil {
		return err
	}
	validator, _, err := validation.NewSchemaValidator(&internal)
	if err != nil {
		return err
	}
	var stored unstructured.UnstructuredList
	stored.SetGroupVersionKind(schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind + "List"})
	if err := e.List(ctx, &stored); err != nil {
		return err
	}
	for _, o := range stored.Items {
		if errs := validation.ValidateCustomResource(nil, o.Object, validator); len(errs) > 0 {
			return fmt.Errorf("error validating %s %q: %w: %w", o.GroupVersionKind(), client.ObjectKeyFromObject(&o), errTooRestrictive, errs.ToAggregate())
		}
	}
	return nil
}
