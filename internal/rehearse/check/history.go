package check

import (
	"maps"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// History is what earlier stages have seen the operator do, which a later one holds it to.
// The zero value is that of the first stage.
type History struct {
	// Watched holds the resources that it has watched.
	Watched map[schema.GroupResource]bool
	// ActedOn holds the samples for which it has written anything, by plan.SampleID.
	// Substantial holds those for which that was more than their metadata.
	ActedOn, Substantial map[string]bool
	// Proven has the spec of each sample that the oldest release reconciled, by plan.VersionedID.
	// Fresh holds those that the fresh install reconciled, by which further install modes are judged.
	Proven map[string]any
	Fresh  map[string]bool
	// Last has the last outcome of each sample in the cluster.
	Last map[types.UID]LastOutcome
	// FirstUnreconciled is the first outcome of all that was not "reconciled".
	FirstUnreconciled *report.Sample
	// Oldest is the state of the oldest release's samples.
	Oldest Baseline
	// Placed is set once it is known whether samples have to be AtHome, in the operator's own namespace.
	Placed, AtHome bool

	Told Told
}

// LastOutcome is what became of a sample in the stage before.
type LastOutcome struct {
	Reconciled bool
	// BlockedOn is what it waited for, if anything.
	BlockedOn string
	// Hung is set if its reconcile did not return.
	Hung bool
}

// Told is what the report has said so far, in any lane. It only ever changes how a fault is told, and
// never makes a trial wait longer, so a trial may do with less of it than the verdict has.
type Told struct {
	// Ran is the last release that was seen at work.
	Ran *plan.Release
	// HotLoop is the release whose hot loop has been reported.
	HotLoop *plan.Release
	// OutOfScope is set once an operator has been found not to watch where it should.
	OutOfScope bool
	// Conversion is set once a conversion webhook has been found that OLM does not know of.
	Conversion bool
	// Upgraded is the state after the upgrade to the new release.
	Upgraded Baseline
	// LostSecrets are those that an upgrade has been found to lose a credential of.
	LostSecrets []string
	// LostFields are those that a sample has been found to lose, each behind its kind.
	LostFields []string
}

// clone returns a history that can be changed.
func (h History) clone() History {
	h.Watched = copyOf(h.Watched)
	h.ActedOn = copyOf(h.ActedOn)
	h.Substantial = copyOf(h.Substantial)
	h.Proven = copyOf(h.Proven)
	h.Fresh = copyOf(h.Fresh)
	h.Last = copyOf(h.Last)
	return h
}

// copyOf is maps.Clone, with a result that is never nil.
func copyOf[K comparable, V any](m map[K]V) map[K]V {
	next := map[K]V{}
	maps.Copy(next, m)
	return next
}
