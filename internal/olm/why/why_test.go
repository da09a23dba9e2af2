package why

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var began = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// healthy is a namespace in which app.v2 has just been installed.
func healthy() *Snapshot {
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "ns", Name: name, CreationTimestamp: metav1.NewTime(began)}
	}
	return &Snapshot{
		Namespace: "ns", Now: began, OLM: olm.Installation{Namespace: "olm", CatalogNamespace: "olm"},
		Subscriptions: []v1alpha1.Subscription{{
			ObjectMeta: meta("sub"), Spec: &v1alpha1.SubscriptionSpec{Package: "app", CatalogSource: "main", CatalogSourceNamespace: "ns"},
			Status: v1alpha1.SubscriptionStatus{State: v1alpha1.SubscriptionStateAtLatest, CurrentCSV: "app.v2", InstalledCSV: "app.v2", InstallPlanRef: &corev1.ObjectReference{Name: "plan"}},
		}},
		Plans: []v1alpha1.InstallPlan{{
			ObjectMeta: meta("plan"), Spec: v1alpha1.InstallPlanSpec{ClusterServiceVersionNames: []string{"app.v2"}, Approved: true},
			Status: v1alpha1.InstallPlanStatus{Phase: v1alpha1.InstallPlanPhaseComplete},
		}},
		CSVs: []v1alpha1.ClusterServiceVersion{{
			ObjectMeta: meta("app.v2"), Spec: v1alpha1.ClusterServiceVersionSpec{InstallModes: []v1alpha1.InstallMode{{Type: v1alpha1.InstallModeTypeAllNamespaces, Supported: true}}},
			Status: v1alpha1.ClusterServiceVersionStatus{Phase: v1alpha1.CSVPhaseSucceeded},
		}},
		Groups:   []operatorsv1.OperatorGroup{{ObjectMeta: meta("group")}},
		Catalogs: []v1alpha1.CatalogSource{{ObjectMeta: meta("main"), Status: v1alpha1.CatalogSourceStatus{GRPCConnectionState: &v1alpha1.GRPCConnectionState{LastObservedState: "READY"}}}},
		Offers:   []olm.Offer{{Package: "app", Catalog: "main", CatalogNamespace: "ns", DefaultChannel: "stable", Channels: []olm.OfferChannel{{Name: "stable", Head: "app.v2"}}}},
	}
}

func (s *Snapshot) set(kind v1alpha1.SubscriptionConditionType, reason, message string) {
	s.Subscriptions[0].Status.SetCondition(v1alpha1.SubscriptionCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: message})
}

// TestStatesThatCannotBeBroughtAbout has upstream's races and passing states, which no cluster shows on demand.
// TestWhy in e2e has the rest.
func TestStatesThatCannotBeBroughtAbout(t *testing.T) {
	const unsatisfiable = "ConstraintsNotSatisfiable"
	for _, c := range []struct {
		name   string
		change func(*Snapshot)
		// atOnce is the state while things are fresh, and later after an hour.
		atOnce, later State
		cause         Cause
		says          string
	}{
		{"all is well", func(*Snapshot) {}, Installed, Installed, "", "channel stable has nothing newer"},
		{"the CSV succeeds before its plan is complete", func(s *Snapshot) { s.Plans[0].Status.Phase = v1alpha1.InstallPlanPhaseInstalling }, Progressing, Progressing, "", "is creating"},
		{"BundleUnpacking lingers", func(s *Snapshot) { s.set(v1alpha1.SubscriptionBundleUnpacking, "UnpackingInProgress", "") }, Installed, Installed, "", "installed"},
		{"ResolutionFailed outlasts a good upgrade", func(s *Snapshot) {
			s.set(v1alpha1.SubscriptionResolutionFailed, unsatisfiable, "constraints not satisfiable: @existing/ns//app.v1 and @existing/ns//app.v2 originate from package app, "+
				"subscription sub exists, clusterserviceversion app.v1 exists and is not referenced by a subscription, subscription sub requires @existing/ns//app.v2")
		}, Progressing, Stuck, StaleResolution, "annotate --overwrite subscriptions.operators.coreos.com sub"},
		{"a failure from before the catalog was ready", func(s *Snapshot) {
			s.set(v1alpha1.SubscriptionResolutionFailed, "ErrorPreventedResolution", "connection refused")
		},
			Progressing, Stuck, Unresolvable, "connection refused"},
		{"a step meets a conflict", func(s *Snapshot) {
			s.Plans[0].Status = v1alpha1.InstallPlanStatus{Phase: v1alpha1.InstallPlanPhaseInstalling, Message: "retrying execution due to error: the object has been modified"}
		}, Progressing, Stuck, PlanFailed, "has been modified"},
		{"a plan of another operator fails", func(s *Snapshot) {
			s.Plans[0].Spec.ClusterServiceVersionNames, s.Plans[0].Status.Phase = []string{"other.v1"}, v1alpha1.InstallPlanPhaseFailed
		}, Installed, Installed, "", "installed"},
		{"between two rounds of a changed selector", func(s *Snapshot) {
			s.CSVs[0].Status = v1alpha1.ClusterServiceVersionStatus{Phase: v1alpha1.CSVPhaseInstallReady, Conditions: []v1alpha1.ClusterServiceVersionCondition{
				{Phase: v1alpha1.CSVPhaseFailed, Reason: v1alpha1.CSVReasonComponentFailed, Message: `Deployment.apps "manager" is invalid: spec.selector: Invalid value: field is immutable`},
				{Phase: v1alpha1.CSVPhasePending, Reason: v1alpha1.CSVReasonNeedsReinstall}, {Phase: v1alpha1.CSVPhaseInstallReady},
			}}
		}, Stuck, Stuck, Selector, "kubectl -n ns delete deployment manager"},
		{"the progress deadline has passed", func(s *Snapshot) {
			s.CSVs[0].Status = v1alpha1.ClusterServiceVersionStatus{Phase: v1alpha1.CSVPhaseFailed, Reason: v1alpha1.CSVReasonInstallCheckFailed, Message: "exceeded its progress deadline"}
		}, Stuck, Stuck, NotReady, "--reinstall"},
		{"unpacking has timed out", func(s *Snapshot) {
			s.set(v1alpha1.SubscriptionBundleUnpackFailed, "BundleUnpackFailed", "DeadlineExceeded")
		}, Progressing, Stuck, Unpack, "DeadlineExceeded"},
		{"OLM is down", func(s *Snapshot) {
			s.Subscriptions[0].Status, s.CSVs = v1alpha1.SubscriptionStatus{}, nil
			s.OLM.Components = []olm.Component{{Kind: "Deployment", Name: "catalog-operator", Status: "not available"}}
		}, Progressing, Stuck, OLMDown, "catalog-operator is not available"},
		{"a global catalog that the user may not read", func(s *Snapshot) {
			s.Subscriptions[0].Spec.CatalogSourceNamespace, s.Catalogs, s.GlobalsHidden = "olm", nil, true
		}, Installed, Installed, "", "installed"},
		{"a newer head", func(s *Snapshot) { s.Offers[0].Channels[0].Head = "app.v3" }, Progressing, Stuck, NoUpgrade, "app.v3"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := healthy()
			c.change(s)
			if d := s.Diagnose(Question{Name: "app"}); d.State != c.atOnce {
				t.Errorf("at once: %+v", d)
			}
			s.Now = began.Add(time.Hour)
			if d := s.Diagnose(Question{Name: "sub"}); d.State != c.later || d.Cause != c.cause || !strings.Contains(d.Message+strings.Join(d.Commands, ""), c.says) {
				t.Errorf("later: %+v", d)
			}
		})
	}
}

func TestARestartedContainerIsForgiven(t *testing.T) {
	at := func(seconds int) metav1.Time { return metav1.NewTime(began.Add(time.Duration(seconds) * time.Second)) }
	pod := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
		RestartCount: 2, Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at(20)}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{StartedAt: at(0), FinishedAt: at(5), ExitCode: 1}},
	}}}}
	for seconds, isTrouble := range map[int]bool{22: true, 60: false} {
		if got := (&Snapshot{Now: at(seconds).Time}).troubleOf(pod); (got.Cause != "") != isTrouble {
			t.Errorf("after %d s: %+v", seconds, got)
		}
	}
}

func TestEachCauseIsDescribed(t *testing.T) {
	source, err := os.ReadFile("why.go")
	testenv.Must(t, err)
	page, err := os.ReadFile(testenv.Root(t) + "/docs/olm.md")
	testenv.Must(t, err)
	causes := regexp.MustCompile(`Cause = "(.+)"`).FindAllStringSubmatch(string(source), -1)
	if len(causes) == 0 {
		t.Fatal("found no causes")
	}
	for _, cause := range causes {
		if !strings.Contains(string(page), "`"+cause[1]+"`") {
			t.Errorf("docs/olm.md lacks %s", cause[1])
		}
	}
}
