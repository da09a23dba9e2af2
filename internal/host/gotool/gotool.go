// Package gotool runs the go command with the one set of flags that lets every build share Go's cache.
package gotool

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/slipway-dev/slipway/internal/host/proc"
)

// Module is a Go module on disk.
type Module struct {
	Dir string
	// Scratch takes the go command's temporary files, so that a killed build leaves none elsewhere.
	Scratch string
	// OS and Arch are what to build for. The default is this machine.
	OS, Arch string
	// Variant is an image platform's, such as v7.
	Variant string
	// Tidy lets a build bring go.mod and go.sum up to date, in a private copy.
	Tidy bool
}

// Env is the environment for a static build of the module. A go.work above it is
// ignored, as it is in a container build.
func (m Module) Env() []string {
	env := append(os.Environ(), "CGO_ENABLED=0", "GOOS="+cmp.Or(m.OS, runtime.GOOS), "GOARCH="+cmp.Or(m.Arch, runtime.GOARCH), "PWD="+m.Dir)
	if setting := map[string]string{"arm": "GOARM=" + strings.TrimPrefix(m.Variant, "v"), "amd64": "GOAMD64=" + m.Variant}[m.Arch]; setting != "" && m.Variant != "" {
		env = append(env, setting)
	}
	if m.Scratch != "" {
		env = append(env, "GOTMPDIR="+m.Scratch)
	}
	if _, err := os.Stat(filepath.Join(m.Dir, "go.work")); err != nil {
		env = append(env, "GOWORK=off")
	}
	return env
}

// Flags are the build flags. They honour vendor/, and never let the go command edit go.mod.
func (m Module) Flags() []string {
	mod := "-mod=readonly"
	if m.vendors() {
		mod = "-mod=vendor"
	}
	return []string{mod, "-trimpath", "-buildvcs=false"}
}

// Root is the directory of the module's go.mod: Dir, or the nearest above it that has one.
func (m Module) Root() string {
	for dir := m.Dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return m.Dir
}

func (m Module) vendors() bool {
	_, err := os.Stat(filepath.Join(m.Root(), "vendor", "modules.txt"))
	return err == nil
}

// Command prepares "go verb flags args". Cancelling ctx ends the compilers too.
func (m Module) Command(ctx context.Context, verb string, args ...string) *exec.Cmd {
	return m.Plain(ctx, append(append([]string{verb}, m.Flags()...), args...)...)
}

// Plain prepares "go args", for the verbs that take no build flags.
func (m Module) Plain(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Env = m.Dir, m.Env()
	cmd.SysProcAttr = proc.Attributes()
	cmd.SysProcAttr.Setpgid = true
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// Build runs go build. A fault in the source is returned as a finding.Invalid.
func (m Module) Build(ctx context.Context, args ...string) error {
	_, err := m.Run(ctx, "build", args...)
	return err
}

// Run runs a verb that takes build flags, and returns its output. A fault in the source is returned as a finding.Invalid.
func (m Module) Run(ctx context.Context, verb string, args ...string) ([]byte, error) {
	output, complaints, err := m.capture(ctx, verb, args)
	if err != nil && untidy.MatchString(complaints) && !m.vendors() {
		if output, cured, err := m.runOnCopy(ctx, verb, args); cured {
			return output, err
		}
	}
	return output, m.Explain(ctx, err, complaints)
}

func (m Module) capture(ctx context.Context, verb string, args []string) (output []byte, complaints string, err error) {
	cmd := m.Command(ctx, verb, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err = cmd.Output()
	return output, stderr.String(), err
}

// Explain turns the result of a go command, and what it printed, into the error to report.
func (m Module) Explain(ctx context.Context, err error, output string) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("the go command is not on the PATH: install Go from https://go.dev/dl")
	}
	if invalid := sourceErrors(m.Dir, output); len(invalid) > 0 {
		return invalid
	}
	return fmt.Errorf("running go in %s: %w\n%s", m.Dir, err, strings.TrimSpace(output))
}
