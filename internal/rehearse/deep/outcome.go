package deep

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
	"github.com/slipway-dev/slipway/internal/sandbox/apiproxy"
)

// ID names an object that is the same in each run.
type ID struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (id ID) String() string { return id.Kind + " " + id.Name }

func (id ID) compare(other ID) int {
	return cmp.Or(strings.Compare(id.Kind, other.Kind), strings.Compare(id.Name, other.Name), strings.Compare(id.Namespace, other.Namespace))
}

// Outcome is how things stand after a step.
type Outcome struct {
	// Refused is the API server's answer to a step that it would not take.
	Refused string
	Panic   *finding.Finding
	// Failure is the error that the resource's reconciles keep ending in, and Loops is set if the operator never stops writing.
	Failure string
	Loops   bool
	// Missed is set if the step's fault did not strike, as when the operator made no such write this time.
	Missed bool
	// Polls is set if the operator has asked to be called again, and Simulated if a pod that it could be waiting for has no process.
	Polls, Simulated bool

	// Operands are the objects that the operator has written, and that did not exist before the first step.
	Operands []Operand
	// Claims are the new ones that it has not written, such as a StatefulSet's.
	Claims []Operand
	// Status is that of the step's resource.
	Status map[string]any
	// Writes are those of the operator in this step, in order, whatever their answers.
	Writes []record.Request
	// Began is when the step did.
	Began time.Time
	// Deleted counts how often the operator has deleted each object since the first step.
	Deleted map[record.Key]int
}

// Operand is one of those objects.
type Operand struct {
	record.Item
	// Made is set if the operator has created it too.
	Made bool
}

// hashed matches the end of a name that is likely to be a digest of the object's content.
var hashed = regexp.MustCompile(`[-.]([a-f0-9]{7,}|[bcdfghjklmnpqrstvwxz0-9]{8,10})$`)

// ID has a star for the part of its name that is chosen anew each time, or for each content.
func (o Operand) ID() ID {
	name := hashed.ReplaceAllString(record.WithoutRandom(o.Key.Name), "-*")
	if stem := o.Meta().GetGenerateName(); stem != "" {
		name = stem + "*"
	}
	return ID{o.Kind, o.Key.Namespace, name}
}

// isMeantToStay is true of what holds data, and of what ran once.
func (o Operand) isMeantToStay() bool {
	return o.Is(record.Claims, "jobs.batch") || o.Is(record.Pods) && asJSON(o.Content["spec"].(map[string]any)["restartPolicy"]) != `"Always"`
}

// controller returns the name of the object that controls it, or "" if none does.
func (o Operand) controller() string {
	if owner := metav1.GetControllerOf(o.Meta()); owner != nil {
		return owner.Name
	}
	return ""
}

// design is the part of an object that the operator decides, with its lists in order and nothing empty.
func (o Operand) design() any {
	design := maps.Clone(o.Content)
	delete(design, "status")
	metadata, _ := design["metadata"].(map[string]any)
	var owners []any
	for _, owner := range o.Meta().GetOwnerReferences() {
		owners = append(owners, owner.Kind+" "+owner.Name)
	}
	design["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"], "ownerReferences": owners}
	if data, _ := design["data"].(map[string]any); o.Is(record.Secrets) { // changedValues compares those
		design["data"] = strings.Join(slices.Sorted(maps.Keys(data)), ", ")
	}
	return canonical(design)
}

// changedValues returns the keys under which two states of a Secret have different values.
func changedValues(id ID, want, got Operand) (all []Difference) {
	data, _ := want.Content["data"].(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if want.Is(record.Secrets) && got.Digest(key) != "" && got.Digest(key) != want.Digest(key) {
			all = append(all, Difference{Object: id, Field: "data." + key})
		}
	}
	return all
}

func canonical(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for name, field := range value {
			if field = canonical(field); field != nil {
				fields[name] = field
			}
		}
		if len(fields) > 0 {
			return fields
		}
	case []any:
		var items []any
		for _, item := range value {
			items = append(items, canonical(item))
		}
		nameOf := func(item any) string {
			fields, _ := item.(map[string]any)
			return asJSON(fields["name"])
		}
		slices.SortFunc(items, func(a, b any) int {
			return cmp.Or(strings.Compare(nameOf(a), nameOf(b)), strings.Compare(asJSON(a), asJSON(b)))
		})
		if len(items) > 0 {
			return items
		}
	default:
		return value
	}
	return nil
}

// Difference is one way in which an outcome is not as its reference.
type Difference struct {
	Object ID
	// Field is a path, or one of the words below.
	Field string
	// Want and Got are both nil for a Secret's value.
	Want, Got any
}

// The differences that are of a whole object.
const (
	missing   = "(missing)"
	surplus   = "(surplus)"
	deletions = "(deletions)"
)

// place is where a difference lies, whatever its values.
type place struct {
	object ID
	field  string
}

func (d Difference) place() place { return place{d.Object, d.Field} }

func (d Difference) String() string {
	switch d.Field {
	case missing:
		return d.Object.String() + " is missing"
	case surplus:
		return d.Object.String() + " is there, and should not be"
	case deletions:
		return fmt.Sprintf("%s is deleted %v times, in place of %v", d.Object, d.Got, d.Want)
	}
	if d.Want == nil && d.Got == nil {
		return fmt.Sprintf("%s has another value in %s", d.Object, d.Field)
	}
	return fmt.Sprintf("%s has %s: %s, in place of %s", d.Object, d.Field, check.Shown(d.Got), check.Shown(d.Want))
}

// ofHistory matches the fields that are meant to tell how an object has come to be, and a default that depends on an earlier value.
var ofHistory = regexp.MustCompile(`(?i)(labels|annotations)\.\S*(generation|revision|resource-?version|restart|created|updated|timestamp|-at$|last-?applied)|imagePullPolicy$`)

// differences compares the objects of two outcomes. Those with a star in their names are only counted.
func differences(want, got Outcome) (all []Difference) {
	wanted, have := byID(want), byID(got)
	for _, id := range slices.SortedFunc(maps.Keys(merged(wanted, have)), ID.compare) {
		w, g := wanted[id], have[id]
		switch {
		case len(g) < len(w) && w[0].Made && !w[0].isMeantToStay():
			all = append(all, Difference{Object: id, Field: missing})
		case len(g) > len(w) && g[0].Made && !g[0].isMeantToStay() && (len(w) == 0 || g[0].Meta().GetGenerateName() != ""):
			all = append(all, Difference{Object: id, Field: surplus})
		case len(w) == 1 && len(g) == 1 && !g[0].Is("jobs.batch"):
			for _, d := range check.LastingDifferences(w[0].design(), g[0].design()) {
				all = append(all, leaves(id, d)...)
			}
			all = append(all, changedValues(id, w[0], g[0])...)
		}
	}
	return all
}

// leaves splits a difference of a whole map into its keys, and leaves out those that tell of history.
func leaves(id ID, d record.Difference) (all []Difference) {
	before, _ := d.Before.(map[string]any)
	after, _ := d.After.(map[string]any)
	if before == nil && after == nil {
		if ofHistory.MatchString(d.Field) {
			return nil
		}
		return []Difference{{id, d.Field, d.Before, d.After}}
	}
	for _, key := range slices.Sorted(maps.Keys(merged(before, after))) {
		all = append(all, leaves(id, record.Difference{Field: d.Field + "." + key, Before: before[key], After: after[key]})...)
	}
	return all
}

// surplusDeletions finds what the operator has deleted more often than it does undisturbed, though the end is the same.
func surplusDeletions(want, got Outcome) (all []Difference) {
	for _, o := range got.Operands {
		if n := got.Deleted[o.Key]; n > want.Deleted[o.Key] {
			all = append(all, Difference{o.ID(), deletions, want.Deleted[o.Key], n})
		}
	}
	return all
}

func byID(o Outcome) map[ID][]Operand {
	all := map[ID][]Operand{}
	for _, operand := range o.Operands {
		if !operand.IsGoing() {
			all[operand.ID()] = append(all[operand.ID()], operand)
		}
	}
	return all
}

func merged[K comparable, V any](a, b map[K]V) map[K]V {
	both := map[K]V{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}

// masks are the places that vary by themselves.
type masks map[place]bool

func (m masks) learn(a, b Outcome) {
	for _, d := range slices.Concat(differences(a, b), surplusDeletions(a, b), surplusDeletions(b, a)) {
		m[d.place()] = true
		if d.Field == missing || d.Field == surplus {
			m[place{d.Object, missing}], m[place{d.Object, surplus}] = true, true
		}
	}
}

func (m masks) apply(all []Difference) []Difference {
	return slices.DeleteFunc(all, func(d Difference) bool { return m[d.place()] })
}

// numberedWrites names each write of a step as the proxy does.
func (o Outcome) numberedWrites() (all []apiproxy.Write) {
	counts := map[apiproxy.Write]int{}
	for _, r := range o.Writes {
		w := apiproxy.Write{Verb: r.Verb, Resource: strings.TrimSuffix(r.Resource+"/"+r.Subresource, "/")}
		counts[w]++
		w.Nth = counts[w]
		all = append(all, w)
	}
	return all
}

// points returns the writes of a step at which a fault can strike: those that succeeded.
func (o Outcome) points() (all []apiproxy.Write) {
	for i, w := range o.numberedWrites() {
		if o.Writes[i].Succeeded() && w.Nth <= maxLikeWrites {
			all = append(all, w)
		}
	}
	return all
}

// maxLikeWrites bounds the points among writes of one verb and resource, of which an operator that retries makes many.
const maxLikeWrites = 4

// deletes reports whether the operator has deleted anything in the step.
func (o Outcome) deletes() bool {
	return slices.ContainsFunc(o.Writes, func(r record.Request) bool { return r.Verb == "delete" && r.Succeeded() })
}

// conditions returns the types, statuses and reasons of the resource's conditions.
func (o Outcome) conditions() (all []string) {
	list, _ := o.Status["conditions"].([]any)
	for _, item := range list {
		c, _ := item.(map[string]any)
		all = append(all, fmt.Sprint(c["type"], " ", c["status"], " ", c["reason"]))
	}
	slices.Sort(all)
	return all
}

// isHeldUp reports whether the operator has made less than for the sample, and either says why or runs nothing.
func (o Outcome) isHeldUp(base Outcome) bool {
	runs := func(o Outcome) bool {
		return slices.ContainsFunc(o.Operands, func(operand Operand) bool { _, isWorkload := operand.Workload(); return isWorkload })
	}
	known := check.Troubles(base.Status)
	complains := slices.ContainsFunc(check.Troubles(o.Status), func(c string) bool { return !slices.Contains(known, c) })
	lacks := slices.ContainsFunc(differences(base, o), func(d Difference) bool { return d.Field == missing })
	return lacks && (complains || runs(base) && !runs(o))
}

// isUnfinished reports whether the operator still has something to do for the resource.
func (o Outcome) isUnfinished() bool {
	return o.Failure != "" || len(check.Troubles(o.Status)) > 0 || o.Polls && !check.SaysReady(o.Status)
}

// mayWaitForOperand reports whether a trial may have ended unlike its reference only because a simulated operand never answers.
func mayWaitForOperand(want, got Outcome) bool {
	return (want.Simulated || got.Simulated) && (want.isUnfinished() || got.Polls && !want.Polls || words.RefusedInside(got.Failure))
}

// declines reports whether the resource's status tells its user that something is not done.
func (o Outcome) declines() bool { return o.Failure == "" && words.Declined(asJSON(o.Status)) }

// statusDifferences returns the fields in which two statuses differ.
func statusDifferences(a, b Outcome) (fields []string) {
	for _, d := range check.LastingDifferences(canonical(a.Status), canonical(b.Status)) {
		fields = append(fields, listIndex.ReplaceAllString(d.Field, ""))
	}
	return fields
}
