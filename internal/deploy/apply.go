package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/bootstrap"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/sim/certmanager"
)

// Apply makes the cluster have the objects, as package bootstrap does, and waits until its CRDs are served.
// It changes nothing if that would change an object which is not slipway's.
func (c *Client) Apply(ctx context.Context, objects []manifest.Object, dryRun bool) ([]Change, error) {
	if err := c.checkServed(objects); err != nil {
		return nil, err
	}
	own, left, err := c.claim(ctx, objects)
	if err != nil || len(own) == 0 {
		return left, err
	}
	changes, err := c.write(ctx, own, dryRun)
	return append(left, changes...), err
}

// write applies the objects, whoever's they are.
func (c *Client) write(ctx context.Context, objects []manifest.Object, dryRun bool) (changes []Change, err error) {
	var set []bootstrap.Object
	sources := map[finding.Position]manifest.Document{}
	for _, o := range objects {
		at := o.Source.At()
		sources[finding.Position{File: at.File, Line: at.Line}] = o.Source
		set = append(set, bootstrap.Object{Unstructured: o.Unstructured, File: at.File, Line: at.Line})
	}
	withSource := func(o bootstrap.Object) manifest.Object {
		return manifest.Object{Unstructured: o.Unstructured, Source: sources[finding.Position{File: o.File, Line: o.Line}]}
	}

	options := bootstrap.Options{FieldManager: fieldOwner, DryRun: dryRun, AllowDowngrade: true, Migrate: c.Migrate, RetryFor: -1}
	if c.Migrate {
		options.RetryFor = DefaultTimeout // for the conversion webhook to start
	}
	results, err := bootstrap.ApplyObjects(ctx, c.Config, set, options)
	for _, r := range results {
		change := Change{Object: withSource(r.Object), Verb: string(r.Action)}
		if change.Object.Unstructured = r.After; dryRun {
			change.Diff = diff(qualified(change.Object), r.Before, r.After)
		}
		changes = append(changes, change)
	}
	if failed, ok := errors.AsType[*bootstrap.Error](err); ok {
		err = refusal(withSource(failed.Object), failed.Err)
	}
	return changes, err
}

// refusal makes a finding of an objection to an object.
func refusal(o manifest.Object, err error) error {
	fix := "correct the manifest"
	switch text := err.Error(); {
	case errors.Is(err, bootstrap.ErrNeedsMigration):
		fix = "keep that version, or pass --migrate to `slipway install` or `slipway deploy`"
	case errors.Is(err, bootstrap.ErrStranded):
		fix = "keep what the stored objects need in the CRD"
	case strings.Contains(text, "immutable"):
		fix = "restore the field, or delete the object first"
	case !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !strings.Contains(text, "typed patch object") && !strings.Contains(text, "denied the request") &&
		!errors.Is(err, bootstrap.ErrInvalid):
		return fmt.Errorf("applying %s: %w", o, err)
	}
	return finding.Reject(finding.Manifest, o.Source.At(), fmt.Sprintf("the cluster refuses %s: %v", o, err), fix)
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
			if kind.Group == certmanager.Group {
				fix = "install cert-manager, or pass --self-signed to have slipway issue the certificates"
			}
			return finding.Reject(finding.OptionalAPI, o.Source.At(), fmt.Sprintf("%s does not serve %s (%s)", c.Cluster, kind.Kind, o.GetAPIVersion()), fix)
		} else if err != nil {
			return err
		}
	}
	return nil
}
