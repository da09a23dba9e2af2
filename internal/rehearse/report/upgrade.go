package report

import (
	"fmt"
	"slices"
	"strings"
)

// Upgrade is what one step of the chain did to the samples and to all that was made for them.
type Upgrade struct {
	From string `json:"from"`
	To   string `json:"to"`
	Via  string `json:"via"`
	// These count what was there before it, and so could be compared.
	Samples int `json:"samples"`
	Claims  int `json:"claims"`
	Secrets int `json:"secrets"`
	// Blocked names the samples that the new release did not get through.
	Blocked []string `json:"blocked"`
	// NeverRan names the containers that it added or changed, and that were simulated.
	NeverRan []string       `json:"neverRan"`
	Objects  []ObjectChange `json:"objects"`
}

// ObjectChange is what became of one object.
type ObjectChange struct {
	// Sample is the kind and name of the one that it belongs to. It is empty if that is not known.
	Sample    string `json:"sample"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Change    Change `json:"change"`
	// Diff is a unified diff of its YAML.
	Diff string `json:"diff"`
}

// Change is what an upgrade can do to an object.
type Change string

// The changes. Replaced means deleted, and created again under the same name.
const (
	Unchanged Change = "unchanged"
	Changed   Change = "changed"
	Created   Change = "created"
	Replaced  Change = "replaced"
	Deleted   Change = "deleted"
)

// basis says, in a line or two, what the verdict on the upgrade to the new release rests on.
func (r *Report) basis() (lines []string) {
	for _, u := range r.Upgrades {
		if u.To != r.Releases[len(r.Releases)-1].Version {
			continue
		}
		way := ""
		if r.hasSeveralWays() {
			way = " (" + u.Via + ")"
		}
		lines = append(lines, fmt.Sprintf("compared before and after the upgrade%s: %s, %s and %s, among %s", way,
			plural(u.Samples, "sample"), plural(u.Claims, "claim"), plural(u.Secrets, "Secret"), plural(len(u.Objects), "object")))
		var gaps []string
		if len(u.Blocked) > 0 {
			gaps = append(gaps, listed(u.Blocked)+" stayed blocked")
		}
		if len(u.NeverRan) > 0 {
			gaps = append(gaps, listed(u.NeverRan)+" changed, but was simulated and never ran")
		}
		if line := "not shown to work: " + strings.Join(gaps, "; "); len(gaps) > 0 && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// listed names the first few of some things.
func listed(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// sampleChanges are one sample's part of an upgrade, as the page shows it.
type sampleChanges struct {
	Sample    string
	Changed   []ObjectChange
	Unchanged []string
}

// bySample groups the objects.
func (u Upgrade) bySample() (groups []sampleChanges) {
	for _, o := range u.Objects {
		if len(groups) == 0 || groups[len(groups)-1].Sample != o.Sample {
			groups = append(groups, sampleChanges{Sample: o.Sample})
		}
		if group := &groups[len(groups)-1]; o.Change == Unchanged {
			group.Unchanged = append(group.Unchanged, o.Kind+" "+o.Name)
		} else {
			group.Changed = append(group.Changed, o)
		}
	}
	return groups
}

// hunks returns the lines of a diff without its heading, and with a plain mark between its parts.
func hunks(diff string) (lines []string) {
	for i, line := range strings.Split(strings.TrimSuffix(diff, "\n"), "\n") {
		switch {
		case i < 3: // the two names, and the place of the first part
		case strings.HasPrefix(line, "@@"):
			lines = append(lines, " …")
		default:
			lines = append(lines, line)
		}
	}
	return lines
}
