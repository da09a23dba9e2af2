package cli

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-dev/slipway/internal/fn/script"
	"github.com/slipway-dev/slipway/internal/fn/script/engine"
)

// jkOptions are the flags that jk's commands share.
type jkOptions struct {
	script.Options
	parameters     []script.Parameter
	libraries      []name.Reference
	cache          string
	remote         remoteFlags
	module, inline bool
}

func (o *jkOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&o.OutputDir, "output-directory", "o", "", "the `directory` to write below (default: the working directory)")
	flags.FuncP("parameter", "p", "set a parameter, as `path.to.key=value`", func(text string) error {
		path, value, ok := strings.Cut(text, "=")
		if !ok || path == "" {
			return errors.New("write it as name=value")
		}
		o.parameters = append(o.parameters, script.Parameter{Path: path, Value: value})
		return nil
	})
	flags.FuncP("parameters", "f", "read parameters from a YAML or JSON `file`", func(file string) error {
		if file == "" {
			return errors.New("name a file")
		}
		o.parameters = append(o.parameters, script.Parameter{File: file})
		return nil
	})
	flags.BoolVarP(&o.Verbose, "verbose", "v", false, "name each file that is read or written")
	flags.BoolVarP(&o.DryRun, "emit-dependencies", "d", false, "list the files that the script depends on, as JSON, and write none")
	flags.Func("lib", "look for imports in the /jk/modules of an `image` too", func(text string) error {
		ref, err := name.ParseReference(text)
		o.libraries = append(o.libraries, ref)
		return err
	})
	flags.StringVar(&o.cache, "cache", "", "the `directory` to unpack those images in (default: in slipway's cache)")
	o.remote.add(flags)
	flags.DurationVar(&o.Timeout, "timeout", engine.DefaultTimeout, "the script's time limit")
	flags.Func("memory", "the script's memory limit, as a `size` (default 2Gi)", func(text string) error {
		size, err := resource.ParseQuantity(text)
		if o.Memory = size.Value(); err != nil || o.Memory < 64<<20 {
			return errors.New("give at least 64Mi, such as 512Mi or 4Gi")
		}
		return nil
	})
}

func (o *jkOptions) addScriptFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&o.module, "module", "m", false, "SCRIPT is the name of a module, as in an import")
	cmd.Flags().BoolVarP(&o.inline, "exec", "c", false, "SCRIPT is the code itself")
	cmd.MarkFlagsMutuallyExclusive("module", "exec")
}

func (o *jkOptions) addInputFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&o.InputDir, "input-directory", "i", "", "the `directory` to read below (default: the script's)")
}

// source says what SCRIPT stands for. Imports are found from the working directory, if the script is below that.
func (o *jkOptions) source(arg, inlinePrefix string) script.Source {
	switch {
	case o.inline:
		return script.Source{Dir: ".", Name: script.InlineName, Text: inlinePrefix + arg}
	case o.module:
		return script.Source{Dir: ".", Module: arg}
	case arg == "-":
		return script.Source{Dir: ".", Name: stdinScript}
	case filepath.IsLocal(arg):
		return script.Source{Dir: ".", File: filepath.Clean(arg)}
	}
	return script.Source{Dir: filepath.Dir(arg), File: filepath.Base(arg)}
}
