package finding

import (
	"slices"
	"strings"
)

// Object names a Kubernetes object. With no Name it names a kind, and with no Kind an API group.
// An image is an Object of kind Image.
type Object struct {
	Group, Version, Kind string
	Namespace, Name      string
}

// Cause is what code may decide on. A finding's message, evidence and fix are for people alone.
type Cause struct {
	Kind CauseKind
	// Needs is the API or the object that is missing, if that is known.
	Needs Object
	// Field is the one of the finding's object that it is about, if any.
	Field string
	// Quote is what the operator or the cluster said about it, in their own words.
	Quote string
}

// CauseKind tells apart the causes that have a cure of their own.
type CauseKind string

// The kinds. Any other cause has none.
const (
	// MissingAPI means that the cluster does not serve an API which the operator uses.
	MissingAPI CauseKind = "missing-api"
	// UnmetDependency means that nothing supplies what the bundle depends on.
	UnmetDependency CauseKind = "unmet-dependency"
	// MissingObject means that the operator keeps asking for an object which does not exist.
	MissingObject CauseKind = "missing-object"
	// Unwatched means that no controller watches a sample's kind.
	Unwatched CauseKind = "unwatched"
	// Slow means that a wait ran out, so that a longer one may get further.
	Slow CauseKind = "slow"
	// UnusedSetting means that an entry of slipway.yaml has had nothing to apply to.
	UnusedSetting CauseKind = "unused-setting"
	// Doubtful means that the rehearsal may be the cause of what it saw, so that the verdict can be neither pass nor fail.
	Doubtful CauseKind = "doubtful"
)

// About returns f as a finding about an object.
func (f Finding) About(o Object) Finding {
	f.Object = o
	return f
}

// OfField returns f as a finding about a field of its object.
func (f Finding) OfField(field string) Finding {
	f.Cause.Field = field
	return f
}

// Because returns f with a cause of some kind.
func (f Finding) Because(kind CauseKind) Finding {
	f.Cause.Kind = kind
	return f
}

// Needing returns f with a cause of some kind, which is that something is missing.
func (f Finding) Needing(kind CauseKind, missing Object) Finding {
	f.Cause.Kind = kind
	f.Cause.Needs = missing
	return f
}

// Quoting returns f with more of what the operator or the cluster said.
func (f Finding) Quoting(texts ...string) Finding {
	all := append([]string{f.Cause.Quote}, texts...)
	f.Cause.Quote = strings.Join(slices.DeleteFunc(all, func(text string) bool { return text == "" }), "\n")
	return f
}
