package check

import (
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// Subject is one installed release, and how to point into its source.
type Subject struct {
	record.Operator
	// Rules is where its permissions are written, and LeaderRules where those for leader election are, if apart.
	Rules, LeaderRules finding.Position
	// HasWrittenRules is set if no generator would bring a new marker into those.
	HasWrittenRules bool
	// Locate maps a file in a stack trace to one of the project's, or to "".
	Locate func(frame string) string
	// InSource returns where the project's Go code first has a text. It may be nil.
	InSource func(text string) finding.Position
}

// find returns the place of the first of some texts that the source has.
func (s Subject) find(texts ...string) (pos finding.Position) {
	for _, text := range texts {
		if s.InSource != nil && pos.File == "" {
			pos = s.InSource(text)
		}
	}
	return pos
}

func (s Subject) livesIn(namespace string) bool {
	return slices.ContainsFunc(s.Pods, func(p record.Pod) bool { return p.Namespace == namespace })
}

// Faults returns what has gone wrong beyond doubt. One cause gives one finding, so the first
// check that finds anything is the last to run.
func Faults(s Subject) []finding.Finding {
	for _, check := range []func(Subject) []finding.Finding{Panic, neededRemovals, hurtingDenials, crashes} {
		if found := check(s); len(found) > 0 {
			return found
		}
	}
	return nil
}

// Warnings returns what went wrong without stopping the operator.
func Warnings(s Subject) []finding.Finding {
	return slices.Concat(shruggedDenials(s), restarts(s), probedRemovals(s))
}
