package edit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest/yamledit"
)

// This file changes the place of a version that is out: it promotes, links, withdraws and removes.

// Find returns the bundle that a name or a version stands for. pkg may be empty if only one package has such a bundle.
func (e *Editor) Find(pkg, text string) (catalog.Bundle, error) {
	found := slices.DeleteFunc(slices.Clone(e.Catalog.Bundles), func(b catalog.Bundle) bool {
		return pkg != "" && b.Package != pkg || b.Name != text && b.Identity().Version != strings.TrimPrefix(text, "v")
	})
	switch at := (finding.Position{File: e.Dir}); len(found) {
	case 0:
		return catalog.Bundle{}, finding.Reject(finding.Catalog, at, fmt.Sprintf("the catalog has no bundle %q", text), "name one that `slipway catalog list bundles` shows; a template has to be rendered first")
	case 1:
		return found[0], nil
	default:
		return catalog.Bundle{}, finding.Reject(finding.Catalog, at, fmt.Sprintf("%q may be %s or %s", text, found[0].Name, found[1].Name), "give the bundle's whole name")
	}
}

// channelsWith returns the channels that have a bundle, but for the one that only keeps it as withdrawn.
func (e *Editor) channelsWith(b catalog.Bundle) []catalog.Channel {
	return slices.DeleteFunc(slices.Clone(e.Catalog.Channels), func(ch catalog.Channel) bool {
		_, has := ch.Entry(b.Name)
		return !has || ch.Package != b.Package || catalog.IsWithdrawal(ch.Name)
	})
}

// offered refuses a bundle that has been withdrawn, or that each of its channels skips.
func (e *Editor) offered(b catalog.Bundle) error {
	if !slices.ContainsFunc(e.channelsWith(b), func(ch catalog.Channel) bool { return !e.Catalog.Graph(ch).IsSkipped(b.Name) }) {
		return finding.Reject(finding.Graph, b.Origin.At(), b.Name+" is withdrawn or skipped, so no upgrade may lead to it", "name another version")
	}
	return nil
}

// Promote puts a bundle that the catalog has into a further channel. Users of other channels keep the edges that lead to it there.
func (e *Editor) Promote(b catalog.Bundle, channel string, given catalog.Entry) (catalog.Entry, error) {
	if err := e.offered(b); err != nil {
		return catalog.Entry{}, err
	}
	known, _ := e.channelsWith(b)[0].Entry(b.Name)
	target, _ := e.Catalog.Channel(b.Package, channel)
	// What it skips elsewhere may be on this channel's way to its head.
	known.Skips = slices.DeleteFunc(slices.Clone(known.Skips), func(name string) bool {
		_, isListed := target.Entry(name)
		return isListed && !e.Catalog.Graph(target).IsSkipped(name)
	})
	return e.Place(b.Package, channel, b.Version(), given, known)
}

// Link lets users of one bundle upgrade to a higher one, in each channel which has that.
func (e *Editor) Link(from, to catalog.Bundle) error {
	if from.Package != to.Package || from.Version().GTE(to.Version()) {
		return finding.Reject(finding.Graph, finding.Position{File: e.Dir}, fmt.Sprintf("%s is no upgrade of %s", to.Name, from.Name), "name the lower version first")
	}
	if err := e.offered(to); err != nil {
		return err
	}
	for _, ch := range e.channelsWith(to) {
		entry, _ := ch.Entry(to.Name)
		if _, isListed := ch.Entry(from.Name); isListed || entry.Upgrades(from.Name, from.Version()) {
			continue // its users have a way, and a skip would take it away from those below it
		}
		entry.Skips = append(slices.Clone(entry.Skips), from.Name)
		if err := e.setEntry(ch.Package, ch.Name, entry); err != nil {
			return err
		}
	}
	return nil
}

// Withdraw ends the upgrades to a bundle, and deprecates it. Its users go on to the version that followed it.
// Where it is the head, successor takes its place. With none, its users stay until the next release, which will skip it.
func (e *Editor) Withdraw(b catalog.Bundle, successor *catalog.Bundle, message string) error {
	if err := e.retire(b, successor, true); err != nil {
		return err
	}
	return e.Deprecate(b.Package, catalog.Deprecation{Reference: catalog.Reference{Schema: catalog.BundleSchema, Name: b.Name}, Message: message})
}

// Remove takes a bundle out of the catalog. The version that followed it goes on skipping it by name, which is all that its users need.
func (e *Editor) Remove(b catalog.Bundle, successor *catalog.Bundle) error {
	if err := e.retire(b, successor, false); err != nil {
		return err
	}
	if kept, isKept := e.Catalog.Channel(b.Package, catalog.WithdrawalOf(b)); isKept {
		if err := e.delete(kept.Origin); err != nil {
			return err
		}
		if !e.Catalog.Retires(b.Package, b.Name) {
			return finding.Reject(finding.Graph, b.Origin.At(), "no version follows "+b.Name+" yet, so its users would be stranded", "release the next version first, which will skip it")
		}
	}
	for _, ch := range e.channelsWith(b) {
		if err := e.removeEntry(b.Package, ch.Name, b.Name); err != nil {
			return err
		}
	}
	for _, reference := range []catalog.Reference{{Schema: catalog.BundleSchema, Name: b.Name}, {Schema: catalog.ChannelSchema, Name: catalog.WithdrawalOf(b)}} {
		if err := e.undeprecate(b.Package, reference); err != nil {
			return err
		}
	}
	listed, _ := e.Catalog.Bundle(b.Package, b.Name)
	return e.delete(listed.Origin)
}

// retire has each channel skip a bundle. mayHold allows one whose head it is to end below it.
func (e *Editor) retire(b catalog.Bundle, successor *catalog.Bundle, mayHold bool) error {
	if successor != nil {
		if successor.Package != b.Package || successor.Version().LTE(b.Version()) {
			return finding.Reject(finding.Graph, finding.Position{File: e.Dir}, fmt.Sprintf("%s is no upgrade of %s", successor.Name, b.Name), "name a higher version")
		}
		if err := e.offered(*successor); err != nil {
			return err
		}
	}
	for _, ch := range e.channelsWith(b) {
		entry, _ := ch.Entry(b.Name)
		_, hasLower := ch.Entry(entry.Replaces)
		var err error
		switch isHead := e.Catalog.Graph(ch).Head == b.Name; {
		case !isHead:
			err = e.passOver(ch.Package, ch.Name, entry)
		case successor != nil:
			if err = e.AddEntry(ch.Package, ch.Name, catalog.Entry{Name: successor.Name, Replaces: b.Name}); err == nil {
				err = e.passOver(ch.Package, ch.Name, entry)
			}
		case mayHold && hasLower:
			err = e.hold(ch, entry)
		default:
			err = finding.Reject(finding.Graph, ch.EntryAt(b.Name), fmt.Sprintf("%s is the head of channel %s, so its users would have nowhere to go", b.Name, ch.Name),
				"name a higher version for them with --to, or release one with `slipway release VERSION --skips "+b.Name+"`")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// passOver gives the edges into an entry to the one that replaces it, which then skips it.
func (e *Editor) passOver(pkg, channel string, gone catalog.Entry) error {
	ch, _ := e.Catalog.Channel(pkg, channel)
	for _, next := range ch.Entries {
		if next.Replaces != gone.Name {
			continue
		}
		next.Replaces = gone.Replaces
		next.Skips = withTheirSkips(ch, append(slices.Clone(next.Skips), gone.Name))
		if gone.SkipRange != "" && !strings.Contains(next.SkipRange, gone.SkipRange) {
			next.SkipRange = strings.TrimPrefix(next.SkipRange+" || "+gone.SkipRange, " || ")
		}
		if err := e.setEntry(pkg, channel, next); err != nil {
			return err
		}
	}
	return nil
}

// hold takes the head out of a channel, and keeps it in one of its own. The entry below it takes on what it skipped, as far as that is lower.
func (e *Editor) hold(ch catalog.Channel, head catalog.Entry) error {
	g := e.Catalog.Graph(ch)
	below, _ := ch.Entry(head.Replaces)
	held := []string{head.Name}
	for _, name := range head.Skips {
		version, isKnown := g.Versions[name]
		if isKnown && version.GT(g.Versions[below.Name]) {
			held = append(held, name)
		} else if isKnown && !slices.Contains(below.Skips, name) && name != below.Name && name != below.Replaces {
			below.Skips = append(slices.Clone(below.Skips), name)
		}
	}
	err := e.setEntry(ch.Package, ch.Name, below)
	for _, name := range held {
		b, _ := e.Catalog.Bundle(ch.Package, name)
		keeper := catalog.Reference{Schema: catalog.ChannelSchema, Name: catalog.WithdrawalOf(b)}
		err = cmp.Or(err, e.removeEntry(ch.Package, ch.Name, name), e.AddEntry(ch.Package, keeper.Name, catalog.Entry{Name: name, Replaces: below.Name}),
			e.Deprecate(ch.Package, catalog.Deprecation{Reference: keeper, Message: "This channel only keeps a version that was withdrawn. Do not subscribe to it."}))
	}
	return err
}

func (e *Editor) indexOf(pkg, channel, name string) (catalog.Channel, int) {
	ch, _ := e.Catalog.Channel(pkg, channel)
	return ch, slices.IndexFunc(ch.Entries, func(o catalog.Entry) bool { return o.Name == name })
}

// setEntry changes the edges of an entry that is there.
func (e *Editor) setEntry(pkg, channel string, entry catalog.Entry) error {
	for _, field := range []struct {
		name    string
		value   any
		isEmpty bool
	}{{"replaces", entry.Replaces, entry.Replaces == ""}, {"skips", entry.Skips, len(entry.Skips) == 0}, {"skipRange", entry.SkipRange, entry.SkipRange == ""}} {
		edit := setting(field.value)
		if field.isEmpty {
			edit = yamledit.Remove
		}
		ch, i := e.indexOf(pkg, channel, entry.Name)
		if err := e.change(ch.Origin, edit, "entries", strconv.Itoa(i), field.name); err != nil {
			return err
		}
	}
	return nil
}

func (e *Editor) removeEntry(pkg, channel, name string) error {
	if ch, i := e.indexOf(pkg, channel, name); i >= 0 {
		return e.change(ch.Origin, yamledit.Remove, "entries", strconv.Itoa(i))
	}
	return nil
}

func (e *Editor) undeprecate(pkg string, what catalog.Reference) error {
	for _, all := range e.Catalog.Deprecations {
		switch i := slices.IndexFunc(all.Entries, func(d catalog.Deprecation) bool { return d.Reference == what }); {
		case all.Package != pkg || i < 0:
		case len(all.Entries) == 1:
			return e.delete(all.Origin)
		default:
			return e.change(all.Origin, yamledit.Remove, "entries", strconv.Itoa(i))
		}
	}
	return nil
}
