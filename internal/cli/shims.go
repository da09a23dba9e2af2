package cli

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding"
)

// shims are the other names that slipway answers to, with the command that each stands for.
var shims = map[string][]string{"operator-sdk": {}, "opm": {"catalog"}, "kubectl": {"kubectl"}, "kpt": {}, "jk": {"jk"}}

// Shims returns those names, sorted.
func Shims() []string { return slices.Sorted(maps.Keys(shims)) }

func newShimsCommand(s streams) *cobra.Command {
	names := Shims()
	var force bool
	cmd := &cobra.Command{
		Use: "shims DIR", Short: "Make links named " + strings.Join(names, ", ") + ", for Makefiles and scripts that call those",
		Example: `  slipway shims ~/.local/share/slipway/shims
  PATH=~/.local/share/slipway/shims:$PATH make bundle`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return s.do(func(*progress) error {
				self, err := os.Executable()
				if err != nil {
					return err
				}
				// slipway has only part of kpt, and a project that needs neither must not be stopped by them.
				names := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
					path := filepath.Join(args[0], name)
					stays := (name == "kpt" || name == "jk") && !isShimOrAbsent(path, self)
					if stays {
						fmt.Fprintf(s.Err, "%s is another program, and stays\n", path)
					}
					return stays
				})
				for _, name := range names {
					if path := filepath.Join(args[0], name); !force && !isShimOrAbsent(path, self) {
						return finding.Reject(finding.Project, finding.Position{File: path}, "this is another program", "choose another directory, or replace it with --force")
					}
				}
				if err := os.MkdirAll(args[0], 0o755); err != nil {
					return err
				}
				for _, name := range names {
					path := filepath.Join(args[0], name)
					_ = os.Remove(path) // if it stays, the link fails
					if err := os.Symlink(self, path); err != nil {
						return err
					}
					fmt.Fprintln(s.Out, path)
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace programs named operator-sdk, opm and kubectl")
	return cmd
}

func isShimOrAbsent(path, self string) bool {
	_, absent := os.Lstat(path)
	target, _ := os.Readlink(path)
	return absent != nil || filepath.Base(target) == filepath.Base(self)
}
