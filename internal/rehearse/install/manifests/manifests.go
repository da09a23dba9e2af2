// Package manifests installs releases as `kubectl apply --server-side --force-conflicts` does, and
// removes them as `kubectl delete` does. An upgrade prunes nothing, since kubectl does not either.
package manifests

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/cluster"
	"github.com/slipway-dev/slipway/internal/rehearse/install"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

const fieldOwner = client.FieldOwner("kubectl")

// Installer is an install.Installer.
type Installer struct {
	cluster   *cluster.Cluster
	namespace string
	shipped   install.Shipped
	client    client.Client

	// objects are those of the last Apply, and done counts those of them that the cluster has taken.
	objects []manifest.Object
	done    int
	// last names its release.
	last string

	mu sync.Mutex
	// applied are the releases since the last Remove, oldest first.
	applied []*plan.Release
}

// New returns the installer of a plan. It contacts nothing.
func New(p *plan.Plan, c *cluster.Cluster) *Installer {
	i := &Installer{cluster: c, namespace: p.Settings.Namespace, shipped: install.Shipped{}}
	for _, r := range p.Releases {
		i.shipped.Add(r.Objects)
	}
	return i
}

// Apply leaves the objects to Poll, since some have to wait for their CRDs.
func (i *Installer) Apply(_ context.Context, r *plan.Release, _ string) (err error) {
	if i.client, err = i.cluster.NewClient(); err != nil {
		return err
	}
	if i.objects, err = r.ManifestsToApply(); err != nil {
		return err
	}
	slices.SortStableFunc(i.objects, install.FoundationsFirst)
	i.done, i.last = 0, i.Name(r)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.applied = append(i.applied, r)
	return nil
}

func (i *Installer) Poll(ctx context.Context) (record.Status, error) {
	for ; i.done < len(i.objects); i.done++ {
		if err := i.apply(ctx, i.objects[i.done]); err != nil {
			return i.statusOf(i.objects[i.done], err)
		}
	}
	for _, o := range i.objects {
		if o.GroupVersionKind() != appsv1.SchemeGroupVersion.WithKind("Deployment") {
			continue
		}
		var d appsv1.Deployment
		if err := i.client.Get(ctx, client.ObjectKeyFromObject(o), &d); err != nil {
			return record.Status{}, err
		}
		if !install.IsRolledOut(&d) {
			text := fmt.Sprintf("Deployment %s has not rolled out its %d replicas", d.Name, ptr.Deref(d.Spec.Replicas, 1))
			return record.Status{Phase: record.Starting, Text: text}, nil
		}
	}
	return record.Status{Phase: record.Ready}, nil
}

func (i *Installer) apply(ctx context.Context, o manifest.Object) error {
	isNamespaced, err := i.client.IsObjectNamespaced(o.Unstructured)
	switch {
	case err != nil:
		return err
	case !isNamespaced:
		o.SetNamespace("")
	case o.GetNamespace() == "":
		o.SetNamespace(i.namespace)
	}
	return i.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(o.DeepCopy()), fieldOwner, client.ForceOwnership)
}

// statusOf says what it means that the cluster has not taken an object.
func (i *Installer) statusOf(o manifest.Object, err error) (record.Status, error) {
	s := record.Status{Phase: record.Refused, Text: fmt.Sprintf("it refuses %s: %v", o, err), Said: err.Error()}
	_, isAnswer := errors.AsType[*apierrors.StatusError](err)
	switch {
	case meta.IsNoMatchError(err): // which passes if its CRD is only not served yet
		s.Cause, s.API = record.NoSuchAPI, o.GroupVersionKind()
	case !isAnswer:
		return s, err
	case words.WebhookUnreachable(s.Said): // it may be the operator's own, which is starting
		s.Phase = record.Starting
	default:
		s.Final = apierrors.IsInvalid(err)
	}
	return s, nil
}

// Remove keeps the namespaces, which hold the rehearsal's own objects too.
func (i *Installer) Remove(ctx context.Context) error {
	for _, o := range slices.Backward(i.objects[:i.done]) {
		if o.GetKind() == "Namespace" {
			continue
		}
		err := i.client.Delete(ctx, o.DeepCopy(), client.PropagationPolicy(metav1.DeletePropagationBackground))
		if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
			return fmt.Errorf("deleting %s: %w", o, err)
		}
	}
	i.objects, i.done = nil, 0
	i.mu.Lock()
	defer i.mu.Unlock()
	i.applied = nil
	return nil
}

// Remaining has nothing to name, since no controller stands between the manifests and their pods.
func (i *Installer) Remaining(*record.Activity) string { return "" }

// Removes is false for an earlier release, which may have a Deployment that the last one lacks.
func (i *Installer) Removes(operator string) bool { return operator != "" && operator == i.last }

func (i *Installer) IsLeftover(key record.Key, _ record.Object) bool {
	return i.shipped.Has(key, i.namespace)
}

func (i *Installer) Name(r *plan.Release) string { return r.String() }

// OperatorOf goes by the pod's Deployment, and by its images, which tell one release's pods from the next one's.
func (i *Installer) OperatorOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOf(pod)
	if owner == nil || owner.Kind != "ReplicaSet" {
		return ""
	}
	deployment := strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	runs := func(c corev1.Container) bool {
		return slices.ContainsFunc(pod.Spec.Containers, func(other corev1.Container) bool { return other.Image == c.Image })
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, r := range slices.Backward(i.applied) {
		for _, d := range r.Deployments() {
			if d.Name == deployment && !slices.ContainsFunc(d.Pod.Containers, func(c corev1.Container) bool { return !runs(c) }) {
				return i.Name(r)
			}
		}
	}
	return ""
}
