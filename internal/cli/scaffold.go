package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/project/scaffold"
)

// scaffolds makes a command pass the flags that were given, and those in always, to kubebuilder's plugins.
func scaffolds(s streams, cmd *cobra.Command, next string, always ...string) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r, err := scaffoldRequest(cmd, always)
		if err != nil {
			return err
		}
		return s.do(func(out *progress) error {
			written, err := scaffold.Run(cmd.Context(), r, out)
			if err != nil {
				return err
			}
			if len(written) == 0 {
				fmt.Fprintln(s.Err, "No file needed to change.")
				return nil
			}
			fmt.Fprintln(s.Out, strings.Join(written, "\n"))
			fmt.Fprintln(s.Err, "Next:", next)
			return nil
		})
	}
	return cmd
}

func scaffoldRequest(cmd *cobra.Command, always []string) (scaffold.Request, error) {
	r := scaffold.Request{Dir: ".", Command: strings.TrimPrefix(cmd.CommandPath(), "slipway "), Flags: map[string]string{}}
	cmd.Flags().Visit(func(f *pflag.Flag) { r.Flags[f.Name] = f.Value.String() })
	r.Generate = cmd.Flag("make") != nil && r.Flags["make"] != "false"
	switch {
	case r.Command == "edit" && len(r.Flags) == 0:
		return r, errors.New("say what to change, such as --multigroup")
	case r.Command == "edit" && r.Flags["owner"] != "" && r.Flags["license"] == "":
		return r, errors.New("--owner needs --license too")
	case r.DeploysImage(): // which has none of the flags in always
		return r, nil
	}
	for _, name := range []string{"image", "image-container-command", "image-container-port", "run-as-user"} {
		if r.Flags[name] != "" {
			return r, fmt.Errorf("--%s needs --plugins deploy-image/v1-alpha", name)
		}
	}
	for _, name := range always {
		r.Flags[name] = cmd.Flag(name).Value.String()
	}
	return r, nil
}

func layoutFlags(flags *pflag.FlagSet) {
	flags.Bool("multigroup", false, "keep APIs in a directory for each group")
	flags.Bool("namespaced", false, "confine the manager and its permissions to its own namespace")
	flags.String("license", "", "the licence in file headers: apache2 or none (default apache2)")
	flags.String("owner", "", "the copyright's owner, for file headers")
}

func resourceFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("group", "", "the API group, without the project's domain")
	flags.String("version", "", "the API version, such as v1alpha1")
	flags.String("kind", "", "the kind, such as Memcached")
	flags.String("plural", "", "the resource's name, if not the kind's regular plural")
	flags.String("external-api-path", "", "the Go `package` of a kind that another project defines")
	flags.String("external-api-domain", "", "that kind's domain")
	flags.String("external-api-module", "", "that package's `module`, with a version")
	flags.Bool("force", false, "scaffold it again, over your changes")
	flags.Bool("make", true, "run the generators afterwards")
	_, _ = cmd.MarkFlagRequired("version"), cmd.MarkFlagRequired("kind")
}

func newInitCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "init", Short: "Start an operator project in the current directory",
		Long: `Init writes a kubebuilder project (layout v4) with manifests for OLM. It lists the files on stdout.
The project imports controller-runtime, never slipway, and upstream kubebuilder can work in it too.`,
		Example: `  mkdir my-operator && cd my-operator
  slipway init --domain example.com --repo example.com/my-operator`,
	}
	flags := cmd.Flags()
	flags.String("domain", "my.domain", "the domain that ends the project's API groups")
	flags.String("repo", "", "the Go `module` path (default: that of go.mod)")
	flags.String("project-name", "", "the project's `name` (default: the directory's)")
	flags.String("plugins", "", "kubebuilder's `plugins`; only go/v4, the default, starts a project")
	layoutFlags(flags)
	return scaffolds(s, cmd, "slipway create api --group GROUP --version v1alpha1 --kind KIND")
}

func newCreateCommand(s streams) *cobra.Command {
	api := &cobra.Command{
		Use: "api", Short: "Add a kind and its controller",
		Example: `  slipway create api --group cache --version v1alpha1 --kind Memcached

  # A second version, which needs no controller of its own
  slipway create api --group cache --version v1 --kind Memcached --controller=false

  # A controller that deploys an image
  slipway create api --group cache --version v1alpha1 --kind Memcached --plugins deploy-image/v1-alpha --image memcached:1.6`,
	}
	resourceFlags(api)
	flags := api.Flags()
	flags.Bool("resource", true, "write the Go type")
	flags.Bool("controller", true, "write a controller")
	flags.String("controller-name", "", "the controller's `name`, where a kind has several")
	flags.Bool("namespaced", true, "objects of the kind live in namespaces")
	flags.String("plugins", "", "deploy-image/v1-alpha for a controller that deploys an image")
	flags.String("image", "", "with deploy-image: the `image`")
	flags.String("image-container-command", "", "with deploy-image: its `command`, with commas")
	flags.String("image-container-port", "", "with deploy-image: its `port`")
	flags.String("run-as-user", "", "with deploy-image: its user `ID`")

	webhook := &cobra.Command{
		Use: "webhook", Short: "Add admission or conversion webhooks to a kind",
		Example: `  slipway create webhook --group cache --version v1alpha1 --kind Memcached --defaulting --programmatic-validation

  # Store v1, and convert v1alpha1 to and from it
  slipway create webhook --group cache --version v1 --kind Memcached --conversion --spoke v1alpha1`,
	}
	resourceFlags(webhook)
	flags = webhook.Flags()
	flags.Bool("defaulting", false, "write a mutating webhook")
	flags.Bool("programmatic-validation", false, "write a validating webhook")
	flags.Bool("conversion", false, "make this version the one that is stored and converted through")
	flags.String("spoke", "", "the `versions` to convert, with commas")
	flags.String("defaulting-path", "", "the mutating webhook's `path`")
	flags.String("validation-path", "", "the validating webhook's `path`")
	webhook.MarkFlagsOneRequired("defaulting", "programmatic-validation", "conversion")

	return parent("create", "Add an API or a webhook to the project",
		scaffolds(s, api, "edit the type and its controller, then run `slipway dev`", "resource", "controller"),
		scaffolds(s, webhook, "edit the webhook, then run `slipway dev`"))
}

func newEditCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{Use: "edit", Short: "Change the project's layout or licence header", Example: `  # Allow APIs in several groups
  slipway edit --multigroup`}
	layoutFlags(cmd.Flags())
	cmd.Flags().Bool("force", false, "write config/manager/manager.yaml again, over your changes")
	return scaffolds(s, cmd, "slipway generate")
}
