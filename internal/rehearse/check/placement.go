package check

import (
	"slices"

	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// MayServeOnlyItsHome reports whether the samples that are apart from the operator have got nowhere, for no known
// cause. Some operators serve all namespaces, and still take their own kinds only from their own.
func (in Input) MayServeOnlyItsHome(outcomes []Outcome) bool {
	return !slices.ContainsFunc(outcomes, func(o Outcome) bool {
		if o.reading.Namespace != in.Settings.Apart {
			return false
		}
		hasWorked := o.Is == report.Reconciled && o.substantial || len(in.All.Owned(o.reading.UID)) > 0
		return hasWorked || o.Hung || callsWhatIsNotHere(o.cause.Quote)
	})
}

// notePlacement keeps where the samples went, in a mode that leaves a choice.
func (j *judgement) notePlacement(in Input) {
	if len(in.Settings.Targets(in.Stage.Mode)) == 0 && len(in.Release.Samples) > 0 {
		j.History.Placed, j.History.AtHome = true, in.Window.AtHome
	}
}
