package controller_test

import (
	"slices"
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestCleanInstall(t *testing.T) {
	f := start(t)
	r := f.release(1)
	r.deployment().Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "OPERATOR_CONDITION_NAME", Value: "placeholder"}}
	f.install(r)

	equal(t, "catalog", get[v1alpha1.CatalogSource](f, f.Package).Status.GRPCConnectionState.LastObservedState, "READY")
	sub := get(f, f.Package, func(s *v1alpha1.Subscription) bool {
		return s.Status.State == v1alpha1.SubscriptionStateAtLatest && len(s.Status.Conditions) == 1
	})
	equal(t, "installedCSV", sub.Status.InstalledCSV, f.csv(1))
	equal(t, "the condition that stays", sub.Status.Conditions[0].Reason, v1alpha1.AllCatalogSourcesHealthy)

	plan := f.awaitPlan(1, v1alpha1.InstallPlanPhaseComplete)
	equal(t, "plan", plan.Spec, v1alpha1.InstallPlanSpec{ClusterServiceVersionNames: []string{f.csv(1)}, Approval: "Automatic", Approved: true, Generation: 1})
	equal(t, "Installed", plan.Status.GetCondition(v1alpha1.InstallPlanInstalled).Status, corev1.ConditionTrue)
	var kinds []string
	for _, step := range plan.Status.Plan {
		kinds = append(kinds, step.Resource.Kind)
		equal(t, step.Resource.Kind+" is applied", step.Status == v1alpha1.StepStatusCreated || step.Status == v1alpha1.StepStatusPresent, true)
	}
	equal(t, "steps", kinds, []string{"ClusterServiceVersion", "CustomResourceDefinition", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"})

	csv := get[v1alpha1.ClusterServiceVersion](f, f.csv(1))
	// Whether it has to wait depends on who is faster.
	steps := slices.DeleteFunc(history(csv), func(s string) bool { return s == "Pending/RequirementsNotMet" || s == "Installing/InstallWaiting" })
	equal(t, "history", steps, []string{"Pending/RequirementsUnknown", "InstallReady/AllRequirementsMet", "Installing/InstallSucceeded", "Succeeded/InstallSucceeded"})

	d := get[appsv1.Deployment](f, f.Package)
	equal(t, "owner", d.OwnerReferences[0].UID, csv.UID)
	equal(t, "revisionHistoryLimit", *d.Spec.RevisionHistoryLimit, 1)
	equal(t, "pod annotations", d.Spec.Template.Annotations, csv.Annotations)
	equal(t, "env", d.Spec.Template.Spec.Containers[0].Env, []corev1.EnvVar{{Name: "OPERATOR_CONDITION_NAME", Value: csv.Name}})
	if targets, ok := csv.Annotations["olm.targetNamespaces"]; !ok || targets != "" {
		t.Errorf("want olm.targetNamespaces present and empty: %v", csv.Annotations)
	}
	f.awaitAccess("default", "get", "", "configmaps", true)
	f.awaitAccess("", "watch", "", "namespaces", true)
}

// awaitAccess waits for the API server's verdict on a request of the operator's account.
func (f *fixture) awaitAccess(namespace, verb, group, resource string, allowed bool) {
	f.t.Helper()
	f.await("the verdict on "+verb+" "+resource+" in "+namespace, func() (any, bool) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + f.Namespace + ":manager",
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: group, Resource: resource},
		}}
		f.create(review)
		return review.Status, review.Status.Allowed == allowed
	})
}

func TestPermissionsReachOnlyTheTargets(t *testing.T) {
	f := start(t)
	watched := f.Namespace + "-watched"
	f.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: watched}})
	f.install(f.release(1), watched)

	equal(t, "targets", get[appsv1.Deployment](f, f.Package).Spec.Template.Annotations["olm.targetNamespaces"], watched)
	f.awaitAccess(f.Namespace, "get", "", "configmaps", true)
	f.awaitAccess(watched, "get", "", "configmaps", true)
	f.awaitAccess("default", "list", f.group(), "widgets", true)
	f.awaitAccess("default", "get", "", "configmaps", false)

	must(t, f.Uninstall(f.ctx, f.csv(1)))
	f.awaitAccess(watched, "get", "", "configmaps", false)
}

func TestPlanStopsAtAKindItCannotInstall(t *testing.T) {
	for kind, c := range map[string]struct {
		manifest, message string
		step              v1alpha1.StepStatus
	}{
		"Deployment":     {"{apiVersion: apps/v1, kind: Deployment, metadata: {name: extra}}", "contains invalid data", v1alpha1.StepStatusUnsupportedResource},
		"ServiceMonitor": {"{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: extra}}", "resource not found", v1alpha1.StepStatusUnknown},
	} {
		t.Run(kind, func(t *testing.T) {
			f := start(t)
			r := f.release(1)
			r.others = []string{c.manifest}
			f.offer(r)

			f.awaitProgress(1, refused, c.message, kind+" extra")
			equal(t, "step", f.awaitPlan(1, v1alpha1.InstallPlanPhaseInstalling).Status.Plan[2].Status, c.step)
			f.awaitPhase(1, v1alpha1.CSVPhasePending, v1alpha1.CSVReasonRequirementsNotMet)
			equal(t, "the account exists", f.exists(&corev1.ServiceAccount{ObjectMeta: f.meta("manager")}), false)
		})
	}
}

func TestUnmetRequirements(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*fixture, *release)
		kind   string
		status v1alpha1.StatusReason
	}{
		"minKubeVersion": {func(_ *fixture, r *release) { r.csv.Spec.MinKubeVersion = "99.0.0" }, "ClusterServiceVersion", "PresentNotSatisfied"},
		"native API": {func(_ *fixture, r *release) {
			r.csv.Spec.NativeAPIs = []metav1.GroupVersionKind{{Group: "route.openshift.io", Version: "v1", Kind: "Route"}}
		}, "Route", "NotPresent"},
		"the CRD's kind is taken": {func(f *fixture, r *release) {
			rival := r.crd.DeepCopy()
			rival.Name, rival.Spec.Names.Plural = "rivals."+f.group(), "rivals"
			f.create(rival)
			get(f, rival.Name, func(crd *apiextensionsv1.CustomResourceDefinition) bool { return crd.Status.AcceptedNames.Kind != "" })
		}, "CustomResourceDefinition", "PresentNotAvailable"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			r := f.release(1)
			c.change(f, r)
			f.offer(r)
			f.await("one unmet requirement", func() (any, bool) {
				lacks := f.awaitProgress(1, unmet, "Pending (RequirementsNotMet)").Unmet
				return lacks, len(lacks) == 1 && lacks[0].Kind == c.kind && lacks[0].Status == c.status
			})
		})
	}
}

func TestDeletedDeploymentComesBack(t *testing.T) {
	f := start(t)
	f.install(f.release(1))
	first := get[appsv1.Deployment](f, f.Package)
	f.delete(first)

	get(f, f.Package, func(d *appsv1.Deployment) bool { return d.UID != first.UID })
	steps := history(f.awaitPhase(1, v1alpha1.CSVPhaseSucceeded, v1alpha1.CSVReasonInstallSuccessful))
	if i := slices.Index(steps, "Failed/ComponentUnhealthy"); i < 0 || steps[i+1] != "Pending/NeedsReinstall" {
		t.Errorf("history: %v", steps)
	}
}

func TestRequirementLostAfterSuccess(t *testing.T) {
	f := start(t)
	r := f.release(1)
	f.install(r)
	f.delete(&r.crd)

	steps := history(f.awaitPhase(1, v1alpha1.CSVPhasePending, v1alpha1.CSVReasonRequirementsNotMet))
	equal(t, "history", steps[len(steps)-3:], []string{"Succeeded/InstallSucceeded", "Failed/RequirementsNotMet", "Pending/RequirementsNotMet"})
	equal(t, "unmet", f.awaitProgress(1, unmet).Unmet[0].Name, f.crd())

	f.create(&f.release(1).crd)
	f.awaitProgress(1, done)
}

func TestProgressDeadline(t *testing.T) {
	f := start(t)
	r := f.release(1)
	r.needSettings()
	r.deployment().ProgressDeadlineSeconds = new(int32(1))
	f.offer(r)
	f.awaitProgress(1, stuck, "Failed (InstallCheckFailed)", "progress deadline")

	f.createSettings()
	f.awaitProgress(1, done)
}
