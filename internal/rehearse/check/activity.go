package check

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// AtWork returns since when the operator has been running, and holding each lease that it wants.
// If it is not, waiting says for what.
func AtWork(all *record.Record, op record.Operator) (since time.Time, waiting string) {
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
	for _, r := range Current(op) {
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

// Current returns the requests that the operator's pods have made since they last exited.
func Current(op record.Operator) []record.Request {
	exits := Exits(op)
	return slices.DeleteFunc(slices.Clone(op.Requests), func(r record.Request) bool {
		return slices.ContainsFunc(exits, func(run record.Run) bool { return run.Pod == r.Pod && r.At.Before(run.Ended) })
	})
}

// Watches reports whether the operator watches a resource: in the namespace, or anywhere if that is empty.
func Watches(op record.Operator, resource schema.GroupResource, namespace string) bool {
	return slices.ContainsFunc(Current(op), func(r record.Request) bool {
		return r.Verb == "watch" && r.Succeeded() && r.GroupResource == resource && (namespace == "" || r.Namespace == "" || r.Namespace == namespace)
	})
}

// ReconcileError is an error that a reconciler returned, as controller-runtime logs it.
type ReconcileError struct {
	At time.Time
	// Kind is empty in the logs of older versions.
	Kind, Name, Text string
}

var (
	errorField = fieldPattern("error|err")
	kindField  = fieldPattern("controllerKind|reconciler kind")
	nameField  = fieldPattern("name")
)

// maxErrors bounds the parsing of the log of an operator that fails in a tight loop.
const maxErrors = 200

// ReconcileErrors returns the operator's latest reconcile errors, oldest first.
func ReconcileErrors(op record.Operator) (found []ReconcileError) {
	for _, run := range slices.Backward(op.Runs) {
		for _, line := range slices.Backward(run.Log) {
			if len(found) < maxErrors && strings.Contains(line.Text, "Reconciler error") {
				found = append(found, ReconcileError{line.At, field(line.Text, kindField), field(line.Text, nameField), field(line.Text, errorField)})
			}
		}
	}
	slices.Reverse(found)
	return found
}

// SteadyError returns the error that the reconciler of an object has kept returning, the last
// time after changed, and since when. Conflicts are not counted: a retry cures them.
func SteadyError(op record.Operator, kind, name string, changed time.Time) (text string, since time.Time) {
	errs := slices.DeleteFunc(ReconcileErrors(op), func(e ReconcileError) bool {
		return e.Name != name || e.Kind != "" && e.Kind != kind || strings.Contains(e.Text, "the object has been modified")
	})
	if len(errs) == 0 {
		return "", since
	}
	last := errs[len(errs)-1]
	if last.At.Before(changed.Add(-changeLag)) || len(errs) < insistence && !strings.HasPrefix(last.Text, "terminal error") {
		return "", since
	}
	return shorten(last.Text), errs[0].At
}

// changeLag allows for a write made by the failing reconcile being seen after its error is.
const changeLag = 100 * time.Millisecond

var (
	noMatchForKind  = regexp.MustCompile(`no matches for kind \\*"([\w.]+)\\*" in (?:version|group) \\*"([\w./-]+)`)
	noMatchForGroup = regexp.MustCompile(`(?:complete list of server APIs|API group resources|no matches for):? ([a-z][\w.-]*/v\d\w*)`)
)

// unmatchedAPI returns the API that an error says the cluster lacks, or "".
func unmatchedAPI(text string) string {
	if m := noMatchForKind.FindStringSubmatch(text); m != nil {
		return fmt.Sprintf("%s (%s)", m[1], m[2])
	} else if m := noMatchForGroup.FindStringSubmatch(text); m != nil {
		return m[1]
	}
	return ""
}

// MissingAPI names an API that the operator's log says the cluster lacks. It is needed if the
// operator cannot start without it; otherwise it may only have been probed for.
func MissingAPI(op record.Operator) (api string, needed bool) {
	for _, run := range op.Runs {
		for i, line := range run.Log {
			if !strings.Contains(line.Text, "no matches for") && !strings.Contains(line.Text, "list of server APIs") {
				continue
			}
			named := unmatchedAPI(line.Text)
			if named == "" {
				continue
			}
			api = named
			lastWords := run.Exit != nil && !run.Ordered && !slices.ContainsFunc(run.Log[i+1:], func(l record.Line) bool { return l.At.Sub(line.At) > changeLag })
			if lastWords && run.Ended.Sub(line.At) < time.Second || strings.Contains(line.Text, "if kind is a CRD") || strings.Contains(line.Text, "failed to get informer from cache") {
				return api, true
			}
		}
	}
	return api, false
}
