package conformance

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/internal/manifest/textdiff"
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
			heading, lines := r.describe(o, k, clean)
			described[heading] = append(described[heading], lines)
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

func (r *run) finishRecord() {
	if *update {
		r.check(os.WriteFile(r.source.snapshotFile(), []byte(r.record), 0o644))
	}
}
