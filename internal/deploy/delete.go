package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/bootstrap"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Delete removes the objects that exist, and waits until they have gone. CRDs go first, while
// the operator is still there to finalize their objects.
func (c *Client) Delete(ctx context.Context, objects []manifest.Object, dryRun bool, timeout time.Duration, detail func(string)) (changes []Change, err error) {
	rest := slices.DeleteFunc(inOrder(objects), func(o manifest.Object) bool { return o.GetKind() == crdKind })
	slices.Reverse(rest)
	for _, batch := range [][]manifest.Object{manifest.OfKind(objects, crdKind), rest} {
		var going []manifest.Object
		for _, o := range batch {
			o = o.Copy()
			live, err := c.live(ctx, o)
			if err == nil && live != nil && !dryRun {
				err = client.IgnoreNotFound(c.Objects.Delete(ctx, live, client.PropagationPolicy(metav1.DeletePropagationBackground)))
				o.SetUID(live.GetUID()) // a controller may make another of that name
				going = append(going, o)
			}
			if err != nil {
				return changes, fmt.Errorf("deleting %s: %w", o, err)
			}
			if live != nil {
				changes = append(changes, Change{Object: o, Verb: "deleted"})
			}
			if live != nil && dryRun {
				changes[len(changes)-1].Diff = diff(qualified(o), live, nil)
			}
		}
		if err := c.awaitGone(ctx, going, timeout, detail); err != nil {
			return changes, err
		}
	}
	return changes, nil
}

// awaitGone waits until no object has the name and the UID of one that is going.
func (c *Client) awaitGone(ctx context.Context, going []manifest.Object, timeout time.Duration, detail func(string)) error {
	var fix string
	err := Poll(ctx, timeout, func() (string, error) {
		for ; len(going) > 0; going = going[1:] {
			if live, err := c.live(ctx, going[0]); err != nil || live != nil && live.GetUID() == going[0].GetUID() {
				var clause string
				clause, fix = c.holdUp(ctx, live)
				waitingFor := going[0].String() + " to go" + clause
				detail("waiting for " + waitingFor)
				return waitingFor, err
			}
		}
		return "", nil
	})
	if fix == "" || ctx.Err() != nil { // an interrupted wait needs no fix
		return err
	}
	return finding.WithFix(err, "%s", fix)
}

// holdUp names, as a clause, an object that keeps its CRD from being deleted, and the fix if there is one.
func (c *Client) holdUp(ctx context.Context, crd *unstructured.Unstructured) (clause, fix string) {
	if crd == nil || crd.GetKind() != crdKind {
		return "", ""
	}
	mapping, err := c.Objects.RESTMapper().RESTMapping(kindOf(manifest.Object{Unstructured: crd}))
	if err != nil {
		return "", ""
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(mapping.GroupVersionKind.GroupVersion().WithKind(mapping.GroupVersionKind.Kind + "List"))
	if err := c.Objects.List(ctx, &list); client.IgnoreNotFound(err) != nil {
		return ": its objects cannot be listed: " + err.Error(), ""
	}
	for _, o := range list.Items {
		if len(o.Finalizers) > 0 {
			clause = fmt.Sprintf(": %s %s has finalizer %s",
				mapping.GroupVersionKind.Kind, o.Name, strings.Join(o.Finalizers, ", "))
			return clause, "run the operator so that it can finish, or remove the finalizer"
		}
	}
	return "", ""
}

// inOrder returns objects as they are applied.
func inOrder(objects []manifest.Object) []manifest.Object {
	return slices.SortedStableFunc(slices.Values(objects), func(a, b manifest.Object) int {
		return bootstrap.Compare(bootstrap.Object{Unstructured: a.Unstructured}, bootstrap.Object{Unstructured: b.Unstructured})
	})
}
