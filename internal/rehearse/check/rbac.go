package check

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

const (
	// insistence is how often a request must be denied to show that the operator needs it.
	insistence = 3
	// propagation is how long a new role may take to reach the authorizer.
	propagation = 500 * time.Millisecond
)

// denial is every refusal of one resource to one account.
type denial struct {
	verbs    []string
	requests []record.Request
}

// denials groups the requests that RBAC refused and has not allowed since.
func denials(op record.Operator) (all []*denial) {
	allowedAt := map[permission.Need]time.Time{}
	for _, r := range op.Requests {
		if !isDenied(r) {
			n := needOf(r)
			allowedAt[n] = r.At
			if n.Name = ""; r.Verb == "create" { // a refused create is logged before its name is read
				allowedAt[n] = r.At
			}
		}
	}
	groups := map[permission.Need]*denial{}
	for _, r := range op.Requests {
		if _, removed := removalOf(r); removed || !isDenied(r) || allowedAt[needOf(r)].After(r.At) {
			continue
		}
		r = forOwner(r)
		key := permission.Need{Account: r.Account, Group: r.Group, Resource: resourceOf(r)}
		d := groups[key]
		if d == nil {
			d = &denial{}
			groups[key], all = d, append(all, d)
		}
		if d.requests = append(d.requests, r); !slices.Contains(d.verbs, r.Verb) {
			d.verbs = append(d.verbs, r.Verb)
		}
	}
	return all
}

// Denial describes one request that RBAC refused, with the marker that would allow it.
func Denial(r record.Request) (f finding.Finding, denied bool) {
	if !isDenied(r) {
		return f, false
	}
	r = forOwner(r)
	return (&denial{verbs: []string{r.Verb}, requests: []record.Request{r}}).finding(Subject{}, finding.Warning), true
}

func isDenied(r record.Request) bool {
	return r.Code == http.StatusForbidden && words.DeniedByRBAC(r.Message)
}

// forOwner turns a request that was refused for its owner reference into the one that the account would have to be allowed.
func forOwner(r record.Request) record.Request {
	if needed, found := words.OwnerDenial(r.Message); found {
		r.Verb, r.Group, r.Resource, r.Subresource = needed.Verb, needed.Group, needed.Resource, needed.Subresource
	}
	return r
}

func resourceOf(r record.Request) string {
	if r.Resource == "" {
		return r.Path()
	}
	return path.Join(r.Resource, r.Subresource)
}

func (d *denial) last() record.Request { return d.requests[len(d.requests)-1] }

// incidental reports whether nothing that the operator manages can depend on the request.
func (d *denial) incidental() bool {
	return d.last().Resource == "events" || strings.HasSuffix(d.last().Resource, "reviews")
}

// hurts reports whether the operator cannot do its work without the permission.
func (d *denial) hurts(op record.Operator) bool {
	last := d.last()
	persistent := last.At.Sub(d.requests[0].At) > propagation
	quoted := func(text string) bool {
		return words.Forbidden(text) && strings.Contains(text, last.Resource)
	}
	switch {
	case d.incidental() || !persistent:
		return false
	case slices.Contains(d.verbs, "watch") || strings.Contains(last.URI, "resourceVersion=0") || last.FillsCache: // a cache that cannot fill
		return true
	case last.Resource == "leases" && (last.Name != "" || last.Verb == "create"):
		return len(d.requests) >= insistence
	case slices.ContainsFunc(Exits(op), func(run record.Run) bool { return quoted(tail(run)) }):
		return true
	case len(d.requests) < insistence:
		return false
	}
	return last.IsWrite() && last.Verb != "delete" || slices.ContainsFunc(reconcileErrors(op), func(e reconcileError) bool { return quoted(e.Text) })
}

func (d *denial) finding(s Subject, severity finding.Severity) finding.Finding {
	last, verbs := d.last(), slices.Sorted(slices.Values(d.verbs))
	target := resourceOf(last)
	if last.Group != "" {
		target += " in API group " + last.Group
	}
	f := finding.New(severity, finding.RBAC, "ServiceAccount %s may not %s %s", last.Account, strings.Join(verbs, " or "), target).At(s.Rules).
		About(finding.Object{Version: "v1", Kind: "ServiceAccount", Name: last.Account}).
		WithEvidence(fmt.Sprintf("denied: %s %s", last.Verb, last.Path()), shorten(last.Message))
	if slices.Contains(verbs, "list") || slices.Contains(verbs, "watch") {
		verbs = slices.Compact(slices.Sorted(slices.Values(append(verbs, "list", "watch")))) // a cache needs both
	}
	_, isForOwner := words.OwnerDenial(last.Message)
	switch {
	case isForOwner:
		f.Rule, f.Message, f.Evidence = finding.OwnerRBAC, f.Message+", which an owner reference needs on OpenShift", last.Message
	case words.Escalation(last.Message):
		f.Message = fmt.Sprintf("ServiceAccount %s may not %s %s, which grants more than it holds", last.Account, last.Verb, strings.TrimSpace(last.Resource+" "+last.Name))
		f.Evidence = last.Message
		return f.WithFix("give the operator the permissions that it hands out")
	case last.Resource == "leases" && s.LeaderRules.File != "" && !slices.Contains(verbs, "watch") && s.livesIn(last.Namespace):
		return f.At(s.LeaderRules).WithFix("give this role %s on leases in API group %s", strings.Join(verbs, " and "), last.Group)
	case s.HasWrittenRules && last.Resource != "":
		scope := "role"
		if last.Namespace == "" {
			scope = "ClusterRole"
		}
		return f.WithFix("add {apiGroups: [%q], resources: [%s], verbs: [%s]} to the rules of the chart's %s", last.Group, resourceOf(last), strings.Join(verbs, ", "), scope)
	}
	return f.WithFix("add `%s` and regenerate the manifests", permission.Marker{Group: last.Group, Resource: resourceOf(last), Verbs: verbs})
}

func hurtingDenials(s Subject) (found []finding.Finding) {
	for _, d := range denials(s.Operator) {
		if d.hurts(s.Operator) {
			found = append(found, d.finding(s, finding.Error))
		}
	}
	return found
}

func shruggedDenials(s Subject) (found []finding.Finding) {
	for _, d := range denials(s.Operator) {
		f := d.finding(s, finding.Warning)
		f.Message += "; the operator carried on"
		found = append(found, f)
	}
	return found
}

// SuspectDenials returns, as errors, the denials that would explain an operator which makes no progress.
func SuspectDenials(s Subject) (found []finding.Finding) {
	for _, d := range denials(s.Operator) {
		if !d.incidental() && (len(d.requests) > 1 || d.last().IsWrite()) {
			found = append(found, d.finding(s, finding.Error))
		}
	}
	return found
}
