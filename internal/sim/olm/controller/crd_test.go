package controller_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// limitSize makes the release's schema refuse a widget above size 5.
func (r *release) limitSize() *release {
	r.crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["size"] = apiextensionsv1.JSONSchemaProps{Type: "integer", Maximum: new(5.0)}
	return r
}

// expirePlan spares the test the minute for which the plan of version 2 is retried.
func (f *fixture) expirePlan() {
	f.t.Helper()
	plan := f.awaitPlan(2, v1alpha1.InstallPlanPhaseInstalling)
	patch := client.MergeFrom(plan.DeepCopy())
	plan.Status.StartTime = new(metav1.NewTime(time.Now().Add(-time.Hour)))
	must(f.t, f.Client.Status().Patch(f.ctx, plan, patch))
	f.awaitPlan(2, v1alpha1.InstallPlanPhaseFailed)
}

func TestCRDDropsAStoredVersion(t *testing.T) {
	f := start(t)
	f.install(f.release(1))
	next := f.release(2)
	next.crd.Spec.Versions[0].Name, next.csv.Spec.CustomResourceDefinitions.Owned[0].Version = "v2", "v2"
	f.publish(next)
	f.awaitProgress(2, refused, "risk of data loss", "removes version v1")

	f.expirePlan()
	f.awaitProgress(2, refused, "risk of data loss")
	f.awaitCondition(v1alpha1.SubscriptionInstallPlanFailed, "InstallComponentFailed")
	f.awaitStuck()
	for _, r := range f.awaitPhase(2, v1alpha1.CSVPhasePending, v1alpha1.CSVReasonRequirementsNotMet).Status.RequirementStatus {
		equal(t, r.Kind, r.Status, v1alpha1.RequirementStatusReasonPresentNotSatisfied)
	}
	equal(t, "version", get[apiextensionsv1.CustomResourceDefinition](f, f.crd()).Spec.Versions[0].Name, "v1")
}

func TestCRDStopsServingAStoredVersion(t *testing.T) {
	f := start(t)
	f.install(f.release(1))
	next := f.release(2)
	next.crd.Spec.Versions = append(next.crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{Name: "v1", Schema: next.crd.Spec.Versions[0].Schema})
	next.crd.Spec.Versions[0].Name, next.csv.Spec.CustomResourceDefinitions.Owned[0].Version = "v2", "v2"
	f.publish(next)
	f.awaitProgress(2, done)
	equal(t, "stored versions", get[apiextensionsv1.CustomResourceDefinition](f, f.crd()).Status.StoredVersions, []string{"v1", "v2"})
}

func TestCRDRefusesAnExistingObject(t *testing.T) {
	f := start(t)
	f.install(f.release(1))
	widget := f.widget(9)
	f.create(widget)
	f.publish(f.release(2).limitSize())
	f.awaitProgress(2, refused, "too restrictive", f.Namespace+"/sample", "size")
	f.awaitPhase(1, v1alpha1.CSVPhaseReplacing, v1alpha1.CSVReasonBeingReplaced)
	f.awaitPhase(2, v1alpha1.CSVPhasePending, v1alpha1.CSVReasonRequirementsNotMet)

	// The plan is still being retried.
	f.edit(widget, func() { widget.Object["size"] = int64(5) })
	f.awaitProgress(2, done)
}

func TestCRDForgetsCSVsThatHaveGone(t *testing.T) {
	f := start(t)
	f.install(f.release(1))
	f.publish(f.release(2), f.release(3))
	f.awaitProgress(3, done)
	var marks []string
	for key, value := range get[apiextensionsv1.CustomResourceDefinition](f, f.crd()).Annotations {
		if strings.HasPrefix(key, "operatorframework.io/installed-alongside-") {
			marks = append(marks, strings.TrimPrefix(value, f.Namespace+"/"))
		}
	}
	equal(t, "marks", slices.Sorted(slices.Values(marks)), []string{f.csv(2), f.csv(3)})
}
