package plan

import (
	"fmt"
	"slices"
	"testing"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/catalog"
)

func TestPathsIntoARelease(t *testing.T) {
	for name, c := range map[string]struct {
		edges map[uint64]catalog.Entry
		want  []string
	}{
		"a plain chain":            {nil, []string{"[4]", "[1 2 3 4]"}},
		"a range":                  {map[uint64]catalog.Entry{5: {Replaces: "4", SkipRange: ">=0.0.3 <0.0.5"}}, []string{"[4]", "[3]", "[1 2 3]"}},
		"a range over all":         {map[uint64]catalog.Entry{5: {Replaces: "4", SkipRange: "<0.0.5"}}, []string{"[4]", "[3]", "[2]", "[1]"}},
		"a skip on the way":        {map[uint64]catalog.Entry{3: {Replaces: "1", Skips: []string{"2"}}}, []string{"[4]", "[1 3 4]"}},
		"the highest is left out":  {map[uint64]catalog.Entry{5: {Replaces: "3"}}, []string{"[4]", "[3]", "[1 2 3]"}},
		"the oldest is stranded":   {map[uint64]catalog.Entry{2: {}}, []string{"[4]", "[2 3 4]"}},
		"a cycle is not a way out": {map[uint64]catalog.Entry{5: {Replaces: "4"}, 4: {}, 1: {Replaces: "3"}}, []string{"[4]"}},
	} {
		var all []origin
		for n := uint64(1); n <= 5; n++ {
			entry, ok := c.edges[n]
			if !ok {
				entry.Replaces = fmt.Sprint(n - 1)
			}
			entry.Name = fmt.Sprint(n)
			all = append(all, origin{Entry: entry, version: semver.Version{Patch: n}, source: entry.Name})
		}
		var got []string
		for _, path := range pathsTo(all[4], all[:4]) {
			got = append(got, fmt.Sprint(path.From))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
