package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/project"
)

// tag is a git tag that names a version of this project.
type tag struct {
	name, commit string
	version      semver.Version
}

// history is a project's version tags, lowest first.
type history []tag

// newHistory reads the tags that start with prefix. With none given, a project in a subdirectory
// takes those that start with its path if there are any, as Go modules do.
func newHistory(tags map[string]string, prefix, subdir string, hasProject func(commit string) bool) (h history) {
	prefixes := []string{subdir + "/", ""}
	if prefix != "" {
		prefixes = []string{prefix}
	}
	for _, prefix := range prefixes {
		for _, name := range slices.Sorted(maps.Keys(tags)) {
			rest, ok := strings.CutPrefix(name, prefix)
			if version, err := project.ParseVersion(rest); ok && err == nil && hasProject(tags[name]) {
				h = append(h, tag{name, tags[name], version})
			}
		}
		if len(h) > 0 {
			break
		}
	}
	slices.SortStableFunc(h, func(a, b tag) int { return a.version.Compare(b.version) })
	return h
}

// highest returns the highest tag that matches.
func (h history) highest(match func(tag) bool) (tag, bool) {
	for _, t := range slices.Backward(h) {
		if match(t) {
			return t, true
		}
	}
	return tag{}, false
}

func (h history) of(version semver.Version) (tag, bool) {
	return h.highest(func(t tag) bool { return t.version.EQ(version) })
}

func (h history) named(name string) (tag, bool) {
	return h.highest(func(t tag) bool { return t.name == name })
}

func (t tag) stable() bool { return len(t.version.Pre) == 0 }

// declared is what a project's own files say its version is. Either may be zero.
type declared struct{ makefile, csv semver.Version }

// firstVersion is the scaffold's, and so also what many projects never change.
var firstVersion = semver.Version{Patch: 1}

func (d declared) highest() semver.Version {
	return slices.MaxFunc([]semver.Version{firstVersion, d.makefile, d.csv}, semver.Version.Compare)
}

// versionOf decides the version of source that no tag names. Most projects' own files hold a
// placeholder or the last release, so they count only where the tags bear them out.
func (h history) versionOf(d declared) semver.Version {
	newest, released := h.highest(tag.stable)
	if !released || d.highest().GT(newest.version) {
		return d.highest()
	}
	version := newest.version
	// On a release branch, the CSV is of a line that has been released before.
	if _, ok := h.highest(func(t tag) bool { return t.version.Major == d.csv.Major && t.version.Minor == d.csv.Minor }); ok && d.csv.GT(firstVersion) {
		version = d.csv
	}
	for {
		if _, taken := h.of(version); !taken {
			return version
		}
		version = above(version)
	}
}

// above returns the next stable version.
func above(v semver.Version) semver.Version {
	next := semver.Version{Major: v.Major, Minor: v.Minor, Patch: v.Patch}
	if len(v.Pre) == 0 {
		next.Patch++
	}
	return next
}

// below returns a lower stable version. There is none for 0.0.0, which it returns, or for
// 0.0.0-dev, which gets the lowest of all versions.
func below(v semver.Version) semver.Version {
	switch {
	case v.Patch > 0:
		return semver.Version{Major: v.Major, Minor: v.Minor, Patch: v.Patch - 1}
	case v.Minor > 0:
		return semver.Version{Major: v.Major, Minor: v.Minor - 1}
	case v.Major > 1:
		return semver.Version{Major: v.Major - 1}
	case v.Major == 1:
		return semver.Version{Minor: 1}
	case len(v.Pre) > 0:
		return semver.MustParse("0.0.0-0")
	}
	return semver.Version{}
}
