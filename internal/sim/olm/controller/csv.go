package controller

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const csvFinalizer = "operators.coreos.com/csv-cleanup"

func (c *controllers) syncCSVs(ctx context.Context, namespace string) (again time.Duration, err error) {
	// Subscriptions first: one that has moved on then has its new CSV in the list, and the old is not reconfigured.
	subs, err := c.subscriptionsIn(ctx, namespace)
	if err != nil {
		return 0, err
	}
	csvs, err := c.csvsIn(ctx, namespace)
	if err != nil || len(csvs) == 0 {
		return 0, err
	}
	groups, err := c.groupsIn(ctx, namespace)
	if err != nil {
		return 0, err
	}
	for i := range csvs {
		l := lifecycle{controllers: c, csv: &csvs[i], siblings: csvs}
		for _, sub := range subs {
			if sub.Status.InstalledCSV == l.csv.Name || sub.Status.CurrentCSV == l.csv.Name {
				l.config = sub.Spec.Config
			}
		}
		// One CSV's trouble must not hold up the others, nor their removal.
		err, again = errors.Join(err, l.sync(ctx, groups)), sooner(again, l.patience())
	}
	return again, err
}

// lifecycle moves one CSV through its phases.
type lifecycle struct {
	*controllers
	csv      *v1alpha1.ClusterServiceVersion
	siblings installed
	group    *operatorsv1.OperatorGroup
	config   *v1alpha1.SubscriptionConfig
	// passed are the phases that this pass has entered.
	passed []v1alpha1.ClusterServiceVersionCondition
}

// patience is how soon to look at the CSV again, for the sake of what no event announces.
func (l *lifecycle) patience() time.Duration {
	if l.csv.Status.Phase == v1alpha1.CSVPhaseSucceeded {
		return time.Hour // its certificates age
	}
	return 2 * retryInterval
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
		return l.remove(ctx, csv)
	}
	// Of several, the last to come is the one that upstream names in the CSV.
	for i := range groups {
		if l.group == nil || !groups[i].CreationTimestamp.Before(&l.group.CreationTimestamp) {
			l.group = &groups[i]
		}
	}
	if l.group != nil && l.group.Status.LastUpdated == nil {
		return nil // its targets are not worked out yet
	}
	if err := l.annotate(ctx); err != nil {
		return err
	}
	if err := l.keepCondition(ctx); err != nil {
		return err
	}
	before := csv.Status.DeepCopy()
	if err := l.advance(ctx, len(groups)); err != nil || equality.Semantic.DeepEqual(before, &csv.Status) {
		return err
	}
	if err := l.Status().Update(ctx, csv); err != nil {
		return err
	}
	for _, p := range l.passed {
		kind := corev1.EventTypeNormal
		if p.Phase == v1alpha1.CSVPhaseFailed {
			kind = corev1.EventTypeWarning
		}
		l.events.Event(csv, kind, string(p.Reason), p.Message)
	}
	if csv.Status.Phase == v1alpha1.CSVPhaseDeleting {
		return l.remove(ctx, csv)
	}
	return nil
}

func (l *lifecycle) advance(ctx context.Context, groups int) error {
	if reason, message := l.groupProblem(groups); reason != "" {
		l.set(v1alpha1.CSVPhaseFailed, reason, message)
		return nil
	}
	if reason, message, err := l.claimAPIs(ctx); err != nil {
		return err
	} else if reason != "" {
		l.set(v1alpha1.CSVPhaseFailed, reason, message)
		return l.removeDeployments(ctx, nil)
	}
	// Phases that need no waiting are passed in one write; the history keeps each of them.
	for seen := map[v1alpha1.ClusterServiceVersionPhase]bool{}; !seen[l.csv.Status.Phase]; {
		seen[l.csv.Status.Phase] = true
		if err := l.step(ctx); err != nil {
			return err
		}
		if l.csv.Status.Phase == v1alpha1.CSVPhaseFailed {
			break
		}
	}
	return nil
}

func (l *lifecycle) set(phase v1alpha1.ClusterServiceVersionPhase, reason v1alpha1.ConditionReason, message string) {
	if s := l.csv.Status; s.Phase != phase || s.Reason != reason || s.Message != message {
		l.csv.SetPhase(phase, reason, message, now())
		l.passed = append(l.passed, v1alpha1.ClusterServiceVersionCondition{Phase: phase, Reason: reason, Message: message})
	}
}

func (l *lifecycle) annotate(ctx context.Context) error {
	annotations := labels.Merge(l.csv.Annotations, nil)
	if l.group != nil {
		annotations[operatorsv1.OperatorGroupAnnotationKey], annotations[operatorsv1.OperatorGroupNamespaceAnnotationKey] = l.group.Name, l.group.Namespace
		if len(l.group.Status.Namespaces) > 0 {
			annotations[operatorsv1.OperatorGroupTargetsAnnotationKey] = l.group.BuildTargetNamespaces()
		}
	}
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

// blamesGroup reports whether a reason is one that advance gives before the phases.
func blamesGroup(reason v1alpha1.ConditionReason) bool {
	return strings.Contains(string(reason), "OperatorGroup") || reason == v1alpha1.CSVReasonNoTargetNamespaces
}
