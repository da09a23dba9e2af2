// Package registry is the sandbox's OCI registry. It stands in for every other registry:
// an image pushed as quay.io/acme/app:1 is what a pod that names quay.io/acme/app:1 runs.
package registry

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const (
	// User is the name that goes with the password.
	User = "slipway"
	// anyTag holds the image that answers for the tags and digests of a repository that were not pushed.
	anyTag = "_any"
	// buildTag holds the latest of the builds that pods name by digest. Older ones are deleted.
	buildTag = "_build"
)

// ErrNotFound means that nobody pushed the image.
var ErrNotFound = errors.New("image not in the sandbox's registry")

// UnpulledError is an ErrNotFound for an image that its own registry did not give either.
type UnpulledError struct{ Cause error }

func (e UnpulledError) Error() string        { return e.Cause.Error() }
func (e UnpulledError) Is(target error) bool { return target == ErrNotFound }

// Matches reports whether an image is a wanted one. A wanted name with no tag stands for every tag and digest.
func Matches(wanted, image string) bool {
	ref, err := name.ParseReference(image)
	if err != nil {
		return false
	}
	if repository, err := name.NewRepository(wanted); err == nil {
		return repository.Name() == ref.Context().Name()
	}
	exact, err := name.ParseReference(wanted)
	return err == nil && exact.Name() == ref.Name()
}

// Handler serves a registry whose content is in dir. It wants the password, because other
// users of the machine can reach loopback.
func Handler(dir, password string) (http.Handler, error) {
	next, err := openShelf(dir)
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); subtle.ConstantTimeCompare([]byte(given), []byte(password)) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="slipway"`)
			http.Error(w, "credentials required", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}), nil
}

// Client reaches a sandbox's registry, and never the one that a reference names.
type Client struct {
	Address  string
	Password string
	// Public is the address by which users push, if that is another. Its references are taken as they are.
	Public string
}

// Push stores img under ref.
func (c Client) Push(ctx context.Context, ref name.Tag, img v1.Image) error {
	repo, err := c.mirror(ref.Context())
	if err == nil {
		err = remote.Write(repo.Tag(ref.TagStr()), img, c.options(ctx)...)
	}
	if err != nil {
		return fmt.Errorf("pushing %s to the sandbox: %w", ref, err)
	}
	return nil
}

// PushAsAnyTag stores img as the answer for whatever tag or digest of repo is asked for.
func (c Client) PushAsAnyTag(ctx context.Context, repo name.Repository, img v1.Image) error {
	return c.Push(ctx, repo.Tag(anyTag), img)
}

// PushBuild stores img to be pulled by digest. Only the last few builds of a repository are kept.
func (c Client) PushBuild(ctx context.Context, repo name.Repository, img v1.Image) error {
	return c.Push(ctx, repo.Tag(buildTag), img)
}

// Pull returns the image that a pod or catalog names, or ErrNotFound.
func (c Client) Pull(ctx context.Context, image string) (v1.Image, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	repo, err := c.mirror(ref.Context())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	var exact name.Reference = repo.Tag(ref.Identifier())
	if _, ok := ref.(name.Digest); ok {
		exact = repo.Digest(ref.Identifier())
	}
	for _, candidate := range []name.Reference{exact, repo.Tag(anyTag)} {
		img, err := remote.Image(candidate, c.options(ctx)...)
		if refusal, ok := errors.AsType[*transport.Error](err); !ok || refusal.StatusCode != http.StatusNotFound {
			return img, err
		}
	}
	return nil, fmt.Errorf("%w: %s", ErrNotFound, image)
}

// Owns reports whether an image is named in this registry itself.
func (c Client) Owns(image string) bool {
	ref, err := name.ParseReference(image)
	return err == nil && c.isOwn(ref.Context())
}

func (c Client) isOwn(repo name.Repository) bool {
	host := strings.Replace(repo.RegistryStr(), "localhost:", "127.0.0.1:", 1)
	return host == c.Address || host == c.Public
}

func (c Client) mirror(repo name.Repository) (name.Repository, error) {
	if c.isOwn(repo) {
		return name.NewRepository(c.Address+"/"+repo.RepositoryStr(), name.Insecure)
	}
	host := strings.ToLower(strings.ReplaceAll(repo.RegistryStr(), ":", "_"))
	return name.NewRepository(c.Address+"/"+host+"/"+repo.RepositoryStr(), name.Insecure)
}

// plainHTTP spares each request the library's first attempt over TLS, and ignores proxy settings.
type plainHTTP struct{ http.Transport }

func (t *plainHTTP) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme = "http"
	return t.Transport.RoundTrip(r)
}

var sharedTransport = new(plainHTTP)

func (c Client) options(ctx context.Context) []remote.Option {
	return []remote.Option{
		remote.WithContext(ctx), remote.WithTransport(sharedTransport),
		remote.WithAuth(&authn.Basic{Username: User, Password: c.Password}),
	}
}
