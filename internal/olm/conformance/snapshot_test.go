package conformance

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/internal/textdiff"
)

// snapshot has the lines that describe each of a scenario's objects, by "KIND NAME".
type snapshot map[string]string

const titleMark = "=== "

func (r *run) look() snapshot {
	clean := r.cleaner()
	described := map[string][]string{}
	for name, k := range kinds() {
		if k.OnRequest && !slices.Contains(r.Show, name) {
			continue
		}
		for _, o := range r.own(name) {
			if incidental(o) {
				continue
			}
			if heading, lines := r.describe(o, k, clean); !r.isRace(heading) {
				described[heading] = append(described[heading], lines)
			}
		}
	}
	// Objects whose names differ only by a hash are numbered.
	s := snapshot{}
	for heading, all := range described {
		for i, lines := range slices.Sorted(slices.Values(all)) {
			s[heading+unless(i == 0, fmt.Sprintf(" (%d)", i+1))] = lines
		}
	}
	return s
}

func (r *run) isRace(what string) bool {
	for pattern := range r.Races {
		if glob(r.plain(pattern), what) {
			return true
		}
	}
	return false
}

// since is the text of what has changed, which for a scenario's first snapshot is everything.
func (s snapshot) since(before snapshot) (text string) {
	for _, heading := range slices.Sorted(maps.Keys(before)) {
		if _, ok := s[heading]; !ok {
			text += "gone: " + heading + "\n"
		}
	}
	for _, heading := range slices.Sorted(maps.Keys(s)) {
		if old, ok := before[heading]; !ok || old != s[heading] {
			text += heading + "\n" + s[heading]
		}
	}
	return text
}

// checkSnapshot waits until the objects are as upstream's were, and stay so. Under -update, they need only stay, with OLM done.
func (r *run) checkSnapshot(title string) {
	title = titleMark + r.plain(title) + "\n"
	var want string
	if !*update {
		data, err := os.ReadFile(r.source.snapshotFile())
		r.check(err)
		rest, ok := strings.CutPrefix(string(data), r.record+title)
		if !ok {
			r.check(fmt.Errorf("%s lacks this snapshot: record it from upstream with -update", r.source.snapshotFile()))
		}
		want, _, _ = strings.Cut(rest, titleMark)
	}
	var now snapshot
	var text, lastChange string
	changed := time.Now()
	r.until(func() string {
		now = r.look()
		if next := now.since(r.shown); next != text {
			text, changed, lastChange = next, time.Now(), textdiff.Unified("before", "after", text, next)
		}
		if !*update && text != want {
			return textdiff.Unified("upstream", "this cluster", want, text)
		}
		if lag := r.lag(); *update && lag != "" {
			changed = time.Now()
			return lag
		}
		return unless(time.Since(changed) > r.quiet, "the objects keep changing:\n"+lastChange)
	})
	r.shown, r.record = now, r.record+title+text
}

// lag names work that OLM has yet to get to. A busy upstream can be still for longer than any snapshot is held.
func (r *run) lag() string {
	for _, plan := range r.own("InstallPlan") {
		if phase := at(plan.Object, "status.phase"); phase == nil || phase == "Installing" {
			return plan.GetName() + " has not ended"
		}
	}
	for _, sub := range r.own("Subscription") {
		has := func(condition fields) bool {
			return mismatch(sub.Object, fields{"status.conditions": []any{condition}}) == ""
		}
		current := at(sub.Object, "status.currentCSV")
		csvs := "ClusterServiceVersion/" + sub.GetNamespace() + "/"
		exists, latest := len(r.find(fmt.Sprint(csvs, current))) > 0, at(sub.Object, "status.state") == "AtLatestKnown"
		plan := r.find(fmt.Sprint("InstallPlan/", sub.GetNamespace(), "/", at(sub.Object, "status.installPlanRef.name")))
		unapproved := len(plan) > 0 && at(plan[0].Object, "status.phase") == "RequiresApproval"
		switch {
		case exists && at(sub.Object, "status.installedCSV") != current, latest && !exists:
			return sub.GetName() + " lags behind its CSV"
		case !has(fields{"type": "CatalogSourcesUnhealthy"}), has(fields{"status": "False", "reason": "CatalogSources*"}):
			return sub.GetName() + " lags behind its catalogs"
		case has(fields{"type": "InstallPlanPending"}) != unapproved, unapproved && !has(fields{"reason": "RequiresApproval"}):
			return sub.GetName() + " lags behind its plan"
		case latest && has(fields{"type": "BundleUnpacking"}) && !has(fields{"type": "ResolutionFailed"}),
			latest && has(fields{"message": "*not referenced by a subscription*"}) && len(r.find(csvs+"*")) == 1:
			return sub.GetName() + " has not been resolved again"
		}
	}
	return ""
}

func (r *run) finishRecord() {
	if *update {
		r.check(os.WriteFile(r.source.snapshotFile(), []byte(r.record), 0o644))
	}
}
