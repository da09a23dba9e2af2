// Package manifests installs releases as `kubectl apply --server-side --force-conflicts` does, and
// removes them as `kubectl delete` does. An upgrade prunes nothing, since kubectl does not either.
package manifests

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	install.Operators
	cluster   *cluster.Cluster
	namespace string
	shipped   install.Shipped
	client    client.Client

	// objects are those of the last Apply, and done counts those of them that the cluster has taken.
	objects []manifest.Object
	done    int
	// release is that of the last Apply.
	release *plan.Release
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
func (i *Installer) Apply(_ context.Context, r *plan.Release, _ record.StageID) (err error) {
	if i.client, err = i.cluster.NewClient(); err != nil {
		return err
	}
	if i.objects, err = r.ManifestsToApply(); err != nil {
		return err
	}
	slices.SortStableFunc(i.objects, install.FoundationsFirst)
	i.done, i.release = 0, r
	i.Add(r, r.Deployments())
	return nil
}

func (i *Installer) Poll(ctx context.Context) (record.Status, error) {
	for ; i.done < len(i.objects); i.done++ {
		if err := i.apply(ctx, i.objects[i.done]); err != nil {
			return i.statusOf(i.objects[i.done], err)
		}
	}
	return install.Rollout(ctx, i.client, i.namespace, i.release.Deployments())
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
func (i *Installer) Remove(ctx context.Context, _ record.StageID) error {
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
	i.Forget()
	return nil
}

// Removal is over at once, since no controller stands between the manifests and their pods.
func (i *Installer) Removal(*record.Activity) record.Status {
	return record.Status{Phase: record.Ready}
}

// Removes is false for an earlier release, which may have a Deployment that the last one lacks.
func (i *Installer) Removes(operator string) bool { return operator == i.Name(i.release) }

func (i *Installer) IsLeftover(key record.Key, _ record.Object) bool {
	return i.shipped.Has(key, i.namespace)
}
