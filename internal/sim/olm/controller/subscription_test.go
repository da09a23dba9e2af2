package controller_test

import (
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/olm"
)

func TestManualApproval(t *testing.T) {
	f := start(t)
	f.publish(f.release(1))
	f.addGroup("all")
	sub := f.subscription()
	sub.Spec.InstallPlanApproval = v1alpha1.ApprovalManual
	f.create(sub)
	approve := func(version int) {
		plan := f.awaitPlan(version, v1alpha1.InstallPlanPhaseRequiresApproval)
		equal(t, "state", f.awaitCondition(v1alpha1.SubscriptionInstallPlanPending, "RequiresApproval").Status.State, v1alpha1.SubscriptionStateUpgradePending)
		f.awaitProgress(version, waiting, "RequiresApproval")
		equal(t, "the CSV exists unapproved", f.exists(&v1alpha1.ClusterServiceVersion{ObjectMeta: f.meta(f.csv(version))}), false)
		f.edit(plan, func() { plan.Spec.Approved = true })
		f.awaitProgress(version, done)
	}

	first := f.awaitPlan(1, v1alpha1.InstallPlanPhaseRequiresApproval)
	f.delete(first)
	get(f, f.Package, func(s *v1alpha1.Subscription) bool {
		return s.Status.InstallPlanRef != nil && s.Status.InstallPlanRef.UID != first.UID
	})
	approve(1)

	f.publish(f.release(2))
	f.awaitPlan(2, v1alpha1.InstallPlanPhaseRequiresApproval)
	equal(t, "the old CSV", get[v1alpha1.ClusterServiceVersion](f, f.csv(1)).Status.Phase, v1alpha1.CSVPhaseSucceeded)
	approve(2)
}

func TestFirstInstallTakesTheHead(t *testing.T) {
	f := start(t)
	f.publish(f.release(1), f.release(2))
	must(t, f.Subscribe(f.ctx, "", nil))
	f.awaitProgress(2, done)
	equal(t, "plans", f.plans(), []string{f.csv(2)})
}

func TestStartingCSVDoesNotPin(t *testing.T) {
	f := start(t)
	f.publish(f.release(1), f.release(2), f.release(3))
	f.addGroup("all")
	sub := f.subscription()
	sub.Spec.StartingCSV = f.csv(2)
	f.create(sub)
	f.awaitProgress(3, done)
	equal(t, "plans", f.plans(), []string{f.csv(2), f.csv(3)})
}

func TestGlobalCatalog(t *testing.T) {
	f := start(t)
	f.addGroup("all")
	sub := f.subscription()
	sub.Spec.CatalogSourceNamespace = olm.GlobalNamespace
	f.create(sub)
	f.awaitProgress(1, stuck, "no operators found from catalog")

	global := *f
	global.Namespace = olm.GlobalNamespace
	global.publish(f.release(1))
	f.awaitProgress(1, done)
}

func TestUnsatisfiableSubscription(t *testing.T) {
	f := start(t)
	f.publish(f.release(1))
	f.addGroup("all")
	sub := f.subscription()
	sub.Spec.Package = "absent"
	f.create(sub)
	for message, change := range map[string]func(*v1alpha1.SubscriptionSpec){
		"in package absent":    func(s *v1alpha1.SubscriptionSpec) { s.Package = "absent" },
		"in channel absent":    func(s *v1alpha1.SubscriptionSpec) { s.Channel = "absent" },
		"with name absent":     func(s *v1alpha1.SubscriptionSpec) { s.StartingCSV = "absent" },
		"from catalog absent":  func(s *v1alpha1.SubscriptionSpec) { s.CatalogSource = "absent" },
		"in namespace default": func(s *v1alpha1.SubscriptionSpec) { s.CatalogSourceNamespace = "default" },
	} {
		f.edit(sub, func() { sub.Spec = f.subscription().Spec; change(sub.Spec) })
		want := refused
		if sub.Spec.CatalogSource == "absent" || sub.Spec.CatalogSourceNamespace == "default" {
			want = stuck
		}
		f.awaitProgress(1, want, "ResolutionFailed", message)
		equal(t, "state", f.awaitCondition(v1alpha1.SubscriptionResolutionFailed, "ConstraintsNotSatisfiable").Status.State, "")
	}
	equal(t, "plans", f.plans(), nil)

	f.edit(sub, func() { sub.Spec = f.subscription().Spec })
	f.awaitProgress(1, done)
	f.awaitCondition(v1alpha1.SubscriptionResolutionFailed, "")
}

func TestCatalogPushedLate(t *testing.T) {
	f := start(t)
	f.list(f.release(1))()
	late := "example.com/late:" + f.Package
	must(t, f.Publish(f.ctx, late))
	must(t, f.Subscribe(f.ctx, channel, nil))
	f.awaitProgress(1, stuck, "cannot be pulled", late)
	f.awaitCondition(v1alpha1.SubscriptionResolutionFailed, "ErrorPreventedResolution")

	f.push(late, func() (v1.Image, error) { return oci.Bare(f.catalog) })
	f.awaitProgress(1, done)
}

func TestBundlePushedLate(t *testing.T) {
	f := start(t)
	push := f.list(f.release(1))
	f.publish()
	must(t, f.Subscribe(f.ctx, channel, nil))
	sub := f.awaitCondition(v1alpha1.SubscriptionBundleUnpacking, "UnpackingInProgress")
	equal(t, "the image is named", strings.Contains(sub.Status.GetCondition(v1alpha1.SubscriptionBundleUnpacking).Message, "example.com/bundles:"+f.csv(1)), true)
	push()
	f.awaitProgress(1, done)
}

// An edit between the making of a plan and the note of it in the status must not orphan the CSV.
func TestSubscriptionEditedWhileItResolves(t *testing.T) {
	f := start(t)
	f.offer(f.release(1))
	sub := get[v1alpha1.Subscription](f, f.Package)
	for n := 1; sub.Status.InstalledCSV == ""; n++ {
		if c := sub.Status.GetCondition(v1alpha1.SubscriptionResolutionFailed); strings.Contains(c.Message, "not referenced") || n > 20000 {
			t.Fatalf("after %d edits: %+v", n, sub.Status)
		}
		f.edit(sub, func() { sub.Annotations = map[string]string{"edit": strings.Repeat("x", 1+n%2)} })
	}
	f.awaitProgress(1, done)
	equal(t, "plans", f.plans(), []string{f.csv(1)})
}
