package release

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/edit"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
)

// catchUp gives an editor the files of the published catalog, if its own are only behind those, as on a maintenance branch.
// Where both have changes of their own it does nothing, and the check before the push names the first.
func catchUp(ctx context.Context, remote store.Remote, tag name.Tag, e *edit.Editor, note func(...finding.Finding)) error {
	var files catalog.Files
	remote.Pull = true
	err := remote.Read(ctx, tag, func(img v1.Image) error {
		config, err := img.ConfigFile()
		if err != nil || config.Config.Labels[oci.Label] == "" {
			return err
		}
		tree, err := oci.Open(tag.String(), img)
		if err == nil {
			files, err = tree.Snapshot()
		}
		return err
	})
	if store.IsAbsent(err) || store.IsRefused(err) { // some registries say so of a repository that does not exist yet
		return nil
	}
	if err != nil || files == nil {
		return err
	}
	published, err := catalog.Outline(files.Tree(tag.String()), nil)
	if err != nil {
		return err
	}
	news := newsOf(published, e.Catalog)
	if len(news) == 0 {
		return nil
	}
	note(finding.New(finding.Info, finding.Catalog, "the catalog's files are behind %s, so the change is made to those that are published", tag).
		At(finding.Position{File: e.Dir}).WithEvidence(news[:min(len(news), shownNews)]...))
	return e.Replace(files)
}

const shownNews = 5

// newsOf returns what has been done to the published catalog since it was as the local one is. It returns nothing if that has any change of its own.
func newsOf(published, local catalog.Catalog) (news []string) {
	for _, change := range catalog.Diff(local, published) {
		switch {
		case change.Action == "stranded", change.Action == "changed" && change.Kind == "channel": // which follow from its entries
			continue
		case change.Action == "added", isRetirement(change, published):
		case change.Action == "changed" && isLaterEdit(change, published, local):
		default:
			return nil
		}
		news = append(news, change.Action+" "+change.Kind+" "+change.Name)
	}
	return news
}

// isRetirement reports whether a change takes away something of a bundle that the later catalog has withdrawn or removed on purpose.
func isRetirement(change catalog.Change, later catalog.Catalog) bool {
	channel, entry, _ := strings.Cut(change.Name, "/")
	_, deprecated, _ := strings.Cut(change.Name, " ")
	subject := map[string]string{"entry": entry, "bundle": change.Name, "deprecation": deprecated}[change.Kind]
	if change.Action == "stranded" { // until the next release, users of a withdrawn head are above their channel
		return later.Withdraws(change.Package, entry)
	}
	if change.Action != "removed" {
		return false
	}
	// A skip alone also stands in a catalog that has the bundle, and that is only behind in deprecating or promoting it.
	for _, ch := range later.Channels {
		if _, has := ch.Entry(subject); has && ch.Package == change.Package {
			return change.Kind == "entry" && later.Withdraws(change.Package, subject)
		}
	}
	if keeper := cmp.Or(deprecated, channel); catalog.IsWithdrawal(keeper) { // which goes with its bundle
		return !slices.ContainsFunc(later.Bundles, func(b catalog.Bundle) bool { return b.Package == change.Package && catalog.WithdrawalOf(b) == keeper })
	}
	return later.Retires(change.Package, subject)
}

// isLaterEdit reports whether a difference in a package or an entry rests on something that the local catalog has never had.
func isLaterEdit(change catalog.Change, published, local catalog.Catalog) bool {
	if change.Kind == "package" {
		is, _ := published.Package(change.Package)
		_, isKnown := local.Channel(change.Package, is.DefaultChannel)
		return !isKnown
	}
	channel, name, _ := strings.Cut(change.Name, "/")
	entryIn := func(c catalog.Catalog) catalog.Entry {
		ch, _ := c.Channel(change.Package, channel)
		entry, _ := ch.Entry(name)
		return entry
	}
	is, was := entryIn(published), entryIn(local)
	_, knowsReplaced := local.Bundle(change.Package, is.Replaces)
	keepsReplaced := is.Replaces == was.Replaces || !knowsReplaced || slices.Contains(is.Skips, was.Replaces)
	keepsSkips := !slices.ContainsFunc(was.Skips, func(skipped string) bool { return !slices.Contains(is.Skips, skipped) })
	return change.Kind == "entry" && keepsReplaced && keepsSkips && strings.Contains(is.SkipRange, was.SkipRange)
}
