package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/rehearse/deep"
)

// deepFlags ask for a campaign of deep trials, or for one of its trials again.
type deepFlags struct {
	isSet  bool
	budget time.Duration
	seed   uint64
	replay string
}

func (f *deepFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.isSet, "deep", false, "also edit specs, disturb operands, crash the operator and fail its requests")
	flags.DurationVar(&f.budget, "budget", 5*time.Minute, "with --deep, the time after which no further trial begins")
	flags.Uint64Var(&f.seed, "seed", 1, "with --deep, the `number` that orders trials which are equally likely to show a fault")
	flags.StringVar(&f.replay, "replay", "", "run only the deep trial in this `file`, which a finding has named")
}

func (f *deepFlags) check(flags *pflag.FlagSet) error {
	switch {
	case !f.isSet && (flags.Changed("budget") || flags.Changed("seed")):
		return errors.New("--budget and --seed need --deep")
	case f.budget <= 0:
		return fmt.Errorf("--budget %s leaves no time: give one such as 5m", f.budget)
	case !f.isSet && f.replay == "":
		return refuseEmpty(flags, "replay")
	}
	for _, name := range []string{"static", "keep", "kubeconfig", "cover", "all-edges", "shard"} {
		if flags.Changed(name) {
			return fmt.Errorf("the deep trials do not go with --%s", name)
		}
	}
	if f.replay != "" && flags.Changed("from") {
		return errors.New("--replay installs only the new release, so it does not go with --from")
	}
	if flags.Lookup("isolation").Value.String() == "none" {
		return errors.New("the deep trials need a sandbox with namespaces, so they do not go with --isolation none")
	}
	return nil
}

// options returns nil if no deep trial is asked for.
func (f *deepFlags) options() (o *deep.Options, err error) {
	if f.isSet || f.replay != "" {
		o = &deep.Options{Budget: f.budget, Seed: f.seed}
	}
	if f.replay != "" {
		o.Only, err = deep.Load(f.replay)
	}
	return o, err
}
