package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/deep"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// deepFlags ask for a campaign of deep trials, or for one of its trials again.
type deepFlags struct {
	isSet  bool
	budget time.Duration
	seed   uint64
	replay string
	// jobFile is for a Job of so many shards.
	jobFile string
	shards  int
}

func (f *deepFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.isSet, "deep", false, "also edit specs, disturb operands, crash the operator and fail its requests")
	flags.DurationVar(&f.budget, "budget", 5*time.Minute, "with --deep, the time after which no further trial begins")
	flags.Uint64Var(&f.seed, "seed", 1, "with --deep, the `number` that orders trials which are equally likely to show a fault")
	flags.StringVar(&f.replay, "replay", "", "run only the deep trial in this `file`, which a finding has named")
	flags.StringVar(&f.jobFile, "emit-job", "", "with --deep, run nothing: push an image to --registry, and write a Kubernetes Job that runs the trials to this `file`")
	flags.IntVar(&f.shards, "shards", 4, "with --emit-job, the `number` of pods that share the trials")
}

func (f *deepFlags) check(flags *pflag.FlagSet) error {
	switch {
	case !f.isSet && (flags.Changed("budget") || flags.Changed("seed")):
		return errors.New("--budget and --seed need --deep")
	case !f.isSet && flags.Changed("emit-job"):
		return errors.New("--emit-job needs --deep")
	case flags.Changed("shards") && !flags.Changed("emit-job"):
		return errors.New("--shards needs --emit-job; to run one part here, pass --shard, as in --shard 1/4")
	case f.shards < 1 || f.shards > report.MaxShards:
		return fmt.Errorf("--shards %d is not between 1 and %d", f.shards, report.MaxShards)
	case f.budget <= 0:
		return fmt.Errorf("--budget %s leaves no time: give one such as 5m", f.budget)
	case !f.isSet && f.replay == "":
		return refuseEmpty(flags, "replay")
	}
	for _, name := range []string{"static", "keep", "kubeconfig", "cover", "all-edges"} {
		if flags.Changed(name) {
			return fmt.Errorf("the deep trials do not go with --%s", name)
		}
	}
	for _, rule := range []struct {
		flag, why string
		others    []string
	}{
		{"replay", "runs one trial", []string{"shard", "emit-job"}},
		{"emit-job", "packs only the new release, and writes no report", []string{"from", "dependency", "kubernetes", "shard", "format", "html"}},
	} {
		if i := slices.IndexFunc(rule.others, flags.Changed); i >= 0 && flags.Changed(rule.flag) {
			return fmt.Errorf("--%s %s, so it does not go with --%s", rule.flag, rule.why, rule.others[i])
		}
	}
	return cmp.Or(refuseEmpty(flags, "emit-job"), refuseDirectory("emit-job", f.jobFile, "job.yaml"))
}

// options returns nil if no deep trial is asked for.
// With one Kubernetes, the shards are those of the campaign, and no longer the matrix's.
func (f *deepFlags) options(m *rehearse.Matrix) (o *deep.Options, err error) {
	if f.isSet || f.replay != "" {
		o = &deep.Options{Budget: f.budget, Seed: f.seed}
	}
	if f.isSet && len(m.Kubernetes) < 2 {
		o.Shard, o.Shards, m.Shard, m.Shards = m.Shard, m.Shards, 0, 0
	}
	if f.replay != "" {
		o.Only, err = deep.Load(f.replay)
	}
	return o, err
}

// emitJob writes the Job, and says how to run it.
func (f *deepFlags) emitJob(ctx context.Context, s streams, options rehearse.Options) error {
	job, err := rehearse.EmitJob(ctx, options, f.shards)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(f.jobFile, job.Manifests, 0o600); err != nil {
		return err
	}
	pods := "Its pods need no privileges, and run the manager as a plain process. With --isolation namespaces they are privileged, and run it as a container."
	if job.IsPrivileged {
		pods = "Its pods are privileged, so that each can make namespaces."
	}
	_, err = fmt.Fprintf(s.Out, `pushed %s
wrote %s, with Job %s and a Secret that has the samples and the settings
%[4]s
Apply it, and once its pods have ended, join their reports:
  for pod in $(kubectl get pods -l job-name=%[3]s -o name); do kubectl logs "$pod" > "${pod#pod/}.json"; done
  slipway report merge %[3]s-*.json
`, job.Image, f.jobFile, job.Name, pods)
	return err
}
