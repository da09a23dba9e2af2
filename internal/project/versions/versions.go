// Package versions decides which version a project's source is, from its git tags and its own files.
package versions

import (
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/project"
)

// Tag is a git tag that names a version of this project.
type Tag struct {
	Name, Commit string
	Version      semver.Version
}

// Tags are a project's version tags, lowest first.
type Tags []Tag

// newTags reads the tags that start with prefix. With none given, a project in a subdirectory
// takes those that start with its path if there are any, as Go modules do.
func newTags(tags map[string]string, prefix, subdir string, hasProject func(commit string) bool) (h Tags) {
	prefixes := []string{subdir + "/", ""}
	if prefix != "" {
		prefixes = []string{prefix}
	}
	for _, prefix := range prefixes {
		for _, name := range slices.Sorted(maps.Keys(tags)) {
			rest, ok := strings.CutPrefix(name, prefix)
			if version, err := project.ParseVersion(rest); ok && err == nil && hasProject(tags[name]) {
				h = append(h, Tag{name, tags[name], version})
			}
		}
		if len(h) > 0 {
			break
		}
	}
	slices.SortStableFunc(h, func(a, b Tag) int { return a.Version.Compare(b.Version) })
	return h
}

// Highest returns the highest tag that matches.
func (h Tags) Highest(match func(Tag) bool) (Tag, bool) {
	for _, t := range slices.Backward(h) {
		if match(t) {
			return t, true
		}
	}
	return Tag{}, false
}

// Of returns the tag of a version.
func (h Tags) Of(version semver.Version) (Tag, bool) {
	return h.Highest(func(t Tag) bool { return t.Version.EQ(version) })
}

// Named returns the tag of a name.
func (h Tags) Named(name string) (Tag, bool) {
	return h.Highest(func(t Tag) bool { return t.Name == name })
}

// Stable reports whether it is no pre-release.
func (t Tag) Stable() bool { return len(t.Version.Pre) == 0 }

// Declared is what a project's own files say its version is. Either may be zero.
type Declared struct{ Makefile, CSV semver.Version }

// firstVersion is the scaffold's, and so also what many projects never change.
var firstVersion = semver.Version{Patch: 1}

// Highest returns the higher of the two, and at least the scaffold's version.
func (d Declared) Highest() semver.Version {
	return slices.MaxFunc([]semver.Version{firstVersion, d.Makefile, d.CSV}, semver.Version.Compare)
}

// versionOf decides the version of source that no tag names. Most projects' own files hold a
// placeholder or the last release, so they count only where the tags bear them out.
func (h Tags) versionOf(d Declared) semver.Version {
	newest, released := h.Highest(Tag.Stable)
	if !released || d.Highest().GT(newest.Version) {
		return d.Highest()
	}
	version := newest.Version
	// On a release branch, the CSV is of a line that has been released before.
	if _, ok := h.Highest(func(t Tag) bool { return t.Version.Major == d.CSV.Major && t.Version.Minor == d.CSV.Minor }); ok && d.CSV.GT(firstVersion) {
		version = d.CSV
	}
	for {
		if _, taken := h.Of(version); !taken {
			return version
		}
		version = Above(version)
	}
}

// Above returns the next stable version.
func Above(v semver.Version) semver.Version {
	next := semver.Version{Major: v.Major, Minor: v.Minor, Patch: v.Patch}
	if len(v.Pre) == 0 {
		next.Patch++
	}
	return next
}

// Below returns a lower stable version. There is none for 0.0.0, which it returns, or for
// 0.0.0-dev, which gets the lowest of all versions.
func Below(v semver.Version) semver.Version {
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
