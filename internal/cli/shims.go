package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

// shim is another program whose name slipway answers to.
type shim struct {
	// command is what stands for it among slipway's own.
	command []string
	// lacks are its commands that slipway does not have, which go to the program itself.
	lacks []string
	// ownCodes is set if its exit codes are passed on. The others have one code for every failure.
	ownCodes bool
	// optional is set if few projects need it, so that a program of its name stays and stops nothing.
	optional bool
	// differs says what users would notice if a link hid the program itself.
	differs string
}

var shims = map[string]shim{
	"operator-sdk": {},
	"opm":          {command: []string{"catalog"}},
	"kubectl":      {command: []string{"kubectl"}, ownCodes: true, differs: "slipway's kubectl is " + kubebin.Version + ", and prefers the default sandbox to ~/.kube/config"},
	"kpt":          {lacks: []string{"pkg", "live", "alpha", "fn doc"}, optional: true, differs: "`kpt fn` is then slipway's, and kpt's other commands are passed on"},
	"jk":           {command: []string{"jk"}, optional: true},
}

// Shims returns the other names that slipway answers to, sorted.
func Shims() []string { return slices.Sorted(maps.Keys(shims)) }

// runShim is run for a process that was started under one of those names.
func runShim(ctx context.Context, name string, args []string, s streams) int {
	link := shims[name]
	for _, command := range link.lacks {
		if strings.HasPrefix(strings.Join(args, " ")+" ", command+" ") {
			fmt.Fprintf(s.Err, "slipway: this %[1]s is a link, and slipway has no `%[1]s %[2]s`: %[3]v\n", name, command, becomeOriginal(name, args))
			return exitFindings
		}
	}
	code := run(ctx, slices.Concat(link.command, args), s)
	if link.ownCodes {
		return code
	}
	return min(code, exitFindings)
}

// becomeOriginal replaces this process with the program that a link hides. It returns only if it cannot.
func becomeOriginal(name string, args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	original := lookPastShims(name, self)
	if original == "" {
		return fmt.Errorf("install %s itself, further along the PATH", name)
	}
	return syscall.Exec(original, append([]string{original}, args...), os.Environ())
}

func newShimsCommand(s streams) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use: "shims DIR", Short: "Make links named " + strings.Join(Shims(), ", ") + ", for Makefiles and scripts that call those",
		Example: `  slipway shims ~/.local/share/slipway/shims
  PATH=~/.local/share/slipway/shims:$PATH make bundle`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return s.do(func(out *progress) error { return makeShims(s, out, args[0], force) })
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace programs named operator-sdk, opm and kubectl")
	return cmd
}

// makeShims makes no link unless it may make all that are needed.
func makeShims(s streams, out *progress, dir string, force bool) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var names []string
	for _, name := range Shims() {
		path := filepath.Join(dir, name)
		switch taken := manifest.Exists(path) && !isShim(path, self); {
		case taken && shims[name].optional:
			fmt.Fprintf(s.Err, "%s is another program, and stays\n", path)
		case taken && !force:
			return finding.Reject(finding.Project, finding.Position{File: path}, "this is another program", "choose another directory, or replace it with --force")
		default:
			names = append(names, name)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		_ = os.Remove(path) // if it stays, the link fails
		if err := os.Symlink(self, path); err != nil {
			return err
		}
		fmt.Fprintln(s.Out, path)
		if original := lookPastShims(name, self); original != "" && shims[name].differs != "" {
			out.Note(finding.New(finding.Warning, finding.Project, "this link hides %s wherever it comes first on the PATH", original).
				At(finding.Position{File: path}).WithEvidence(shims[name].differs).WithFix("to keep using your own, delete the link"))
		}
	}
	return nil
}

// isShim also knows a link to a copy of slipway that has been moved or replaced.
func isShim(path, self string) bool {
	target, err := os.Readlink(path)
	return err == nil && filepath.Base(target) == filepath.Base(self)
}

// lookPastShims returns the first program of a name on the PATH that is not slipway, or "".
func lookPastShims(name, self string) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && !isShim(path, self) {
			return path
		}
	}
	return ""
}
