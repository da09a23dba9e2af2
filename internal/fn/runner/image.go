package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/sandbox/container"
)

// Nobody is the ID of the user, and the group, that a function's container runs as.
const Nobody = 65534

// protocolEnv is what kpt and kustomize tell every container.
var protocolEnv = []string{"LOG_TO_STDERR=true", "STRUCTURED_RESULTS=true"}

// FullName puts the prefix before an image that has no slash, unless the store has it as it is.
func (r Runner) FullName(image string) string {
	if image == "" || r.Prefix == "" || strings.Contains(image, "/") {
		return image
	}
	if images, err := store.Default(); err == nil {
		if _, err := images.Runnable(image); err == nil {
			return image
		}
	}
	return strings.TrimSuffix(r.Prefix, "/") + "/" + image
}

// image runs a container. whyNotBuiltIn, if not empty, is added to the error for an image that cannot be had.
func (r Runner) image(s Spec, whyNotBuiltIn string) (program, error) {
	images, err := store.Default()
	if err != nil {
		return nil, err
	}
	s.Image = r.FullName(s.Image)
	ref, err := name.ParseReference(s.Image)
	if err != nil {
		return nil, s.reject(fmt.Sprintf("%q is not an image reference", s.Image), "write registry/repository:tag, in lower case")
	}
	return func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
		needsEngine := slices.ContainsFunc(s.Mounts, func(m Mount) bool { return m.Type != "bind" })
		why := errors.New("only Docker and Podman have volumes")
		if r.Engine == "" && !needsEngine {
			img, err := r.pull(ctx, s, images, ref)
			if err != nil && whyNotBuiltIn != "" {
				return 0, explainNeed(err, whyNotBuiltIn)
			} else if err != nil {
				return 0, err
			}
			code, err := r.contain(ctx, s, img, stdin, stdout, stderr)
			if why = err; !container.IsUnavailable(err) {
				return code, err
			}
		}
		return r.throughEngine(ctx, s, images, ref, why, stdin, stdout, stderr)
	}, nil
}

// explainNeed says why an image that could not be had was needed at all.
func explainNeed(err error, why string) error {
	why = "the image is needed because " + why
	if invalid := finding.From(err); len(invalid) == 1 {
		return finding.Invalid{invalid[0].WithEvidence(why)}
	}
	return fmt.Errorf("%s, and it cannot be had: %w", why, err)
}

// pull keeps what it fetches in the store, so that the next run needs no network.
func (r Runner) pull(ctx context.Context, s Spec, images store.Store, ref name.Reference) (v1.Image, error) {
	tag, isTag := ref.(name.Tag)
	if !isTag { // an index's digest is not that of the image that is kept
		tag = ref.Context().Tag(strings.ReplaceAll(ref.Identifier(), ":", "-"))
	}
	if r.Pull != Always {
		for _, known := range []name.Reference{ref, tag} {
			if img, err := images.Runnable(known.String()); !errors.Is(err, store.ErrNotFound) {
				return img, err
			}
		}
	}
	if r.Pull == Never {
		return nil, s.reject("the image store has no "+s.Image, "build it with `slipway fn build`, add it with `slipway image load`, or allow pulling")
	}
	r.Remote.Pull = true
	img, err := r.Remote.Base(ctx, s.Image, image.Host())
	if err != nil {
		return nil, err
	}
	return img, images.Put(ctx, tag, img)
}

func (r Runner) contain(ctx context.Context, s Spec, img v1.Image, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	file, err := img.ConfigFile()
	if err != nil {
		return 0, err
	}
	dir, err := workdir.New(ctx, "function")
	if err != nil {
		return 0, err
	}
	defer func() { _ = dir.Remove() }()
	spec := container.Spec{
		Root: filepath.Join(dir.Path, "root"), Hostname: "function", UID: Nobody, GID: Nobody, Dir: cmp.Or(file.Config.WorkingDir, "/"),
		Args: slices.Concat(file.Config.Entrypoint, file.Config.Cmd),
		Env:  lastOfEach(slices.Concat([]string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/"}, file.Config.Env, protocolEnv, s.Env)),
	}
	if len(spec.Args) == 0 {
		return 0, s.reject(s.Image+" has no entry point", "name the image of a function")
	}
	if r.AsCurrentUser {
		spec.UID, spec.GID = os.Getuid(), os.Getgid()
	}
	for _, m := range s.Mounts {
		spec.Mounts = append(spec.Mounts, container.Mount{Source: m.Source, Target: m.Target, ReadOnly: !m.RW})
	}
	for _, file := range []string{"/etc/resolv.conf", "/etc/hosts"} {
		if source, err := filepath.EvalSymlinks(file); err == nil && s.Network {
			spec.Mounts = append(spec.Mounts, container.Mount{Source: source, Target: file, ReadOnly: true})
		}
	}
	if err := container.Unpack(img, spec.Root, spec.UID, spec.GID); err != nil {
		return 0, err
	}
	return container.Run(ctx, spec, s.Network, stdin, stdout, stderr)
}

// lastOfEach drops the variables that a later one replaces.
func lastOfEach(env []string) (kept []string) {
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		kept = append(slices.DeleteFunc(kept, func(earlier string) bool { return strings.HasPrefix(earlier, name+"=") }), variable)
	}
	return kept
}
