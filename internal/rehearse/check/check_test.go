package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

func at(second int) time.Time { return time.Unix(1000+int64(second), 0) }

func running(log ...string) record.Run {
	run := record.Run{Pod: "pod", Container: "manager", Started: at(0)}
	for _, text := range log {
		run.Log = append(run.Log, record.Line{At: at(2), Text: text})
	}
	return run
}

func exited(code int32, log ...string) record.Run {
	run := running(log...)
	run.Exit, run.Ended = &corev1.ContainerStateTerminated{ExitCode: code}, at(2)
	return run
}

// requests returns the same request, answered with the given codes a second apart.
func requests(verb, resource, message string, codes ...int) (all []record.Request) {
	for i, code := range codes {
		all = append(all, record.Request{
			At: at(i + 1), Pod: "pod", Account: "op", Verb: verb, Code: code, Message: message,
			Key: record.Key{GroupResource: schema.ParseGroupResource(resource)},
		})
	}
	return all
}

func reconcilerError(name, text string) string {
	return fmt.Sprintf(`ERROR	Reconciler error	{"controllerKind": "Cache", "Cache": {"name":%q}, "name": %[1]q, "error": %q}`, name, text)
}

func subject(runs []record.Run, requests []record.Request) check.Subject {
	pod := record.Pod{Pod: &corev1.Pod{Spec: corev1.PodSpec{InitContainers: []corev1.Container{{Name: "init"}}}}}
	return check.Subject{Operator: record.Operator{Pods: []record.Pod{pod}, Runs: runs, Requests: requests}, Locate: func(frame string) string {
		return map[string]string{"example.com/op/cache.go": "cache.go"}[frame]
	}}
}

// wantVerdict checks the faults of a subject, or its warnings if it has none, against the start of one finding.
func wantVerdict(t *testing.T, s check.Subject, want, fix string) {
	t.Helper()
	found := check.Faults(s)
	if len(found) == 0 {
		found = check.Warnings(s)
	}
	if want == "" && len(found) > 0 || want != "" && (len(found) != 1 || !strings.HasPrefix(found[0].String(), want) || !strings.Contains(found[0].Fix, fix)) {
		t.Errorf("got %#v, want %q with fix %q", found, want, fix)
	}
}

func TestPanicsAndExits(t *testing.T) {
	stopped, initRun, unstartable := exited(1, "panic: closing"), exited(0), exited(128)
	stopped.Ordered, initRun.Container, unstartable.Exit.Reason, unstartable.Exit.Message = true, "init", "StartError", "no /manager"
	for _, c := range []struct {
		name string
		runs []record.Run
		want string
	}{
		{"a log line that only looks like a panic", []record.Run{running("panic: is not allowed here")}, ""},
		{"told to stop", []record.Run{stopped, stopped}, ""},
		{"init container", []record.Run{initRun, initRun}, ""},
		{"one restart", []record.Run{exited(0), running()}, "warning: container manager exited once with code 0"},
		{"two exits", []record.Run{exited(0), exited(1)}, "error: container manager keeps exiting: code 1, 2s after it started"},
		{"no such program", []record.Run{unstartable, unstartable}, "error: container manager cannot start: no /manager"},
		{
			"fatal panic", []record.Run{exited(2, `panic: unknown mode "fast"`, "\truntime/panic.go:9", "\texample.com/op/cache.go:42 +0x1"), exited(2)},
			`cache.go:42: error: the operator panics: unknown mode "fast" [panic]`,
		},
		{
			"recovered panic", []record.Run{running(`ERROR	Observed a panic	{"controllerKind": "Cache", "name": "a", "panic": "nil map", "stacktrace": "f()\n\texample.com/op/cache.go:7 +0x1"}`)},
			"cache.go:7: error: the operator panics while reconciling Cache a: nil map [panic]",
		},
		{"older client-go", []record.Run{running(`E0101 runtime.go:79] Observed a panic: "nil map" (nil map)`)}, "error: the operator panics: nil map [panic]"},
		{"webhook", []record.Run{running("2026/01/01 http: panic serving 127.0.0.1:1: nil map")}, "error: the operator panics: nil map [panic]"},
	} {
		t.Run(c.name, func(t *testing.T) { wantVerdict(t, subject(c.runs, nil), c.want, "") })
	}
}

func TestDenials(t *testing.T) {
	const denied = `User "op" cannot do that`
	for _, c := range []struct {
		name           string
		requests       []record.Request
		log, want, fix string
	}{
		{name: "until the role arrives", requests: requests("create", "pods", denied, 403, 403, 403, 201)},
		{name: "by admission", requests: requests("create", "pods", "exceeded quota", 403, 403, 403)},
		{name: "probe", requests: requests("get", "nodes", denied, 403, 403, 403), want: "warning: ServiceAccount op may not get nodes; the operator carried on"},
		{name: "events", requests: requests("create", "events", denied, 403, 403, 403), want: "warning:"},
		{name: "one write", requests: requests("update", "pods", denied, 403), want: "warning:"},
		{
			name: "insistent write", requests: requests("create", "deployments.apps", denied, 403, 403, 403),
			want: "error: ServiceAccount op may not create deployments in API group apps", fix: "groups=apps,resources=deployments,verbs=create`",
		},
		{name: "cache", requests: requests("watch", "pods", denied, 403, 403), want: "error:", fix: `groups="",resources=pods,verbs=list;watch`},
		{name: "read that fails the reconcile", requests: requests("get", "nodes", denied, 403, 403, 403), log: reconcilerError("a", "nodes is forbidden"), want: "error:"},
		{
			name: "escalation", requests: requests("create", "roles", "attempting to grant RBAC permissions not currently held", 403, 403, 403),
			want: "error: ServiceAccount op may not create roles, which grants more than it holds",
		},
	} {
		t.Run(c.name, func(t *testing.T) { wantVerdict(t, subject([]record.Run{running(c.log)}, c.requests), c.want, c.fix) })
	}
	suspects := check.SuspectDenials(subject(nil, slices.Concat(requests("update", "pods", denied, 403), requests("get", "nodes", denied, 403), requests("create", "events", denied, 403, 403))))
	if len(suspects) != 1 || suspects[0].Severity != finding.Error || !strings.Contains(suspects[0].Message, "update pods") {
		t.Errorf("got suspects %v", suspects)
	}
}

func TestTailKeepsBothEndsOfALongLineAndNoStack(t *testing.T) {
	long := "message " + strings.Repeat("é", 1000) + " cause"
	got := check.Tail(record.Operator{Runs: []record.Run{exited(1, long, "example.com/op.(*R).Run", "\t/src/a.go:1"), running()}})
	if !strings.Contains(got, "manager:\n  message é") || !strings.HasSuffix(got, "é cause") || len(got) > 500 {
		t.Errorf("got %q", got)
	}
}
