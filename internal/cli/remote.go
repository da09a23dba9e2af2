package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/artifact"
	"github.com/slipway-dev/slipway/internal/catalog/render"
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
type remoteFlags struct {
	pull, local                     bool
	useHTTP, skipTLSVerify, skipTLS bool
	// flags may hold the command's --timeout too.
	flags *pflag.FlagSet
}

func (r *remoteFlags) add(flags *pflag.FlagSet) {
	r.flags = flags
	flags.BoolVar(&r.pull, "pull", false, "read images from their registries, even those that the local store has")
	flags.BoolVar(&r.useHTTP, "use-http", false, "allow registries with no TLS")
	flags.BoolVar(&r.skipTLSVerify, "skip-tls-verify", false, "do not verify the certificates of registries")
	flags.BoolVar(&r.skipTLS, "skip-tls", false, "an older way to give both")
	hide(flags, "skip-tls")
}

// addLocal is for a command that asks about a published image, and so reads it from its registry.
func (r *remoteFlags) addLocal(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&r.local, "local", false, "read an image from the local store if it is there, in place of its registry")
	return cmd
}

func (r *remoteFlags) get() store.Remote {
	remote := registries()
	remote.Pull, remote.UseHTTP, remote.SkipTLSVerify = r.pull, r.useHTTP || r.skipTLS, r.skipTLSVerify || r.skipTLS
	remote.Timeout = silenceLimit(r.timeout())
	return remote
}

// timeout is the command's --timeout, or zero if it has none.
func (r *remoteFlags) timeout() time.Duration {
	if r.flags == nil {
		return 0
	}
	timeout, _ := r.flags.GetDuration("timeout")
	return timeout
}

// noting is get, for a command that says when a copy on this machine answers for a registry.
func (r *remoteFlags) noting(out *progress) store.Remote {
	remote := r.get()
	remote.Note = out.Note
	return remote
}

// published opens what the user asks about: an image comes from its registry, unless --local is given.
func (r *remoteFlags) published(out *progress) artifact.Opener {
	return artifact.Opener{Remote: r.noting(out), Note: out.Note, Published: !r.local}
}

// silenceLimit is how long a server may stay silent under a --timeout. With none it is zero, for the default.
func silenceLimit(timeout time.Duration) time.Duration {
	if timeout == 0 {
		return 0
	}
	return max(timeout, 5*time.Second) // even a healthy server may take some seconds
}

// readBundle returns the files of the directory or image that the arguments name, or else of the project's bundle.
func (r *remoteFlags) readBundle(ctx context.Context, out *progress, args []string) (bundle.Source, error) {
	ref, err := bundleDir(args)
	if err != nil {
		return bundle.Source{}, err
	}
	found, err := r.published(out).OpenBundle(ctx, ref)
	if err != nil {
		return bundle.Source{}, err
	}
	return *found.Bundle, nil
}

// openCatalog returns the catalog that the arguments name, or else the project's.
// Unless whole is set, the bundles of a package's directory come without their manifests.
func (r *remoteFlags) openCatalog(ctx context.Context, out *progress, args []string, whole bool) (tree catalog.Tree, err error) {
	ref, err := catalogDir(args)
	if err != nil {
		return tree, err
	}
	return render.Renderer{Opener: r.published(out), ToMetadata: !whole}.Tree(ctx, ref)
}

// readCatalog returns all of that catalog, or only its outline.
func (r *remoteFlags) readCatalog(ctx context.Context, out *progress, args []string, whole bool) (catalog.Catalog, error) {
	tree, err := r.openCatalog(ctx, out, args, whole)
	switch {
	case err != nil:
		return catalog.Catalog{}, err
	case whole:
		return catalog.Load(tree)
	}
	return catalog.Outline(tree, nil)
}
