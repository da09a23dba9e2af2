package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-dev/slipway/internal/finding"
)

const (
	nameFix  = "use at most 63 lower-case letters, digits and dashes"
	rangeFix = "write a range such as >=1.0.0 <1.2.0, with whole versions, spaces around ||, and no ^ or ~"
)

// Validate returns all that is wrong with the catalog, errors first. Where opm finds a fault too,
// the message has its words. Errors under finding.Property are faults that opm lets through.
func (c Catalog) Validate() []finding.Finding {
	v := validator{findings: slices.Clone(c.quirks)}
	names, parts := c.ByPackage()
	for _, name := range names {
		v.pkg(name, parts[name])
	}
	slices.SortStableFunc(v.findings, func(a, b finding.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return v.findings
}

// Unusable returns the findings of Validate that keep a catalog's packages from being looked up, or nil.
func Unusable(findings []finding.Finding) error {
	return finding.Errors(slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool { return f.Rule != finding.Catalog && f.Rule != finding.Graph }))
}

type validator struct {
	findings  []finding.Finding
	inspector inspector
}

func (v *validator) fail(pos finding.Position, fix, format string, args ...any) {
	v.findings = append(v.findings, finding.New(finding.Error, finding.Catalog, format, args...).At(pos).WithFix("%s", fix))
}

func (v *validator) duplicate(second, first Origin, format string, args ...any) {
	v.fail(second.At(), fmt.Sprintf("remove this one, or the one at %s", first.At()), format, args...)
}

func (v *validator) pkg(name string, c *Catalog) {
	if len(c.Packages) == 0 || name == "" {
		v.orphans(name, c)
		return
	}
	p := c.Packages[0]
	for _, again := range c.Packages[1:] {
		v.duplicate(again.Origin, p.Origin, "duplicate package %q", name)
	}
	if validation.IsDNS1123Label(name) != nil {
		v.fail(p.Origin.At("name"), nameFix, "invalid package name %q", name)
	}
	channels, listed := map[string]Channel{}, map[string]bool{}
	for _, ch := range c.Channels {
		if first, again := channels[ch.Name]; again {
			v.duplicate(ch.Origin, first.Origin, "package %q has duplicate channel %q", name, ch.Name)
		} else if channels[ch.Name] = ch; ch.Name == "" {
			v.fail(ch.Origin.At(), "give it a name", "package %q contains channel with no name", name)
		}
		for _, e := range ch.Entries {
			listed[e.Name] = true
		}
	}
	bundles := v.bundles(c.Bundles, listed)
	for _, ch := range c.Channels {
		v.channel(ch, bundles)
	}
	switch _, exists := channels[p.DefaultChannel]; {
	case len(channels) == 0:
		v.fail(p.Origin.At(), "add a bundle with `slipway catalog add`, or write an olm.channel", "package %q must contain at least one channel", name)
	case p.DefaultChannel == "":
		v.fail(p.Origin.At("defaultChannel"), "set defaultChannel to "+oneOf(channels), "package %q: default channel must be set", name)
	case !exists:
		v.fail(p.Origin.At("defaultChannel"), "set defaultChannel to "+oneOf(channels), "the default channel %q of package %q does not exist", p.DefaultChannel, name)
	}
	for i, d := range c.Deprecations {
		if i > 0 {
			v.duplicate(d.Origin, c.Deprecations[0].Origin, "expected a maximum of one deprecation per package: %q", name)
		}
		v.deprecations(d, channels, bundles)
	}
}

func oneOf[T any](named map[string]T) string {
	return strings.Join(slices.Sorted(maps.Keys(named)), " or ")
}

// orphans reports the objects that name no package, or one that is not there.
func (v *validator) orphans(name string, c *Catalog) {
	fix := fmt.Sprintf("correct the name, or add the package with `slipway catalog init %s`", name)
	if name == "" {
		fix = "name its package"
	}
	for _, p := range c.Packages {
		v.fail(p.Origin.At(), "give it a name", "config contains package with no name")
	}
	for _, ch := range c.Channels {
		v.fail(ch.Origin.At("package"), fix, "unknown package %q for channel %q", name, ch.Name)
	}
	for _, b := range c.Bundles {
		v.fail(b.Origin.At("package"), fix, "unknown package %q for bundle %q", name, b.Name)
	}
	for _, d := range c.Deprecations {
		v.fail(d.Origin.At("package"), fix, "cannot apply deprecations to an unknown package %q", name)
	}
}

// bundles returns the bundles by name, each inspected.
func (v *validator) bundles(all []Bundle, listed map[string]bool) map[string]Bundle {
	byName, byVersion := map[string]Bundle{}, map[string]string{}
	for _, b := range all {
		if first, again := byName[b.Name]; again {
			v.duplicate(b.Origin, first.Origin, "package %q has duplicate bundle %q", b.Package, b.Name)
			continue
		}
		b.inspected = v.inspector.inspect(b)
		byName[b.Name], v.findings = b, append(v.findings, b.inspected.findings...)
		if b.Name == "" {
			v.fail(b.Origin.At(), "give it its ClusterServiceVersion's name", "package %q has a bundle with no name", b.Package)
		} else if !listed[b.Name] {
			v.fail(b.Origin.At("name"), "add `- name: "+b.Name+"` to a channel's entries, or remove the bundle", "package %q, bundle %q not found in any channel entries", b.Package, b.Name)
		}
		version := strings.TrimSuffix(b.Identity().Version+"-"+b.Identity().Release, "-")
		if other, again := byVersion[version]; again && version != "" {
			v.fail(b.Origin.At("name"), "give each its own version, or remove one", "duplicate versions found in bundles: %s and %s are both %s", other, b.Name, version)
		}
		byVersion[version] = b.Name
	}
	return byName
}

func (v *validator) deprecations(d Deprecations, channels map[string]Channel, bundles map[string]Bundle) {
	seen := map[Reference]bool{}
	for i, entry := range d.Entries {
		r := entry.Reference
		at := func(path ...string) finding.Position {
			return d.Origin.At(append([]string{"entries", strconv.Itoa(i)}, path...)...)
		}
		_, isChannel := channels[r.Name]
		_, isBundle := bundles[r.Name]
		switch {
		case seen[r]:
			v.fail(at(), "merge the two", "duplicate deprecation entry %s %q for package %q", r.Schema, r.Name, d.Package)
		case r.Schema == BundleSchema && !isBundle:
			v.fail(at("reference", "name"), "correct the name, or remove this entry", "cannot deprecate bundle %q for package %q: bundle not found", r.Name, d.Package)
		case r.Schema == ChannelSchema && !isChannel:
			v.fail(at("reference", "name"), "name "+oneOf(channels), "cannot deprecate channel %q for package %q: channel not found", r.Name, d.Package)
		case r.Schema == PackageSchema && r.Name != "":
			v.fail(at("reference", "name"), "remove the name", "package name must be empty for deprecated package %q (specified %q)", d.Package, r.Name)
		case !slices.Contains([]string{BundleSchema, ChannelSchema, PackageSchema}, r.Schema):
			v.fail(at("reference", "schema"), "set it to olm.package, olm.channel or olm.bundle", "cannot deprecate an object of schema %q for package %q", r.Schema, d.Package)
		case entry.Message == "":
			v.fail(at(), "add a message that tells users what to use instead", "a deprecation of package %q has no message", d.Package)
		}
		seen[r] = true
	}
}
