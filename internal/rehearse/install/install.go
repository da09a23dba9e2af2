// Package install is the seam between a trial and the ways in which operators ship. Each way has an
// Installer in a package below this one, and a trial knows nothing else of it.
package install

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// FieldOwner is the manager of the fields that a rehearsal itself changes in a release's objects.
const FieldOwner = "slipway-rehearsal"

// Installer puts the releases of one plan into one cluster, as their users would. None of its methods waits.
type Installer interface {
	// Apply begins to install a release, or to upgrade to it from the one that is installed.
	// The cluster has the release's own images by then.
	// The stage has the install mode, and says which of its commands an installer with several is to run.
	Apply(ctx context.Context, r *plan.Release, stage record.StageID) error
	// Poll takes any step that is now due, and says how far the release of the last Apply has got.
	Poll(ctx context.Context) (record.Status, error)
	// Remove begins to uninstall whatever is installed.
	Remove(ctx context.Context, stage record.StageID) error
	// Removal says how far the last Remove has got. Ready means that it has nothing more to do.
	Removal(*record.Activity) record.Status
	// Removes reports whether the last Remove ends the pods of an operator, as OperatorOf names it.
	Removes(operator string) bool
	// IsLeftover reports whether an object came with an install, so that a new user's cluster would not have it.
	IsLeftover(record.Key, record.Object) bool

	// Name is what OperatorOf calls a release.
	Name(*plan.Release) string
	// OperatorOf names the release that a pod is part of, or returns "". Unlike the others, it may be called at any time.
	OperatorOf(*corev1.Pod) string
}
