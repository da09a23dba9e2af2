package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/edit"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/release"
)

const amendHelp = `

It rehearses each upgrade that this makes, from the published images, and refuses to strand anyone.
With --push it starts from the published catalog if the files are behind that, and publishes the result.

` + exitCodesHelp

// amendFlags returns a function that changes the places of versions in a catalog, rehearses that, and writes and perhaps pushes it.
func amendFlags(s streams, cmd *cobra.Command, remote *remoteFlags) func(change func(*edit.Editor) error) error {
	var gate gateFlags
	gate.add(cmd)
	apply, flags := editFlags(s, cmd), cmd.Flags()
	push := flags.Bool("push", false, "build the catalog's image, and push it")
	given := flags.String("image", "", "with --push, that image's `reference` (default: from publish in slipway.yaml)")
	return func(change func(*edit.Editor) error) error {
		if *given != "" && !*push {
			return errors.New("--image needs --push")
		}
		if err := gate.check(cmd); err != nil {
			return err
		}
		var a release.Amendment
		if *push {
			tag, err := s.tagOr(*given, defaultCatalogImage, true)
			if a.Image = &tag; err != nil {
				return err
			}
		}
		return apply(func(out *progress, editor *edit.Editor) error {
			p, err := here()
			if err != nil {
				return err
			}
			a.Editor, a.Remote, a.Report = editor, remote.noting(out), out
			if a.Platforms, err = image.ParsePlatforms(p.Config.Publish.Platforms); err != nil {
				return err
			}
			upgrades, err := a.Make(cmd.Context(), change)
			if dryRun, _ := flags.GetBool("dry-run"); err != nil || dryRun {
				return err
			}
			if err := gate.rehearseUpgrades(cmd.Context(), s, out, upgrades, a.Remote); err != nil || !*push {
				return err
			}
			built, err := a.Push(cmd.Context())
			if err != nil {
				return err
			}
			return storeImage(cmd.Context(), gate.listing(s), *a.Image, built)
		})
	}
}

func newCatalogPromoteCommand(s streams, remote *remoteFlags) *cobra.Command {
	var at render.Placement
	cmd := &cobra.Command{
		Use: "promote VERSION", Short: "Put a version that is out into a further channel", Args: cobra.ExactArgs(1),
		Long:    "Promote makes a version, or a bundle by its name, the head of further channels." + amendHelp,
		Example: "  slipway catalog promote 1.2.0 --channel stable --push",
	}
	check, amend := placementFlags(cmd, &at), amendFlags(s, cmd, remote)
	cmd.Flags().Lookup("channel").Usage = "the `channels` to put it at the head of"
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := check(); err != nil || len(at.Channels) == 0 {
			return cmp.Or(err, errors.New("--channel must say where the version goes"))
		}
		return amend(func(e *edit.Editor) error {
			b, err := e.Find("", args[0])
			for _, channel := range at.Channels {
				if err == nil {
					_, err = e.Promote(b, channel, at.Edges)
				}
			}
			if err != nil || at.DefaultChannel == "" {
				return err
			}
			return e.SetDefaultChannel(b.Package, at.DefaultChannel)
		})
	}
	return cmd
}

func newCatalogLinkCommand(s streams, remote *remoteFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "link FROM TO", Short: "Let users of a patch upgrade into a newer channel", Args: cobra.ExactArgs(2),
		Long:    "Link has the version TO skip FROM, in each channel that has TO and lacks FROM." + amendHelp,
		Example: "  slipway catalog link 1.1.1 1.2.0 --push",
	}
	amend := amendFlags(s, cmd, remote)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if args[1] == "" {
			return errors.New("TO is empty: name the version that users are to upgrade to")
		}
		return amend(func(e *edit.Editor) error {
			from, to, err := findBoth(e, args[0], args[1])
			if err != nil {
				return err
			}
			return e.Link(from, *to)
		})
	}
	return cmd
}

// findBoth returns a bundle, and another of its package unless that is not named.
func findBoth(e *edit.Editor, first, second string) (catalog.Bundle, *catalog.Bundle, error) {
	b, err := e.Find("", first)
	if err != nil || second == "" {
		return b, nil, err
	}
	other, err := e.Find(b.Package, second)
	return b, &other, err
}

const successorHelp = "where it is a channel's head, the higher `version` that takes its place"

func newCatalogWithdrawCommand(s streams, remote *remoteFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "withdraw VERSION", Short: "Stop the upgrades to a faulty version, and tell its users", Args: cobra.ExactArgs(1),
		Long: `Withdraw deprecates a version, and has the one after it skip it. If it is a channel's head and --to names no other,
the channel ends below it again, and its users stay until the next release there, which will skip it.` + amendHelp,
		Example: `  slipway catalog withdraw 1.1.1 -m "It loses data. Upgrade to 1.2.0." --push`,
	}
	amend := amendFlags(s, cmd, remote)
	message := cmd.Flags().StringP("message", "m", "This version has been withdrawn.", "the `text` that its users see")
	to := cmd.Flags().String("to", "", successorHelp)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := refuseEmpty(cmd.Flags(), "message", "to"); err != nil {
			return err
		}
		return amend(func(e *edit.Editor) error {
			b, successor, err := findBoth(e, args[0], *to)
			if err != nil {
				return err
			}
			return e.Withdraw(b, successor, *message)
		})
	}
	return cmd
}

func newCatalogRemoveCommand(s streams, remote *remoteFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove VERSION", Short: "Take a version out of the catalog, and keep its users' way forward", Args: cobra.ExactArgs(1),
		Long:    "Remove deletes a version's bundle and entries. The version after it goes on skipping it by name." + amendHelp,
		Example: "  slipway catalog remove 1.1.1 --push",
	}
	amend := amendFlags(s, cmd, remote)
	to := cmd.Flags().String("to", "", successorHelp)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return amend(func(e *edit.Editor) error {
			b, successor, err := findBoth(e, args[0], *to)
			if err != nil {
				return err
			}
			return e.Remove(b, successor)
		})
	}
	return cmd
}
