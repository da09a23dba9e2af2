package bundle

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"
)

// OpenShiftKey is the annotation that says in the catalogs of which versions of OpenShift a bundle is published.
const OpenShiftKey = "com.redhat.openshift.versions"

// OpenShiftRange is some versions of OpenShift, with both ends included.
type OpenShiftRange struct{ Lowest, Highest semver.Version }

// AnyOpenShift is the range of a bundle that names none.
var AnyOpenShift = OpenShiftRange{Highest: semver.Version{Major: math.MaxUint64}}

var openShiftVersion = regexp.MustCompile(`^v?([0-9]{1,3})\.([0-9]{1,3})$`)

// ParseOpenShift reads one version, such as v4.18.
func ParseOpenShift(text string) (version semver.Version, isValid bool) {
	match := openShiftVersion.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return version, false
	}
	version.Major, _ = strconv.ParseUint(match[1], 10, 64) // they are digits
	version.Minor, _ = strconv.ParseUint(match[2], 10, 64)
	return version, version.Major >= 4
}

// ParseOpenShiftRange reads the annotation: v4.12 for that and all later ones, =v4.12 for that alone, or v4.12-v4.16.
func ParseOpenShiftRange(text string) (OpenShiftRange, error) {
	r := AnyOpenShift
	if text == "v4.5,v4.6" || text == "v4.6,v4.5" { // the one list that was ever allowed
		text = "v4.5"
	}
	text, isExact := strings.CutPrefix(strings.TrimSpace(text), "=")
	lowest, highest, isRange := strings.Cut(text, "-")
	var isValid bool
	if r.Lowest, isValid = ParseOpenShift(lowest); isValid && isRange {
		r.Highest, isValid = ParseOpenShift(highest)
	} else if isExact {
		r.Highest = r.Lowest
	}
	switch {
	case !isValid || isExact && isRange:
		return AnyOpenShift, errors.New("is no range of OpenShift's versions")
	case r.Highest.LT(r.Lowest):
		return AnyOpenShift, errors.New("ends before it begins")
	}
	return r, nil
}

// OpenShift returns the versions that the bundle is published for. That is all of them if it names none, or none that can be read.
func (b *Bundle) OpenShift() OpenShiftRange {
	r, _ := ParseOpenShiftRange(b.Annotations[OpenShiftKey])
	return r
}

// Has reports whether a version is in the range.
func (r OpenShiftRange) Has(version semver.Version) bool {
	return version.GTE(r.Lowest) && version.LTE(r.Highest)
}

// EndsBefore reports whether all of the range is older than a version of Kubernetes, such as 1.22.
func (r OpenShiftRange) EndsBefore(kubernetes string) bool {
	// OpenShift 4.3 has Kubernetes 1.16, and since then each has had the next.
	const minorsApart = 13
	version, err := semver.ParseTolerant(kubernetes)
	return err == nil && r.Highest.Major == 4 && r.Highest.Minor+minorsApart < version.Minor
}
