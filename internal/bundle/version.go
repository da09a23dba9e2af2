package bundle

import (
	"regexp"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/catalog"
)

// versionedName matches NAME.v1.2.0, and NAME-v1.2.0-1 for a CSV with a release.
var versionedName = regexp.MustCompile(`^([^.]+?)(-v\d+)?\.`)

// WithVersion returns the bundle as the given version, with one upgrade edge: from the CSV
// named replaces, or from none if that is empty.
func (b *Bundle) WithVersion(version semver.Version, replaces string) *Bundle {
	next := b.WithEdges(catalog.Entry{Replaces: replaces})
	csv := next.CSV
	prefix := b.Package()
	if m := versionedName.FindStringSubmatch(csv.Name); m != nil {
		prefix = m[1]
	}
	csv.Name = csvName(prefix, version)
	csv.Spec.Version.Version, csv.Spec.Release.Release = version, nil
	return next
}

func csvName(prefix string, version semver.Version) string {
	return prefix + ".v" + strings.ToLower(Tag(version))
}

// Named returns the bundle as the given version, under its package's name and with its edges as they are.
func (b *Bundle) Named(version semver.Version) *Bundle {
	next := b.Clone()
	next.CSV.Name, next.CSV.Spec.Version.Version = csvName(b.Package(), version), version
	if release := b.CSV.Spec.Release; len(release.Release) > 0 {
		next.CSV.Name = b.Package() + "-v" + version.String() + "-" + release.String()
	}
	return next
}
