// Package gotest runs a project's tests with a control plane that needs no download.
package gotest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

// ExecCommand is the hidden command through which go test starts a test binary in a sandbox.
const ExecCommand = "test-exec"

// Options say how to test.
type Options struct {
	// Kube is the path of slipway-kube.
	Kube string
	// Args are go test's.
	Args []string
	// Sandbox, if set, is the isolation of a sandbox that each package's tests run in.
	Sandbox        sandbox.Isolation
	Stdout, Stderr io.Writer
}

// Run runs go test in the working directory, and returns its exit code.
func Run(ctx context.Context, o Options) (code int, err error) {
	dir, err := workdir.New(ctx, "test")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, dir.Remove()) }()
	assets, err := kubebin.Assets(o.Kube)
	if err != nil {
		return 0, err
	}
	// A suite reaches no cluster of the user's unless asked to. envtest leaves files behind when a test dies.
	env := append(os.Environ(), "KUBEBUILDER_ASSETS="+assets, "TMPDIR="+dir.Path)
	if os.Getenv("USE_EXISTING_CLUSTER") == "" {
		env = append(env, "KUBECONFIG="+os.DevNull)
	}
	if os.Getenv("KUBEBUILDER_CONTROLPLANE_START_TIMEOUT") == "" {
		env = append(env, "KUBEBUILDER_CONTROLPLANE_START_TIMEOUT=2m") // 20 s is too little beside a compiler
	}
	args := []string{"test"}
	// With slipway's own flags, Kubernetes' packages are in Go's cache already.
	if os.Getenv("CGO_ENABLED") == "" && !slices.ContainsFunc(o.Args, needsCgo) {
		env = append(env, "CGO_ENABLED=0")
		if !findsItsSource(".") {
			args = append(args, "-trimpath")
		}
	}
	if o.Sandbox != "" {
		self, err := os.Executable()
		if err != nil {
			return 0, err
		}
		args, env = append(args, "-exec", "'"+self+"' "+ExecCommand), append(env, "SLIPWAY_ISOLATION="+string(o.Sandbox))
	}
	if !namesPackages(o.Args) {
		packages, err := ownPackages(ctx, env)
		if err != nil {
			return 0, err
		}
		args = append(args, packages...)
	}

	group, err := proc.NewGroup()
	if err != nil {
		return 0, err
	}
	defer group.Close()
	cmd := exec.CommandContext(ctx, "go", append(args, o.Args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = env, o.Stdout, o.Stderr, 10*time.Second
	group.Add(cmd, syscall.SIGINT)
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		return 0, gotool.Module{Dir: "."}.Explain(ctx, errors.Join(err, ctx.Err()), "")
	}
	return proc.ExitCode(cmd.ProcessState), nil
}

// findsItsSource reports whether code may look for files from its own path, which -trimpath hides.
func findsItsSource(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != dir && (d.Name() == "vendor" || d.Name()[0] == '.') {
			return filepath.SkipDir
		}
		if strings.HasSuffix(path, ".go") {
			if text, _ := os.ReadFile(path); bytes.Contains(text, []byte("runtime.Caller(")) {
				found = true
				return filepath.SkipAll
			}
		}
		return nil
	})
	return found
}

// ownPackages leaves out e2e suites, as kubebuilder's Makefile does: they work on the user's own cluster.
func ownPackages(ctx context.Context, env []string) ([]string, error) {
	var stderr strings.Builder
	list := exec.CommandContext(ctx, "go", "list", "-e", "-find", "./...")
	list.Env, list.Stderr = env, &stderr
	out, err := list.Output()
	if err != nil {
		return nil, gotool.Module{Dir: "."}.Explain(ctx, err, stderr.String())
	}
	packages := slices.DeleteFunc(strings.Fields(string(out)), func(pkg string) bool { return strings.Contains(pkg+"/", "/e2e/") })
	if len(packages) == 0 {
		return nil, errors.New("there is no Go package here: run this in the project's top directory")
	}
	return packages, nil
}

// Exec runs a test binary inside a new sandbox, where envtest uses that cluster and the API
// server can reach the test's webhooks.
func Exec(ctx context.Context, kube string, command []string) (code int, err error) {
	if err := os.Setenv("USE_EXISTING_CLUSTER", "true"); err != nil {
		return 0, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	box, err := sandbox.Start(ctx, sandbox.Options{Kube: kube, RunsCommands: true})
	if err != nil {
		return 0, err
	}
	code, err = box.Run(ctx, sandbox.Command{Path: command[0], Args: command, Dir: dir, Env: os.Environ()})
	return code, errors.Join(err, box.Stop())
}
