package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/operator-framework/api/crds"
	"golang.org/x/sync/errgroup"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const pollInterval = 30 * time.Millisecond

// definitions are upstream's CRDs, the largest first.
var definitions = sync.OnceValue(func() []*apiextensionsv1.CustomResourceDefinition {
	all := []*apiextensionsv1.CustomResourceDefinition{
		crds.ClusterServiceVersion(), crds.Subscription(), crds.CatalogSource(), crds.InstallPlan(),
		crds.OperatorGroup(), crds.OperatorCondition(), crds.Operator(), crds.OLMConfig(),
	}
	for _, crd := range all {
		for _, version := range crd.Spec.Versions {
			dropDescriptions(version.Schema.OpenAPIV3Schema, ownDepth)
		}
	}
	return all
})

func (c *controllers) installCRDs(ctx context.Context) error {
	var all errgroup.Group
	for _, crd := range definitions() {
		all.Go(func() error {
			crd := crd.DeepCopy()
			if c.sandbox.Rehearsal {
				for _, version := range crd.Spec.Versions {
					openUp(version.Schema.OpenAPIV3Schema, ownDepth)
				}
			}
			if err := c.Create(ctx, crd); err != nil {
				return client.IgnoreAlreadyExists(err) // a sandbox that starts again has them
			}
			return c.establish(ctx, crd)
		})
	}
	return all.Wait()
}

// ownDepth is how deep the fields of OLM's own types go. Below are those of pods and the like.
const ownDepth = 4

// dropDescriptions makes a schema smaller below a depth. The API server handles each CRD whole,
// several times over, and these are most of the sandbox's start.
func dropDescriptions(s *apiextensionsv1.JSONSchemaProps, keep int) {
	if keep < 0 {
		s.Description = ""
	}
	for name, property := range s.Properties {
		dropDescriptions(&property, keep-1)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		dropDescriptions(s.Items.Schema, keep)
	}
}

// openUp makes a schema far smaller still: it has no descriptions, and takes any object below a depth. What
// is down there is a Deployment's spec or the like, which the API server validates when OLM makes one of it.
func openUp(s *apiextensionsv1.JSONSchemaProps, keep int) {
	s.Description = ""
	for name, property := range s.Properties {
		if keep <= 0 && property.Type == "object" {
			property = apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
		}
		openUp(&property, keep-1)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		openUp(s.Items.Schema, keep)
	}
}

// establish waits until a CRD is served, then backdates that moment. The API server sleeps two
// seconds before each create on a young CRD, for the sake of peers that the sandbox does not have.
// It does not wait for a CRD whose names are taken; the CSV that needs it says so.
func (c *controllers) establish(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		// Asking discovery costs the server far less than sending a large CRD.
		_ = wait.PollUntilContextTimeout(ctx, pollInterval, retryInterval, false, func(context.Context) (bool, error) { return c.serves(crd), nil })
		if err := c.Get(ctx, client.ObjectKeyFromObject(crd), crd); err != nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
			return apihelpers.IsCRDConditionFalse(crd, apiextensionsv1.NamesAccepted), err
		}
		apihelpers.FindCRDCondition(crd, apiextensionsv1.Established).LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Minute))
		return c.Status().Update(ctx, crd) == nil && c.serves(crd), nil
	})
}

func (c *controllers) serves(crd *apiextensionsv1.CustomResourceDefinition) bool {
	return !slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		_, err := c.RESTMapper().RESTMapping(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, v.Name)
		return v.Served && err != nil
	})
}
