package controller_test

import (
	"strings"
	"testing"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
)

// addGroup adds an OperatorGroup for all namespaces.
func (f *fixture) addGroup(name string) *operatorsv1.OperatorGroup {
	f.t.Helper()
	group := &operatorsv1.OperatorGroup{ObjectMeta: f.meta(name)}
	f.create(group)
	return group
}

// awaitSilence checks that OLM has seen the Subscription, and has neither planned nor complained.
func (f *fixture) awaitSilence() {
	f.t.Helper()
	get(f, f.Package, func(s *v1alpha1.CatalogSource) bool { return s.Status.GRPCConnectionState != nil })
	f.create(f.subscription())
	sub := f.awaitCondition(v1alpha1.SubscriptionCatalogSourcesUnhealthy, v1alpha1.AllCatalogSourcesHealthy)
	equal(f.t, "state", sub.Status.State, "")
	equal(f.t, "conditions", len(sub.Status.Conditions), 1)
	equal(f.t, "plans", f.plans(), nil)
}

func TestSubscriptionBeforeItsGroup(t *testing.T) {
	f := start(t)
	f.publish(f.release(1))
	f.awaitSilence()
	f.awaitProgress(1, refused, "has no OperatorGroup")

	group := f.addGroup("late")
	f.awaitProgress(1, done)

	f.delete(group)
	f.awaitProgress(1, refused, "Failed (NoOperatorGroup)")
}

func TestTwoGroups(t *testing.T) {
	f := start(t)
	crowded := func(want bool) func(*operatorsv1.OperatorGroup) bool {
		return func(g *operatorsv1.OperatorGroup) bool {
			return meta.IsStatusConditionTrue(g.Status.Conditions, "MultipleOperatorGroup") == want
		}
	}
	f.addGroup("first")
	f.addGroup("second")
	f.publish(f.release(1))
	f.awaitSilence()
	f.awaitProgress(1, refused, "2 OperatorGroups")
	get(f, "first", crowded(true))
	f.delete(get(f, "second", crowded(true)))
	get(f, "first", crowded(false))
	f.awaitProgress(1, done)

	third := f.addGroup("third")
	f.awaitProgress(1, refused, "Failed (TooManyOperatorGroups)")
	equal(t, "pods that run on", get[appsv1.Deployment](f, f.Package).Status.ReadyReplicas, 1)
	f.delete(third)
	f.awaitProgress(1, done)
}

func TestUnsupportedInstallMode(t *testing.T) {
	f := start(t)
	r := f.release(1)
	r.supportOnly(v1alpha1.InstallModeTypeSingleNamespace)
	f.offer(r, f.Namespace)

	f.awaitProgress(1, refused, "Failed (UnsupportedOperatorGroup)", "OwnNamespace")
	f.awaitPlan(1, v1alpha1.InstallPlanPhaseComplete)
	equal(t, "the CRD exists", f.exists(&r.crd), true)
	equal(t, "the Deployment exists", f.exists(&appsv1.Deployment{ObjectMeta: f.meta(f.Package)}), false)

	group := get[operatorsv1.OperatorGroup](f, f.Package)
	f.edit(group, func() { group.Spec.TargetNamespaces = []string{"default"} })
	f.awaitProgress(1, done)
}

func TestSubscribeJoinsTheNamespacesGroup(t *testing.T) {
	f := start(t)
	group := f.addGroup("global-operators")
	if err := f.Subscribe(f.ctx, channel, []string{f.Namespace}); err == nil || !strings.Contains(err.Error(), "OperatorGroup global-operators, with other targets") {
		t.Errorf("subscribing for other targets: %v", err)
	}
	f.install(f.release(1))
	must(t, f.Uninstall(f.ctx, f.csv(1)))
	equal(t, "the group stays", f.exists(group), true)
}
