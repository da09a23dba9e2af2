package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// createdAnnotation marks a namespace that slipway created, as opposed to one that it found and applied to.
const createdAnnotation = "slipway.dev/created"

func isCreatedBySlipway(namespace *unstructured.Unstructured) bool {
	return namespace.GetAnnotations()[createdAnnotation] == "true"
}

func markCreated(namespace manifest.Object) {
	// If the annotations are malformed, applying them says so.
	_ = unstructured.SetNestedField(namespace.Object, "true", "metadata", "annotations", createdAnnotation)
}

// DeleteSparingNamespaces is Delete, but a namespace stays if it holds anything that would not go with the other objects anyway.
func (c *Client) DeleteSparingNamespaces(ctx context.Context, objects []manifest.Object, dryRun bool, timeout time.Duration,
	detail func(string), note func(...finding.Finding),
) ([]Change, error) {
	rest := slices.DeleteFunc(slices.Clone(objects), func(o manifest.Object) bool { return o.GetKind() == namespaceKind })
	changes, err := c.Delete(ctx, rest, dryRun, timeout, detail)
	if err != nil {
		return changes, err
	}
	var empty []manifest.Object
	for _, namespace := range manifest.OfKind(objects, namespaceKind) {
		others, err := c.othersIn(ctx, namespace.GetName(), changes)
		switch {
		case ctx.Err() != nil:
			return changes, context.Cause(ctx)
		case err != nil:
			note(Stays(namespace, fmt.Sprint("what it holds cannot be listed: ", err)))
		case len(others) > 0:
			note(Stays(namespace, "it holds "+abridged(others)))
		default:
			empty = append(empty, namespace)
		}
	}
	more, err := c.Delete(ctx, empty, dryRun, timeout, detail)
	return append(changes, more...), err
}

func abridged(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
