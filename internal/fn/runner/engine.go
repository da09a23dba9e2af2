package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image/store"
)

// Engines are the programs that can run a container for slipway, best first.
var Engines = []string{"docker", "podman", "nerdctl"}

// exitEngine is the engines' code for a failure of their own, as when no daemon answers.
const exitEngine = 125

// throughEngine runs an image with Docker or its like. why is the reason that slipway cannot do it alone.
func (r Runner) throughEngine(ctx context.Context, s Spec, images store.Store, ref name.Reference, why error, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	engine := r.Engine
	for _, candidate := range Engines {
		if _, err := exec.LookPath(candidate); err == nil {
			engine = cmp.Or(engine, candidate)
		}
	}
	if engine == "" {
		return 0, fmt.Errorf("%s needs a container, and neither Docker nor Podman is installed: %w", s.Image, why)
	}
	pull := map[Pull]string{Always: "always", Never: "never"}[r.Pull]
	if tag, ok := ref.(name.Tag); ok && (r.Pull != Always || r.Engine == "") {
		if img, err := images.Runnable(s.Image); err == nil {
			if err := load(ctx, engine, tag, img); err != nil {
				return 0, err
			}
			pull = "never"
		}
	}
	network, user, id := "none", "nobody", "slipway-"+strings.ToLower(rand.Text())
	if s.Network {
		network = cmp.Or(r.NetworkName, "host")
	}
	if r.AsCurrentUser {
		user = fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
	}
	args := []string{"run", "--rm", "-i", "--name", id, "--network", network, "--user", user, "--security-opt=no-new-privileges", "--pull", cmp.Or(pull, "missing")}
	for _, variable := range slices.Concat(protocolEnv, s.Env) {
		args = append(args, "-e", variable)
	}
	for _, m := range s.Mounts {
		if strings.ContainsAny(m.Source+m.Target, `,"`) {
			return 0, s.reject(engine+" cannot mount a path that has a comma or a quote", "rename it")
		}
		option := strings.Replace(fmt.Sprintf("type=%s,source=%s,target=%s", m.Type, m.Source, m.Target), "source=,", "", 1)
		if !m.RW {
			option += ",readonly"
		}
		args = append(args, "--mount", option)
	}
	code, err := runProcess(exec.CommandContext(ctx, engine, append(args, "--", s.Image)...), stdin, stdout, stderr)
	if ctx.Err() != nil {
		_ = exec.Command(engine, "rm", "--force", id).Run() // the container outlives its client
	} else if code == exitEngine {
		err = fmt.Errorf("%s could not run %s", engine, s.Image)
	}
	return code, err
}

// load hands an image of the store to an engine.
func load(ctx context.Context, engine string, tag name.Tag, img v1.Image) error {
	dir, err := workdir.New(ctx, "function")
	if err != nil {
		return err
	}
	defer func() { _ = dir.Remove() }()
	archive := filepath.Join(dir.Path, "image.tar")
	if err := store.Export(ctx, archive, tag, img); err != nil {
		return err
	}
	if output, err := exec.CommandContext(ctx, engine, "load", "--input", archive).CombinedOutput(); err != nil {
		return fmt.Errorf("%s load: %w\n%s", engine, err, output)
	}
	return nil
}
