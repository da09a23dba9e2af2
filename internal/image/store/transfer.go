package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/stall"
)

// attempts is how often a transfer is made, each with the library's own retries of single requests.
const attempts = 2

// How long a registry may stay silent. It gets longer for a write, since it may check a whole layer before it answers.
const (
	readSilence  = 30 * time.Second
	writeSilence = 2 * time.Minute
)

// byMethod sends reads and writes through different transports.
type byMethod struct{ reads, writes http.RoundTripper }

func (t byMethod) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || request.Method == http.MethodHead {
		return t.reads.RoundTrip(request)
	}
	return t.writes.RoundTrip(request)
}

func (r Remote) transport(ctx context.Context) http.RoundTripper {
	base := remote.DefaultTransport
	if r.SkipTLSVerify {
		unverified := remote.DefaultTransport.(*http.Transport).Clone()
		unverified.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
		base = unverified
	}
	timeout := cmp.Or(r.Timeout, writeSilence)
	return byMethod{
		reads:  stall.Transport(ctx, base, min(timeout, readSilence)),
		writes: stall.Transport(ctx, base, min(timeout, writeSilence)),
	}
}

func (r Remote) options(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(r), remote.WithUserAgent("slipway"), remote.WithTransport(r.transport(ctx))}
}

// transfer runs do, again if the connection broke, and explains a failure.
func (r Remote) transfer(ctx context.Context, doing string, ref name.Reference, do func(name.Reference, []remote.Option) error) (err error) {
	if host := ref.Context().RegistryStr(); !r.MayAsk(host) {
		return finding.Reject(finding.Image, finding.Position{}, fmt.Sprintf("%s is not in the image store, and nothing points slipway at %s", ref, host),
			"pass --online to pull it, or hand it in with `slipway image load`")
	}
	if r.UseHTTP {
		if ref, err = name.ParseReference(ref.String(), name.Insecure); err != nil {
			return err
		}
	}
	for attempt := 1; ; attempt++ {
		if err = do(ref, r.options(ctx)); !dropped(err) || attempt == attempts {
			return explain(ctx, doing, ref, err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
	}
}

// MayAsk reports whether the user has pointed slipway at a host.
func (r Remote) MayAsk(host string) bool {
	return r.Only == nil || slices.Contains(r.Only, host) || loopback.MatchString(host)
}

var loopback = regexp.MustCompile(`^(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$`)

func dropped(err error) bool {
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// Push uploads an artifact under a tag or its digest. A tag moves last, so a push that fails leaves it as it was.
func (r Remote) Push(ctx context.Context, ref name.Reference, artifact Artifact) error {
	return r.transfer(ctx, "pushing", ref, func(ref name.Reference, options []remote.Option) error { return remote.Push(ref, artifact, options...) })
}

// CheckPush returns the error that a push to a repository would meet for want of a login.
func (r Remote) CheckPush(ctx context.Context, ref name.Tag) error {
	return r.transfer(ctx, "pushing", ref, func(ref name.Reference, _ []remote.Option) error {
		return remote.CheckPushPermission(ref, r, r.transport(ctx))
	})
}

// CheckPushable keeps a bare name from being sent to Docker Hub's own library.
func CheckPushable(ref name.Tag) error {
	if ref.RegistryStr() == name.DefaultRegistry && ref.RepositoryStr() == "library/"+path.Base(ref.RepositoryStr()) {
		return fmt.Errorf("%s names no registry to push to: write registry/repository:tag", ref)
	}
	return nil
}

// local returns what the store has under a reference, or nil if it has nothing or may not be asked.
func (r Remote) local(ref name.Reference) (Artifact, error) {
	if r.Pull {
		return nil, nil
	}
	images, err := Default()
	if err != nil {
		return nil, err
	}
	artifact, err := images.Get(ref)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	// A digest names the same content everywhere, but the registry may have another image under a tag, or none.
	if _, isTag := ref.(name.Tag); isTag && err == nil {
		r.note(finding.New(finding.Info, finding.Image, "%s is read from the local image store, not from a registry", ref))
	}
	return artifact, err
}

// visit hands an artifact from the store, or else from its registry, to a function that may be called again.
func (r Remote) visit(ctx context.Context, ref name.Reference, use func(Artifact) error) error {
	if artifact, err := r.local(ref); err != nil {
		return err
	} else if artifact != nil {
		return use(artifact)
	}
	return r.transfer(ctx, "pulling", ref, func(ref name.Reference, options []remote.Option) error {
		found, err := remote.Get(ref, options...)
		if err != nil {
			return err
		}
		var artifact Artifact
		if found.MediaType.IsIndex() {
			artifact, err = found.ImageIndex()
		} else {
			artifact, err = found.Image()
		}
		if err != nil {
			return err
		}
		return use(artifact)
	})
}

// imagesOf leaves out the attestations that builders list among an index's images.
func imagesOf(artifact Artifact) ([]v1.Image, error) {
	images, err := imagesIn(artifact, func(p v1.Platform) bool { return p.OS != "unknown" })
	if err == nil && len(images) == 0 {
		err = errors.New("the index lists no image")
	}
	return images, err
}

// FirstImage returns an artifact's image. Of several platforms it takes the first, since it is for their files.
func FirstImage(artifact Artifact) (v1.Image, error) {
	images, err := imagesOf(artifact)
	if err != nil {
		return nil, err
	}
	return images[0], nil
}

// Read hands an artifact's FirstImage to a function that may be called again.
func (r Remote) Read(ctx context.Context, ref name.Reference, read func(v1.Image) error) error {
	return r.visit(ctx, ref, func(artifact Artifact) error {
		img, err := FirstImage(artifact)
		if err != nil {
			return err
		}
		return read(img)
	})
}

// Digest returns the digest of an image in the store, or else in its registry.
func (r Remote) Digest(ctx context.Context, ref name.Reference) (digest v1.Hash, err error) {
	err = r.visit(ctx, ref, func(artifact Artifact) (err error) {
		digest, err = artifact.Digest()
		return err
	})
	return digest, err
}

// Tags returns those that a registry has in a repository.
func (r Remote) Tags(ctx context.Context, repository name.Repository) (tags []string, err error) {
	err = r.transfer(ctx, "pulling", repository.Tag(name.DefaultTag), func(ref name.Reference, options []remote.Option) (err error) {
		tags, err = remote.List(ref.Context(), options...)
		return err
	})
	return tags, err
}

// Pin returns an image by its digest, in place of its tag.
func (r Remote) Pin(ctx context.Context, image string) (string, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return "", finding.Reject(finding.Image, finding.Position{}, fmt.Sprintf("%q is not an image reference, so it has no digest", image), "write it as registry/repository:tag")
	}
	if _, pinned := ref.(name.Digest); pinned {
		return image, nil
	}
	digest, err := r.Digest(ctx, ref)
	return strings.TrimSuffix(image, ":"+ref.Identifier()) + "@" + digest.String(), err
}

// Architectures returns the processors that an image is built for.
func (r Remote) Architectures(ctx context.Context, ref name.Reference) (all []string, err error) {
	err = r.visit(ctx, ref, func(artifact Artifact) error {
		images, err := imagesOf(artifact)
		for _, img := range images {
			config, err := img.ConfigFile()
			if err != nil {
				return err
			}
			all = append(all, config.Architecture)
		}
		return err
	})
	return all, err
}
