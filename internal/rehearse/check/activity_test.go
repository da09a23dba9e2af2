package check_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

func TestAtWork(t *testing.T) {
	const leases, waitsForLease = "leases.coordination.k8s.io", "the operator to take Lease lock"
	onLock := func(verb string, codes ...int) []record.Request {
		all := requests(verb, leases, "", codes...)
		for i := range all {
			all[i].Name = "lock"
		}
		return all
	}
	up := []record.Run{running()}
	for _, c := range []struct {
		name        string
		runs        []record.Run
		own, others []record.Request
		since       time.Time
		waiting     string
	}{
		{name: "not running", runs: []record.Run{exited(1)}, waiting: "the operator's container to run"},
		{name: "no election", runs: up, since: at(0)},
		{name: "only reads a lease", runs: up, own: onLock("get", 200), since: at(0)},
		{name: "standing by", runs: up, own: onLock("get", 200), others: onLock("update", 200), waiting: waitsForLease},
		{name: "may not create one", runs: up, own: requests("create", leases, "", 403), waiting: "the operator to create its Lease"},
		{name: "leading", runs: up, own: onLock("update", 409, 200, 200), since: at(2)},
		{name: "led before it exited", runs: []record.Run{exited(1), running()}, own: onLock("update", 200, 409), waiting: waitsForLease},
	} {
		t.Run(c.name, func(t *testing.T) {
			since, waiting := check.AtWork(&record.Activity{Requests: slices.Concat(c.own, c.others)}, subject(c.runs, c.own).Operator)
			if !since.Equal(c.since) || waiting != c.waiting {
				t.Errorf("got %s, %q", since, waiting)
			}
		})
	}
}

func TestWatches(t *testing.T) {
	op := record.Operator{Requests: slices.Concat(requests("watch", "pods", "", 200), requests("watch", "nodes", "", 403), requests("watch", "secrets", "", 200))}
	op.Requests[0].Namespace = "a"
	for _, c := range []struct {
		resource, namespace string
		want                bool
	}{{"pods", "a", true}, {"pods", "", true}, {"pods", "b", false}, {"nodes", "", false}, {"secrets", "b", true}} {
		if got := check.Watches(op, schema.GroupResource{Resource: c.resource}, c.namespace); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestASteadyErrorInTheLog(t *testing.T) {
	thrice := func(line string) []string { return []string{line, line, line} }
	for _, c := range []struct {
		name    string
		log     []string
		changed int
		want    string
	}{
		{name: "console", log: thrice(reconcilerError("a", `no Secret "x"`)), want: `no Secret "x"`},
		{name: "JSON", log: thrice(`{"level":"error","msg":"Reconciler error","reconciler kind":"Cache","name":"a","error":"no Secret"}`), want: "no Secret"},
		{name: "klog", log: thrice(`E0101 c.go:1] "Reconciler error" err="no Secret" controllerKind="Cache" name="a"`), want: "no Secret"},
		{name: "slog", log: thrice(`level=ERROR msg="Reconciler error" controllerKind=Cache Cache.name=b name=a err=broken`), want: "broken"},
		{name: "slog, another object", log: thrice(`level=ERROR msg="Reconciler error" controllerKind=Cache name=b err=broken`)},
		{name: "once", log: []string{reconcilerError("a", "no Secret")}},
		{name: "once, but terminal", log: []string{reconcilerError("a", "terminal error: size")}, want: "terminal error: size"},
		{name: "another object", log: thrice(reconcilerError("b", "no Secret"))},
		{name: "conflicts", log: thrice(reconcilerError("a", "the object has been modified"))},
		{name: "progress since", log: thrice(reconcilerError("a", "no Secret")), changed: 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			op, got := record.Operator{Runs: []record.Run{running(c.log...)}}, ""
			if _, steady := check.StandingError(op, "Cache", "a", at(c.changed)); steady {
				got = check.LastError(op, "Cache", "a")
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestUnanswered(t *testing.T) {
	refused := func(address string, times int) string {
		line := reconcilerError("db-0", "dial tcp "+address+":9999: connect: connection refused")
		return check.Unanswered(subject([]record.Run{running(slices.Repeat([]string{line}, times)...)}, nil).Operator, netip.MustParsePrefix("10.245.0.0/16").Contains)
	}
	if got := refused("10.245.0.6", 3); got != "dial tcp 10.245.0.6:9999: connect: connection refused" {
		t.Errorf("got %q", got)
	}
	if got := refused("10.245.0.6", 1) + refused("10.244.0.6", 3); got != "" {
		t.Errorf("one failure, or a real pod's, gives %q", got)
	}
}

func TestMissingAPI(t *testing.T) {
	const line = `{"error": "no matches for kind \"Issuer\" in version \"cert-manager.io/v1\""}`
	for _, c := range []struct {
		name   string
		run    record.Run
		api    string
		needed bool
	}{
		{"none", running("no matches for the selector"), "", false},
		{"probed for", running(line), "Issuer (cert-manager.io/v1)", false},
		{"last words", exited(1, line), "Issuer (cert-manager.io/v1)", true},
		{"watched", running("if kind is a CRD, it should be installed: unable to retrieve the complete list of server APIs: route.openshift.io/v1: not found"), "route.openshift.io/v1", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			if api, since := check.MissingAPI(record.Operator{Runs: []record.Run{c.run}}); api.String() != c.api || since.IsZero() == c.needed {
				t.Errorf("got %q, needed since %s", api, since)
			}
		})
	}
}
