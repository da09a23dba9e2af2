package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/target"
)

const (
	fieldOwner   = "slipway"
	pollInterval = 50 * time.Millisecond
	// crdDelay is how long a new CRD may take to be served.
	crdDelay = 30 * time.Second
	// DefaultTimeout bounds the wait for a rollout or a deletion.
	DefaultTimeout = 3 * time.Minute
)

// Client changes one cluster.
type Client struct {
	*target.Cluster
	Objects client.Client
	Typed   kubernetes.Interface
}

// Connect fails if the cluster cannot be reached.
func Connect(ctx context.Context, cluster *target.Cluster) (c *Client, err error) {
	if err := cluster.Reach(ctx); err != nil {
		return nil, err
	}
	c = &Client{Cluster: cluster}
	if c.Objects, err = client.New(cluster.Config, client.Options{}); err != nil {
		return nil, err
	}
	c.Typed, err = kubernetes.NewForConfig(cluster.Config)
	return c, err
}

// Change is what became, or would become, of one object.
type Change struct {
	Object manifest.Object
	// Verb is created, configured, unchanged or deleted.
	Verb string
	// Diff is set by a dry run.
	Diff string
}

// String is the line that kubectl would print.
func (c Change) String() string { return qualified(c.Object) + " " + c.Verb }

func qualified(o manifest.Object) string {
	return strings.ToLower(o.GroupVersionKind().GroupKind().String()) + "/" + o.GetName()
}

// live returns the object as the cluster has it, or nil. It gives o a namespace if it needs one.
func (c *Client) live(ctx context.Context, o manifest.Object) (*unstructured.Unstructured, error) {
	namespaced, err := c.Objects.IsObjectNamespaced(o.Unstructured)
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	if !namespaced {
		o.SetNamespace("")
	} else if o.GetNamespace() == "" {
		o.SetNamespace(metav1.NamespaceDefault)
	}
	found := &unstructured.Unstructured{}
	found.SetGroupVersionKind(o.GroupVersionKind())
	if err == nil {
		err = c.Objects.Get(ctx, client.ObjectKeyFromObject(o), found)
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return found, err
}

// Apply makes the cluster have the objects, by server-side apply, and waits until its CRDs are served.
func (c *Client) Apply(ctx context.Context, objects []manifest.Object, dryRun bool) (changes []Change, err error) {
	if err := c.checkServed(objects); err != nil {
		return nil, err
	}
	for _, o := range inOrder(objects) {
		change, err := c.apply(ctx, o.Copy(), dryRun)
		if err == nil && o.GetKind() == crdKind && !dryRun {
			err = c.awaitServed(ctx, o)
		}
		if err != nil {
			return changes, refusal(o, err)
		}
		changes = append(changes, change)
	}
	return changes, nil
}

func (c *Client) apply(ctx context.Context, o manifest.Object, dryRun bool) (Change, error) {
	before, err := c.live(ctx, o)
	if err != nil {
		return Change{}, err
	}
	if before != nil && before.GetDeletionTimestamp() != nil {
		return Change{}, errors.New("it is being deleted: try again when it has gone")
	}
	if before != nil && o.GetKind() == crdKind {
		keepTrust(o, manifest.Object{Unstructured: before})
	}
	options := []client.ApplyOption{client.FieldOwner(fieldOwner), client.ForceOwnership}
	if dryRun {
		options = append(options, client.DryRunAll)
	}
	o.SetResourceVersion("") // it may have been copied out of a cluster
	o.SetManagedFields(nil)
	unstructured.RemoveNestedField(o.Object, "status")
	err = c.Objects.Apply(ctx, client.ApplyConfigurationFromUnstructured(o.Unstructured), options...)
	// A dry run has not made the namespace or the CRD that a later object needs.
	if err != nil && (!dryRun || !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err)) {
		return Change{}, err
	}
	change := Change{Object: o, Verb: "configured"}
	if before == nil {
		change.Verb = "created"
	} else if before.GetResourceVersion() == o.GetResourceVersion() && !dryRun {
		change.Verb = "unchanged"
	}
	if dryRun {
		if change.Diff = diff(qualified(o), before, o.Unstructured); change.Diff == "" {
			change.Verb = "unchanged"
		}
	}
	return change, nil
}

// refusal makes a finding of the server's objection to an object.
func refusal(o manifest.Object, err error) error {
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || strings.Contains(err.Error(), "typed patch object") || strings.Contains(err.Error(), "denied the request") {
		fix := "correct the manifest"
		if strings.Contains(err.Error(), "immutable") {
			fix = "restore the field, or delete the object first"
		}
		return finding.Reject(finding.Manifest, o.Source.At(), fmt.Sprintf("the cluster refuses %s: %v", o, err), fix)
	}
	return fmt.Errorf("applying %s: %w", o, err)
}

func kindOf(crd manifest.Object) schema.GroupKind {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	return schema.GroupKind{Group: group, Kind: kind}
}

// checkServed fails before anything is changed if the cluster lacks a kind.
func (c *Client) checkServed(objects []manifest.Object) error {
	crds := manifest.OfKind(objects, crdKind)
	for _, o := range objects {
		kind := o.GroupVersionKind()
		if slices.ContainsFunc(crds, func(crd manifest.Object) bool { return kindOf(crd) == kind.GroupKind() }) {
			continue
		}
		if _, err := c.Objects.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
			fix := "install its CRD first, or take it out of the kustomization"
			if kind.Group == certManager {
				fix = "install cert-manager, or pass --self-signed to have slipway issue the certificates"
			}
			return finding.Reject(finding.OptionalAPI, o.Source.At(), fmt.Sprintf("%s does not serve %s (%s)", c.Cluster, kind.Kind, o.GetAPIVersion()), fix)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) awaitServed(ctx context.Context, crd manifest.Object) error {
	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	return Poll(ctx, crdDelay, func() (string, error) {
		for _, v := range items(versions) {
			if _, err := c.Objects.RESTMapper().RESTMapping(kindOf(crd), fmt.Sprint(v["name"])); err != nil && v["served"] == true {
				return "the CRD to be served; another may have its names", nil
			}
		}
		return "", nil
	})
}

// Poll calls check until it has nothing to wait for. A timeout says what that was.
func Poll(ctx context.Context, timeout time.Duration, check func() (waitingFor string, err error)) error {
	for began := time.Now(); ; {
		waitingFor, err := check()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil || waitingFor == "" {
			return err
		}
		if time.Since(began) > timeout {
			return fmt.Errorf("gave up after %s of waiting for %s", timeout, waitingFor)
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(pollInterval+time.Since(began)/20, time.Second)):
		}
	}
}
