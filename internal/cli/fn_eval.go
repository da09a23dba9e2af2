package cli

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
)

func selectorFlags(flags *pflag.FlagSet, prefix, verb string, s *krm.Selector) {
	flags.StringVar(&s.APIVersion, prefix+"-api-version", "", verb+" objects of this API `version`")
	flags.StringVar(&s.Kind, prefix+"-kind", "", verb+" objects of this `kind`")
	flags.StringVar(&s.Name, prefix+"-name", "", verb+" objects with this `name`")
	flags.StringVar(&s.Namespace, prefix+"-namespace", "", verb+" objects in this `namespace`")
	flags.StringToStringVar(&s.Labels, prefix+"-labels", nil, verb+" objects with these `labels`")
	flags.StringToStringVar(&s.Annotations, prefix+"-annotations", nil, verb+" objects with these `annotations`")
}

func newFnEvalCommand(s streams) *cobra.Command {
	var f functionFlags
	var r runnerFlags
	var o outputFlags
	var match, exclude krm.Selector
	var save bool
	cmd := &cobra.Command{
		Use: "eval [DIR|-] [-- key=value...]", Short: "Run one function on a directory, or on the standard input",
		Example: `  slipway fn eval config --image set-namespace -- namespace=staging
  slipway fn eval --script functions/limits.ts --match-kind Deployment --diff
  slipway fn source app | slipway fn eval - --image set-labels -- tier=web | slipway fn sink out`,
	}
	kind := choiceFlag(cmd, "type", "t", "what the function `is`; a validator's changes are dropped", "mutator", "validator")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, err := f.settle(cmd, args, &r)
		if err != nil {
			return err
		}
		dir, err := oneDir(args, ".")
		switch {
		case err != nil:
			return err
		case f.String() == "":
			return errors.New("name the function with --image, --script or --exec")
		case save && (dir == "-" || f.Mounts != nil || f.Env != nil || f.files != nil || f.Network):
			return errors.New("--save needs a directory, and a Kptfile has no place for --mount, --env, --from-file or --network")
		case dir == "-" && o.output == "":
			o.output = "stdout"
		}
		f.Validator = *kind == "validator"
		if !match.IsEmpty() {
			f.Selectors = []krm.Selector{match}
		}
		if !exclude.IsEmpty() {
			f.Exclude = []krm.Selector{exclude}
		}
		if err := o.settle(dir); err != nil {
			return err
		}
		return r.run(s, func(run *pipeline.Run) error {
			in, err := readInput(s, dir, true)
			if err != nil {
				return err
			}
			items, err := f.apply(cmd.Context(), run, in.List)
			if err == nil && save {
				f.Image = r.FullName(f.Image) // so that it does not depend on the prefix of a later run
				err = f.saveIn(in.pkg, items)
			}
			if err != nil {
				return err
			}
			return o.write(s, run, in, items)
		})
	}
	flags := cmd.Flags()
	f.add(flags)
	o.add(cmd)
	flags.BoolVarP(&save, "save", "s", false, "add the function to the Kptfile's pipeline too")
	selectorFlags(flags, "match", "take only", &match)
	selectorFlags(flags, "exclude", "leave out", &exclude)
	r.add(flags, imagePrefix())
	return cmd
}

// saveIn writes the flags' paths as a Kptfile needs them, from the package.
func (f functionFlags) saveIn(p *krm.Package, items []krm.Item) error {
	fromPackage := func(name string) string {
		name, _ = filepath.Abs(name)
		name, _ = filepath.Rel(p.Dir, name) // both are absolute
		return filepath.ToSlash(name)
	}
	if f.configFile != "" {
		if f.configFile = fromPackage(f.configFile); !filepath.IsLocal(f.configFile) {
			return finding.Reject(finding.Function, finding.Position{}, "--save needs the --fn-config file inside the package", "move it there")
		}
	}
	if f.Script != "" {
		f.Exec, f.Script = []string{"./" + fromPackage(f.Script)}, ""
	} else if f.Exec != nil && filepath.IsLocal(f.Exec[0]) && filepath.Base(f.Exec[0]) != f.Exec[0] {
		f.Exec[0] = "./" + fromPackage(f.Exec[0])
	}
	return pipeline.Save(p, items, f.Step, f.configFile)
}

func newFnRenderCommand(s streams) *cobra.Command {
	var r runnerFlags
	var o outputFlags
	var status bool
	cmd := &cobra.Command{
		Use: "render [DIR]", Short: "Run the pipelines of a package's Kptfiles",
		Example: "  slipway fn render\n  slipway fn render app --diff\n  slipway fn render app -o unwrap | slipway kubectl apply -f -",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := argAt(args, 0, ".")
			if err := o.settle(dir); err != nil {
				return err
			}
			return r.run(s, func(run *pipeline.Run) error {
				p, err := krm.Read(dir, true)
				if err != nil {
					return err
				}
				items, err := run.Render(cmd.Context(), p)
				if err == nil && status {
					err = run.RecordStatus(p, items)
				}
				if err != nil {
					return err
				}
				return o.write(s, run, fnInput{pkg: p}, items)
			})
		},
	}
	o.add(cmd)
	cmd.Flags().BoolVar(&status, "status", false, "record the run in the Kptfile's status, as the newest kpt does")
	r.add(cmd.Flags(), imagePrefix())
	return cmd
}
