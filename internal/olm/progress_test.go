package olm_test

import (
	"strings"
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/slipway-dev/slipway/internal/olm"
)

// These are states that upstream OLM shows, and that the sandbox's skips or passes too quickly to
// catch. The tests of package controller cover the client in all the others.
func TestProgressThroughUpstreamsPassingStates(t *testing.T) {
	for name, c := range map[string]struct {
		history             string // of the CSV, as phase/reason
		planFailed          bool
		oldRemains          bool
		done, refused, busy bool
		status              string
	}{
		"between two failed attempts":  {history: "Failed/InstallComponentFailed Pending/NeedsReinstall InstallReady/AllRequirementsMet", refused: true, status: "Failed (InstallComponentFailed)"},
		"past a failed attempt":        {history: "Failed/InstallComponentFailed Pending/NeedsReinstall Installing/InstallWaiting", status: "Installing (InstallWaiting)"},
		"after its group was mended":   {history: "Failed/TooManyOperatorGroups Pending/RequirementsUnknown", busy: true, status: "Pending (RequirementsUnknown)"},
		"while a pod restarts":         {history: "Succeeded/InstallSucceeded Failed/ComponentUnhealthy", status: "Failed (ComponentUnhealthy)"},
		"before the old CSV has gone":  {history: "Succeeded/InstallSucceeded", oldRemains: true, busy: true, status: "op.v1 is still there"},
		"after the old CSV has gone":   {history: "Succeeded/InstallSucceeded", done: true, status: "Succeeded"},
		"a plan with only a condition": {history: "Pending/RequirementsNotMet", planFailed: true, refused: true, status: "the InstallPlan fails: the cause"},
	} {
		t.Run(name, func(t *testing.T) {
			named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "ns", Name: name} }
			sub := &v1alpha1.Subscription{ObjectMeta: named("op"), Status: v1alpha1.SubscriptionStatus{CurrentCSV: "op.v2", InstallPlanRef: &corev1.ObjectReference{Name: "plan"}}}
			// Upstream can report this during a good upgrade, and leave it there.
			sub.Status.SetCondition(v1alpha1.SubscriptionCondition{Type: v1alpha1.SubscriptionResolutionFailed, Status: corev1.ConditionTrue})
			plan := &v1alpha1.InstallPlan{ObjectMeta: named("plan"), Status: v1alpha1.InstallPlanStatus{Phase: v1alpha1.InstallPlanPhaseComplete}}
			if c.planFailed {
				plan.Status.Phase = v1alpha1.InstallPlanPhaseFailed
				plan.Status.SetCondition(v1alpha1.ConditionFailed(v1alpha1.InstallPlanInstalled, v1alpha1.InstallPlanReasonComponentFailed, "the cause", new(metav1.Now())))
			}
			csv := &v1alpha1.ClusterServiceVersion{ObjectMeta: named("op.v2"), Spec: v1alpha1.ClusterServiceVersionSpec{Replaces: "op.v1"}}
			for step := range strings.FieldsSeq(c.history) {
				phase, reason, _ := strings.Cut(step, "/")
				csv.SetPhase(v1alpha1.ClusterServiceVersionPhase(phase), v1alpha1.ConditionReason(reason), "", new(metav1.Now()))
			}
			objects := []client.Object{sub, plan, csv}
			if c.oldRemains {
				objects = append(objects, &v1alpha1.ClusterServiceVersion{ObjectMeta: named("op.v1")})
			}

			operator := olm.Operator{Client: fake.NewClientBuilder().WithScheme(olm.Scheme()).WithObjects(objects...).Build(), Namespace: "ns", Package: "op"}
			p, err := operator.Progress(t.Context(), "op.v2")
			if err != nil || p.Done != c.done || p.Refused != c.refused || p.Busy != c.busy || !strings.Contains(p.Status, c.status) {
				t.Errorf("got %+v and %v, want %+v", p, err, c)
			}
		})
	}
}

func TestAnOwnedAPIServiceWithItsDeploymentIsMet(t *testing.T) {
	got := olm.Unmet([]v1alpha1.RequirementStatus{
		{Name: "owned", Status: olm.DeploymentFound},
		{Name: "there", Status: v1alpha1.RequirementStatusReasonPresent},
		{Name: "missing", Status: v1alpha1.RequirementStatusReasonNotPresent},
	})
	if len(got) != 1 || got[0].Name != "missing" {
		t.Errorf("unmet: %v", got)
	}
}
