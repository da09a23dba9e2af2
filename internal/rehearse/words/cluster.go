// Package words reads what other programs say, where they say it only in prose. Nothing else in a
// rehearsal matches their text, so a new wording is taught here, with the real message as its test.
package words

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/finding"
)

// This file has the words of the API server, of its client libraries and of OLM.

func hasAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// API is one that an operator asks for. Errors do not always give its version or its kind.
type API struct{ schema.GroupVersionKind }

func (a API) String() string {
	where := strings.TrimSuffix(a.GroupVersion().String(), "/")
	if a.Kind == "" || where == "" {
		return a.Kind + where
	}
	return fmt.Sprintf("%s (%s)", a.Kind, where)
}

// Object is the API as the cause of a finding names it.
func (a API) Object() finding.Object {
	return finding.Object{Group: a.Group, Version: a.Version, Kind: a.Kind}
}

// APIOf is the reverse of Object.
func APIOf(o finding.Object) API {
	return API{schema.GroupVersionKind{Group: o.Group, Version: o.Version, Kind: o.Kind}}
}

var (
	noMatchForKind  = regexp.MustCompile(`no matches for kind \\*"([\w.]+)\\*" in (?:version|group) \\*"([\w.-]+)(?:/(\w+))?`)
	noMatchForGroup = regexp.MustCompile(`(?:complete list of server APIs|API group resources|no matches for):? ([a-z][\w.-]*)/(v\d\w*)`)
)

// UnmatchedAPI returns the API that an error says the cluster lacks.
func UnmatchedAPI(text string) (API, bool) {
	if !hasAny(text, "no matches for", "list of server APIs", "API group resources") {
		return API{}, false // which spares each line of a log the patterns
	}
	if m := noMatchForKind.FindStringSubmatch(text); m != nil {
		return API{schema.GroupVersionKind{Kind: m[1], Group: m[2], Version: m[3]}}, true
	}
	m := noMatchForGroup.FindStringSubmatch(text)
	if m == nil {
		return API{}, false
	}
	api := API{schema.GroupVersionKind{Group: m[1], Version: m[2]}}
	// A watch that cannot start names its kind too, as Kind.group.
	if kind := regexp.MustCompile(`\b([A-Z]\w+)\.` + regexp.QuoteMeta(api.Group)).FindStringSubmatch(text); kind != nil {
		api.Kind = kind[1]
	}
	return api, true
}

// WatchCannotStart reports whether controller-runtime says that a controller waits for an informer.
func WatchCannotStart(line string) bool {
	return hasAny(line, "if kind is a CRD", "failed to get informer from cache")
}

// FromInformer reports whether a log line is client-go's, about a cache that it cannot fill.
func FromInformer(line string) bool { return hasAny(line, "Failed to watch", "reflector.go") }

// NoSuchResource reports whether a request was for a resource that the server does not have.
func NoSuchResource(text string) bool {
	return strings.Contains(text, "could not find the requested resource")
}

// Conflict reports whether a write lost a race, which a retry cures.
func Conflict(text string) bool { return strings.Contains(text, "the object has been modified") }

// Forbidden reports whether a text tells of a request that was not allowed.
func Forbidden(text string) bool { return strings.Contains(text, "forbidden") }

// DeniedByRBAC tells RBAC's refusals from those of admission, which have the same code.
func DeniedByRBAC(refusal string) bool {
	return strings.Contains(refusal, `" cannot `) || Escalation(refusal)
}

// Escalation reports whether RBAC refused a role that grants more than its writer holds.
func Escalation(refusal string) bool {
	return strings.Contains(refusal, "attempting to grant RBAC permissions not currently held")
}

// Denial is a request that RBAC refused, as its message describes it.
type Denial struct {
	AccountNamespace, Account    string
	Verb                         string
	Group, Resource, Subresource string
	Namespace, Name              string
	// Message is the part of the text that says all this.
	Message string
}

var denial = regexp.MustCompile(`[\w.-]+(?: "([^"]+)")? is forbidden: User "system:serviceaccount:([^:"]+):([^:"]+)" ` +
	`cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)"| at the cluster scope)`)

// LoggedDenial finds a denial in a line of a log, whatever the logger has escaped.
func LoggedDenial(line string) (Denial, bool) {
	if !strings.Contains(line, "is forbidden: User") {
		return Denial{}, false
	}
	m := denial.FindStringSubmatch(strings.ReplaceAll(line, `\`, ""))
	if m == nil {
		return Denial{}, false
	}
	d := Denial{Message: m[0], Name: m[1], AccountNamespace: m[2], Account: m[3], Verb: m[4], Group: m[6], Namespace: m[7]}
	d.Resource, d.Subresource, _ = strings.Cut(m[5], "/")
	return d, true
}

var ownerDenial = regexp.MustCompile(`cannot set (?:blockOwnerDeletion|an ownerRef).*" cannot (\w+) resource "([^"/]+)/?(\w*)" in API group "([^"]*)"`)

// OwnerDenial returns what an account would have to be allowed, for an owner reference that was refused.
func OwnerDenial(refusal string) (Denial, bool) {
	m := ownerDenial.FindStringSubmatch(refusal)
	if m == nil {
		return Denial{}, false
	}
	return Denial{Message: m[0], Verb: m[1], Resource: m[2], Subresource: m[3], Group: m[4]}, true
}

// PodSecurity reports whether a pod was refused for what it may do.
func PodSecurity(refusal string) bool {
	return hasAny(refusal, "violates PodSecurity", "security context constraint")
}

var (
	// fieldError is one of the causes in the API server's refusal of an object.
	fieldError = regexp.MustCompile(`(?:is invalid: \[?|, )([\w.<>/-]+)\S*: (?:Invalid value|Forbidden|Required value)`)
	// Each of Kubernetes' validators has its own way to say that a field cannot change.
	cannotChange = regexp.MustCompile(`(?i)immutable|updates? to .* forbidden|` +
		`(can ?not|can't|may not|must not|not allowed to) (be )?(change|update|modif|remove|add|decrease|less than (previous|status))|self == oldSelf`)
	cannotResize = regexp.MustCompile(`is forbidden: only dynamically provisioned pvc can be resized`)
)

// ImmutableField returns the field for which an update was refused, if it can never be changed.
func ImmutableField(refusal string) (string, bool) {
	if cannotResize.MatchString(refusal) {
		return "spec.resources.requests.storage", true
	}
	causes := fieldError.FindAllStringSubmatchIndex(refusal, -1)
	for i, m := range causes {
		end := len(refusal)
		if i+1 < len(causes) {
			end = causes[i+1][0]
		}
		if cannotChange.MatchString(refusal[m[1]:end]) {
			return refusal[m[2]:m[3]], true
		}
	}
	return "", false
}

// BoundPastFormat reports whether a value was refused because its field has bounds that do not fit its
// format, such as an int32 with a maximum of 4294967295. Every value is then refused.
func BoundPastFormat(refusal string) bool {
	return strings.Contains(refusal, "boundary value must be of type")
}

// WebhookUnreachable reports whether a request failed because the API server could not call a webhook.
func WebhookUnreachable(text string) bool {
	return hasAny(text, "failed calling webhook", "conversion webhook for")
}

// AboutConversion reports whether a failure is that of a conversion webhook.
func AboutConversion(text string) bool { return strings.Contains(text, "conversion webhook") }

// SecretNotFound reports whether a node says that a pod's Secret does not exist.
func SecretNotFound(text, name string) bool { return strings.Contains(text, `"`+name+`" not found`) }

// refusals tell the kind of a fault by the words in which OLM or the API server refuses a release. The first that matches counts.
var refusals = []struct {
	rule    finding.Rule
	phrases []string
}{
	{finding.Selector, []string{"spec.selector"}},
	{finding.RoleRef, []string{"cannot change roleRef", "roleRef: Invalid value"}},
	{finding.Schema, []string{"validation is too restrictive", "error validating existing CRs"}},
	{finding.StoredVersion, []string{"risk of data loss", "status.storedVersions"}},
	{finding.InstallMode, []string{"InstallModeType not supported", "UnsupportedOperatorGroup", "AllNamespaces"}},
	{finding.CEL, []string{"exceeds budget", "cost limit"}},
	{finding.Size, []string{"too large", "Too long: m", "larger than max"}},
	{finding.RemovedAPI, []string{"api-server resource not found installing", "no matches for kind"}},
}

// RuleOfRefusal returns the rule that a refused release breaks, or "" if the refusal is of no known kind.
func RuleOfRefusal(refusal string) finding.Rule {
	for _, kind := range refusals {
		if hasAny(refusal, kind.phrases...) {
			return kind.rule
		}
	}
	return ""
}

var declined = regexp.MustCompile(`(?i)immutable|cannot|can't|not ?(be )?(supported|allowed|possible)|unsupported|forbidden|ignored|invalid`)

// Declined reports whether an operator's status says that it will not do what the spec asks.
func Declined(status string) bool { return declined.MatchString(status) }
