package check

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/removedapi"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

var versionedPath = regexp.MustCompile(`^/apis/([^/?]+/[^/?]+)/`)

// removalOf reports whether a request is for a resource that Kubernetes no longer serves in that version.
func removalOf(r record.Request) (removal removedapi.Removal, removed bool) {
	if r.Code != http.StatusNotFound && r.Code != http.StatusForbidden || r.Resource == "" {
		return removal, false
	}
	if m := versionedPath.FindStringSubmatch(r.URI); m != nil {
		return removedapi.Find(m[1], r.Resource)
	}
	return removal, false
}

// Removed returns the error for an API, if that is one which Kubernetes has removed.
func Removed(s Subject, api words.API) (finding.Finding, bool) {
	removal, removed := removedapi.Find(api.GroupVersion().String(), api.Kind)
	if !removed {
		return finding.Finding{}, false
	}
	return removedFinding(s, finding.Error, api.String(), removal), true
}

func removedFinding(s Subject, severity finding.Severity, api string, removal removedapi.Removal) finding.Finding {
	group, version, _ := strings.Cut(removal.APIVersion, "/")
	group, _, _ = strings.Cut(group, ".")
	return finding.New(severity, finding.RemovedAPI, "the operator uses %s, which Kubernetes %s removed", api, removal.Release).
		At(s.find(`"k8s.io/api/`+group+"/"+version+`"`, `"`+removal.APIVersion+`"`, `"`+version+`"`)).WithFix("%s", removal.Fix())
}

// removedRequests returns the requests for removed resources, those for each together. Deleting what cannot exist does no harm.
func removedRequests(op record.Operator) (groups [][]record.Request) {
	for _, r := range op.Requests {
		if _, removed := removalOf(r); !removed || r.Verb == "delete" {
			continue
		}
		if i := slices.IndexFunc(groups, func(g []record.Request) bool { return g[0].GroupResource == r.GroupResource }); i >= 0 {
			groups[i] = append(groups[i], r)
		} else {
			groups = append(groups, []record.Request{r})
		}
	}
	return groups
}

func describeRemoved(s Subject, severity finding.Severity, r record.Request) finding.Finding {
	removal, _ := removalOf(r)
	return removedFinding(s, severity, r.Resource+" ("+removal.APIVersion+")", removal).WithEvidence("failed: " + r.Verb + " " + r.Path())
}

// neededRemovals finds a removed API over which a cache cannot fill, a reconciler keeps failing, or the operator exits.
func neededRemovals(s Subject) []finding.Finding {
	failures := reconcileErrors(s.Operator)
	unmatched := map[words.API]int{}
	for _, e := range failures {
		if api, found := words.UnmatchedAPI(e.Text); found {
			if unmatched[api]++; unmatched[api] == insistence {
				if f, removed := Removed(s, api); removed {
					return []finding.Finding{f.WithEvidence("a reconciler keeps failing: " + shorten(e.Text))}
				}
			}
		}
	}
	for _, requests := range removedRequests(s.Operator) {
		last := requests[len(requests)-1]
		quoted := func(text string) bool {
			return words.NoSuchResource(text) || words.Forbidden(text) && strings.Contains(text, last.Resource)
		}
		persistent := len(requests) >= insistence && last.At.Sub(requests[0].At) > propagation
		if persistent && (last.Verb == "watch" || strings.Contains(last.URI, "resourceVersion=0") || slices.ContainsFunc(failures, func(e reconcileError) bool { return quoted(e.Text) })) ||
			slices.ContainsFunc(Exits(s.Operator), func(run record.Run) bool { return quoted(tail(run)) }) {
			return []finding.Finding{describeRemoved(s, finding.Error, last)}
		}
	}
	return nil
}

// probedRemovals warns of a write to a removed API that the operator lets go, and does not make again in a current one.
func probedRemovals(s Subject) (found []finding.Finding) {
	for _, requests := range removedRequests(s.Operator) {
		i := slices.IndexFunc(requests, record.Request.IsWrite)
		if i >= 0 && !slices.ContainsFunc(s.Requests, func(r record.Request) bool { return r.Resource == requests[i].Resource && r.Succeeded() }) {
			f := describeRemoved(s, finding.Warning, requests[i])
			f.Message += "; the operator carried on"
			found = append(found, f)
		}
	}
	return found
}
