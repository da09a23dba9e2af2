package proc

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// usages are what package flag and pflag print for a manager's flags.
func usages() []string {
	var text strings.Builder
	flags := flag.NewFlagSet("manager", flag.ContinueOnError)
	flags.SetOutput(&text)
	flags.String("metrics-bind-address", "0", "where to serve\n-metrics, or 0")
	flags.String("health-probe-bind-address", ":8081", "the probes (default is fine)")
	flags.Int("webhook-port", 9443, "")
	flags.String("webhook-host", "", "")
	flags.Bool("leader-elect", false, "")
	flags.String("database-address", "db:5432", "")
	flags.PrintDefaults()
	posix := pflag.NewFlagSet("manager", pflag.ContinueOnError)
	posix.AddGoFlagSet(flags)
	return []string{text.String(), posix.FlagUsages()}
}

func TestAdapt(t *testing.T) {
	for _, usage := range usages() {
		args := []string{"--leader-elect", "serve", "--metrics-bind-address", ":8443"}
		a, err := parseUsage(usage).Adapt(args, func(port int) (int, error) { return port + 10000, nil })
		want := []string{"--health-probe-bind-address=127.0.0.1:18081", "--leader-elect=false", "--metrics-bind-address=127.0.0.1:18443", "--webhook-host=127.0.0.1", "--webhook-port=19443"}
		if err != nil || !slices.Equal(a.Args, want) || !a.Unelected || !maps.Equal(a.Ports, map[int]int{8081: 18081, 8443: 18443, 9443: 19443}) {
			t.Errorf("got %+v, %v from\n%s", a, err, usage)
		}
		if port := WebhookPort(a.Before([]string{"manager", "--webhook-port", "7000"})); port != 7000 {
			t.Errorf("the user's own flag should win, but the port is %d", port)
		}
	}
}

func FuzzParseUsage(f *testing.F) {
	for _, usage := range usages() {
		f.Add(usage)
	}
	f.Fuzz(func(t *testing.T, usage string) {
		flags := parseUsage(usage)
		a, _ := flags.Adapt(nil, func(port int) (int, error) { return port, nil })
		for _, arg := range a.Args {
			name, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
			if _, ok := flags[name]; !ok {
				t.Errorf("%q is no flag of the program", arg)
			}
		}
	})
}
