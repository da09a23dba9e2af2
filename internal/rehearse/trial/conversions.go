package trial

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// tryConversions takes the samples, and a derived object in each version, through every other served version and back.
// It calls the conversion webhook itself, so that nothing is stored and no other webhook has a say.
func (s *Session) tryConversions(ctx context.Context) error {
	if s.noManager {
		return nil
	}
	var trips []record.RoundTrip
	for _, crd := range s.release.CRDs {
		served := crd.Served()
		if len(served) < 2 && slices.Contains(served, crd.Stored()) {
			continue
		}
		convert, err := s.converterOf(ctx, crd)
		if err != nil {
			return err
		}
		for _, o := range s.convertible(ctx, crd) {
			from := o.GroupVersionKind().Version
			for _, through := range sets.List(sets.New(served...).Insert(crd.Stored()).Delete(from)) {
				trip := record.RoundTrip{Kind: o.GetKind(), Name: o.GetName(), Derived: o.GetName() == derivedPrefix+"full", From: from, Through: through, Sent: o.Object}
				// A webhook may refuse made-up values. One that fails on a sample has shown that already.
				if trip.Halfway = convert(trip.Sent, through); trip.Halfway != nil {
					trip.Back = convert(trip.Halfway, from)
				}
				if trip.Back != nil {
					trips = append(trips, trip)
				}
			}
		}
	}
	if len(trips) == 0 {
		return context.Cause(ctx)
	}
	w := s.window(record.Converted)
	w.RoundTrips = trips
	return s.add(w)
}

// convertible returns the samples and derived objects of a CRD that the cluster would take, with the defaults that it would give them.
func (s *Session) convertible(ctx context.Context, crd plan.CRD) (objects []manifest.Object) {
	var candidates []manifest.Object
	for _, o := range s.release.Samples {
		if own, isOwn := s.crdOf(o); isOwn && own.Name == crd.Name {
			candidates = append(candidates, o.Copy())
		}
	}
	for _, version := range crd.Served() {
		if o, ok := s.deriveIn(crd, version, crdschema.Full, "full"); ok && s.mayDerive() {
			candidates = append(candidates, o)
		}
	}
	for _, o := range candidates {
		if crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
			o.SetNamespace(s.sampleNamespace())
		}
		o.SetResourceVersion("")
		answer := o.DeepCopy()
		if s.client.Create(ctx, answer, client.DryRunAll) != nil {
			continue
		}
		// The answer has been through the stored version, and may have lost something there.
		answer.SetManagedFields(nil)
		delete(o.Object, "status")
		o.Object = crdschema.Prune(crdschema.Root(crd.CustomResourceDefinition, o.GroupVersionKind().Version).Schema, overlay(answer.Object, o.Object))
		objects = append(objects, o)
	}
	return objects
}

// overlay returns base with each of top's values in its place.
func overlay(base, top map[string]any) map[string]any {
	for key, value := range top {
		below, isMap := base[key].(map[string]any)
		if above, alsoMap := value.(map[string]any); isMap && alsoMap {
			value = overlay(below, above)
		}
		base[key] = value
	}
	return base
}

// converter returns an object in another version of its kind, as the API server would have it, or nil.
type converter func(object map[string]any, version string) map[string]any

func (s *Session) converterOf(ctx context.Context, crd plan.CRD) (converter, error) {
	var live apiextensionsv1.CustomResourceDefinition
	if err := s.client.Get(ctx, client.ObjectKey{Name: crd.Name}, &live); err != nil {
		return nil, err
	}
	api, err := kubernetes.NewForConfig(s.cluster.Config)
	if err != nil {
		return nil, err
	}
	return func(object map[string]any, version string) map[string]any {
		converted := runtime.DeepCopyJSON(object)
		apiVersion := crd.Spec.Group + "/" + version
		if service := conversionService(&live); service != nil {
			converted = callConversion(ctx, api, service, object, apiVersion)
		}
		if converted == nil {
			return nil
		}
		converted["apiVersion"] = apiVersion
		return crdschema.Prune(crdschema.Root(crd.CustomResourceDefinition, version).Schema, converted)
	}, nil
}

// conversionService returns the Service that converts a CRD's objects, or nil.
func conversionService(crd *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.ServiceReference {
	if c := crd.Spec.Conversion; c != nil && c.Webhook != nil && c.Webhook.ClientConfig != nil {
		return c.Webhook.ClientConfig.Service
	}
	return nil
}

// callConversion sends a ConversionReview through the API server's proxy. It returns nil if that gives no object.
func callConversion(ctx context.Context, api kubernetes.Interface, ref *apiextensionsv1.ServiceReference, object map[string]any, apiVersion string) map[string]any {
	service, err := api.CoreV1().Services(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	// The proxy finds a port by its name, if it has one.
	port := strconv.Itoa(int(ptr.Deref(ref.Port, 443)))
	for _, p := range service.Spec.Ports {
		if strconv.Itoa(int(p.Port)) == port {
			port = p.Name
			break
		}
	}
	review := apiextensionsv1.ConversionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "ConversionReview"},
		Request: &apiextensionsv1.ConversionRequest{
			UID: "slipway", DesiredAPIVersion: apiVersion,
			Objects: []runtime.RawExtension{{Object: &unstructured.Unstructured{Object: object}}},
		},
	}
	body, _ := json.Marshal(review) // it holds only JSON's types
	answer, err := api.CoreV1().RESTClient().Post().Namespace(ref.Namespace).Resource("services").Name("https:"+ref.Name+":"+port).
		SubResource("proxy").Suffix(ptr.Deref(ref.Path, "")).SetHeader("Content-Type", "application/json").Body(body).DoRaw(ctx)
	if err != nil || json.Unmarshal(answer, &review) != nil || review.Response == nil || len(review.Response.ConvertedObjects) != 1 {
		return nil
	}
	var converted unstructured.Unstructured
	if converted.UnmarshalJSON(review.Response.ConvertedObjects[0].Raw) != nil {
		return nil
	}
	return converted.Object
}
