package cli

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/artifact"
	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
)

// registries knows the user's logins, and those of the sandboxes that are up.
func registries() store.Remote {
	logins := map[string]authn.Basic{}
	all, _ := sandbox.List() // `slipway cluster list` reports a damaged one
	for _, n := range all {
		if n.Running {
			login := authn.Basic{Username: registry.User, Password: n.Password}
			logins[n.Address], logins[fmt.Sprint("localhost:", n.RegistryPort)] = login, login
		}
	}
	return store.Remote{Logins: logins}
}

// remoteFlags say how to reach registries, in opm's words.
type remoteFlags struct{ pull, useHTTP, skipTLSVerify, skipTLS bool }

func (r *remoteFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&r.pull, "pull", false, "read images from their registries, even those that the local store has")
	flags.BoolVar(&r.useHTTP, "use-http", false, "allow registries with no TLS")
	flags.BoolVar(&r.skipTLSVerify, "skip-tls-verify", false, "do not verify the certificates of registries")
	flags.BoolVar(&r.skipTLS, "skip-tls", false, "an older way to give both")
	hide(flags, "skip-tls")
}

func (r *remoteFlags) get() store.Remote {
	remote := registries()
	remote.Pull, remote.UseHTTP, remote.SkipTLSVerify = r.pull, r.useHTTP || r.skipTLS, r.skipTLSVerify || r.skipTLS
	return remote
}

// readBundle returns the files of the directory or image that the arguments name, or else of the project's bundle.
func (r *remoteFlags) readBundle(ctx context.Context, args []string) (bundle.Source, error) {
	ref, err := bundleDir(args)
	if err != nil {
		return bundle.Source{}, err
	}
	found, err := artifact.Opener{Remote: r.get()}.OpenBundle(ctx, ref)
	if err != nil {
		return bundle.Source{}, err
	}
	return *found.Bundle, nil
}

// openCatalog returns the catalog that the arguments name, or else the project's.
func (r *remoteFlags) openCatalog(ctx context.Context, args []string) (tree catalog.Tree, err error) {
	ref, err := catalogDir(args)
	if err != nil {
		return tree, err
	}
	return artifact.Opener{Remote: r.get()}.OpenCatalog(ctx, ref)
}

// readCatalog returns all of that catalog, or only its outline.
func (r *remoteFlags) readCatalog(ctx context.Context, args []string, whole bool) (catalog.Catalog, error) {
	tree, err := r.openCatalog(ctx, args)
	switch {
	case err != nil:
		return catalog.Catalog{}, err
	case whole:
		return catalog.Load(tree)
	}
	return catalog.Outline(tree, nil)
}
