package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	csvFinalizer = "operators.coreos.com/csv-cleanup"
	// installTimeout is how long a CSV stays Installing before it fails.
	installTimeout = 5 * time.Minute
)

func (c *controllers) syncCSVs(ctx context.Context, namespace string) (again bool, err error) {
	csvs, err := c.csvsIn(ctx, namespace)
	if err != nil || len(csvs) == 0 {
		return false, err
	}
	groups, err := c.groupsIn(ctx, namespace)
	if err != nil {
		return false, err
	}
	for i := range csvs {
		l := lifecycle{controllers: c, csv: &csvs[i], siblings: csvs}
		if err := l.sync(ctx, groups); client.IgnoreNotFound(err) != nil {
			return false, err
		}
		again = again || l.csv.Status.Phase != v1alpha1.CSVPhaseSucceeded
	}
	return again, nil
}

// lifecycle moves one CSV through its phases.
type lifecycle struct {
	*controllers
	csv      *v1alpha1.ClusterServiceVersion
	siblings installed
	group    *operatorsv1.OperatorGroup
}

func (l *lifecycle) sync(ctx context.Context, groups []operatorsv1.OperatorGroup) error {
	csv := l.csv
	if csv.DeletionTimestamp != nil {
		if err := l.cleanUp(ctx); err != nil || !controllerutil.RemoveFinalizer(csv, csvFinalizer) {
			return err
		}
		return l.Update(ctx, csv)
	}
	if csv.Status.Phase == v1alpha1.CSVPhaseDeleting {
		return l.Delete(ctx, csv)
	}
	if len(groups) == 1 {
		if l.group = &groups[0]; l.group.Status.LastUpdated == nil {
			return nil // its targets are not worked out yet
		}
		if err := l.annotate(ctx); err != nil {
			return err
		}
	}

	before := csv.Status.DeepCopy()
	if reason, message := l.groupProblem(len(groups)); reason != "" {
		l.set(v1alpha1.CSVPhaseFailed, reason, message)
	} else {
		// Phases that need no waiting are passed in one write; the history keeps each of them.
		for {
			last := csv.Status.Phase
			if err := l.step(ctx); err != nil {
				return err
			}
			if phase := csv.Status.Phase; phase == last || phase == v1alpha1.CSVPhaseFailed || phase == v1alpha1.CSVPhaseSucceeded {
				break
			}
		}
	}
	if equality.Semantic.DeepEqual(before, &csv.Status) {
		return nil
	}
	return l.Status().Update(ctx, csv)
}

func (l *lifecycle) set(phase v1alpha1.ClusterServiceVersionPhase, reason v1alpha1.ConditionReason, message string) {
	if s := l.csv.Status; s.Phase != phase || s.Reason != reason || s.Message != message {
		l.csv.SetPhase(phase, reason, message, now())
	}
}

func (l *lifecycle) annotate(ctx context.Context) error {
	annotations := merged(l.csv.Annotations, map[string]string{
		operatorsv1.OperatorGroupAnnotationKey:          l.group.Name,
		operatorsv1.OperatorGroupNamespaceAnnotationKey: l.group.Namespace,
		operatorsv1.OperatorGroupTargetsAnnotationKey:   l.group.BuildTargetNamespaces(),
	})
	if added := controllerutil.AddFinalizer(l.csv, csvFinalizer); !added && maps.Equal(annotations, l.csv.Annotations) {
		return nil
	}
	l.csv.Annotations = annotations
	return l.Update(ctx, l.csv)
}

func (l *lifecycle) groupProblem(groups int) (v1alpha1.ConditionReason, string) {
	modes, err := v1alpha1.NewInstallModeSet(l.csv.Spec.InstallModes)
	switch {
	case groups == 0:
		return v1alpha1.CSVReasonNoOperatorGroup, "csv in namespace with no operatorgroups"
	case groups > 1:
		return v1alpha1.CSVReasonTooManyOperatorGroups, "csv created in namespace with multiple operatorgroups, can't pick one automatically"
	case err != nil:
		return v1alpha1.CSVReasonInvalidInstallModes, err.Error()
	case len(l.group.Status.Namespaces) == 0:
		return v1alpha1.CSVReasonNoTargetNamespaces, "no target namespaces"
	}
	if err := modes.Supports(l.csv.Namespace, l.group.Status.Namespaces); err != nil {
		return v1alpha1.CSVReasonUnsupportedOperatorGroup, err.Error()
	}
	return "", ""
}

func (l *lifecycle) step(ctx context.Context) error {
	csv := l.csv
	switch csv.Status.Phase {
	case v1alpha1.CSVPhaseNone:
		l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonRequirementsUnknown, "requirements not yet checked")
	case v1alpha1.CSVPhasePending:
		return l.pending(ctx)
	case v1alpha1.CSVPhaseInstallReady:
		if err := l.install(ctx); err != nil {
			l.set(v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonComponentFailed, "install strategy failed: "+err.Error())
		} else {
			l.set(v1alpha1.CSVPhaseInstalling, v1alpha1.CSVReasonInstallSuccessful, "waiting for install components to report healthy")
		}
	case v1alpha1.CSVPhaseInstalling, v1alpha1.CSVPhaseSucceeded:
		return l.observe(ctx)
	case v1alpha1.CSVPhaseFailed:
		return l.recover(ctx)
	case v1alpha1.CSVPhaseReplacing:
		if successor := l.siblings.successorOf(csv.Name); successor != nil && successor.Status.Phase == v1alpha1.CSVPhaseSucceeded {
			l.set(v1alpha1.CSVPhaseDeleting, v1alpha1.CSVReasonReplaced, "has been replaced by a newer ClusterServiceVersion that has successfully installed.")
		}
	}
	return nil
}

func (l *lifecycle) pending(ctx context.Context) error {
	csv := l.csv
	met, err := l.checkRequirements(ctx, csv)
	if err != nil {
		return err
	}
	predecessor := l.siblings.named(csv.Spec.Replaces)
	veto, err := l.upgradeVeto(ctx, predecessor)
	switch reason, message := l.invalid(); {
	case err != nil:
		return err
	case veto != "":
		l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonOperatorConditionNotUpgradeable, "operator is not upgradeable: "+veto)
	case !met:
		l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonRequirementsNotMet, "one or more requirements couldn't be found")
	case reason != "":
		l.set(v1alpha1.CSVPhaseFailed, reason, message)
	case predecessor == nil || predecessor.Status.Phase == v1alpha1.CSVPhaseReplacing:
		l.set(v1alpha1.CSVPhaseInstallReady, v1alpha1.CSVReasonRequirementsMet, "all requirements found, attempting install")
	}
	return nil
}

// invalid returns the fault, if any, that only a change to the CSV or its neighbours can cure.
func (l *lifecycle) invalid() (v1alpha1.ConditionReason, string) {
	csv := l.csv
	if name := csv.Spec.InstallStrategy.StrategyName; name != v1alpha1.InstallStrategyNameDeployment {
		return v1alpha1.CSVReasonInvalidStrategy, fmt.Sprintf("install strategy invalid: unrecognized install strategy %q", name)
	}
	if err := checkWebhooks(csv); err != nil {
		return v1alpha1.CSVReasonInvalidWebhookDescription, err.Error()
	}
	if rival := l.siblings.find(func(other *v1alpha1.ClusterServiceVersion) bool {
		return other.Name != csv.Name && other.Name != csv.Spec.Replaces && other.Spec.Replaces != csv.Name &&
			slices.ContainsFunc(csv.Spec.CustomResourceDefinitions.Owned, func(d v1alpha1.CRDDescription) bool { return other.OwnsCRD(d.Name) })
	}); rival != nil {
		return v1alpha1.CSVReasonOwnerConflict, "crd owner conflict: " + rival.Name
	}
	return "", ""
}

func (l *lifecycle) observe(ctx context.Context) error {
	csv := l.csv
	succeeded := csv.Status.Phase == v1alpha1.CSVPhaseSucceeded
	if successor := l.siblings.successorOf(csv.Name); succeeded && successor != nil {
		l.set(v1alpha1.CSVPhaseReplacing, v1alpha1.CSVReasonBeingReplaced, "being replaced by csv: "+successor.Name)
		return nil
	}
	if succeeded {
		if met, err := l.checkRequirements(ctx, csv); err != nil {
			return err
		} else if !met {
			return l.loseRequirements(ctx)
		}
	}
	state, err := l.health(ctx)
	switch {
	case err != nil:
		return err
	case state.message == "":
		l.succeed()
	case state.pastDeadline:
		l.set(v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonInstallCheckFailed, "install failed: "+state.message)
	case succeeded, state.outdated:
		l.set(v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonComponentUnhealthy, "installing: "+state.message)
	case time.Since(csv.Status.LastTransitionTime.Time) > installTimeout:
		l.set(v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonInstallCheckFailed, "install timeout")
	default:
		l.set(v1alpha1.CSVPhaseInstalling, v1alpha1.CSVReasonWaiting, "installing: "+state.message)
	}
	return nil
}

func (l *lifecycle) succeed() {
	l.set(v1alpha1.CSVPhaseSucceeded, v1alpha1.CSVReasonInstallSuccessful, "install strategy completed with no errors")
}

// loseRequirements fails a CSV that had Succeeded, unless the cause is the plan of a successor that
// has appeared since the siblings were listed: a Failed CSV would block that upgrade for good.
func (l *lifecycle) loseRequirements(ctx context.Context) error {
	csvs, err := l.csvsIn(ctx, l.csv.Namespace)
	if err == nil && csvs.successorOf(l.csv.Name) == nil {
		l.set(v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonRequirementsNotMet, "requirements no longer met")
	}
	return err
}

func (l *lifecycle) recover(ctx context.Context) error {
	status := l.csv.Status
	if reason, _ := l.invalid(); reason != "" {
		return nil
	}
	// Upstream goes round several times a second.
	if status.Reason == v1alpha1.CSVReasonComponentFailed && time.Since(status.LastUpdateTime.Time) < 2*retryInterval {
		return nil
	}
	state, err := l.health(ctx)
	switch {
	case err != nil:
		return err
	case strings.Contains(string(status.Reason), "OperatorGroup"), status.Reason == v1alpha1.CSVReasonNoTargetNamespaces:
		l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonRequirementsUnknown, "the OperatorGroup is usable again")
	case status.Reason == v1alpha1.CSVReasonRequirementsNotMet:
		l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonRequirementsNotMet, "requirements not met")
	case state.message == "" && (status.Reason == v1alpha1.CSVReasonComponentUnhealthy || status.Reason == v1alpha1.CSVReasonInstallCheckFailed):
		l.succeed()
	case !state.pastDeadline:
		l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonNeedsReinstall, "installing: "+cmp.Or(state.message, "the last attempt did not finish"))
	}
	return nil
}
