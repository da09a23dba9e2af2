package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/report"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

func newRehearseCommand(s streams) *cobra.Command {
	options := rehearse.Options{Options: release.Options{Dir: "."}}
	var version, shard string
	var failOn *string
	var forms reportFlags
	var matrix rehearse.Matrix
	var remote remoteFlags
	var isOLMv1 func() bool
	cmd := &cobra.Command{
		Use:   "rehearse [DIR]",
		Short: "Install, upgrade and uninstall an operator in a throw-away cluster",
		Long: `Rehearse builds the operator in DIR and its previous release, and starts a private
Kubernetes with OLM. It installs the previous release, creates the samples, upgrades,
uninstalls, and then installs the new release on its own in each install mode.
It writes nothing into DIR.

With --bundle it needs no source. With --kubeconfig it uses that cluster and its OLM, in
namespaces of its own, and removes what it made.

Progress goes to stderr and the result to stdout.

` + exitCodesHelp,
		Example: `  # Upgrade from the last release to the files on disk
  slipway rehearse

  # Check uncommitted changes against the last commit
  slipway rehearse --from HEAD

  # Check the files alone, in a second
  slipway rehearse --static

  # Write a page for people, and test results for a CI job
  slipway rehearse --html report.html --format junit > report.xml

  # Follow a chain of releases, and write the result for a CI job
  slipway rehearse --from v1.0.0 --from v1.1.0 --version 1.2.0 --format json

  # Try every edge on two versions of Kubernetes, on the second of three machines
  slipway rehearse --all-edges --kubernetes v1.35.4,v1.37 --shard 2/3 --format json

  # Upgrade from what is published, with no source of it
  slipway rehearse --from quay.io/acme/operator-catalog:latest

  # Rehearse an operator in any language, from its bundles and images
  slipway rehearse --bundle bundle --image-archive operator.tar --from quay.io/acme/operator-bundle:v1.0.0

  # Use a real cluster that has OLM, and a registry that its nodes can pull from
  slipway rehearse --kubeconfig ~/.kube/staging --registry registry.example.com/scratch

  # Leave the cluster up, to look around with kubectl
  slipway rehearse --keep`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				options.Dir = args[0]
			}
			if options.Version, err = parseVersion("--version", version); err != nil {
				return err
			}
			if err := checkRehearseFlags(cmd.Flags(), &options); err != nil {
				return err
			}
			if err := errors.Join(forms.check(cmd), checkMatrix(cmd.Flags(), shard, &matrix, &options)); err != nil {
				return err
			}
			options.OLMv1, options.FailOnWarning, options.LookUpImages = isOLMv1(), *failOn == "warning", options.Online

			if cmd.Flags().Changed("kubeconfig") {
				// Ctrl-C also ends the rest of a pipeline, and a broken pipe must not cut the clean-up short.
				signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			}
			options.Remote = remote.get()
			options.Builder.Base = options.Remote.Base
			progress := newProgress(s.Err)
			options.Progress = progress.show
			if matrix.Several() {
				all := rehearse.RunMatrix(cmd.Context(), options, matrix, func(name string) { fmt.Fprintln(progress.above(s.Err), "==", report.Printable(name)) })
				progress.stop()
				return forms.write(s, all, all.Verdict)
			}
			one := rehearse.Run(cmd.Context(), options)
			progress.stop()
			return forms.write(s, one, one.Verdict)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&version, "version", "", "the new release's `version` (default: from the project and its tags)")
	flags.StringVar(&options.BundleSource, "bundle", "", "the new release as a `bundle`'s directory or image, in place of a project")
	flags.BoolVar(&options.Online, "online", false, "pull what a bundle or catalog names from any registry, and check that the images of the new release exist")
	isOLMv1 = olmFlag(cmd)
	flags.StringVar(&options.Target.Kubeconfig, "kubeconfig", "", "use the cluster of this `file` in place of a sandbox; KUBECONFIG is never used")
	flags.StringVar(&options.Target.Context, "context", "", "that file's `context`")
	flags.StringVar(&options.Registry, "registry", "", "with --kubeconfig, the `prefix` to push images under, such as quay.io/acme")
	remote.add(flags)
	stageFlags(cmd, &options)
	flags.BoolVar(&options.Static, "static", false, "check only what the files show, and start nothing")
	failOn = choiceFlag(cmd, "fail-on", "", "the least `severity` that fails the release", "error", "warning")
	forms.add(cmd)
	flags.BoolVar(&options.Suggest, "suggest", false, "print the settings that would take the rehearsal further")
	flags.StringVar(&options.Cover, "cover", "", "measure how much of the manager's code runs, and write Go's profile to this `file`")
	flags.BoolVar(&matrix.AllEdges, "all-edges", false, "rehearse each upgrade edge into the new release, and the path from the oldest one")
	flags.StringSliceVar(&matrix.Kubernetes, "kubernetes", nil, "the `versions` of Kubernetes, with commas, each compiled on first use (default "+kubebin.Version+")")
	flags.StringVar(&shard, "shard", "", "run only this `part` of those rehearsals, such as 2/3")
	flags.BoolVar(&options.Keep, "keep", false, "leave the sandbox up, and print its kubeconfig")
	return cmd
}

// stageFlags are those of every command that rehearses a project.
func stageFlags(cmd *cobra.Command, options *rehearse.Options) {
	flags := cmd.Flags()
	flags.StringArrayVar(&options.From, "from", nil, "an earlier `release`: a git ref, a project, or a bundle or catalog as a directory or an image; repeat it, oldest first, for a chain")
	flags.StringArrayVar(&options.Archives, "image-archive", nil, "a tar `file` with an image that should really run; may be repeated")
	flags.StringArrayVar(&options.Pulls, "pull-image", nil, "an operand's `image` that should really run, from the store or its registry; may be repeated")
	flags.StringArrayVar(&options.Dependencies, "dependency", nil, "a bundle or catalog, as a directory or an image, that is a `source` of operators which this one depends on; may be repeated")
	flags.StringSliceVar(&options.InstallModes, "install-mode", nil, "the install `modes` to try, with commas (default: install.mode in slipway.yaml, else each that the bundle supports)")
	_ = cmd.RegisterFlagCompletionFunc("install-mode", cobra.FixedCompletions(project.InstallModes, cobra.ShellCompDirectiveNoFileComp))
	flags.DurationVar(&options.Timeout, "timeout", rehearse.DefaultTimeout, "the most time for the stages in the cluster, 30m with --kubeconfig; compiling does not count")
	isolationFlag(cmd, &options.Isolation)
	profileFlag(cmd, &options.Profile, "install.profile in slipway.yaml, else kubernetes")
}

// checkRehearseFlags refuses values and combinations that cannot be meant, and completes the options.
func checkRehearseFlags(flags *pflag.FlagSet, o *rehearse.Options) error {
	if err := refuseEmpty(flags, "version", "bundle", "kubeconfig", "context", "registry", "cover"); err != nil {
		return err
	}
	for _, mode := range o.InstallModes {
		if !slices.Contains(project.InstallModes, mode) {
			return fmt.Errorf("--install-mode %q is not an install mode: choose from %s", mode, strings.Join(project.InstallModes, ", "))
		}
	}
	if err := checkTimeout(o.Timeout); err != nil {
		return err
	}
	for _, image := range o.Pulls {
		if _, err := name.ParseReference(image); err != nil {
			return fmt.Errorf("--pull-image %q is not an image, such as docker.io/library/memcached:1.6", image)
		}
	}
	if o.Cover != "" && (o.Static || o.Keep || o.BundleSource != "" || o.Target.Kubeconfig != "") {
		return errors.New("--cover builds the manager and sees it end in a sandbox, so it does not go with --static, --keep, --bundle or --kubeconfig")
	} else if err := refuseDirectory("cover", o.Cover, "cover.out"); err != nil {
		return err
	}
	if o.Static && (o.Keep || o.Target.Kubeconfig != "") {
		return errors.New("--static starts nothing, so it does not go with --keep or --kubeconfig")
	}
	if o.Target.Kubeconfig == "" {
		if o.Registry != "" || o.Target.Context != "" {
			return errors.New("--registry and --context need --kubeconfig")
		}
		return nil
	}
	if o.Keep || flags.Changed("isolation") || o.Profile != "" {
		return errors.New("--keep, --isolation and --profile are about the sandbox, so they do not go with --kubeconfig")
	}
	if o.Registry == "" {
		return errors.New("--kubeconfig needs --registry, a place for images that the cluster can pull from")
	}
	o.Registry = strings.TrimSuffix(o.Registry, "/")
	host, _, _ := strings.Cut(o.Registry, "/")
	// With no host, the images would go to Docker Hub.
	if _, err := name.NewRepository(o.Registry + "/operator"); err != nil || !strings.ContainsAny(host, ".:") {
		return fmt.Errorf("--registry %q is not a registry with an optional path, such as quay.io/acme or localhost:5000", o.Registry)
	}
	if !flags.Changed("timeout") {
		o.Timeout = rehearse.DefaultClusterTimeout
	}
	return nil
}

// checkMatrix completes the matrix, and the options if that has one Kubernetes.
func checkMatrix(flags *pflag.FlagSet, shard string, m *rehearse.Matrix, o *rehearse.Options) (err error) {
	if flags.Changed("shard") {
		part, parts, _ := strings.Cut(shard, "/")
		m.Shard, _ = strconv.Atoi(part) // what is no number is 0
		if m.Shards, _ = strconv.Atoi(parts); m.Shard < 1 || m.Shard > m.Shards || m.Shards > maxShards {
			return fmt.Errorf("--shard %q is not a part of a whole: write 1/3, 2/3 or 3/3, with at most %d parts", shard, maxShards)
		}
	}
	given := m.Kubernetes
	m.Kubernetes = nil
	for _, text := range given {
		if o.Kubernetes, err = kubebin.ParseVersion(strings.TrimSpace(text)); err != nil {
			return fmt.Errorf("--kubernetes: %w", err)
		} else if !slices.Contains(m.Kubernetes, o.Kubernetes) {
			m.Kubernetes = append(m.Kubernetes, o.Kubernetes)
		}
	}
	if len(given) > 0 && (o.Static || o.Target.Kubeconfig != "") {
		return errors.New("--kubernetes is about the sandbox, so it does not go with --static or --kubeconfig")
	} else if m.Several() && (o.Keep || o.Cover != "") {
		return errors.New("--keep and --cover are about one rehearsal, so they do not go with --all-edges, --shard or several --kubernetes")
	}
	return nil
}

const maxShards = 1000

// olmFlag returns whether the user releases for OLM v1 too.
func olmFlag(cmd *cobra.Command) (isV1 func() bool) {
	version := choiceFlag(cmd, "olm", "", "with v1, what that `version` would refuse is an error and not a warning", "v0", "v1")
	return func() bool { return *version == "v1" }
}
