package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// API is one that an operator asks for. Errors do not always give its version or its kind.
type API struct{ schema.GroupVersionKind }

func (a API) String() string {
	where := strings.TrimSuffix(a.GroupVersion().String(), "/")
	if a.Kind == "" || where == "" {
		return a.Kind + where
	}
	return fmt.Sprintf("%s (%s)", a.Kind, where)
}

var (
	noMatchForKind  = regexp.MustCompile(`no matches for kind \\*"([\w.]+)\\*" in (?:version|group) \\*"([\w.-]+)(?:/(\w+))?`)
	noMatchForGroup = regexp.MustCompile(`(?:complete list of server APIs|API group resources|no matches for):? ([a-z][\w.-]*)/(v\d\w*)`)
)

// UnmatchedAPI returns the API that an error says the cluster lacks.
func UnmatchedAPI(text string) (API, bool) {
	if m := noMatchForKind.FindStringSubmatch(text); m != nil {
		return API{schema.GroupVersionKind{Kind: m[1], Group: m[2], Version: m[3]}}, true
	}
	if m := noMatchForGroup.FindStringSubmatch(text); m != nil {
		api := API{schema.GroupVersionKind{Group: m[1], Version: m[2]}}
		// A watch that cannot start names its kind too, as Kind.group.
		if kind := regexp.MustCompile(`\b([A-Z]\w+)\.` + regexp.QuoteMeta(api.Group)).FindStringSubmatch(text); kind != nil {
			api.Kind = kind[1]
		}
		return api, true
	}
	return API{}, false
}

// MissingAPI names an API that the operator's log says the cluster lacks, and since when it has needed it: since
// it could not start without it. That time is zero for an API that it may only have probed for.
func MissingAPI(op record.Operator) (api API, neededSince time.Time) {
	for _, run := range op.Runs {
		for i, line := range run.Log {
			if !strings.Contains(line.Text, "no matches for") && !strings.Contains(line.Text, "list of server APIs") {
				continue
			}
			named, found := UnmatchedAPI(line.Text)
			if !found {
				continue
			}
			api = named
			lastWords := run.Exit != nil && !run.Ordered && !slices.ContainsFunc(run.Log[i+1:], func(l record.Line) bool { return l.At.Sub(line.At) > changeLag })
			if lastWords && run.Ended.Sub(line.At) < time.Second || strings.Contains(line.Text, "if kind is a CRD") || strings.Contains(line.Text, "failed to get informer from cache") {
				return api, line.At
			}
		}
	}
	return api, neededSince
}
