package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

// testFlags are for slipway's own tests, and are no promise to users. CONTRIBUTING.md describes them.
var testFlags = []string{saveRecordFlag, replayFlag}

const (
	saveRecordFlag = "save-record"
	replayFlag     = "judge-record"
)

func newRehearseCommand(s streams) *cobra.Command {
	options := rehearse.Options{Options: plan.Options{Dir: "."}}
	var version, shard string
	var failOn *string
	var via *[]string
	var forms reportFlags
	var matrix rehearse.Matrix
	var remote remoteFlags
	var deeper deepFlags
	var isQuiet bool
	var olmVersions func() []plan.Via
	cmd := &cobra.Command{
		Use:   "rehearse [DIR]",
		Short: "Install, upgrade and uninstall an operator in a throw-away cluster",
		Long: `Rehearse builds the operator in DIR and its previous release, and starts a private
Kubernetes. It installs the previous release, creates the samples, upgrades, and uninstalls.
Beside that, it installs the new release on its own. It does all this in every way that the
project ships: under OLM, with Helm, and from plain manifests. It writes nothing into DIR.

With --bundle, --chart or --manifests it needs no source. With --kubeconfig it uses that cluster and
its OLM, in namespaces of its own, and removes what it made.

Progress goes to stderr and the result to stdout.

` + exitCodesHelp,
		Example: `  # Upgrade from the last release to the files on disk
  slipway rehearse

  # Check uncommitted changes against the last commit
  slipway rehearse --from HEAD

  # Try only the chart, with values of your own
  slipway rehearse --via helm --values production.yaml --set webhook.enabled=true

  # Try the bundle under both versions of OLM
  slipway rehearse --olm v0,v1

  # Also edit specs, delete operands and crash the operator, for ten minutes
  slipway rehearse --deep --budget 10m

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
			for _, way := range *via {
				options.Ways = append(options.Ways, plan.Via(way))
			}
			if err := checkVia(cmd.Flags(), options.Ways); err != nil {
				return err
			}
			if err := checkRehearseFlags(cmd.Flags(), &options); err != nil {
				return err
			}
			if err := errors.Join(forms.check(cmd), checkMatrix(cmd.Flags(), shard, &matrix, &options)); err != nil {
				return err
			}
			if err := deeper.check(cmd.Flags()); err != nil {
				return err
			}
			if err := s.do(func(*progress) (err error) {
				options.Deep, err = deeper.options(&matrix)
				return err
			}); err != nil {
				return err
			}
			options.OLMVersions, options.FailOnWarning, options.LookUpImages = olmVersions(), *failOn == "warning", options.Online

			if cmd.Flags().Changed("kubeconfig") {
				// Ctrl-C also ends the rest of a pipeline, and a broken pipe must not cut the clean-up short.
				signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			}
			showOn := func(p *progress) {
				options.Remote = remote.noting(p)
				options.Builder.Base = options.Remote.Base
				options.Progress = p
			}
			if deeper.jobFile != "" {
				return s.do(func(p *progress) error {
					showOn(p)
					return deeper.emitJob(cmd.Context(), s, options)
				})
			}
			progressTo := s.Err
			if isQuiet {
				progressTo = io.Discard
			}
			progress := newProgress(progressTo)
			showOn(progress)
			options.Foreseen = func(findings []finding.Finding) {
				for _, f := range findings {
					line, _, _ := strings.Cut(f.Message, "\n")
					fmt.Fprintf(progress.above(progressTo), "   %s: %s\n", f.Severity, report.Printable(line))
				}
			}
			if matrix.Several() {
				all := rehearse.RunMatrix(cmd.Context(), options, matrix, func(name string) { fmt.Fprintln(progress.above(progressTo), "==", report.Printable(name)) })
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
	formFlags(cmd, &options)
	via = choicesFlag(cmd, "via", "the `ways` to install, with commas (default: each in which the project ships)", project.Ways...)
	olmVersions = olmFlag(cmd)
	flags.StringVar(&options.Target.Kubeconfig, "kubeconfig", "", "use the cluster of this `file` in place of a sandbox; KUBECONFIG is never used")
	flags.StringVar(&options.Target.Context, "context", "", "that file's `context`")
	flags.StringVar(&options.Registry, "registry", "", "with --kubeconfig or --emit-job, the `prefix` to push images under, such as quay.io/acme")
	remote.add(flags)
	stageFlags(cmd, &options)
	flags.BoolVar(&options.Static, "static", false, "check only what the files show, and start nothing")
	failOn = choiceFlag(cmd, "fail-on", "", "the least `severity` that fails the release", "error", "warning")
	forms.add(cmd)
	deeper.add(flags)
	flags.BoolVar(&isQuiet, "quiet", false, "show no progress, so that the result is all that is printed")
	flags.BoolVar(&options.Suggest, "suggest", false, "print the settings that would take the rehearsal further")
	flags.StringVar(&options.Cover, "cover", "", "measure how much of the manager's code runs, and write Go's profile to this `file`")
	flags.BoolVar(&matrix.AllEdges, "all-edges", false, "rehearse each upgrade edge into the new release, and the path from the oldest one")
	flags.StringSliceVar(&matrix.Kubernetes, "kubernetes", nil, "the `versions` of Kubernetes, with commas, each compiled on first use (default "+kubebin.Version+")")
	flags.StringVar(&shard, "shard", "", "run only this `part` of those rehearsals, or of the deep trials, such as 2/3")
	flags.BoolVar(&options.Keep, "keep", false, "leave the sandbox up, and print its kubeconfig")
	flags.StringVar(&options.SaveRecord, saveRecordFlag, "", "write what the trials saw to this `file`")
	flags.StringVar(&options.Replay, replayFlag, "", "judge the record in this `file`, and run nothing")
	for _, name := range testFlags {
		flags.Lookup(name).Hidden = true
	}
	return cmd
}
