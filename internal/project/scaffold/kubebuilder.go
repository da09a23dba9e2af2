package scaffold

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/kubebuilder/v4/pkg/cli"
	configv3 "sigs.k8s.io/kubebuilder/v4/pkg/config/v3"
	"sigs.k8s.io/kubebuilder/v4/pkg/plugin"
	kustomize "sigs.k8s.io/kubebuilder/v4/pkg/plugins/common/kustomize/v2"
	"sigs.k8s.io/kubebuilder/v4/pkg/plugins/golang"
	deployimage "sigs.k8s.io/kubebuilder/v4/pkg/plugins/golang/deploy-image/v1alpha1"
	golangv4 "sigs.k8s.io/kubebuilder/v4/pkg/plugins/golang/v4"
	helm "sigs.k8s.io/kubebuilder/v4/pkg/plugins/optional/helm/v2alpha"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/proc"
)

const (
	kubebuilderName = "slipway-kubebuilder"
	// KubebuilderVersion is the release whose plugins write the files.
	KubebuilderVersion = "4.16.0"
	// Prefixes of what the child process says on stderr.
	warningPrefix, errorPrefix = "warning: ", "error: "
)

// Main runs kubebuilder's plugins, if this process was started for that. They work on the
// process's own directory and arguments, so they get a process of their own.
func Main() (code int, ok bool) {
	if os.Args[0] != kubebuilderName {
		return 0, false
	}
	slog.SetDefault(slog.New(warnings{slog.DiscardHandler}))
	if err := kubebuilder(); err != nil {
		fmt.Fprintln(os.Stderr, errorPrefix+err.Error())
		return 1, true
	}
	return 0, true
}

func kubebuilder() error {
	layout, err := plugin.NewBundleWithOptions(plugin.WithName(golang.DefaultNameQualifier), plugin.WithVersion(plugin.Version{Number: 4}),
		plugin.WithPlugins(kustomize.Plugin{}, golangv4.Plugin{}))
	if err != nil {
		return err
	}
	c, err := cli.New(cli.WithCommandName("slipway"), cli.WithCliVersion(KubebuilderVersion),
		cli.WithPlugins(layout, golangv4.Plugin{}, kustomize.Plugin{}, deployimage.Plugin{}, helm.Plugin{}),
		cli.WithDefaultPlugins(configv3.Version, layout), cli.WithDefaultProjectVersion(configv3.Version))
	if err != nil {
		return err
	}
	root := c.Command()
	root.SilenceErrors, root.SilenceUsage = true, true
	// The last hook saves PROJECT, and then only runs go and make. With no PATH it gets no further.
	if cmd, _, err := root.Find(os.Args[1:]); err == nil && cmd.PostRunE != nil {
		last := cmd.PostRunE
		cmd.PostRunE = func(cmd *cobra.Command, args []string) error {
			if err := errors.Join(os.Unsetenv("PATH"), last(cmd, args)); !errors.Is(err, exec.ErrNotFound) {
				return err
			}
			return nil
		}
	}
	return root.Execute()
}

// warnings prints kubebuilder's warnings, one to a line, and drops the rest of its log.
type warnings struct{ slog.Handler }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (warnings) Handle(_ context.Context, r slog.Record) error {
	text := r.Message
	r.Attrs(func(a slog.Attr) bool {
		text += " " + a.String()
		return true
	})
	_, err := fmt.Fprintln(os.Stderr, warningPrefix+strings.Join(strings.Fields(text), " "))
	return err
}

// wrapping matches the layers that kubebuilder puts around the cause of a failure.
var wrapping = regexp.MustCompile(`^(?:(?:failed to|unable to|error) [^:]*: )+`)

// expected matches warnings about what a project may well lack or have.
var expected = regexp.MustCompile(`e2e|not empty|boilerplate file|failed to add Helm targets`)

// runKubebuilder runs a kubebuilder command in dir. Its refusal is a finding.Invalid.
func runKubebuilder(ctx context.Context, dir string, args []string) (notes []finding.Finding, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Args[0], cmd.Dir, cmd.Stderr, cmd.SysProcAttr = kubebuilderName, dir, &stderr, proc.Attributes()
	err = cmd.Run()
	before, cause, refused := strings.Cut("\n"+stderr.String(), "\n"+errorPrefix)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case refused:
		cause = wrapping.ReplaceAllString(strings.TrimSpace(cause), "")
		return nil, finding.Reject(finding.Scaffold, finding.Position{}, cause, fixFor(cause))
	case err != nil:
		return nil, fmt.Errorf("running kubebuilder's plugins: %w\n%s", err, &stderr)
	}
	for line := range strings.Lines(before) {
		if text, ok := strings.CutPrefix(line, warningPrefix); ok && !expected.MatchString(text) {
			notes = append(notes, finding.New(finding.Warning, finding.Scaffold, "%s", strings.TrimSpace(text)))
		}
	}
	return notes, nil
}

func fixFor(cause string) string {
	switch {
	case strings.Contains(cause, "already exists"):
		return "choose another name, or pass --force to scaffold it again over your changes"
	case strings.Contains(cause, "multiple groups"):
		return "run `slipway edit --multigroup` first"
	}
	return "correct the flags; no file was changed"
}
