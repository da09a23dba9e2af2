package report

import (
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

func TestShardsAreJoinedByCause(t *testing.T) {
	shard := func(n int, message, order string, ignored ...string) Run {
		r := New()
		r.Package, r.Deep = "demo", &Deep{Shard: n, Shards: 2, Ran: 3, Planned: 4, IgnoredFields: ignored}
		r.Deep.Failures = []record.FailedTrial{{Rule: finding.Drift, Message: message, Cause: "one", Order: order}}
		r.Add(StageDeep, append(IgnoredFields(ignored), finding.New(finding.Error, finding.Drift, "%s", message))...)
		r.Conclude()
		return Run{r.shardName(n), r}
	}
	m := &Matrix{Runs: []Run{shard(2, "the likelier trial", "01", "b"), shard(1, "another", "02", "a")}}
	if missing := m.joinShards(); len(missing) > 0 || len(m.Runs) != 1 {
		t.Fatalf("%v are missing from %v", missing, m.Runs)
	}
	whole := m.Runs[0]
	if len(whole.Findings) != 2 || whole.Findings[0].Message != "the likelier trial" || whole.Findings[1].Evidence != "b" || whole.Deep.Ran != 6 || whole.Verdict != Fail {
		t.Errorf("got %+v", whole.Report)
	}
	half := &Matrix{Runs: []Run{shard(2, "alone", "01")}}
	if missing := half.joinShards(); len(missing) != 1 || missing[0] != "shard 1 of 2 of demo" {
		t.Errorf("missing: %v", missing)
	}
}
