package store

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/config/types"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// Resolve makes Remote a keychain. The most specific login wins: one for the repository, then one for
// each namespace above it, and last one for the whole registry. Between equals, Docker's comes first.
//
// The library's own keychain reads Podman's files only where Docker has none, and takes a login
// for any namespace of a registry as one for all of it.
func (r Remote) Resolve(target authn.Resource) (authn.Authenticator, error) {
	if login, ok := r.Logins[target.RegistryStr()]; ok {
		return &login, nil
	}
	if r.IsAnonymous {
		return authn.Anonymous, nil
	}
	files, err := readLoginFiles()
	if err != nil {
		return nil, err
	}
	for scope := withDockerIO(target.String()); strings.Contains(scope, "/"); scope = path.Dir(scope) {
		for _, file := range files {
			if login := file.scoped[scope]; isLogin(login) {
				return authenticator(login), nil
			}
		}
	}
	for _, file := range files {
		login, err := file.forRegistry(target.RegistryStr())
		if err != nil {
			return nil, fmt.Errorf("reading the login for %s: %w", target.RegistryStr(), err)
		}
		if isLogin(login) {
			return authenticator(login), nil
		}
	}
	return authn.Anonymous, nil
}

func isLogin(login types.AuthConfig) bool {
	return cmp.Or(login.Username, login.Password, login.Auth, login.IdentityToken, login.RegistryToken) != ""
}

func authenticator(login types.AuthConfig) authn.Authenticator {
	return authn.FromConfig(authn.AuthConfig{
		Username:      login.Username,
		Password:      login.Password,
		Auth:          login.Auth,
		IdentityToken: login.IdentityToken,
		RegistryToken: login.RegistryToken,
	})
}

// loginFile is Docker's config.json, or Podman's auth.json.
type loginFile struct {
	// scoped holds the logins for a namespace or a repository, by keys such as quay.io/acme.
	scoped map[string]types.AuthConfig
	// registries holds the logins for whole registries, and the credential helpers.
	registries *configfile.ConfigFile
}

func newLoginFile(file *configfile.ConfigFile) loginFile {
	scoped := map[string]types.AuthConfig{}
	for key, login := range file.AuthConfigs {
		// A URL such as https://index.docker.io/v1/ is Docker's older way to name a whole registry.
		isURL := strings.Contains(key, "://") || strings.HasSuffix(key, "/")
		if strings.Contains(key, "/") && !isURL {
			scoped[withDockerIO(key)] = login
			delete(file.AuthConfigs, key)
		}
	}
	return loginFile{scoped: scoped, registries: file}
}

func (f loginFile) forRegistry(host string) (types.AuthConfig, error) {
	login, err := f.registries.GetAuthConfig(host)
	if err == nil && !isLogin(login) && host == name.DefaultRegistry {
		return f.registries.AuthConfigs[dockerIO], nil // Podman's key, which Docker's library never looks up
	}
	return login, err
}

// readLoginFiles returns Docker's file, and then those of Podman's that exist.
func readLoginFiles() ([]loginFile, error) {
	home, _ := os.UserHomeDir() // without one, only the variables name files
	var files []loginFile
	if dockerDir := os.Getenv("DOCKER_CONFIG"); dockerDir != "" || home != "" {
		docker, err := config.Load(cmp.Or(dockerDir, filepath.Join(home, ".docker")))
		if err != nil {
			return nil, err
		}
		files = append(files, newLoginFile(docker))
	}
	paths := []string{os.Getenv("REGISTRY_AUTH_FILE")}
	for _, dir := range []string{os.Getenv("XDG_RUNTIME_DIR"), os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")} {
		if filepath.IsAbs(dir) {
			paths = append(paths, filepath.Join(dir, "containers", "auth.json"))
		}
	}
	for _, file := range paths {
		data, err := os.ReadFile(file)
		if err != nil {
			continue // most users have none
		}
		podman, err := config.LoadFromReader(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", file, err)
		}
		files = append(files, newLoginFile(podman))
	}
	return files, nil
}
