package controller_test

import (
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	operatorsv2 "github.com/operator-framework/api/pkg/operators/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestUpgradeOverTwoHops(t *testing.T) {
	f := start(t)
	first, second, third := f.release(1), f.release(2), f.release(3)
	first.others = []string{"{apiVersion: v1, kind: ConfigMap, metadata: {name: dropped}}"}
	for _, r := range []*release{first, second, third} {
		r.others = append(r.others, "{apiVersion: v1, kind: Service, metadata: {name: kept}, spec: {ports: [{port: 80}]}}")
	}
	third.csv.Spec.InstallStrategy.StrategySpec.ClusterPermissions[0].Rules[0].Verbs = []string{"watch"}
	f.install(first)
	f.create(f.widget(1))
	deployment, account, service := get[appsv1.Deployment](f, f.Package), get[corev1.ServiceAccount](f, "manager"), get[corev1.Service](f, "kept")

	f.publish(second, third)
	f.awaitProgress(3, done)
	equal(t, "plans", f.plans(), []string{f.csv(1), f.csv(2), f.csv(3)})
	for _, old := range []int{1, 2} {
		equal(t, f.csv(old)+" exists", f.exists(&v1alpha1.ClusterServiceVersion{ObjectMeta: f.meta(f.csv(old))}), false)
	}
	get(f, f.Package, func(s *v1alpha1.Subscription) bool {
		return s.Status.InstalledCSV == f.csv(3) && len(s.Status.Conditions) == 1
	})
	f.awaitGone(&corev1.ConfigMap{ObjectMeta: f.meta("dropped")})
	f.awaitAccess("", "watch", f.group(), "widgets", true)
	f.awaitAccess("", "list", f.group(), "widgets", false)

	now := get[appsv1.Deployment](f, f.Package)
	equal(t, "image", now.Spec.Template.Spec.Containers[0].Image, "example.com/manager:3")
	equal(t, "Deployment", now.UID, deployment.UID)
	equal(t, "account", get[corev1.ServiceAccount](f, "manager").UID, account.UID)
	equal(t, "Service", get[corev1.Service](f, "kept").UID, service.UID)
	equal(t, "the widget exists", f.exists(f.widget(1)), true)
}

// awaitStuck checks what upstream leaves when an upgrade from version 1 to 2 cannot finish.
func (f *fixture) awaitStuck() {
	f.t.Helper()
	f.awaitPhase(1, v1alpha1.CSVPhaseReplacing, v1alpha1.CSVReasonBeingReplaced)
	sub := f.awaitCondition(v1alpha1.SubscriptionResolutionFailed, "ConstraintsNotSatisfiable")
	equal(f.t, "state", sub.Status.State, v1alpha1.SubscriptionStateAtLatest)
	equal(f.t, "installedCSV", sub.Status.InstalledCSV, f.csv(2))
	d := get[appsv1.Deployment](f, f.Package)
	equal(f.t, "image", d.Spec.Template.Spec.Containers[0].Image, "example.com/manager:1")
	equal(f.t, "ready pods", d.Status.ReadyReplicas, 1)
}

func (r *release) changeSelector() {
	r.deployment().Selector.MatchLabels["app"], r.deployment().Template.Labels["app"] = "other", "other"
}

func TestChangedSelector(t *testing.T) {
	f := start(t)
	f.install(f.release(1))
	next := f.release(2)
	next.changeSelector()
	f.publish(next)

	f.awaitProgress(2, refused, "Failed (InstallComponentFailed)", "spec.selector", "immutable")
	f.awaitStuck()

	f.delete(get[appsv1.Deployment](f, f.Package))
	f.awaitProgress(2, done)
	f.awaitCondition(v1alpha1.SubscriptionResolutionFailed, "")
}

func TestChangedSelectorUnderANewName(t *testing.T) {
	f := start(t)
	f.install(f.release(1))
	next := f.release(2)
	next.changeSelector()
	next.csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Name = "renamed"
	f.publish(next)
	f.awaitProgress(2, done)
	f.awaitGone(&appsv1.Deployment{ObjectMeta: f.meta(f.Package)})
}

func TestUpgradeDropsTheInstallMode(t *testing.T) {
	f := start(t)
	f.install(f.release(1))
	next := f.release(2)
	next.supportOnly(v1alpha1.InstallModeTypeOwnNamespace)
	f.publish(next)
	f.awaitProgress(2, refused, "Failed (UnsupportedOperatorGroup)", "AllNamespaces")
	f.awaitStuck()
}

func TestUnreadyReleaseBlocksItsUpgrade(t *testing.T) {
	f := start(t)
	r := f.release(1)
	r.needSettings()
	f.offer(r)
	f.awaitProgress(1, waiting, "Installing (InstallWaiting)", "not available")

	f.publish(f.release(2))
	f.awaitProgress(2, stuck, "cannot start while the old version is unwell", f.csv(1)+" is Installing")
	get(f, f.csv(2), func(csv *v1alpha1.ClusterServiceVersion) bool { return csv.Status.Phase == v1alpha1.CSVPhasePending })

	f.createSettings()
	f.awaitProgress(2, done)
}

func TestOperatorVetoesItsUpgrade(t *testing.T) {
	f := start(t)
	f.install(f.release(1))
	upgradeable := func(status metav1.ConditionStatus, message string) []metav1.Condition {
		return []metav1.Condition{{Type: operatorsv2.Upgradeable, Status: status, Reason: "Test", Message: message, LastTransitionTime: metav1.Now()}}
	}
	condition := get[operatorsv2.OperatorCondition](f, f.csv(1))
	f.edit(condition, func() { condition.Spec.Conditions = upgradeable(metav1.ConditionFalse, "migrating") })
	f.publish(f.release(2))
	f.awaitProgress(2, waiting, "Pending (OperatorConditionNotUpgradeable)", "migrating")

	f.edit(condition, func() { condition.Spec.Overrides = upgradeable(metav1.ConditionUnknown, "undecided") })
	f.awaitProgress(2, waiting, "undecided")
	f.edit(condition, func() { condition.Spec.Overrides = upgradeable(metav1.ConditionTrue, "go ahead") })
	f.awaitProgress(2, done)
}
