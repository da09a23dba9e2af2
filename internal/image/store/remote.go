package store

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/types"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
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
