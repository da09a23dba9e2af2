package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"net/mail"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-dev/slipway/internal/bundle/base"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
)

// question is a setting of the base that a flag or a prompt gives.
type question struct {
	flag, prompt string
	optional     bool
	set          func(answer string) error
}

func questions(s *base.Settings) []question {
	text := func(field *string) func(string) error {
		return func(answer string) error {
			*field = answer
			return nil
		}
	}
	return []question{
		{"display-name", "Display name for the operator", false, text(&s.DisplayName)},
		{"description", "Description for the operator", false, text(&s.Description)},
		{"provider", "Provider's name", false, text(&s.Provider)},
		{"provider-url", "Provider's URL", true, text(&s.ProviderURL)},
		{"keywords", "Keywords, with commas", false, func(answer string) error {
			s.Keywords = commaList(answer)
			return nil
		}},
		{"maintainers", "Maintainers as name:email, with commas", false, func(answer string) (err error) {
			s.Maintainers, err = parseMaintainers(answer)
			return err
		}},
	}
}

// parseMaintainers also takes Name <email>, and a bare address, whose first half then is the name.
func parseMaintainers(text string) (all []v1alpha1.Maintainer, err error) {
	for _, item := range commaList(text) {
		name, email, named := strings.Cut(item, ":")
		if !named {
			name, email = "", item
		}
		address, err := mail.ParseAddress(email)
		if err != nil {
			return nil, fmt.Errorf("%q has no e-mail address: write name:email", item)
		}
		mailbox, _, _ := strings.Cut(address.Address, "@")
		all = append(all, v1alpha1.Maintainer{Name: cmp.Or(strings.TrimSpace(name), address.Name, mailbox), Email: address.Address})
	}
	return all, nil
}

func ask(s streams, open []question) error {
	answers := bufio.NewScanner(s.In)
	for _, q := range open {
		need := "required"
		if q.optional {
			need = "optional"
		}
		for {
			fmt.Fprintf(s.Err, "%s (%s):\n> ", q.prompt, need)
			if !answers.Scan() {
				return finding.Reject(finding.Project, finding.Position{}, "the input ended before this was answered: "+q.prompt, "pass --"+q.flag+", or --interactive=false")
			}
			answer := strings.Trim(answers.Text(), " \t\"'")
			if err := q.set(answer); err != nil {
				fmt.Fprintln(s.Err, err)
			} else if answer != "" || q.optional {
				break
			}
		}
	}
	return nil
}

func newGenerateKustomizeCommand(s streams) *cobra.Command {
	var o base.Options
	var icon string
	var interactive, quiet bool
	all := questions(&o.Settings)
	cmd := &cobra.Command{
		Use: "manifests", Short: "Write the base ClusterServiceVersion, which every bundle starts from",
		Long: `Manifests writes config/manifests/bases/PACKAGE.clusterserviceversion.yaml, and a kustomization if there
is none. It describes the APIs from their Go types and markers, and keeps your edits and comments.
On a terminal it asks about a new base.`,
		Example: `  slipway generate kustomize manifests

  # Once, for every later bundle
  slipway generate kustomize manifests --icon logo.svg --install-modes OwnNamespace,SingleNamespace --watch-namespace`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var open []question
			for _, q := range all {
				if flag := cmd.Flag(q.flag); !flag.Changed {
					open = append(open, q)
				} else if err := q.set(flag.Value.String()); err != nil {
					return fmt.Errorf("--%s: %w", q.flag, err)
				}
			}
			if slices.ContainsFunc(o.InstallModes, func(mode string) bool { return !slices.Contains(project.InstallModes, mode) }) {
				return errors.New("--install-modes takes " + strings.Join(project.InstallModes, ", "))
			}
			return s.do(func(out *progress) error {
				p, err := project.Open(".")
				if err == nil && icon != "" {
					o.Icon, err = catalog.ReadIcon(icon)
				}
				if err != nil {
					return err
				}
				isNew := !p.Has(base.File(o.InputDir, cmp.Or(o.Package, p.Name)))
				if interactive || !cmd.Flags().Changed("interactive") && isNew && term.IsTerminal(int(s.In.Fd())) {
					if err := ask(s, open); err != nil {
						return err
					}
				}
				changes, notes, err := base.Update(p, o)
				out.Note(notes...)
				if err != nil {
					return err
				}
				return writeFiles(s, changes, quiet)
			})
		},
	}
	flags := cmd.Flags()
	for _, q := range all {
		flags.String(q.flag, "", "the "+strings.ToLower(q.prompt[:1])+q.prompt[1:])
	}
	flags.StringSliceVar(&o.InstallModes, "install-modes", nil, "the supported `modes`, with commas")
	flags.BoolVar(&o.WatchNamespace, "watch-namespace", false, "give the manager WATCH_NAMESPACE, which OLM sets to the namespaces to watch")
	flags.StringVar(&icon, "icon", "", "a PNG or SVG `file`")
	flags.StringVar(&o.Package, "package", "", "the package's `name` (default: the project's)")
	flags.StringVar(&o.InputDir, "input-dir", base.Dir, "the `directory` to read bases/ from")
	flags.StringVar(&o.OutputDir, "output-dir", base.Dir, "the `directory` to write to")
	flags.StringVar(&o.APIsDir, "apis-dir", "", "the `directory` of the Go types (default: api, or apis)")
	flags.BoolVar(&interactive, "interactive", false, "ask for what no flag gives (default: on a terminal, for a new base)")
	flags.BoolVarP(&quiet, "quiet", "q", false, "print only warnings and errors")
	sdkFlags(cmd)
	return parent("kustomize", "Write the part of config/ that a bundle is made from", cmd)
}
