package render

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/edit"
	"github.com/slipway-dev/slipway/internal/finding"
)

// Placement is where in its package a bundle goes. What is left empty comes from the bundle and the catalog.
type Placement struct {
	Channels       []string
	DefaultChannel string
	Edges          catalog.Entry
	// IsDerived is set if the CSV's edges were taken from this catalog, for its default channel.
	IsDerived bool
}

// Add puts a bundle, which is published as image, at the head of its channels, and returns its entry in each.
// note is told where it went, and of what looks like a mistake.
func Add(e *edit.Editor, b *bundle.Bundle, image string, at Placement, note func(...finding.Finding)) (map[string]catalog.Entry, error) {
	rendered, err := Bundle(b, image)
	if err != nil {
		return nil, err
	}
	channels := at.Channels
	if len(channels) == 0 {
		channels = edit.Channels(e.Catalog, b.Package(), b.Channels())
	}
	p := catalog.Package{Schema: catalog.PackageSchema, Name: b.Package(), DefaultChannel: channels[0], Icon: iconOf(b)}
	if slices.Contains(channels, b.Channel()) {
		p.DefaultChannel = b.Channel()
	}
	if err := e.AddPackage(p); err != nil {
		return nil, err
	}
	entries, before := map[string]catalog.Entry{}, e.Catalog
	for _, channel := range channels {
		if entries[channel], err = e.Place(p.Name, channel, rendered.Version(), at.Edges, b.Edges()); err != nil {
			return nil, err
		}
	}
	if at.DefaultChannel != "" {
		if _, ok := e.Catalog.Channel(p.Name, at.DefaultChannel); !ok {
			return nil, finding.Reject(finding.Catalog, finding.Position{File: e.Dir}, fmt.Sprintf("package %s has no channel %q to make the default", p.Name, at.DefaultChannel), "name one that it has, or add the bundle to that channel")
		}
		if err := e.SetDefaultChannel(p.Name, at.DefaultChannel); err != nil {
			return nil, err
		}
	}
	if err := e.AddBundle(rendered); err != nil {
		return nil, err
	}
	for _, channel := range channels {
		note(finding.New(finding.Info, finding.Graph, "%s is in channel %s: %s", b.CSV.Name, channel, entries[channel].Edges()))
	}
	note(doubts(before, rendered, entries, at)...)
	for _, channel := range channels {
		declared, given := b.Edges().Replaces, entries[channel].Replaces
		ch, _ := before.Channel(p.Name, channel)
		if _, wasListed := ch.Entry(b.CSV.Name); declared != "" && given != declared && at.Edges.Replaces == "" && !wasListed && !at.IsDerived {
			note(finding.New(finding.Warning, finding.Graph, "the ClusterServiceVersion replaces %s, but in channel %s it replaces %s, whose users would be stranded otherwise", declared, channel, given).
				At(b.Position("spec", "replaces")).WithFix("to keep its own edge, pass --replaces %s --skips %s; to say that this is meant, pass --replaces %[2]s", declared, given))
		}
	}
	return entries, nil
}

// doubts are about placements that are valid, but more likely a slip.
func doubts(c catalog.Catalog, b catalog.Bundle, entries map[string]catalog.Entry, at Placement) (found []finding.Finding) {
	doubt := func(fix, format string, args ...any) {
		found = append(found, finding.New(finding.Warning, finding.Graph, format, args...).WithFix("%s", fix))
	}
	p, _ := c.Package(b.Package)
	main, established := c.Channel(b.Package, p.DefaultChannel)
	for _, channel := range slices.Sorted(maps.Keys(entries)) {
		e := entries[channel]
		if _, exists := c.Channel(b.Package, channel); !exists && established && e.Edges() == (catalog.Entry{}).Edges() {
			doubt("if it is misspelt, correct it; otherwise --replaces or --skip-range lets users move to it", "channel %s is new, and no installed version upgrades into it", channel)
		}
		if catalog.InRange(b.Version(), e.SkipRange) {
			doubt("end it below this version: <"+b.Version().String(), "the skipRange %q of %s holds its own version, and so may hold later ones", e.SkipRange, e.Name)
		}
		for _, name := range e.Skips {
			if _, exists := c.Bundle(b.Package, name); !exists && at.Edges.Skips != nil {
				doubt("check its name, unless it was published elsewhere", "%s skips %s, which the catalog does not have", e.Name, name)
			}
		}
	}
	if g := c.Graph(main); established && at.Channels == nil && entries[main.Name].Name == "" && g.Versions[g.Head].LT(b.Version()) {
		doubt("name the channels with --channel", "%s does not go into the default channel, %s, though it is newer than that one's head", b.Name, main.Name)
	}
	return found
}

func iconOf(b *bundle.Bundle) *catalog.Icon {
	for _, icon := range b.CSV.Spec.Icon {
		if data, err := base64.StdEncoding.DecodeString(icon.Data); err == nil && len(data) > 0 {
			return &catalog.Icon{Data: data, MediaType: icon.MediaType}
		}
	}
	return nil
}
