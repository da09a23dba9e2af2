package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// Deep says how much of the plan of deep trials was covered. The plan grows as trials show further writes to strike at.
type Deep struct {
	Seed    uint64 `json:"seed"`
	Ran     int    `json:"ran"`
	Planned int    `json:"planned"`
	// Resumed counts those that had run before an interruption.
	Resumed int `json:"resumed,omitempty"`
	// MedianSeconds is the time of the middle trial.
	MedianSeconds float64 `json:"medianSeconds"`
	// Shard, from 1, is which of Shards parts of the plan this is.
	Shard  int `json:"shard,omitempty"`
	Shards int `json:"shards,omitempty"`
	// Failures are the trials behind the findings, and IgnoredFields all those that change nothing.
	Failures      []record.FailedTrial `json:"failures,omitempty"`
	IgnoredFields []string             `json:"ignoredFields,omitempty"`
}

func (d *Deep) lines() (lines []string) {
	if d == nil || d.Planned == 0 {
		return nil
	}
	prefix := "deep: "
	if d.Shards > 0 {
		prefix = fmt.Sprintf("deep, shard %d of %d: ", d.Shard, d.Shards)
	}
	if d.Resumed > 0 {
		lines = append(lines, prefix+"resumed a campaign that was interrupted after "+plural(d.Resumed, "trial"))
	}
	if d.Ran < d.Planned {
		return append(lines, fmt.Sprintf("%s%d of the %d trials planned so far ran within the budget, with seed %d; a higher --budget runs more", prefix, d.Ran, d.Planned, d.Seed))
	}
	return append(lines, prefix+"ran all of the plan, which has "+plural(d.Ran, "trial"))
}

// shownFields is how many fields that change nothing are named.
const shownFields = 20

// IgnoredFields returns the one finding for some fields that change nothing, which are sorted.
func IgnoredFields(fields []string) []finding.Finding {
	if len(fields) == 0 {
		return nil
	}
	f := finding.New(finding.Warning, finding.IgnoredField, "setting %s changes no object and no status", fields[0])
	if len(fields) > 1 {
		f.Message += fmt.Sprintf("; the same goes for %d more", len(fields)-1)
	}
	return []finding.Finding{f.WithEvidence(fields[1:min(len(fields), shownFields)]...).
		WithFix("use the field, or remove it; one that needs another field, or reaches only the application, is no fault")}
}

// timeline returns the trial behind a finding, or nil.
func (d *Deep) timeline(f finding.Finding) *record.FailedTrial {
	if d == nil {
		return nil
	}
	if i := slices.IndexFunc(d.Failures, func(t record.FailedTrial) bool { return t.Rule == f.Rule && t.Message == f.Message }); i >= 0 {
		return &d.Failures[i]
	}
	return nil
}

func (r *Report) isShard() bool { return r.Deep != nil && r.Deep.Shards > 0 }

// isShardBeside reports whether two reports are shards of one campaign.
func (r *Report) isShardBeside(other *Report) bool {
	return r.isShard() && other.isShard() && r.Name() == other.Name() && r.Deep.Seed == other.Deep.Seed && r.Deep.Shards == other.Deep.Shards
}

func (r *Report) shardName(shard int) string {
	return fmt.Sprintf("shard %d of %d of %s", shard, r.Deep.Shards, r.Name())
}

// joinShards puts one run in place of each campaign that has all its shards. It names those that the others lack.
func (m *Matrix) joinShards() (missing []string) {
	var runs []Run
	for rest := m.Runs; len(rest) > 0; {
		first := rest[0]
		if !first.isShard() {
			runs, rest = append(runs, first), rest[1:]
			continue
		}
		var shards, others []Run
		for _, run := range rest {
			if run.isShardBeside(first.Report) {
				shards = append(shards, run)
			} else {
				others = append(others, run)
			}
		}
		rest = others
		slices.SortFunc(shards, func(a, b Run) int { return a.Deep.Shard - b.Deep.Shard })
		if len(shards) == first.Deep.Shards {
			whole := wholeOf(shards)
			runs = append(runs, Run{whole.Name(), whole})
			continue
		}
		runs = append(runs, shards...)
		for n := 1; n <= first.Deep.Shards; n++ {
			if !slices.ContainsFunc(shards, func(run Run) bool { return run.Deep.Shard == n }) {
				missing = append(missing, first.shardName(n))
			}
		}
	}
	m.Runs = append([]Run{}, runs...)
	return missing
}

// wholeOf returns the report that one run would have given in place of all the shards, which are in order.
func wholeOf(shards []Run) *Report {
	whole := shards[0].Clone()
	whole.Findings, whole.Deep = []finding.Finding{}, &Deep{Seed: shards[0].Deep.Seed, MedianSeconds: shards[0].Deep.MedianSeconds}
	earliest := map[string]string{}
	for _, shard := range shards {
		for _, t := range shard.Deep.Failures {
			earliest[t.Cause] = min(t.Order, cmp.Or(earliest[t.Cause], t.Order))
		}
		whole.Deep.IgnoredFields = append(whole.Deep.IgnoredFields, shard.Deep.IgnoredFields...)
	}
	whole.Deep.IgnoredFields = slices.Compact(slices.Sorted(slices.Values(whole.Deep.IgnoredFields)))
	for i, shard := range shards {
		whole.Deep.Ran += shard.Deep.Ran
		whole.Deep.Planned += shard.Deep.Planned
		whole.takeFindings(shard.Report, earliest)
		if whole.Reason == "" && shard.Reason != "" {
			whole.Reason, whole.Next = shard.Reason, shard.Next
		}
		if i == 0 {
			continue
		}
		whole.Stages = append(whole.Stages, slices.DeleteFunc(slices.Clone(shard.Stages), func(s Stage) bool { return s.Name != StageDeep })...)
		whole.Skipped = append(whole.Skipped, slices.DeleteFunc(slices.Clone(shard.Skipped), func(c Check) bool {
			return c.Check != StageDeep || slices.Contains(whole.Skipped, c)
		})...)
		whole.Seconds = max(whole.Seconds, shard.Seconds)
	}
	whole.Conclude()
	return whole
}

// takeFindings adds those of a shard. Of the trials with one cause, only that with the earliest order counts.
func (r *Report) takeFindings(shard *Report, earliest map[string]string) {
	for _, f := range shard.Findings {
		t := shard.Deep.timeline(f)
		switch {
		case t != nil && earliest[t.Cause] != t.Order:
			continue
		case t != nil:
			earliest[t.Cause] = "" // every shard runs the sample itself, and so may have this very trial
			r.Deep.Failures = append(r.Deep.Failures, *t)
		case f.Rule == finding.IgnoredField && len(r.Deep.IgnoredFields) > 0:
			all := IgnoredFields(r.Deep.IgnoredFields)[0]
			f.Message, f.Evidence = all.Message, all.Evidence
		case f.Stage != StageDeep && shard.Deep.Shard > 1:
			continue // the first shard has read the same files
		}
		r.Add(f.Stage, f)
	}
}
