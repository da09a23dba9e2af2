package check

import (
	"maps"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// AtWork returns since when the operator has been running, and holding each lease that it wants.
// If it is not, waiting says for what.
func AtWork(all *record.Activity, op record.Operator) (since time.Time, waiting string) {
	// A lease that no operator ever writes is one that this one only reads.
	contested := map[record.Key]bool{}
	for _, r := range all.Requests {
		if r.Resource == "leases" && (r.Verb == "create" || r.Verb == "update") {
			contested[r.Key] = true
		}
	}
	held := map[record.Key]time.Time{}
	for _, run := range op.Runs {
		if run.Exit == nil {
			since = later(since, run.Started)
		}
	}
	if since.IsZero() {
		return since, "the operator's container to run"
	}
	for _, r := range current(op) {
		if at := held[r.Key]; at.IsZero() && contested[r.Key] {
			if r.Succeeded() && r.Verb != "get" {
				at = r.At
			}
			held[r.Key] = at
		}
	}
	for _, lease := range slices.SortedFunc(maps.Keys(held), record.Key.Compare) {
		at := held[lease]
		if at.IsZero() {
			if lease.Name == "" { // a create was refused
				return at, "the operator to create its Lease"
			}
			return at, "the operator to take Lease " + lease.Name
		}
		since = later(since, at)
	}
	return since, ""
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// current returns the requests that the operator's pods have made since they last exited.
func current(op record.Operator) []record.Request {
	exits := Exits(op)
	return slices.DeleteFunc(slices.Clone(op.Requests), func(r record.Request) bool {
		return slices.ContainsFunc(exits, func(run record.Run) bool { return run.Pod == r.Pod && r.At.Before(run.Ended) })
	})
}
