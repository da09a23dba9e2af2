package release

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
)

const updateCheckout = "take the catalog's files from the branch that published last, and make your change on top of them"

// CheckCatalogPush refuses to move a tag to a catalog that would take away or change anything which the tag has now.
// Any other kind of image passes.
func CheckCatalogPush(ctx context.Context, remote store.Remote, tag name.Tag, built store.Artifact) error {
	err := checkCatalog(ctx, remote, tag, built)
	refusals := finding.From(err)
	if refusals == nil {
		return err
	}
	refusals[0].Fix += "; only to replace what is published on purpose, pass --force"
	return finding.Invalid(refusals)
}

func checkCatalog(ctx context.Context, remote store.Remote, tag name.Tag, built store.Artifact) error {
	img, err := store.FirstImage(built)
	if err != nil {
		return err
	}
	next, isCatalog, err := outline(tag, img)
	if err != nil || !isCatalog {
		return err
	}
	remote.Pull = true
	_, err = checkPublished(ctx, remote, tag, next, finding.Position{})
	switch {
	case store.IsRefused(err): // some registries say so of a repository that does not exist yet, but let it be created
		return remote.CheckPush(ctx, tag)
	case store.IsAbsent(err):
		return nil
	}
	return err
}

// checkPublished checks that next has all that the catalog under a tag has, which it would not in a checkout that is behind.
// It returns that catalog. at is where next is kept.
func checkPublished(ctx context.Context, remote store.Remote, tag name.Tag, next catalog.Catalog, at finding.Position) (catalog.Catalog, error) {
	var published catalog.Catalog
	var isCatalog bool
	err := remote.Read(ctx, tag, func(img v1.Image) (err error) {
		published, isCatalog, err = outline(tag, img)
		return err
	})
	if err != nil {
		return published, err
	}
	if !isCatalog {
		message := fmt.Sprintf("%s is not a file-based catalog, and would be overwritten", tag)
		return published, finding.Reject(finding.Release, finding.Position{}, message, "give the catalog's image another name")
	}
	for _, change := range catalog.Diff(published, next) {
		if (change.Action == "removed" || change.Action == "stranded") && !isRetirement(change, next) {
			message := fmt.Sprintf("%s has the %s %s, which this catalog lacks or strands", tag, change.Kind, change.Name)
			return published, finding.Reject(finding.Release, at, message, updateCheckout)
		}
		was, _ := published.Bundle(change.Package, change.Name)
		is, _ := next.Bundle(change.Package, change.Name)
		if change.Kind == "bundle" && change.Action == "changed" && is.Image != was.Image {
			return published, finding.Reject(finding.Release, at, fmt.Sprintf("%s has %s already, with other content", tag, was.Name), newVersion)
		}
	}
	return published, nil
}

// outline reads the catalog in an image, if it has one.
func outline(tag name.Tag, img v1.Image) (content catalog.Catalog, isCatalog bool, err error) {
	config, err := img.ConfigFile()
	if err != nil || config.Config.Labels[oci.Label] == "" {
		return content, false, err
	}
	tree, err := oci.Open(tag.String(), img)
	if err != nil {
		return content, true, err
	}
	content, err = catalog.Outline(tree, nil)
	return content, true, err
}
