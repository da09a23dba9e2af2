package trial

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

func TestOnlyMoreReadyPodsThanEverAreAnAdvance(t *testing.T) {
	pod := func(phase corev1.PodPhase, isGone bool) record.Pod {
		status := corev1.PodStatus{Phase: phase, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		return record.Pod{Pod: &corev1.Pod{Status: status}, Gone: isGone}
	}
	running := pod(corev1.PodRunning, false)
	for name, c := range map[string]struct {
		pods []record.Pod
		want bool
	}{
		"one more":         {[]record.Pod{running, running}, true},
		"a replacement":    {[]record.Pod{pod(corev1.PodRunning, true), running}, false},
		"a Job that ended": {[]record.Pod{running, pod(corev1.PodSucceeded, false)}, false},
	} {
		r := rollout{most: 1}
		if got := r.advanced(c.pods) != (time.Time{}); got != c.want {
			t.Errorf("%s: advanced = %v", name, got)
		}
	}
}
