package rehearse

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/trial"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

// DefaultSuiteTimeout bounds the install and the suite together.
const DefaultSuiteTimeout = 2 * time.Hour

// Suite is the user's own tests, which then take the place of the samples and the usual trials.
type Suite struct {
	// Command is run in the working directory.
	Command []string
	// Simulate names the images that may be simulated, or is SimulateAll.
	Simulate []string
	// OnlyStderr keeps standard output free for the report.
	OnlyStderr bool
	// Starting is called before the command's first output, when no step of the progress is under way.
	Starting func()
}

// SimulateAll stands for every image that is not at hand.
const SimulateAll = "all"

// kubectl is the program that the command gets from slipway, unless the user has one.
const kubectl = "kubectl"

// Check says if the command cannot be found, before minutes of compiling.
func (s *Suite) Check() error {
	if s.Command[0] == kubectl {
		return nil
	}
	_, err := exec.LookPath(s.Command[0])
	return err
}

// configure has a sandbox behave as the cluster that the suite was written for.
func (s *Suite) configure(o *sandbox.Options) {
	o.Rehearsal, o.Exact, o.RunsCommands = false, true, true
	o.SimulateNothing, o.Simulate = !slices.Contains(s.Simulate, SimulateAll), s.Simulate
	o.Isolation = sandbox.Namespaces // without which no other image runs, and no Service has its address
}

// fetchModules fills Go's cache for a command that is likely to compile, since inside the sandbox it can download nothing.
func (s *Suite) fetchModules(ctx context.Context) {
	if slices.Contains([]string{"go", "ginkgo", "make"}, filepath.Base(s.Command[0])) && manifest.Exists("go.mod") && !manifest.Exists("vendor") {
		_ = exec.CommandContext(ctx, "go", "mod", "download").Run() // the command says so itself if it needs one that is missing
	}
}

// suiteIn returns what runs the suite in a sandbox, once the stages before it have been shown.
func (r *rehearsal) suiteIn(box *sandbox.Sandbox) trial.Suite {
	return func(ctx context.Context, env []string) (int, error) {
		self, err := os.Executable()
		if err != nil {
			return 0, err
		}
		bin := filepath.Join(r.Scratch, "bin")
		link := filepath.Join(bin, kubectl)
		if err := errors.Join(os.Mkdir(bin, 0o700), os.Symlink(self, link)); err != nil {
			return 0, err
		}
		c := sandbox.Command{Args: r.Suite.Command, OnlyStderr: r.Suite.OnlyStderr}
		c.Env = slices.Concat(os.Environ(), env, []string{"PATH=" + os.Getenv("PATH") + string(os.PathListSeparator) + bin})
		if c.Path, err = exec.LookPath(c.Args[0]); err != nil {
			c.Path = link // Check has let no other program be missing
		}
		if c.Dir, err = os.Getwd(); err != nil {
			return 0, err
		}
		select {
		case <-r.suiteIsDue:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
		return box.Run(ctx, c)
	}
}

// streamSuite lets the suite start, and returns once its stage is done. No spinner may draw over its output.
func (r *rehearsal) streamSuite(stage *trial.Stage) {
	if r.Suite.Starting != nil {
		r.Suite.Starting()
	}
	close(r.suiteIsDue)
	<-stage.Done
}
