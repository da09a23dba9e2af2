package template

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Semver lists bundles by how stable they are. Their versions give the channels and edges.
type Semver struct {
	Major      bool   `json:"generateMajorChannels"`
	Minor      bool   `json:"generateMinorChannels"`
	Preference string `json:"defaultChannelTypePreference"`

	// lists are in rising stability.
	lists  []bundleList
	source manifest.Document
}

type bundleList struct {
	// key is as it is written, and name what its channels' names start with.
	key, name string
	images    []string
}

// stability ranks opm's three lists. Those of other names come between fast and stable.
var stability = map[string]int{"candidate": -2, "fast": -1, "stable": 1}

// ParseSemver reads such a template.
func ParseSemver(d manifest.Document) (t Semver, err error) {
	t.source = d
	var keys map[string]json.RawMessage
	if err := cmp.Or(d.CheckKeys(finding.Template), d.Decode(finding.Template, &keys), d.Decode(finding.Template, &t)); err != nil {
		return t, err
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		list, lower := bundleList{key: key, name: key}, strings.ToLower(key)
		if slices.Contains([]string{"schema", "generatemajorchannels", "generateminorchannels", "defaultchanneltypepreference"}, lower) {
			continue
		}
		var value struct {
			Bundles []struct {
				Image string `json:"image"`
			} `json:"bundles"`
		}
		decoder := json.NewDecoder(strings.NewReader(string(keys[key])))
		decoder.DisallowUnknownFields()
		if stability[lower] != 0 {
			list.name = lower
		}
		if err := decoder.Decode(&value); err != nil || value.Bundles == nil && stability[lower] == 0 {
			return t, finding.Reject(finding.Template, d.At(key), fmt.Sprintf("the key %q is no setting, and holds no list of bundles", key),
				"correct its spelling, or write bundles below it, each with an image and nothing else")
		}
		for _, b := range value.Bundles {
			list.images = append(list.images, b.Image)
		}
		t.lists = append(t.lists, list)
	}
	slices.SortStableFunc(t.lists, func(a, b bundleList) int { return stability[a.name] - stability[b.name] })
	t.Minor = t.Minor || !t.Major
	if generated := t.Preference == "minor" && t.Minor || t.Preference == "major" && t.Major; t.Preference != "" && !generated {
		return t, finding.Reject(finding.Template, d.At("defaultChannelTypePreference"), fmt.Sprintf("no %q channels are generated, so none can be the default", t.Preference), "choose minor or major, and generate those channels")
	}
	return t, nil
}

// Images returns those of all lists, each once.
func (t Semver) Images() (images []string) {
	for _, list := range t.lists {
		images = append(images, list.images...)
	}
	return slices.Compact(slices.Sorted(slices.Values(images)))
}

// Notes name the lists that opm would not know.
func (t Semver) Notes() (notes []finding.Finding) {
	for _, list := range t.lists {
		if stability[list.name] == 0 {
			notes = append(notes, finding.New(finding.Info, finding.Template, "%s is a list of your own naming, where opm knows only candidate, fast and stable", list.key).At(t.source.At(list.key)))
		}
	}
	return notes
}

// Add puts an image into one of opm's lists, and makes that if need be.
func (t *Semver) Add(list, image string) {
	name := strings.ToLower(list)
	i, isThere := slices.BinarySearchFunc(t.lists, name, func(l bundleList, name string) int { return stability[l.name] - stability[name] })
	if !isThere {
		t.lists = slices.Insert(t.lists, i, bundleList{key: list, name: name})
	}
	t.lists[i].images = append(t.lists[i].images, image)
}

// Catalog returns the package, its channels and its bundles, given the bundle of each image.
func (t Semver) Catalog(bundles map[string]catalog.Bundle) (c catalog.Catalog, err error) {
	for _, image := range t.Images() {
		c.Bundles = append(c.Bundles, bundles[image])
	}
	if len(c.Bundles) == 0 {
		return c, finding.Reject(finding.Template, t.source.At(), "the template lists no bundles", "list their images under stable.bundles")
	}
	p := catalog.Package{Schema: catalog.PackageSchema, Name: c.Bundles[0].Package}
	for _, list := range t.lists {
		var members []catalog.Bundle
		for i, image := range list.images {
			b, path := bundles[image], []string{list.key, "bundles", strconv.Itoa(i)}
			if b.Package != p.Name {
				return c, finding.Reject(finding.Template, t.source.At(path...), fmt.Sprintf("bundle %s is of package %s, not %s", b.Name, b.Package, p.Name), "give each package a template of its own")
			}
			if slices.ContainsFunc(members, func(o catalog.Bundle) bool { return o.Name == b.Name || o.Version().EQ(b.Version()) }) {
				return c, finding.Reject(finding.Template, t.source.At(path...), fmt.Sprintf("%s lists version %s twice, build metadata aside", list.key, b.Version()), "remove one")
			}
			members = append(members, b)
		}
		if channels, preferred := t.channels(list.name, members); len(channels) > 0 {
			c.Channels, p.DefaultChannel = append(c.Channels, channels...), preferred
		}
	}
	c.Packages = []catalog.Package{p}
	return c, nil
}

// channels returns a list's channels, and the name of the one that starts highest.
func (t Semver) channels(list string, members []catalog.Bundle) (channels []catalog.Channel, preferred string) {
	slices.SortFunc(members, func(a, b catalog.Bundle) int { return a.Version().Compare(b.Version()) })
	for i, entry := range link(members) {
		v := members[i].Version()
		var names []string
		if t.Major {
			names = append(names, fmt.Sprintf("%s-v%d", list, v.Major))
		}
		if t.Minor {
			names = append(names, fmt.Sprintf("%s-v%d.%d", list, v.Major, v.Minor))
		}
		if t.Preference == "major" { // of two that start together, the later wins
			slices.Reverse(names)
		}
		for _, name := range names {
			at := slices.IndexFunc(channels, func(ch catalog.Channel) bool { return ch.Name == name })
			if at < 0 {
				at, preferred = len(channels), name
				channels = append(channels, catalog.Channel{Schema: catalog.ChannelSchema, Name: name, Package: members[i].Package})
			}
			channels[at].Entries = append(channels[at].Entries, entry)
		}
	}
	return channels, preferred
}

// link gives edges to the highest version of each minor: it replaces that of the minor before, and skips the rest of its major.
func link(ascending []catalog.Bundle) []catalog.Entry {
	entries := make([]catalog.Entry, len(ascending))
	var lower []string
	previous := ""
	for i, b := range ascending {
		v := b.Version()
		if i > 0 && ascending[i-1].Version().Major != v.Major {
			lower, previous = nil, ""
		}
		entries[i].Name = b.Name
		if last := i+1 == len(ascending); last || ascending[i+1].Version().Major != v.Major || ascending[i+1].Version().Minor != v.Minor {
			entries[i].Replaces = previous
			entries[i].Skips = slices.DeleteFunc(slices.Sorted(slices.Values(lower)), func(name string) bool { return name == previous })
			previous = b.Name
		}
		lower = append(lower, b.Name)
	}
	return entries
}
