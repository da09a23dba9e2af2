package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// settled takes from a field what depends on timing, or on the rest of the cluster, in every scenario.
func (r *run) settled(field string, value any) any {
	elements, _ := value.([]any)
	switch field {
	case "metadata.labels":
		// A copy has its Operator's label only if the original had got it by then.
		if at(value, copiedFromLabel) != nil {
			return without(value, func(key string, _ any) bool { return strings.HasPrefix(key, "operators.coreos.com/") })
		}
	case "metadata.annotations":
		// A CRD loses the mark of a replaced CSV only if the plan takes a second pass.
		isMark := func(key string) bool { return strings.Contains(key, "/installed-alongside-") }
		rest := without(value, func(key string, csv any) bool { return isMark(key) && !r.isCurrent(csv) })
		if slices.ContainsFunc(slices.Collect(maps.Keys(rest)), isMark) {
			return rest
		}
	case "status.catalogHealth":
		return slices.DeleteFunc(slices.Clone(elements), func(e any) bool { return !strings.Contains(compact(e), r.prefix) })
	case "status.conditions":
		// Upstream removes it at its next resolution, which may never come.
		return slices.DeleteFunc(slices.Clone(elements), func(e any) bool { return at(e, "type") == "BundleUnpacking" })
	case "status.connectionState":
		// A connection that fails goes round IDLE, CONNECTING and TRANSIENT_FAILURE.
		if state, ok := value.(fields); ok && state["lastObservedState"] != "READY" {
			return merge(state, fields{"lastObservedState": "not READY"})
		}
	case "status.plan":
		// A step is Present, not Created, if an earlier pass over the same plan made its object.
		var steps []any
		for _, e := range elements {
			if status := at(e, "status"); status == "Created" || status == "Present" {
				e = merge(e.(fields), fields{"status": "Created or Present"})
			}
			steps = append(steps, e)
		}
		return steps
	}
	return value
}

func without(m any, drop func(key string, value any) bool) fields {
	entries, _ := m.(fields)
	entries = maps.Clone(entries)
	maps.DeleteFunc(entries, drop)
	return entries
}

// isCurrent reports whether the CSV NAMESPACE/NAME exists, and is not being replaced.
func (r *run) isCurrent(csv any) bool {
	ref := fmt.Sprint("ClusterServiceVersion/", csv)
	return r.some(ref, nil) && !r.some(ref, fields{"status.phase": "Replacing"})
}
