package node

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// followSpec acts on what may change in a pod that runs: its images, its deadline and its ephemeral containers.
// It returns once ctx has ended, and those containers with it. overdue is called when the deadline has passed.
func (w *worker) followSpec(ctx context.Context, overdue func()) {
	var ephemeral sync.WaitGroup
	defer ephemeral.Wait()
	for generation := w.pod.Generation; ; {
		pod := w.current()
		if pod.Generation != generation || len(pod.Spec.ReadinessGates) > 0 {
			generation = pod.Generation
			w.dirty.raise()
		}
		for _, t := range w.tasks {
			t.specChanged.raise()
		}
		for _, c := range pod.Spec.EphemeralContainers {
			if w.task(c.Name) != nil {
				continue
			}
			t := newTask(w, corev1.Container(c.EphemeralContainerCommon), false)
			t.isEphemeral = true
			w.update(func() { w.ephemeral = append(w.ephemeral, t) })
			ephemeral.Go(func() { w.runEphemeral(ctx, t) })
		}

		var deadline <-chan time.Time
		if limit := pod.Spec.ActiveDeadlineSeconds; limit != nil {
			deadline = time.After(time.Until(w.startedAt.Add(time.Duration(*limit) * time.Second)))
		}
		select {
		case <-ctx.Done():
			return
		case <-w.specChanged:
		case <-deadline:
			overdue()
			return
		}
	}
}

func (w *worker) runEphemeral(ctx context.Context, t *task) {
	select {
	case <-ctx.Done():
		return
	case <-w.prepared:
	}
	if w.retry(ctx, "Failed", t.pull) && w.retry(ctx, "FailedMount", w.volumes.project) {
		t.run(ctx)
	}
}
