// Package artifact finds the bundle or the catalog that a user names, in a directory or an image.
package artifact

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
)

const sqliteLabel = "operators.operatorframework.io.index.database.v1"

// Artifact is a bundle or a catalog.
type Artifact struct {
	Bundle  *bundle.Source
	Catalog *catalog.Tree
	// Image is the reference as it was given. It is empty for a directory.
	Image string
}

// Opener opens artifacts.
type Opener struct {
	Remote store.Remote
	// Note is told what was passed over. It may be called from several goroutines.
	Note func(...finding.Finding)
	// Pin has images named by their digests.
	Pin bool
	// Published reads an image from its registry, whatever the store has. A name with no registry is still the store's.
	Published bool
}

// ParseImage reads a reference, unless it is more likely a mistyped directory, which must not be looked for on Docker Hub.
func ParseImage(text string) (name.Reference, bool) {
	ref, err := name.ParseReference(text)
	first, _, nested := strings.Cut(text, "/")
	hasHost := nested && (strings.ContainsAny(first, ".:") || first == "localhost")
	return ref, err == nil && !strings.HasPrefix(text, ".") && !strings.HasPrefix(text, "/") && (hasHost || strings.ContainsAny(path.Base(text), ":@"))
}

func reject(ref, message, fix string) error {
	return finding.Reject(finding.Catalog, finding.Position{File: ref}, message, fix)
}

// Open returns what is in a directory, if there is one of that name, or else in an image.
func (o Opener) Open(ctx context.Context, text string) (Artifact, error) {
	return o.open(ctx, text, bundle.IsDir(text))
}

func (o Opener) open(ctx context.Context, text string, dirIsBundle bool) (a Artifact, err error) {
	info, missing := os.Stat(text)
	ref, isImage := ParseImage(text)
	switch {
	case missing == nil && !info.IsDir():
		return a, reject(text, "this is a file", "name the directory that holds it")
	case missing == nil && dirIsBundle:
		source, err := bundle.Read(text)
		return Artifact{Bundle: &source}, err
	case missing == nil:
		return Artifact{Catalog: new(catalog.Directory(text))}, nil
	case !isImage:
		return a, reject(text, "no such directory", "name a directory, or an image as registry/repository:tag")
	}
	if o.Published && namesRegistry(ref) {
		o.Remote.Pull = true
	}
	if o.Pin {
		if text, err = o.Remote.Pin(ctx, text); err != nil {
			return a, err
		}
		ref, _ = ParseImage(text)
	}
	err = o.Remote.Read(ctx, ref, func(img v1.Image) (err error) {
		a, err = inImage(text, img)
		return err
	})
	if err != nil && o.Published && ctx.Err() == nil {
		err = mentionStore(ref, err)
	}
	return a, err
}

func namesRegistry(ref name.Reference) bool {
	tag, isTag := ref.(name.Tag)
	return !isTag || store.CheckPushable(tag) == nil
}

// mentionStore adds to a failed pull that the store has the image, if it does.
func mentionStore(ref name.Reference, failure error) error {
	images, err := store.Default()
	if err == nil {
		_, err = images.Get(ref)
	}
	if err != nil {
		return failure
	}
	const local = "pass --local to read the build that is in the local image store"
	findings := finding.From(failure)
	if store.IsAbsent(failure) {
		return finding.Invalid{findings[0].WithFix("push it, or %s", local)}
	}
	if findings == nil {
		return fmt.Errorf("%w\nor %s", failure, local)
	}
	return failure // the registry has answered, and the fault is in its image
}

func inImage(text string, img v1.Image) (Artifact, error) {
	config, err := img.ConfigFile()
	if err != nil {
		return Artifact{}, err
	}
	switch labels := config.Config.Labels; {
	case labels[oci.Label] != "":
		tree, err := oci.Open(text, img)
		return Artifact{Catalog: &tree, Image: text}, err
	case labels[bundle.PackageKey] != "":
		source, err := bundle.ReadImage(text, img)
		return Artifact{Bundle: &source, Image: text}, err
	case labels[sqliteLabel] != "":
		return Artifact{}, reject(text, "this is an SQLite index, which opm has retired", "convert it once with `opm migrate`, from an opm of before August 2026")
	}
	return Artifact{}, reject(text, "this image is neither a bundle nor a catalog: it has the labels of neither", "name an image from `slipway bundle build` or `slipway catalog build`")
}

// OpenBundle is Open for what must be a bundle.
func (o Opener) OpenBundle(ctx context.Context, text string) (Artifact, error) {
	a, err := o.open(ctx, text, true)
	if err == nil && a.Bundle == nil {
		err = reject(text, "this is a catalog, not a bundle", "name a bundle")
	}
	return a, err
}

// OpenCatalog is Open for what must be a catalog.
func (o Opener) OpenCatalog(ctx context.Context, text string) (catalog.Tree, error) {
	a, err := o.Open(ctx, text)
	if err != nil {
		return catalog.Tree{}, err
	}
	if a.Catalog == nil {
		return catalog.Tree{}, reject(text, "this is a bundle, not a catalog", "name a catalog; `slipway catalog add` puts a bundle into one")
	}
	return *a.Catalog, nil
}
