package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

// scenario is a change to the example since its last commit, and what a rehearsal must make of it.
type scenario struct {
	name string
	// long is set for one that only .ci/long runs in a sandbox.
	long   bool
	before func(testenv.Dir)
	change func(testenv.Dir)
	args   []string
	check  func(result)
}

func (s scenario) run(t *testing.T, base func(testing.TB) testenv.Dir, args ...string) {
	t.Parallel()
	project := base(t)
	if s.before != nil {
		s.before(project)
	}
	project.Commit()
	if s.change != nil {
		s.change(project)
	}
	s.check(rehearsal(t, project.Path, slices.Concat([]string{"--from", "HEAD"}, s.args, args)...))
}

// play rehearses each scenario, and skips the long ones unless they are asked for.
func play(t *testing.T, base func(testing.TB) testenv.Dir, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			if s.long {
				testenv.Long(t)
			}
			s.run(t, base)
		})
	}
}

// playOrReplay is play, but judges a long scenario from the record of a real run in place of skipping it.
// With -update, a long run writes that record.
func playOrReplay(t *testing.T, base func(testing.TB) testenv.Dir, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			record := recordOf(t)
			switch {
			case !s.long:
				s.run(t, base)
			case !testenv.IsLong():
				if _, err := os.Stat(record); err != nil {
					t.Fatalf("there is no record of it: run .ci/records '%s'", regexp.QuoteMeta(t.Name()))
				}
				s.run(t, base, "--judge-record", record)
			case *update:
				s.run(t, base, "--save-record", record)
			default:
				testenv.Long(t)
				s.run(t, base)
			}
		})
	}
}

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

// recordOf names the file for a scenario's record.
func recordOf(t *testing.T) string {
	test, name, _ := strings.Cut(t.Name(), "/")
	name = strings.Trim(notInFileName.ReplaceAllString(strings.ToLower(name), "-"), "-")
	return filepath.Join(testenv.Root(t), "e2e", "testdata", "records", strings.TrimPrefix(test, "Test"), name+".json.zst")
}

// allLong marks scenarios as long.
func allLong(scenarios []scenario) []scenario {
	for i := range scenarios {
		scenarios[i].long = true
	}
	return scenarios
}
