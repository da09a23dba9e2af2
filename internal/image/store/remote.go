package store

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/types"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/workdir"
)

// Remote reaches the registries that the user names, with the logins of Docker and Podman.
type Remote struct {
	// Logins are tried first, by registry.
	Logins map[string]authn.Basic
	// Pull asks the registry even for an image that the store has.
	Pull bool
	// UseHTTP allows a registry with no TLS, as those on loopback and private addresses always are.
	UseHTTP       bool
	SkipTLSVerify bool
	// Only, unless nil, lists the registries beyond loopback that may be asked.
	Only []string
}

// Resolve makes Remote a keychain. The library's own reads Podman's files only where Docker has none.
func (r Remote) Resolve(target authn.Resource) (authn.Authenticator, error) {
	if login, ok := r.Logins[target.RegistryStr()]; ok {
		return &login, nil
	}
	if found, err := authn.DefaultKeychain.Resolve(target); err != nil || found != authn.Anonymous {
		return found, err
	}
	files := []string{os.Getenv("REGISTRY_AUTH_FILE")}
	home, _ := os.UserHomeDir()
	for _, dir := range []string{os.Getenv("XDG_RUNTIME_DIR"), os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")} {
		if filepath.IsAbs(dir) {
			files = append(files, filepath.Join(dir, "containers", "auth.json"))
		}
	}
	for _, file := range files {
		if login, err := podmanLogin(file, target); err != nil {
			return nil, fmt.Errorf("reading %s: %w", file, err)
		} else if login.Username != "" || login.IdentityToken != "" {
			return authn.FromConfig(authn.AuthConfig{Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken}), nil
		}
	}
	return authn.Anonymous, nil
}

func podmanLogin(path string, target authn.Resource) (login types.AuthConfig, err error) {
	file, err := os.Open(path)
	if err != nil {
		return login, nil // most users have none
	}
	defer file.Close()
	logins, err := config.LoadFromReader(file)
	if err != nil {
		return login, err
	}
	keys := []string{target.String(), target.RegistryStr()}
	if target.RegistryStr() == name.DefaultRegistry {
		keys = append(keys, "docker.io")
	}
	for _, key := range keys {
		if login, err = logins.GetAuthConfig(key); err != nil || login.Username != "" || login.IdentityToken != "" {
			break
		}
	}
	return login, err
}

// Base returns an image to build on: from the store, or else from its registry.
func (r Remote) Base(ctx context.Context, image string, platform v1.Platform) (v1.Image, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return nil, err
	}
	if artifact, err := r.local(ref); err != nil {
		return nil, err
	} else if artifact != nil {
		return For(artifact, platform)
	}
	var img v1.Image
	err = r.transfer(ctx, "pulling", ref, func(ref name.Reference, options []remote.Option) (err error) {
		if img, err = remote.Image(ref, append(options, remote.WithPlatform(platform))...); err != nil {
			return err
		}
		if img, err = For(img, platform); err != nil {
			return err
		}
		img, err = keep(ctx, ref, img)
		return err
	})
	if IsAbsent(err) { // the build cannot run, which says nothing against the project
		f := finding.From(err)[0]
		return nil, fmt.Errorf("%s\nfix: %s", f.Message, f.Fix)
	}
	return img, err
}

// keep returns a pulled image as a copy on disk, so that its layers are downloaded once.
func keep(ctx context.Context, ref name.Reference, img v1.Image) (v1.Image, error) {
	dir, err := workdir.Cache("bases")
	if err != nil {
		return nil, err
	}
	digest, err := img.Digest()
	if err != nil {
		return nil, err
	}
	tag := ref.Context().Tag(digest.Hex)
	if err := (Store{dir}).Put(ctx, tag, img); err != nil {
		return nil, err
	}
	artifact, err := Store{dir}.Get(tag)
	img, _ = artifact.(v1.Image)
	return img, err
}
