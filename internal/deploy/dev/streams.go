package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/finding/redact/secrets"
	"github.com/slipway-dev/slipway/internal/kubeapi/podlog"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// streams shows what the operator says and what happens to it.
type streams struct {
	client *deploy.Client
	out    io.Writer
	report progress.Reporter
	since  time.Time

	mu         sync.Mutex
	deployment *appsv1.Deployment
	// pods are the operator's, and shown the container runs and denials that need no more telling.
	pods  map[types.UID]bool
	shown map[string]bool
}

func (s *streams) start(ctx context.Context) error {
	s.since, s.pods, s.shown = time.Now(), map[types.UID]bool{}, map[string]bool{}
	// A log is written through redact, which must know the Secrets by then.
	if err := secrets.Follow(ctx, s.client.Typed); err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(s.client.Typed, time.Second)
	onPod := func(obj any) { s.podChanged(ctx, obj.(*corev1.Pod)) }
	_, err1 := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: onPod, UpdateFunc: func(_, obj any) { onPod(obj) }})
	_, err2 := factory.Core().V1().Events().Informer().AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{AddFunc: func(obj any, old bool) {
		// What Kubernetes' own controllers do as a matter of course is left out.
		e := obj.(*corev1.Event)
		group, _, _ := strings.Cut(e.InvolvedObject.APIVersion, "/")
		if !old && (e.Type == corev1.EventTypeWarning || strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")) {
			s.print("event", fmt.Sprintf("%s %s: %s %s: %s", e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Type, e.Reason, e.Message))
		}
	}})
	factory.Start(ctx.Done())
	go func() {
		if err := s.client.Sandbox.Audit(ctx, s.audited); err != nil {
			s.print("slipway", "denied requests are no longer shown: "+err.Error())
		}
	}()
	return errors.Join(err1, err2)
}

// follow says which Deployment is the operator's.
func (s *streams) follow(d *appsv1.Deployment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deployment = d
}

func (s *streams) print(source, text string) {
	fmt.Fprintf(s.out, "%-7s | %s\n", source, report.Printable(text))
}

// first reports whether this is the first time for a key.
func (s *streams) first(key string) bool {
	was := s.shown[key]
	s.shown[key] = true
	return !was
}

func (s *streams) podChanged(ctx context.Context, pod *corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.deployment
	if d == nil || pod.Namespace != d.Namespace || !labels.SelectorFromSet(d.Spec.Template.Labels).Matches(labels.Set(pod.Labels)) {
		return
	}
	s.pods[pod.UID] = true
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c.ContainerID != "" && !strings.HasPrefix(c.ImageID, node.SimulatedPrefix) && s.first(c.ContainerID) {
			go podlog.Follow(ctx, s.client.Typed, pod, c.Name, s.since, func(line podlog.Line) { s.print(c.Name, line.Text) })
		}
	}
}

func (s *streams) audited(event *auditv1.Event) {
	request, ok := record.RequestOf(event)
	if !ok || request.At.Before(s.since) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f, denied := check.Denial(request); denied && s.pods[request.Pod] && s.first(string(request.Pod)+f.Fix) {
		s.report.Note(f)
	}
}
