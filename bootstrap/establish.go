package bootstrap

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

func asCRD(u *unstructured.Unstructured) (*apiextensionsv1.CustomResourceDefinition, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	data, err := u.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return &crd, utiljson.Unmarshal(data, &crd)
}

func servedVersions(crd *apiextensionsv1.CustomResourceDefinition) (names []string) {
	for _, v := range crd.Spec.Versions {
		if v.Served {
			names = append(names, v.Name)
		}
	}
	return names
}

// establish waits until the API server has accepted a CRD's names.
func (r *run) establish(ctx context.Context, s *step) error {
	return poll(ctx, func() (string, error) {
		if done, _ := established(s.live); done {
			return "", nil
		}
		live, err := s.resource.Get(ctx, s.Object.GetName(), metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		s.live, s.After = live, live
		switch done, refusal := established(live); {
		case refusal != nil && s.Action == Configured: // the condition may be about the names that it had
			return "", lagging{refusal}
		case done || refusal != nil:
			return "", refusal
		}
		return "it to be established", nil
	})
}

func established(live *unstructured.Unstructured) (bool, error) {
	crd, err := asCRD(live)
	if err != nil {
		return false, err
	}
	// The condition of a clash stays False once the name is taken back.
	if apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) && reflect.DeepEqual(crd.Spec.Names, crd.Status.AcceptedNames) {
		return true, nil
	}
	if c := apihelpers.FindCRDCondition(crd, apiextensionsv1.NamesAccepted); c != nil && c.Status == apiextensionsv1.ConditionFalse {
		return false, fmt.Errorf("another CRD has its names: %s", c.Message)
	}
	return false, nil
}

// awaitDiscovery waits until clients can find every version of the CRDs.
func (r *run) awaitDiscovery(ctx context.Context, crds []*step) error {
	served := map[schema.GroupVersion]map[string]metav1.APIResource{}
	for _, s := range crds {
		for _, version := range servedVersions(s.crd) {
			gv, kind := schema.GroupVersion{Group: s.crd.Spec.Group, Version: version}, s.crd.Spec.Names.Kind
			if err := poll(ctx, func() (_ string, err error) {
				if _, ok := served[gv][kind]; !ok {
					served[gv], err = r.kinds(ctx, gv)
				}
				if _, ok := served[gv][kind]; ok || err != nil {
					return "", err
				}
				return "discovery to list it in " + gv.String(), nil
			}); err != nil {
				return s.Object.fail(err)
			}
		}
	}
	return nil
}
