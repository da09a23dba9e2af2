package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

// stageFlags are those of every command that rehearses a project.
func stageFlags(cmd *cobra.Command, options *rehearse.Options) {
	installFlags(cmd, options)
	cmd.Flags().IntVar(&options.Lanes, "lanes", 0, "the most sandboxes to run side by side (default: as many as the cores and the free memory allow)")
	isolationFlag(cmd, &options.Isolation)
}

// formFlags say what the new release is, where that is not the project alone.
func formFlags(cmd *cobra.Command, options *rehearse.Options) {
	flags := cmd.Flags()
	flags.StringVar(&options.BundleSource, "bundle", "", "the new release as a `bundle`'s directory or image, in place of a project")
	flags.StringVar(&options.ChartSource, "chart", "", "the new release's `chart`: a directory, an archive or an oci:// reference; with --image-archive, no source is read")
	flags.StringVar(&options.ManifestsSource, "manifests", "", "the new release as a `file` of plain manifests, in place of a project")
	flags.StringArrayVar(&options.Values, "values", nil, "a `file` of values for the chart; may be repeated")
	flags.StringArrayVar(&options.Set, "set", nil, "a value for the chart, as `key=value`; may be repeated")
}

// installFlags are those of every command that installs a project in a sandbox.
func installFlags(cmd *cobra.Command, options *rehearse.Options) {
	flags := cmd.Flags()
	flags.BoolVar(&options.Online, "online", false, "pull the images that pods ask for, and fetch what a bundle, a catalog or a chart names, from any host")
	flags.StringArrayVar(&options.From, "from", nil, "an earlier `release`: a git ref, a project, a bundle or catalog as a directory or an image, a chart, or a file of manifests; repeat it, oldest first, for a chain")
	flags.StringArrayVar(&options.Archives, "image-archive", nil, "a tar `file` with an image that should really run; may be repeated")
	flags.StringArrayVar(&options.Pulls, "pull-image", nil, "an operand's `image` that should really run, from the store or its registry; may be repeated")
	flags.StringArrayVar(&options.Dependencies, "dependency", nil, "a bundle or catalog, as a directory or an image, that is a `source` of operators which this one depends on; may be repeated")
	flags.StringSliceVar(&options.InstallModes, "install-mode", nil, "the install `modes` to try, with commas (default: install.mode in slipway.yaml, else each that the bundle supports)")
	_ = cmd.RegisterFlagCompletionFunc("install-mode", cobra.FixedCompletions(project.InstallModes, cobra.ShellCompDirectiveNoFileComp))
	flags.DurationVar(&options.Timeout, "timeout", rehearse.DefaultTimeout, "the most time for the stages in the cluster, 30m with --kubeconfig; compiling does not count")
	profileFlag(cmd, &options.Profile, "install.profile in slipway.yaml, else kubernetes")
}

// olmFlag returns the versions of OLM that the user names, or nil.
func olmFlag(cmd *cobra.Command) (versions func() []plan.Via) {
	names := choicesFlag(cmd, "olm", "the `versions` of OLM to rehearse under, with commas (default v0)", "v0", "v1")
	return func() (ways []plan.Via) {
		for _, name := range *names {
			ways = append(ways, map[string]plan.Via{"v0": plan.OLM, "v1": plan.OLMv1}[name])
		}
		return ways
	}
}

// checkVia refuses the flags that none of the ways which the user has named gives a meaning to.
func checkVia(flags *pflag.FlagSet, ways []plan.Via) error {
	if len(ways) == 0 {
		return nil
	}
	named := flags.Lookup("via").Value.String()
	for _, needs := range []struct {
		way   string
		isMet bool
		flags []string
	}{
		{"OLM", slices.ContainsFunc(ways, plan.Via.HasBundle), []string{"bundle", "olm", "all-edges"}},
		{"OLM v0", slices.Contains(ways, plan.OLM), []string{"install-mode", "dependency", "kubeconfig"}},
		{"Helm", slices.Contains(ways, plan.Helm), []string{"chart", "values", "set"}},
		{"plain manifests", slices.Contains(ways, plan.Manifests), []string{"manifests"}},
	} {
		if i := slices.IndexFunc(needs.flags, flags.Changed); i >= 0 && !needs.isMet {
			return fmt.Errorf("--%s needs %s, so it does not go with --via %s", needs.flags[i], needs.way, named)
		}
	}
	if flags.Changed("kubeconfig") && len(ways) > 1 {
		return errors.New("--kubeconfig rehearses only under OLM v0, so it does not go with --via " + named)
	}
	return nil
}

// checkRehearseFlags refuses values and combinations that cannot be meant, and completes the options.
func checkRehearseFlags(flags *pflag.FlagSet, o *rehearse.Options) error {
	if err := refuseEmpty(flags, "version", "bundle", "chart", "manifests", "kubeconfig", "context", "registry", "cover"); err != nil {
		return err
	}
	if o.ChartSource+o.ManifestsSource != "" && o.Target.Kubeconfig != "" {
		return errors.New("--kubeconfig rehearses only under OLM, so it does not go with --chart or --manifests")
	}
	for _, mode := range o.InstallModes {
		if !slices.Contains(project.InstallModes, mode) {
			return fmt.Errorf("--install-mode %q is not an install mode: choose from %s", mode, strings.Join(project.InstallModes, ", "))
		}
	}
	if err := checkTimeout(o.Timeout); err != nil {
		return err
	}
	if flags.Changed("lanes") && o.Lanes < 1 {
		return fmt.Errorf("--lanes %d would run nothing: give 1 or more", o.Lanes)
	}
	for _, image := range o.Pulls {
		if _, err := name.ParseReference(image); err != nil {
			return fmt.Errorf("--pull-image %q is not an image, such as docker.io/library/memcached:1.6", image)
		}
	}
	if o.Cover != "" && (o.Static || o.Keep || o.BundleSource+o.ManifestsSource != "" || o.Target.Kubeconfig != "") {
		return errors.New("--cover builds the manager and sees it end in a sandbox, so it does not go with --static, --keep, --bundle, --manifests or --kubeconfig")
	} else if err := refuseDirectory("cover", o.Cover, "cover.out"); err != nil {
		return err
	}
	if o.Static && (o.Keep || o.Target.Kubeconfig != "") {
		return errors.New("--static starts nothing, so it does not go with --keep or --kubeconfig")
	}
	if flags.Changed("emit-job") {
		return checkRegistry(o, "--emit-job")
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
	if !flags.Changed("timeout") {
		o.Timeout = rehearse.DefaultClusterTimeout
	}
	return checkRegistry(o, "--kubeconfig")
}

func checkRegistry(o *rehearse.Options, neededBy string) error {
	if o.Registry == "" {
		return errors.New(neededBy + " needs --registry, a place for images that the cluster can pull from")
	}
	o.Registry = strings.TrimSuffix(o.Registry, "/")
	host, _, _ := strings.Cut(o.Registry, "/")
	// With no host, the images would go to Docker Hub.
	if _, err := name.NewRepository(o.Registry + "/operator"); err != nil || !strings.ContainsAny(host, ".:") {
		return fmt.Errorf("--registry %q is not a registry with an optional path, such as quay.io/acme or localhost:5000", o.Registry)
	}
	return nil
}

// parseShard reads --shard. In a pod of an Indexed Job, the part may be that pod's.
func parseShard(text string) (shard, shards int, err error) {
	part, parts, _ := strings.Cut(text, "/")
	shard, _ = strconv.Atoi(part) // what is no number is 0
	if index, err := strconv.Atoi(os.Getenv("JOB_COMPLETION_INDEX")); err == nil && part == rehearse.ShardOfJob {
		shard = index + 1
	}
	if shards, _ = strconv.Atoi(parts); shard < 1 || shard > shards || shards > report.MaxShards {
		return 0, 0, fmt.Errorf("--shard %q is not a part of a whole: write 1/3, 2/3 or 3/3, with at most %d parts", text, report.MaxShards)
	}
	return shard, shards, nil
}

// checkMatrix completes the matrix, and the options if that has one Kubernetes.
func checkMatrix(flags *pflag.FlagSet, shard string, m *rehearse.Matrix, o *rehearse.Options) (err error) {
	if flags.Changed("shard") {
		if m.Shard, m.Shards, err = parseShard(shard); err != nil {
			return err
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
