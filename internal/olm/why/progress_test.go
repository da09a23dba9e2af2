package why_test

import (
	"strings"
	"testing"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/olm/why"
)

// These are states that upstream OLM shows, and that the sandbox's skips or passes too quickly to
// catch. The tests of the sandbox's OLM cover Progress in all the others.
func TestProgressThroughUpstreamsPassingStates(t *testing.T) {
	for name, c := range map[string]struct {
		history             string // of the CSV, as phase/reason
		planFailed          bool
		oldRemains          bool
		done, refused, busy bool
	}{
		"between two failed attempts":  {history: "Failed/InstallComponentFailed Pending/NeedsReinstall InstallReady/AllRequirementsMet", refused: true},
		"past a failed attempt":        {history: "Failed/InstallComponentFailed Pending/NeedsReinstall Installing/InstallWaiting"},
		"after its group was mended":   {history: "Failed/TooManyOperatorGroups Pending/RequirementsUnknown", busy: true},
		"while a pod restarts":         {history: "Succeeded/InstallSucceeded Failed/ComponentUnhealthy"},
		"before the old CSV has gone":  {history: "Succeeded/InstallSucceeded", oldRemains: true, busy: true},
		"after the old CSV has gone":   {history: "Succeeded/InstallSucceeded", done: true},
		"a plan with only a condition": {history: "Pending/RequirementsNotMet", planFailed: true, refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "ns", Name: name} }
			sub := v1alpha1.Subscription{
				ObjectMeta: named("op"), Spec: &v1alpha1.SubscriptionSpec{Package: "op"},
				Status: v1alpha1.SubscriptionStatus{CurrentCSV: "op.v2", InstallPlanRef: &corev1.ObjectReference{Name: "plan"}},
			}
			// Upstream can report this during a good upgrade, and leave it there.
			sub.Status.SetCondition(v1alpha1.SubscriptionCondition{Type: v1alpha1.SubscriptionResolutionFailed, Status: corev1.ConditionTrue})
			plan := v1alpha1.InstallPlan{ObjectMeta: named("plan"), Status: v1alpha1.InstallPlanStatus{Phase: v1alpha1.InstallPlanPhaseComplete}}
			if c.planFailed {
				plan.Status.Phase = v1alpha1.InstallPlanPhaseFailed
				plan.Status.SetCondition(v1alpha1.ConditionFailed(v1alpha1.InstallPlanInstalled, v1alpha1.InstallPlanReasonComponentFailed, "the cause", new(metav1.Now())))
			}
			csv := v1alpha1.ClusterServiceVersion{ObjectMeta: named("op.v2"), Spec: v1alpha1.ClusterServiceVersionSpec{
				Replaces: "op.v1", InstallModes: []v1alpha1.InstallMode{{Type: v1alpha1.InstallModeTypeAllNamespaces, Supported: true}},
			}}
			for step := range strings.FieldsSeq(c.history) {
				phase, reason, _ := strings.Cut(step, "/")
				csv.SetPhase(v1alpha1.ClusterServiceVersionPhase(phase), v1alpha1.ConditionReason(reason), "", new(metav1.Now()))
			}
			s := &why.Snapshot{
				Namespace: "ns", Subscriptions: []v1alpha1.Subscription{sub}, Plans: []v1alpha1.InstallPlan{plan},
				CSVs: []v1alpha1.ClusterServiceVersion{csv}, Groups: []operatorsv1.OperatorGroup{{ObjectMeta: named("op")}},
			}
			if c.oldRemains {
				s.CSVs = append(s.CSVs, v1alpha1.ClusterServiceVersion{ObjectMeta: named("op.v1")})
			}
			p := s.Progress("op", "op.v2")
			if (p.State == why.Installed) != c.done || p.Refused != c.refused || p.Busy != c.busy || c.planFailed && p.Said != "the cause" {
				t.Errorf("got %+v, want %+v", p, c)
			}
		})
	}
}
