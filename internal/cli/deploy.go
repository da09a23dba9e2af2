package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

func newInstallCommand(s streams) *cobra.Command {
	c := &changer{streams: s}
	return c.applies(&cobra.Command{
		Use: "install", Short: "Apply the project's CRDs", Example: "  slipway install\n  slipway install --dry-run",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.do(func(out *progress) error {
				p, err := loadCurrent(cmd.Context(), out)
				if err != nil {
					return err
				}
				crds, err := deploy.CRDs(cmd.Context(), p)
				if err != nil {
					return err
				}
				client, err := c.connect(cmd.Context(), "Installing the CRDs in")
				if err != nil {
					return err
				}
				return c.print(client.Apply(cmd.Context(), crds, c.dryRun))
			})
		},
	}, false)
}

func newUninstallCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "uninstall", Short: "Delete the project's CRDs, and so their objects", Example: "  slipway uninstall",
		Long: `Uninstall deletes those of the project's CRDs that slipway applied. Outside a sandbox, it first lists
their objects and asks.`,
	}
	return removes(s, cmd, "Deleting the CRDs from", deploy.CRDs)
}

func newUndeployCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "undeploy", Short: "Delete all that deploy made", Example: "  slipway undeploy",
		Long: `Undeploy deletes the CRDs and their objects while the operator can still finalize them, and then the rest
of config/default. It deletes only what slipway applied, and a namespace only if slipway created it and
it holds nothing else. Outside a sandbox, it first lists the custom resources that would go, and asks.`,
	}
	return removes(s, cmd, "Undeploying from", deploy.Everything)
}

func removes(s streams, cmd *cobra.Command, doing string, objectsOf func(context.Context, *project.Project) ([]manifest.Object, error)) *cobra.Command {
	c := &changer{streams: s}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return s.do(func(out *progress) error {
			p, err := project.Load(".")
			if err != nil {
				return err
			}
			objects, err := objectsOf(cmd.Context(), p)
			if err != nil {
				return err
			}
			client, err := c.connect(cmd.Context(), doing)
			if err != nil {
				return err
			}
			return c.print(client.Undeploy(cmd.Context(), objects, c.dryRun, c.timeout, out))
		})
	}
	c.yesFlag(cmd)
	return c.bind(cmd, true)
}

func newDeployCommand(s streams) *cobra.Command {
	c := &changer{streams: s}
	var o deploy.Options
	var build deploy.BuildOptions
	cmd := &cobra.Command{
		Use: "deploy", Short: "Run the operator in a cluster as a Deployment, without OLM",
		Long: `Deploy applies config/default by server-side apply, and waits until the manager is Ready or cannot
start. For a sandbox it builds and loads the image itself, and issues webhook certificates.`,
		Example: `  # In the sandbox
  slipway cluster up && slipway deploy

  # In another cluster
  slipway deploy --context staging --image quay.io/acme/operator:v1.0.0 --push

  # See what would change
  slipway deploy --dry-run`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkImage("--image", o.Image); err != nil {
				return err
			}
			if build.Push {
				if o.Image == "" {
					return errors.New("--push needs --image")
				}
				if _, err := s.tagOr(o.Image, defaultImage, true); err != nil {
					return err
				}
			}
			return s.do(func(out *progress) error {
				p, err := loadCurrent(cmd.Context(), out)
				if err != nil {
					return err
				}
				m, err := deploy.Load(cmd.Context(), p)
				if err != nil {
					return err
				}
				out.Note(m.Notes...)
				client, err := c.connect(cmd.Context(), "Deploying to")
				if err != nil {
					return err
				}
				o.DryRun, o.Timeout, build.Remote = c.dryRun, c.timeout, registries()
				build.Remote.Timeout = silenceLimit(c.timeout)
				build.Remote.Note = out.Note
				if err := client.Build(cmd.Context(), p, m, build, &o, out); err != nil {
					return err
				}
				return c.print(client.Deploy(cmd.Context(), m, o, out))
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Image, "image", "", "the manager's `image` (default: as in config/)")
	flags.BoolVar(&build.Push, "push", false, "build the image and push it first, and deploy it by digest")
	flags.BoolVar(&build.Skip, "no-build", false, "in a sandbox, take the image from the store or the sandbox's registry")
	flags.BoolVar(&o.SelfSigned, "self-signed", false, "issue the certificates that the project expects from cert-manager")
	cmd.MarkFlagsMutuallyExclusive("push", "no-build")
	return c.applies(cmd, true)
}
