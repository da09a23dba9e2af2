package manage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/artifact"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
)

// sandboxPrefix names no real registry. A sandbox's own stands in for it.
const sandboxPrefix = "slipway.invalid/run"

// release is the bundle of a Trial, read.
type release struct {
	*bundle.Bundle
	trial Trial
	// rendered names the bundle's image by digest, because OLM never unpacks a tag twice.
	rendered catalog.Bundle
	image    name.Digest
	// unpushed is that image, if the cluster cannot pull it yet.
	unpushed v1.Image
}

// catalogName differs for each bundle, so that no state of an earlier catalog is taken for its own.
func (r *release) catalogName() string { return r.sourceName(r.image.DigestStr()[len("sha256:"):][:8]) }

// sourceName is also that of a Service, so it starts with a letter and has no dot.
func (r *release) sourceName(suffix string) string {
	return fmt.Sprintf("run-%.40s-%s", strings.ReplaceAll(r.Package(), ".", "-"), suffix)
}

func (r *release) channels() []string {
	if declared := r.Channels(); len(declared) > 0 {
		return declared
	}
	return []string{r.Channel()}
}

// channel is the one to subscribe to. A bundle need not be in the channel that it makes the default.
func (r *release) channel() string {
	return r.channels()[max(0, slices.Index(r.channels(), r.Channel()))]
}

// open reads a bundle, and settles where the cluster will find it. It pushes nothing.
func (m *Manager) open(ctx context.Context, t Trial) (r *release, err error) {
	if m.cluster.Sandbox != nil {
		t.Registry = sandboxPrefix
	}
	// With nowhere to copy it to, what counts is the image that the cluster can pull, not one in the local store.
	opener := artifact.Opener{Remote: t.Remote, Note: m.report.Note, Pin: t.Registry == ""}
	opener.Remote.Pull = opener.Remote.Pull || opener.Pin
	found := artifact.Artifact{Bundle: &bundle.Source{}}
	img, err := m.inSandbox(ctx, t.Bundle, t.Remote)
	if img != nil {
		*found.Bundle, err = bundle.ReadImage(t.Bundle, img)
	} else if err == nil {
		found, err = opener.OpenBundle(ctx, t.Bundle)
	}
	if err != nil {
		return nil, err
	}
	b, err := found.Bundle.Bundle()
	if err != nil {
		return nil, err
	}
	r = &release{Bundle: b, trial: t}
	if t.Registry == "" && found.Image == "" {
		return nil, refuse("name a registry that it can pull from with --registry PREFIX, or give the bundle as an image", "%s cannot read the directory %s", m.cluster, t.Bundle)
	} else if t.Registry != "" {
		if r.unpushed, err = found.Bundle.Image(nil); err != nil {
			return nil, err
		}
		digest, err := r.unpushed.Digest()
		if err != nil {
			return nil, err
		}
		found.Image = fmt.Sprintf("%s/%s-bundle@%s", t.Registry, b.Package(), digest)
	}
	if r.image, err = name.NewDigest(found.Image); err != nil {
		return nil, finding.Reject(finding.Bundle, b.AnnotationPosition(bundle.PackageKey), fmt.Sprintf("invalid package name %q", b.Package()), "use lower-case letters, digits and dashes")
	}
	r.rendered, err = render.Bundle(b, found.Image)
	r.rendered.RelatedImages = nil // which only mirrors read, so a malformed one need not stop an install
	return r, err
}

// inSandbox returns an image that the sandbox's registry has in place of another, or nil. As for a pod, the store comes first.
func (m *Manager) inSandbox(ctx context.Context, text string, remote store.Remote) (v1.Image, error) {
	ref, isImage := imageOf(text)
	if m.cluster.Sandbox == nil || !isImage {
		return nil, nil
	}
	images, err := store.Default()
	if err != nil {
		return nil, err
	} else if _, err := images.Get(ref); err == nil && !remote.Pull {
		return nil, nil
	}
	img, err := m.cluster.Sandbox.Pull(ctx, text)
	if errors.Is(err, registry.ErrNotFound) {
		return nil, nil
	}
	return img, err
}

// imageOf reads a reference, unless there is a directory of that name.
func imageOf(text string) (name.Reference, bool) {
	_, missing := os.Stat(text)
	ref, isImage := artifact.ParseImage(text)
	return ref, isImage && missing != nil
}
