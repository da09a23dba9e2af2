package controller_test

import (
	"testing"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	operatorsv2 "github.com/operator-framework/api/pkg/operators/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/target"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/olm/manage"
	"github.com/slipway-dev/slipway/internal/sim/olm/controller"
)

func TestWhatUninstallRemovesAndLeaves(t *testing.T) {
	f := start(t)
	r := f.release(1)
	ship := func(texts ...string) (objects []client.Object) {
		for _, text := range texts {
			r.others, objects = append(r.others, text), append(objects, f.object(text))
		}
		return objects
	}
	removed := append(ship(
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: shipped}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: shipped}}",
		"{apiVersion: v1, kind: Service, metadata: {name: shipped}, spec: {ports: [{port: 80}]}}",
		"{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: shipped}, spec: {podSelector: {}}}",
	),
		&v1alpha1.Subscription{ObjectMeta: f.meta(f.Package)}, &v1alpha1.CatalogSource{ObjectMeta: f.meta(f.Package)},
		&operatorsv1.OperatorGroup{ObjectMeta: f.meta(f.Package)}, &v1alpha1.ClusterServiceVersion{ObjectMeta: f.meta(f.csv(1))},
		&operatorsv2.OperatorCondition{ObjectMeta: f.meta(f.csv(1))},
		&appsv1.Deployment{ObjectMeta: f.meta(f.Package)}, &corev1.ServiceAccount{ObjectMeta: f.meta("manager")})
	left := append(ship(
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: shipped}}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: shipped}}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "+f.Package+"}}",
		"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: "+f.Package+"}, value: 1}",
	), &r.crd, f.widget(1))
	f.install(r)
	f.create(f.widget(1))
	for _, o := range removed {
		equal(t, o.GetName()+" is installed", f.exists(o), true)
	}

	must(t, f.Uninstall(f.ctx, f.csv(1), "never-installed"))
	f.awaitGone(removed...)
	owned := client.MatchingLabels(olm.OwnerLabels(f.Namespace, f.csv(1)))
	for _, list := range []client.ObjectList{&rbacv1.RoleList{}, &rbacv1.RoleBindingList{}, &rbacv1.ClusterRoleList{}, &rbacv1.ClusterRoleBindingList{}} {
		f.await("generated roles to go", func() (any, bool) {
			must(t, f.Client.List(f.ctx, list, owned))
			return list, meta.LenList(list) == 0
		})
	}
	for _, o := range left {
		if !f.exists(o) {
			t.Errorf("removed: %v", o)
		}
	}

	f.publish()
	must(t, f.Subscribe(f.ctx, channel, nil))
	f.awaitProgress(1, done)
}

func TestDeletingTheSubscriptionLeavesTheOperator(t *testing.T) {
	f := start(t)
	f.install(f.release(1))
	plan := f.awaitPlan(1, v1alpha1.InstallPlanPhaseComplete)
	f.delete(f.subscription())
	f.awaitGone(plan)
	csv := f.awaitPhase(1, v1alpha1.CSVPhaseSucceeded, v1alpha1.CSVReasonInstallSuccessful)

	f.create(f.subscription())
	f.awaitProgress(1, refused, "not referenced by a subscription")
	f.delete(csv)
	f.awaitProgress(1, done)
}

// A slow pass may end after the Subscription that it read was deleted and made again.
func TestALateStatusMissesANewSubscriptionOfTheSameName(t *testing.T) {
	f := start(t)
	old := f.subscription()
	f.create(old)
	get(f, f.Package, func(edited *v1alpha1.Subscription) bool { return edited.ResourceVersion != old.ResourceVersion })
	late := v1alpha1.SubscriptionStatus{InstalledCSV: f.csv(1), LastUpdated: old.CreationTimestamp}
	edited := old.DeepCopy()
	must(t, controller.PutStatus(f.ctx, f.Client, edited, late))
	equal(t, "installedCSV of an edited Subscription", edited.Status.InstalledCSV, f.csv(1))

	f.delete(old)
	must(t, controller.PutStatus(f.ctx, f.Client, old, late))
	f.create(f.subscription())
	equal(t, "refused", controller.PutStatus(f.ctx, f.Client, old, late) != nil, true)
	equal(t, "installedCSV of the new one", get[v1alpha1.Subscription](f, f.Package).Status.InstalledCSV, "")
}

func TestDeletingThePlanAndThenTheCSV(t *testing.T) {
	f := start(t)
	f.install(f.release(1))
	get(f, f.Package, func(s *v1alpha1.Subscription) bool { return s.Status.InstalledCSV != "" })
	f.delete(f.awaitPlan(1, v1alpha1.InstallPlanPhaseComplete))
	f.awaitCondition(v1alpha1.SubscriptionInstallPlanMissing, v1alpha1.ReferencedInstallPlanNotFound)
	f.awaitProgress(1, done)

	f.delete(get[v1alpha1.ClusterServiceVersion](f, f.csv(1)))
	sub := get(f, f.Package, func(s *v1alpha1.Subscription) bool { return s.Status.State == v1alpha1.SubscriptionStateUpgradePending })
	equal(t, "installedCSV", sub.Status.InstalledCSV, f.csv(1))
	equal(t, "plans", f.plans(), nil)
	f.awaitProgress(1, refused, "never installs it again for the same Subscription")
}

func TestFailingPlanDoesNotBringItsCSVBack(t *testing.T) {
	f := start(t)
	r := f.release(1)
	r.others = []string{"{apiVersion: apps/v1, kind: Deployment, metadata: {name: extra}}"}
	f.offer(r)
	f.awaitProgress(1, refused, "invalid data")

	csv := get[v1alpha1.ClusterServiceVersion](f, f.csv(1))
	f.delete(csv)
	f.awaitProgress(1, refused, "error getting csv")
	equal(t, "the CSV exists", f.exists(csv), false)
}

// meddler is a reporter that does something just before each step.
type meddler func(title string)

func (m meddler) Note(...finding.Finding) {}
func (m meddler) Do(title string, run func(func(string)) error) error {
	m(title)
	return run(func(string) {})
}

func TestCleanupTakesAnUpgradeThatBeganAfterItLooked(t *testing.T) {
	f := start(t)
	f.install(f.release(1))
	cluster, err := deploy.Connect(f.ctx, &target.Cluster{Config: f.box.Config()})
	must(t, err)
	m, err := manage.New(cluster, f.Namespace, time.Minute, meddler(func(string) {
		f.publish(f.release(2))
		f.awaitProgress(2, done)
	}))
	must(t, err)
	_, err = m.Cleanup(f.ctx, f.Package, manage.Removal{})
	must(t, err)
	equal(t, "the new CSV exists", f.exists(&v1alpha1.ClusterServiceVersion{ObjectMeta: f.meta(f.csv(2))}), false)
}
