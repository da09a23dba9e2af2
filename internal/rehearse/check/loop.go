package check

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// A loop is hot at this many changes of one object in LoopWindow. A periodic refresh is far slower.
const (
	LoopChanges = 15
	LoopWindow  = 5 * time.Second
)

// HotLoop returns the object that the operator has been changing most, if it does so without pause.
func HotLoop(all *record.Activity, op record.Operator, now time.Time) (hottest record.Key, found bool) {
	changes, most := recentChanges(all, op, now), LoopChanges-1
	for _, key := range slices.SortedFunc(maps.Keys(changes), record.Key.Compare) {
		if changes[key] > most {
			most, hottest, found = changes[key], key, true
		}
	}
	return hottest, found
}

// IsHot reports whether the operator changes one object without pause.
func IsHot(all *record.Activity, op record.Operator, key record.Key, now time.Time) bool {
	return recentChanges(all, op, now)[key] >= LoopChanges
}

// recentChanges counts the operator's changes of each object in the last LoopWindow.
func recentChanges(all *record.Activity, op record.Operator, now time.Time) map[record.Key]int {
	recent := func(at time.Time) bool { return now.Sub(at) < LoopWindow }
	writes, creations := map[record.Key]int{}, map[record.Key]int{}
	for _, r := range op.Requests {
		if r.IsWrite() && r.Succeeded() && recent(r.At) && r.Name != "" {
			if writes[r.Key]++; r.Verb == "create" && r.Subresource == "" {
				creations[r.Key]++
			}
		}
	}
	for key := range writes {
		changes := creations[key] // a write may change nothing
		for _, at := range all.Objects[key].Changes {
			if recent(at) {
				changes++
			}
		}
		writes[key] = min(changes, writes[key])
	}
	return writes
}

// hotLoop reports an object that the operator never stops changing.
func hotLoop(in Input) []finding.Finding {
	loop := in.Window.Settling.Loop
	if loop == nil || in.Past.Told.HotLoop == in.Release {
		return nil
	}
	f := finding.New(finding.Error, finding.HotLoop, "the operator never stops changing %s %s", loop.Key.GroupResource, loop.Key.Name).
		About(finding.Object{Group: loop.Key.Group, Kind: loop.Kind, Namespace: loop.Key.Namespace, Name: loop.Key.Name}).
		WithFix("write only what has changed, and nothing that differs on every pass, such as the time")
	evidence := []string{fmt.Sprintf("%d changes or more in %s, %s", LoopChanges, LoopWindow, after(in.Window.Waited))}
	for i, difference := range loop.Differences {
		if i == 0 {
			f.Position = in.Release.FieldInSource(loop.Kind, loop.Version, difference.Field)
		}
		if loop.Key.Resource == "secrets" {
			evidence = append(evidence, difference.Field)
		} else if i < shownFields {
			evidence = append(evidence, describe(difference))
		}
	}
	return []finding.Finding{f.WithEvidence(evidence...)}
}

// unsettled warns of a cluster that did not come to rest, unless a hot loop or the trial's own nudge explains that.
func unsettled(in Input) []finding.Finding {
	s := in.Window.Settling
	if s.StillGoing == "" || s.Loop != nil || s.Provoked || in.Past.Told.HotLoop == in.Release {
		return nil
	}
	return []finding.Finding{finding.New(finding.Warning, finding.Unsettled, "the cluster did not settle: still waiting for %s", s.StillGoing).
		Because(finding.Slow).WithFix("write only what has changed; if it just needs longer, raise timing.patience in slipway.yaml")}
}
