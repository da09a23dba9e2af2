package check

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// maxShown bounds the text of an object in a finding.
const maxShown = 600

// Crash returns the operator's fault, if that is a panic or a crash.
func (in Input) Crash() (finding.Finding, bool) {
	faults := finding.From(in.Fault())
	if len(faults) == 0 || faults[0].Rule != finding.Panic && faults[0].Rule != finding.Crash {
		return finding.Finding{}, false
	}
	return faults[0], true
}

// crashOnDerived reports a crash, with the derived object that caused it or all that may have.
// Their values are made up, so the operator may refuse them or fail on them.
func crashOnDerived(in Input) []finding.Finding {
	f, crashed := in.Crash()
	if in.Window.Derived == nil || !crashed {
		return nil
	}
	suspects := in.Window.Derived.Objects
	if i := slices.IndexFunc(suspects, func(o record.DerivedObject) bool { return o.Kind == f.Object.Kind && o.Name == f.Object.Name }); i >= 0 {
		suspects = suspects[i : i+1]
	}
	var evidence []string
	for _, o := range suspects[:min(len(suspects), shownFields)] {
		spec := o.Spec
		if len(spec) > maxShown {
			spec = strings.ToValidUTF8(spec[:maxShown], "") + "…"
		}
		evidence = append(evidence, o.Kind+" "+o.Name+" was derived from the schema, with spec: "+spec)
	}
	return []finding.Finding{f.WithEvidence(append(evidence, f.Evidence)...).
		WithFix("handle any object that the schema allows, or make the schema refuse this one; samples.exclude in slipway.yaml leaves it out")}
}

func (j *judgement) noteDerived(in Input) {
	if derived := in.Window.Derived; derived != nil {
		j.DerivedImages = derived.Images
		if derived.AreQueued {
			j.Skipped = append(j.Skipped, report.Check{Check: "derived-objects", Reason: "some objects with invented values stayed in a queue, behind a reconcile that did not return"})
		}
		return
	}
	j.Skipped = append(j.Skipped, report.Check{
		Check:  "derived-objects",
		Reason: "objects with invented values are tried only in an isolated sandbox that is not kept",
	})
}
