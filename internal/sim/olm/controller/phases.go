package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// installTimeout is how long a CSV stays Installing before it fails.
const installTimeout = 5 * time.Minute

func (l *lifecycle) step(ctx context.Context) error {
	switch l.csv.Status.Phase {
	case v1alpha1.CSVPhaseNone:
		l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonRequirementsUnknown, "requirements not yet checked")
	case v1alpha1.CSVPhasePending:
		return l.pending(ctx)
	case v1alpha1.CSVPhaseInstallReady:
		return l.installReady(ctx)
	case v1alpha1.CSVPhaseInstalling:
		return l.installing(ctx)
	case v1alpha1.CSVPhaseSucceeded:
		return l.succeeded(ctx)
	case v1alpha1.CSVPhaseFailed:
		return l.failed(ctx)
	case v1alpha1.CSVPhaseReplacing:
		next := l.siblings.successorOf(l.csv)
		if next != nil && failsForward(l.group) {
			next = l.siblings.lastAfter(next)
		}
		if next != nil && next.Status.Phase == v1alpha1.CSVPhaseSucceeded && l.siblings.predecessorOf(l.csv) == nil {
			l.set(v1alpha1.CSVPhaseDeleting, v1alpha1.CSVReasonReplaced, "has been replaced by a newer ClusterServiceVersion that has successfully installed.")
		}
	}
	return nil
}

func (l *lifecycle) pending(ctx context.Context) error {
	if name := l.csv.Spec.InstallStrategy.StrategyName; name != v1alpha1.InstallStrategyNameDeployment {
		l.set(v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonInvalidStrategy, fmt.Sprintf("install strategy invalid: unrecognized install strategy %q", name))
		return nil
	}
	predecessor := l.siblings.predecessorOf(l.csv)
	if veto, err := l.upgradeVeto(ctx, predecessor); veto != "" {
		l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonOperatorConditionNotUpgradeable, "operator is not upgradeable: "+veto)
		return nil
	} else if err != nil {
		return err
	}
	met, metErr := l.checkRequirements(ctx, l.csv)
	reason, message, err := l.invalid(ctx)
	switch err := cmp.Or(metErr, err); {
	case err != nil:
		return err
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
func (l *lifecycle) invalid(ctx context.Context) (v1alpha1.ConditionReason, string, error) {
	csv := l.csv
	if err := checkWebhooks(csv); err != nil {
		return v1alpha1.CSVReasonInvalidWebhookDescription, err.Error(), nil
	}
	chain := l.siblings.chainOf(csv)
	if rival := first(l.siblings, func(other *v1alpha1.ClusterServiceVersion) bool {
		return chain.named(other.Name) == nil && slices.ContainsFunc(csv.Spec.CustomResourceDefinitions.Owned, func(d v1alpha1.CRDDescription) bool { return other.OwnsCRD(d.Name) })
	}); rival != nil {
		return v1alpha1.CSVReasonOwnerConflict, "crd owner conflict: " + rival.Name, nil
	}
	if taken, err := l.takenAPIService(ctx, chain); taken != "" || err != nil {
		return v1alpha1.CSVReasonOwnerConflict, "unable to adopt APIService " + taken, err
	}
	return "", "", nil
}

func (l *lifecycle) installReady(ctx context.Context) error {
	if err := l.extendPermissions(ctx); err != nil {
		return err
	}
	scoped, err := l.actingAs(l.group.Status.ServiceAccountRef)
	if err != nil {
		return err
	}
	switch err := l.install(ctx, scoped); {
	case err == nil:
		l.set(v1alpha1.CSVPhaseInstalling, v1alpha1.CSVReasonInstallSuccessful, "waiting for install components to report healthy")
	case errors.Is(err, errForbidden):
		l.set(v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonComponentFailedNoRetry, "install strategy failed: "+err.Error())
	default:
		l.set(v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonComponentFailed, "install strategy failed: "+err.Error())
	}
	return nil
}

// observe sets the phase by the health of what is installed. While that is not ready, it takes the given one.
func (l *lifecycle) observe(ctx context.Context, phase v1alpha1.ClusterServiceVersionPhase, reason v1alpha1.ConditionReason) error {
	state, err := l.health(ctx)
	switch {
	case err != nil:
		return err
	case state.message == "":
		l.set(v1alpha1.CSVPhaseSucceeded, v1alpha1.CSVReasonInstallSuccessful, "install strategy completed with no errors")
	case state.pastDeadline:
		l.set(v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonInstallCheckFailed, "install failed: "+state.message)
	case state.outdated:
		l.set(v1alpha1.CSVPhaseInstallReady, reason, "installing: "+state.message)
	default:
		l.set(phase, reason, "installing: "+state.message)
	}
	return nil
}

func (l *lifecycle) installing(ctx context.Context) error {
	err := l.observe(ctx, v1alpha1.CSVPhaseInstalling, v1alpha1.CSVReasonWaiting)
	if status := l.csv.Status; err == nil && status.Phase == v1alpha1.CSVPhaseInstalling && time.Since(status.LastTransitionTime.Time) > installTimeout {
		l.set(v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonInstallCheckFailed, "install timeout")
	}
	return err
}

func (l *lifecycle) yieldTo(successor *v1alpha1.ClusterServiceVersion) bool {
	if successor != nil {
		l.set(v1alpha1.CSVPhaseReplacing, v1alpha1.CSVReasonBeingReplaced, "being replaced by csv: "+successor.Name)
	}
	return successor != nil
}

func (l *lifecycle) succeeded(ctx context.Context) error {
	if l.yieldTo(l.siblings.successorOf(l.csv)) {
		return nil
	}
	lost, lostErr := l.lostAPIService(ctx)
	due, dueErr := l.certificatesDue(ctx)
	met, err := l.checkRequirements(ctx, l.csv)
	switch err := cmp.Or(lostErr, dueErr, err); {
	case err != nil:
		return err
	case lost != "":
		l.set(v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonAPIServiceResourceIssue, lost)
	case due:
		l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonNeedsCertRotation, "CSV owns resources that require a cert refresh")
	case !met:
		// The cause may be the plan of a successor that has appeared since the siblings were listed.
		// A Failed CSV would block that upgrade for good.
		csvs, err := l.csvsIn(ctx, l.csv.Namespace)
		if err == nil && csvs.successorOf(l.csv) == nil {
			l.set(v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonRequirementsNotMet, "requirements no longer met")
		}
		return err
	default:
		if err := l.observe(ctx, v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonComponentUnhealthy); err != nil || l.csv.Status.Phase != v1alpha1.CSVPhaseSucceeded {
			return err
		}
		return cmp.Or(l.extendPermissions(ctx), l.openAPIs(ctx))
	}
	return nil
}

func (l *lifecycle) failed(ctx context.Context) error {
	status := l.csv.Status
	if failsForward(l.group) && l.yieldTo(l.siblings.successorOf(l.csv)) {
		return nil
	}
	if l.csv.Spec.InstallStrategy.StrategyName != v1alpha1.InstallStrategyNameDeployment && status.Reason == v1alpha1.CSVReasonInvalidStrategy {
		return nil
	}
	// Upstream goes round through Pending with these, several times a second.
	if reason, _, err := l.invalid(ctx); err != nil || reason != "" && reason == status.Reason ||
		status.Reason == v1alpha1.CSVReasonComponentFailed && time.Since(status.LastUpdateTime.Time) < 2*retryInterval {
		return err
	}
	met, err := l.checkRequirements(ctx, l.csv)
	switch {
	case err != nil:
		return err
	case status.Reason == v1alpha1.CSVReasonComponentFailedNoRetry:
		scoped, err := l.actingAs(l.group.Status.ServiceAccountRef)
		if err == nil && !errors.Is(l.install(ctx, writer{client.NewDryRunClient(scoped)}), errForbidden) {
			l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonDetectedClusterChange, "the account's rights have changed")
		}
		return err
	case blamesGroup(status.Reason):
		l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonRequirementsUnknown, "the OperatorGroup is usable again")
	case !met:
		l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonRequirementsNotMet, "requirements not met")
	case status.Reason == v1alpha1.CSVReasonAPIServiceResourceIssue:
		l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonAPIServiceResourcesNeedReinstall, status.Message)
	case status.Reason == v1alpha1.CSVReasonComponentFailed:
		l.set(v1alpha1.CSVPhasePending, v1alpha1.CSVReasonNeedsReinstall, "installing: the last attempt did not finish")
	default:
		return l.observe(ctx, v1alpha1.CSVPhasePending, v1alpha1.CSVReasonNeedsReinstall)
	}
	return nil
}
