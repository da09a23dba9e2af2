package record

import (
	"fmt"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

func newRecorder(runs ...Run) *Recorder {
	return &Recorder{operatorOf: func(*corev1.Pod) string { return "" }, seen: Activity{Runs: runs, Pods: map[types.UID]Pod{}, Objects: map[Key]Object{}}}
}

func TestAuditKeepsEachRequestOfAPodOnce(t *testing.T) {
	r := newRecorder()
	pod := authenticationv1.UserInfo{Username: "system:serviceaccount:ns:op", Extra: map[string]authenticationv1.ExtraValue{"authentication.kubernetes.io/pod-uid": {"uid"}}}
	for _, e := range []auditv1.Event{
		{Verb: "watch", Stage: auditv1.StageResponseStarted, User: pod},
		{Verb: "watch", Stage: auditv1.StageResponseComplete, User: pod},
		{Verb: "delete", Stage: auditv1.StageResponseComplete},
		{Verb: "update", Stage: auditv1.StageResponseComplete, User: pod},
	} {
		e.ResponseStatus, e.ObjectRef = &metav1.Status{Code: 200}, &auditv1.ObjectReference{APIGroup: "apps", Resource: "deployments", Namespace: "ns", Name: "a"}
		r.Audit(&e)
	}
	var got string
	for _, q := range r.Snapshot().Requests {
		got += fmt.Sprintln(q.Account, q.Verb, q.Key, q.IsWrite())
	}
	if want := "op watch deployments.apps ns/a false\nop update deployments.apps ns/a true\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatCountsAsAChange(t *testing.T) {
	for _, c := range []struct {
		name string
		next metav1.ObjectMeta
		want bool
	}{
		{"write that changes nothing", metav1.ObjectMeta{UID: "a", ResourceVersion: "1"}, false},
		{"write", metav1.ObjectMeta{UID: "a", ResourceVersion: "2"}, true},
		{"made again", metav1.ObjectMeta{UID: "b", ResourceVersion: "1"}, true},
		{"renewed lock", metav1.ObjectMeta{UID: "a", ResourceVersion: "2", Annotations: map[string]string{"control-plane.alpha.kubernetes.io/leader": ""}}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, resource := newRecorder(), corev1.SchemeGroupVersion.WithResource("configmaps")
			r.seen.Objects[Key{GroupResource: resource.GroupResource()}] = Object{UID: "a", resourceVersion: "1"}
			before := r.Snapshot()
			r.objectChanged(resource, &metav1.PartialObjectMetadata{ObjectMeta: c.next}, false)
			if _, at := r.Snapshot().LastChange(); at.IsZero() == c.want {
				t.Errorf("last change at %s", at)
			}
			if _, at := before.LastChange(); !at.IsZero() {
				t.Error("an earlier snapshot changed")
			}
		})
	}
}

func TestOwnedIsNearestFirstAndSurvivesACycle(t *testing.T) {
	r := Activity{Objects: map[Key]Object{}}
	for name, owner := range map[types.UID]types.UID{"root": "a", "z": "root", "y": "root", "a": "z", "stray": "other"} {
		r.Objects[Key{Name: string(name)}] = Object{UID: name, Owners: []metav1.OwnerReference{{UID: owner}}}
	}
	if got := fmt.Sprint(r.Owned("root")); got != "[ y  z  a]" {
		t.Errorf("got %s", got)
	}
}

func TestOperatorIsOneInstallUntilItWasToldToStop(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	r := newRecorder().seen
	for uid, c := range map[types.UID]struct {
		csv  string
		seen int64
	}{"this": {"op.v2", 2}, "earlier install": {"op.v2", 0}, "other version": {"op.v1", 2}} {
		r.Pods[uid] = Pod{Pod: &corev1.Pod{}, Operator: c.csv, Seen: at(c.seen), Ending: at(4)}
		r.Runs, r.Requests = append(r.Runs, Run{Pod: uid}), append(r.Requests, Request{Pod: uid, At: at(3)}, Request{Pod: uid, At: at(5)})
	}
	if op := r.Operator("op.v2", at(1)); len(op.Pods) != 1 || len(op.Runs) != 1 || len(op.Requests) != 1 || op.Requests[0] != (Request{Pod: "this", At: at(3)}) {
		t.Errorf("got %+v", op)
	}
}

func TestExitsAndSimulatedContainers(t *testing.T) {
	for _, deleted := range []bool{false, true} {
		r := newRecorder(Run{id: "1"})
		r.podChanged(t.Context(), &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{ContainerID: "1", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ContainerID: "1", ExitCode: 2}}},
			{ContainerID: "2", ImageID: node.SimulatedPrefix + "proxy:1"},
		}}}, deleted)
		got := r.Snapshot()
		if len(got.Runs) != 1 || got.Runs[0].Exit.ExitCode != 2 || got.Runs[0].Ordered != deleted || fmt.Sprint(got.Simulated()) != "[proxy:1]" {
			t.Errorf("deleted %t: got %+v and %s", deleted, got.Runs, got.Simulated())
		}
	}
}

func TestAFullLogKeepsItsLastLines(t *testing.T) {
	r := newRecorder(Run{id: "1"})
	for range maxLines {
		r.addLine("1", Line{Text: "old"})
	}
	r.addLine("1", Line{Text: "panic: last"})
	if log := r.Snapshot().Runs[0].Log; len(log) != maxLines || log[maxLines-1].Text != "panic: last" {
		t.Errorf("got %d lines, the last %q", len(log), log[len(log)-1].Text)
	}
}
