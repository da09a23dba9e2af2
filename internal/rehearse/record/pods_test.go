package record

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

func TestAPodIsUnpackingOnlyWhileItWaitsForTheNode(t *testing.T) {
	type all = []corev1.ContainerStatus
	waiting := func(reason, message string) corev1.ContainerStatus {
		return corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}}
	}
	exited := func(code int32) corev1.ContainerStatus {
		return corev1.ContainerStatus{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}}
	}
	due, running := waiting(node.Creating, ""), corev1.ContainerStatus{Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}
	for name, c := range map[string]struct {
		init, main            all
		sidecar, ending, want bool
	}{
		"no node":                    {},
		"one of two containers":      {main: all{running, due}, want: true},
		"running":                    {main: all{running}},
		"deleted":                    {main: all{due}, ending: true},
		"a missing volume":           {main: all{waiting(node.Creating, "secret not found")}},
		"a crash loop":               {main: all{waiting("CrashLoopBackOff", "")}},
		"an init container":          {init: all{due}, main: all{due}, want: true},
		"an init container hangs":    {init: all{running, due}, main: all{due}},
		"an init container fails":    {init: all{exited(1)}, main: all{due}},
		"an init container is done":  {init: all{exited(0)}, main: all{due}, want: true},
		"a sidecar has started":      {init: all{running}, main: all{due}, sidecar: true, want: true},
		"a sidecar does not come up": {init: all{{State: running.State}}, main: all{due}, sidecar: true},
	} {
		pod := Pod{Pod: &corev1.Pod{Status: corev1.PodStatus{InitContainerStatuses: c.init, ContainerStatuses: c.main}}}
		pod.Spec.InitContainers = make([]corev1.Container, len(c.init))
		if c.sidecar {
			pod.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		if c.ending {
			pod.Ending = time.Now()
		}
		if got := pod.Unpacking(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
