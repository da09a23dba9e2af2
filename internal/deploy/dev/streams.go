package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/operator-framework/api/pkg/operators"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/finding/redact/secrets"
	"github.com/slipway-dev/slipway/internal/kubeapi/podlog"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// streams shows what the operator says and what happens to it.
type streams struct {
	client *deploy.Client
	out    io.Writer
	report progress.Reporter
	since  time.Time
	// debug has it say how to attach a debugger.
	debug          bool
	linesSinceHint atomic.Int64

	mu         sync.Mutex
	deployment *appsv1.Deployment
	// pods are the operator's, and shown the container runs and denials that need no more telling.
	pods  map[types.UID]bool
	shown map[string]bool
	// hints are for the requests that are still denied.
	hints map[denied]string
}

// denied is a kind of request, and the pod that makes it.
type denied struct {
	pod      types.UID
	verb     string
	resource schema.GroupResource
}

func (s *streams) start(ctx context.Context) error {
	s.since, s.pods, s.shown = time.Now(), map[types.UID]bool{}, map[string]bool{}
	s.hints = map[denied]string{}
	go s.repeatHints(ctx)
	// A log is written through redact, which must know the Secrets by then.
	if err := secrets.Follow(ctx, s.client.Typed); err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(s.client.Typed, time.Second)
	onPod := func(obj any) { s.podChanged(ctx, obj.(*corev1.Pod)) }
	_, err1 := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: onPod, UpdateFunc: func(_, obj any) { onPod(obj) }})
	_, err2 := factory.Core().V1().Events().Informer().AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{AddFunc: func(obj any, old bool) {
		// What Kubernetes' own controllers do as a matter of course is left out, and all that OLM does.
		e := obj.(*corev1.Event)
		group, _, _ := strings.Cut(e.InvolvedObject.APIVersion, "/")
		isOLMs := strings.HasSuffix(group, operators.GroupName) || e.InvolvedObject.Namespace == olm.GlobalNamespace
		if !old && !isOLMs && (e.Type == corev1.EventTypeWarning || strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")) {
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
	s.linesSinceHint.Add(1)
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
	if pod.DeletionTimestamp != nil {
		maps.DeleteFunc(s.hints, func(d denied, _ string) bool { return d.pod == pod.UID })
		s.pods[pod.UID] = false
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c.ContainerID != "" && !strings.HasPrefix(c.ImageID, node.SimulatedPrefix) && s.first(c.ContainerID) {
			go podlog.Follow(ctx, s.client.Typed, pod, c.Name, s.since, func(line podlog.Line) { s.print(c.Name, line.Text) })
			if s.debug {
				s.tellProcesses(pod)
			}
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
	key := denied{request.Pod, request.Verb, request.GroupResource}
	f, isDenied := check.Denial(request)
	if !isDenied || !s.pods[request.Pod] {
		delete(s.hints, key)
		return
	}
	s.hints[key] = f.Fix
	if s.first(string(request.Pod) + f.Fix) {
		s.report.Note(f)
	}
}

func (s *streams) tellProcesses(pod *corev1.Pod) {
	for _, pid := range sandbox.ProcessesOf(node.Hostname(pod)) {
		if s.first(strconv.Itoa(pid)) {
			s.print("debug", fmt.Sprint("dlv attach ", pid))
		}
	}
}
