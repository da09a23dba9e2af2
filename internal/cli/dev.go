package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/deploy/dev"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/kubeapi/target"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

func newDevCommand(s streams) *cobra.Command {
	var o devFlags
	cmd := &cobra.Command{
		Use: "dev", Short: "Run the operator in a sandbox, and again on every save",
		Long: `Dev generates, builds and deploys the operator under its real permissions, applies the samples,
and does so again whenever a file changes. It shows the operator's log, its events, and each
denied request with the marker that would allow it. After a compile error, the last good version runs on.

It uses the sandbox that is up and selected. Otherwise it starts one, which ends with it.`,
		Example: `  slipway dev

  # Keep the cluster, and its objects, between runs
  slipway cluster up && slipway dev`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.do(func(out *progress) error { return develop(cmd.Context(), s, out, o) })
		},
	}
	isolationFlag(cmd, &o.isolation)
	adoptFlag(cmd, &o.adopt)
	debugFlag(cmd, &o.debug)
	cmd.Flags().BoolVar(&o.online, "online", false, "pull the images that pods ask for, from any registry")
	return cmd
}

type devFlags struct {
	isolation            sandbox.Isolation
	adopt, debug, online bool
}

func debugFlag(cmd *cobra.Command, debug *bool) {
	cmd.Flags().BoolVar(debug, "debug", false, "compile the manager for a debugger, and say how to attach dlv")
}

// suit reports whether a sandbox that is up has all that the flags and the project ask for.
func (o devFlags) suit(box *sandbox.Handle, profile sandbox.Profile) bool {
	return (o.isolation == "" || o.isolation == sandbox.Auto || o.isolation == box.Isolation) && (profile == "" || profile == box.Profile) && (box.Online || !o.online)
}

func develop(ctx context.Context, s streams, out *progress, o devFlags) (err error) {
	p, err := project.Load(".")
	if err != nil {
		return err
	}
	profile := sandbox.Profile(p.Config.Install.Profile)
	cluster, _ := target.Choice{}.Resolve()
	if cluster == nil || cluster.Sandbox == nil || !o.suit(cluster.Sandbox, profile) {
		box, startErr := o.throwAway(ctx, out, profile)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, box.Stop()) }()
		if cluster, err = target.Of(box.Handle); err != nil {
			return err
		}
	}
	fmt.Fprintf(s.Err, "Developing in %s\nTo look around: export KUBECONFIG=%s\n", cluster, report.ShellQuote(cluster.Sandbox.Kubeconfig()))
	out.Note(cluster.Sandbox.Limits()...)
	client, err := deploy.Connect(ctx, cluster)
	if err != nil {
		return err
	}
	client.Adopt = o.adopt
	remote := registries()
	remote.Note = out.Note
	return dev.Run(ctx, dev.Options{
		Dir: ".", Client: client, Builder: image.Builder{Base: remote.Base, Debug: o.debug}, Out: out.above(s.Out), Report: out,
		Ended: func(err error) {
			state := "Running."
			if faults := finding.From(err); out.explain(err) != nil {
				state = "Not updated."
				if len(faults) > 0 && faults[0].Rule == finding.NotReady {
					state = "The new version does not start."
				}
			}
			fmt.Fprintln(out.above(s.Err), state, "Waiting for a file to change; Ctrl-C to stop.")
		},
	})
}

func (o devFlags) throwAway(ctx context.Context, out *progress, profile sandbox.Profile) (box *sandbox.Sandbox, err error) {
	kube, err := controlPlane(ctx, out)
	if err != nil {
		return nil, err
	}
	images, err := store.Default()
	if err != nil {
		return nil, err
	}
	// With one user ID, the manager is the user's own process, which a debugger may read.
	options := sandbox.Options{Kube: kube, Isolation: o.isolation, Profile: profile, Store: images.Dir, OneUser: o.debug}
	if o.online {
		options.Online = &sandbox.Online{}
	}
	err = out.Do("Starting a sandbox", func(func(string)) error {
		box, err = sandbox.Start(ctx, options)
		return err
	})
	return box, err
}
