package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// copyHashAnnotation tells from a copy's metadata whether it is up to date.
const copyHashAnnotation = "olm.operatorframework.io/statusCopyHash"

// syncCopies shows each CSV of a namespace in the other namespaces that it manages.
func (c *controllers) syncCopies(ctx context.Context, namespace string) (again time.Duration, err error) {
	csvs, err := c.csvsIn(ctx, namespace)
	if err != nil {
		return 0, err
	}
	var config operatorsv1.OLMConfig
	if err := c.Get(ctx, client.ObjectKey{Name: configName}, &config); client.IgnoreNotFound(err) != nil {
		return 0, err
	}
	namespaces, err := c.metadata(ctx, c.cached, &corev1.Namespace{})
	if err != nil {
		return 0, err
	}
	wanted := map[client.ObjectKey]bool{}
	for _, csv := range csvs {
		targets, known := csv.Annotations[operatorsv1.OperatorGroupTargetsAnnotationKey]
		if !known || csv.DeletionTimestamp != nil || csv.Status.Reason == v1alpha1.CSVReasonInterOperatorGroupOwnerConflict || targets == "" && !config.CopiedCSVsAreEnabled() {
			continue
		}
		for _, target := range namespaces {
			if target.Name == namespace || target.DeletionTimestamp != nil || targets != "" && !slices.Contains(strings.Split(targets, ","), target.Name) {
				continue
			}
			wanted[client.ObjectKey{Namespace: target.Name, Name: csv.Name}] = true
			if csv.Status.Phase != v1alpha1.CSVPhaseNone && !csv.IsUncopiable() {
				if _, err := c.copyTo(ctx, &csv, target.Name); err != nil {
					return 0, err
				}
			}
		}
	}
	return 0, c.removeAll(ctx, &v1alpha1.ClusterServiceVersion{}, func(o client.Object) bool { return wanted[client.ObjectKeyFromObject(o)] },
		client.MatchingLabels{v1alpha1.CopiedLabelKey: namespace})
}

// copyTo returns the copy's identity, or nil if the namespace can have none.
func (c *controllers) copyTo(ctx context.Context, csv *v1alpha1.ClusterServiceVersion, namespace string) (*v1alpha1.ClusterServiceVersion, error) {
	copied := &v1alpha1.ClusterServiceVersion{Spec: *csv.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Name: csv.Name, Labels: labels.Merge(csv.Labels, map[string]string{v1alpha1.CopiedLabelKey: csv.Namespace}), Annotations: labels.Merge(csv.Annotations, nil),
	}}
	maps.DeleteFunc(copied.Labels, func(key, _ string) bool { return strings.HasPrefix(key, componentPrefix) })
	delete(copied.Annotations, operatorsv1.OperatorGroupTargetsAnnotationKey)
	delete(copied.Annotations, corev1.LastAppliedConfigAnnotation)
	status := *csv.Status.DeepCopy()
	status.Reason, status.Message = v1alpha1.CSVReasonCopied, fmt.Sprintf("The operator is running in %s but is managing this namespace", csv.Namespace)
	sum := hash(copied.Labels, copied.Annotations, csv.UID, csv.Generation, status.Phase)
	copied.Namespace, copied.Annotations[copyHashAnnotation] = namespace, sum

	current := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.ClusterServiceVersionAPIVersion, Kind: v1alpha1.ClusterServiceVersionKind}}
	for _, reader := range []client.Reader{c.cached, c.Client} {
		switch err := reader.Get(ctx, client.ObjectKeyFromObject(copied), current); {
		case client.IgnoreNotFound(err) != nil:
			return nil, err
		case err == nil && current.Labels[v1alpha1.CopiedLabelKey] != csv.Namespace:
			return nil, nil // the name is another operator's there
		case current.Annotations[copyHashAnnotation] == sum:
			copied.UID = current.UID
			return copied, nil
		}
	}
	_, err := c.put(ctx, copied)
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return copied, c.putStatus(ctx, copied, status)
}
