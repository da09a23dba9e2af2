package check_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

func TestHotLoop(t *testing.T) {
	key := record.Key{GroupResource: schema.ParseGroupResource("caches.example.com"), Name: "a"}
	for _, c := range []struct {
		name           string
		pause          time.Duration
		writes, change bool
		want           bool
	}{
		{"ten changes a second", 100 * time.Millisecond, true, true, true},
		{"a refresh every second", time.Second, true, true, false},
		{"writes that change nothing", 100 * time.Millisecond, true, false, false},
		{"someone else's changes", 100 * time.Millisecond, false, true, false},
	} {
		var op record.Operator
		var object record.Object
		for now := at(0); now.Before(at(30)); now = now.Add(c.pause) {
			if c.writes {
				op.Requests = append(op.Requests, record.Request{At: now, Verb: "patch", Code: 200, Key: key})
			}
			if c.change {
				object.Changes = append(object.Changes, now)
			}
		}
		if _, got := check.HotLoop(&record.Activity{Objects: map[record.Key]record.Object{key: object}}, op, at(30)); got != c.want {
			t.Errorf("%s: hot is %v", c.name, got)
		}
	}
}

func TestWatchScope(t *testing.T) {
	const own = "caches.example.com"
	for _, c := range []struct {
		watched, targets []string
		want             finding.Severity
	}{
		{[]string{""}, nil, ""},
		{[]string{"a", "b"}, []string{"a", "b"}, ""},
		{[]string{"home", "a"}, []string{"a"}, ""},
		{[]string{""}, []string{"a"}, finding.Warning},
		{[]string{"home"}, nil, finding.Error},
		{[]string{"b"}, []string{"a", "b"}, finding.Error},
	} {
		watches := requests("watch", own, "", slices.Repeat([]int{200}, len(c.watched))...)
		for i, namespace := range c.watched {
			watches[i].Namespace = namespace
		}
		if got, _ := check.Scope(&record.Activity{}, subject([]record.Run{running()}, watches), []schema.GroupResource{schema.ParseGroupResource(own)}, c.targets); got.Severity != c.want {
			t.Errorf("watching %q for %q: %s", c.watched, c.targets, got)
		}
	}
}

func TestRemovedAPIs(t *testing.T) {
	budgets := func(verb, version string, count int) check.Subject {
		all := requests(verb, "poddisruptionbudgets.policy", "", slices.Repeat([]int{404}, count)...)
		for i := range all {
			all[i].URI = "/apis/policy/" + version + "/poddisruptionbudgets"
		}
		return subject([]record.Run{running()}, all)
	}
	wantVerdict(t, budgets("watch", "v1beta1", 8), "error: the operator uses poddisruptionbudgets (policy/v1beta1), which Kubernetes 1.25 removed", "policy/v1")
	wantVerdict(t, budgets("create", "v1beta1", 1), "warning: the operator uses poddisruptionbudgets (policy/v1beta1)", "policy/v1")
	wantVerdict(t, budgets("get", "v1beta1", 1), "", "")
	wantVerdict(t, budgets("delete", "v1beta1", 8), "", "")
	wantVerdict(t, budgets("get", "v1", 8), "", "")
}
