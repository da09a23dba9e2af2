package controller

import (
	"reflect"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/internal/olm"
)

const specHashLabel = "olm.deployment-spec-hash"

// deployment is what the CSV and its Subscription ask for, before certificates are added.
func (l *lifecycle) deployment(spec v1alpha1.StrategyDeploymentSpec) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: labelledMeta(l.csv, l.csv.Namespace, spec.Name), Spec: *spec.Spec.DeepCopy()}
	d.Spec.RevisionHistoryLimit = new(int32(1))
	d.Spec.Template.Annotations = labels.Merge(d.Spec.Template.Annotations, l.csv.Annotations)
	var config v1alpha1.SubscriptionConfig
	if l.config != nil {
		config = *l.config.DeepCopy()
	}
	config.Env = append(config.Env, corev1.EnvVar{Name: olm.ConditionVariable, Value: l.csv.Name})
	configure(d, config)
	d.Labels = labels.Merge(spec.Label, d.Labels)
	d.Labels[specHashLabel] = hash(d.Spec)
	return d
}

// configure applies a Subscription's spec.config.
func configure(d *appsv1.Deployment, config v1alpha1.SubscriptionConfig) {
	template := &d.Spec.Template
	d.Annotations, template.Annotations = config.Annotations, labels.Merge(config.Annotations, template.Annotations)
	pod := &template.Spec
	pod.Volumes = overlay(pod.Volumes, config.Volumes, func(v corev1.Volume) any { return v.Name })
	pod.Tolerations = overlay(pod.Tolerations, config.Tolerations, func(t corev1.Toleration) any { return t })
	if config.NodeSelector != nil {
		pod.NodeSelector = config.NodeSelector
	}
	if config.Affinity != nil {
		pod.Affinity = overlayAffinity(pod.Affinity, *config.Affinity)
	}
	for i := range pod.Containers {
		c := &pod.Containers[i]
		c.Env = overlay(c.Env, config.Env, func(e corev1.EnvVar) any { return e.Name })
		c.EnvFrom = overlay(c.EnvFrom, config.EnvFrom, func(e corev1.EnvFromSource) any { return e })
		c.VolumeMounts = overlay(c.VolumeMounts, config.VolumeMounts, func(m corev1.VolumeMount) any { return m.Name })
		if config.Resources != nil {
			c.Resources = *config.Resources
		}
	}
}

// overlay replaces each item that has the key of a new one, and appends the other new ones.
func overlay[T any](items, with []T, key func(T) any) []T {
	for _, item := range with {
		if i := slices.IndexFunc(items, func(old T) bool { return reflect.DeepEqual(key(old), key(item)) }); i >= 0 {
			items[i] = item
		} else {
			items = append(items, item)
		}
	}
	return items
}

// overlayAffinity replaces each part that is given. An empty one removes it.
func overlayAffinity(old *corev1.Affinity, with corev1.Affinity) *corev1.Affinity {
	if old == nil {
		old = &corev1.Affinity{}
	}
	next := corev1.Affinity{
		NodeAffinity: part(old.NodeAffinity, with.NodeAffinity), PodAffinity: part(old.PodAffinity, with.PodAffinity), PodAntiAffinity: part(old.PodAntiAffinity, with.PodAntiAffinity),
	}
	if with == (corev1.Affinity{}) || next == (corev1.Affinity{}) {
		return nil
	}
	return &next
}

func part[T any](old, with *T) *T {
	switch {
	case with == nil:
		return old
	case reflect.ValueOf(*with).IsZero():
		return nil
	}
	return with
}
