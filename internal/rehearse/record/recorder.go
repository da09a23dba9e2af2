package record

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// Scope is the part of a cluster to record. The zero value is all of it. Any other is for a cluster
// that others use too, which has no audit stream: denied requests are then read from the pods' logs.
type Scope struct {
	Namespaces []string
	// Groups are the API groups whose changes count outside any namespace.
	Groups []string
}

func (s Scope) isShared() bool { return len(s.Namespaces) > 0 }

func (s Scope) namespaces(namespaced bool) []string {
	if namespaced && s.isShared() {
		return s.Namespaces
	}
	return []string{metav1.NamespaceAll}
}

// Recorder follows a cluster through its API.
type Recorder struct {
	client   kubernetes.Interface
	metadata metadata.Interface
	scope    Scope
	// operatorOf gives a new pod its Operator.
	operatorOf func(*corev1.Pod) string
	// changed holds a token when something has happened since it was last taken.
	changed chan struct{}
	// watches holds how to stop the watches on each resource.
	watches map[schema.GroupVersionResource]context.CancelFunc

	mu      sync.Mutex
	seen    Activity
	claims  []claim
	secrets map[string]bool
}

// Start begins to record pods and events, until ctx ends. Call Discover to follow other objects.
// operatorOf names the release that a pod is part of, or returns "".
func Start(ctx context.Context, cfg *rest.Config, scope Scope, operatorOf func(*corev1.Pod) string) (r *Recorder, err error) {
	r = &Recorder{
		scope: scope, secrets: map[string]bool{}, watches: map[schema.GroupVersionResource]context.CancelFunc{},
		operatorOf: operatorOf, changed: make(chan struct{}, 1),
		seen: Activity{Pods: map[types.UID]Pod{}, Objects: map[Key]Object{}},
	}
	if r.client, err = kubernetes.NewForConfig(cfg); err != nil {
		return nil, err
	}
	if r.metadata, err = metadata.NewForConfig(cfg); err != nil {
		return nil, err
	}
	for _, namespace := range scope.namespaces(true) {
		factory := informers.NewSharedInformerFactoryWithOptions(r.client, 0, informers.WithNamespace(namespace), informers.WithTransform(withoutManagedFields))
		if err := handle(r, factory.Core().V1().Pods().Informer(), func(pod *corev1.Pod, gone bool) { r.podChanged(ctx, pod, gone) }); err != nil {
			return nil, err
		}
		if err := handle(r, factory.Core().V1().Events().Informer(), func(event *corev1.Event, gone bool) {
			if kind := event.InvolvedObject.Kind; !gone && (kind == "Pod" || event.Reason == "FailedCreate") {
				r.seen.Events = append(r.seen.Events, *event)
			}
		}); err != nil {
			return nil, err
		}
		if err := handle(r, factory.Core().V1().Secrets().Informer(), func(secret *corev1.Secret, _ bool) {
			if secret.Type == "helm.sh/release.v1" {
				return // it is a whole chart, compressed, which no text quotes
			}
			for key, value := range secret.Data {
				if secret.Type != corev1.SecretTypeServiceAccountToken || key != corev1.ServiceAccountNamespaceKey {
					r.secrets[string(value)] = true
				}
			}
		}); err != nil {
			return nil, err
		}
		factory.Start(ctx.Done())
	}
	if scope.isShared() {
		go r.reviewClaims(ctx)
	}
	return r, nil
}

// handle calls f, with the record locked, for each change that an informer sees.
func handle[T any](r *Recorder, informer cache.SharedIndexInformer, f func(obj T, gone bool)) error {
	return node.OnChange(informer, func(obj T, gone bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		f(obj, gone)
		r.notify()
	})
}

// withoutManagedFields drops what is often most of an object, and what no check reads.
func withoutManagedFields(obj any) (any, error) {
	if o, ok := obj.(metav1.Object); ok {
		o.SetManagedFields(nil)
	}
	return obj, nil
}

func (r *Recorder) notify() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// Changed delivers once something has been recorded since it last did, other than a line of a log. It serves one reader.
func (r *Recorder) Changed() <-chan struct{} { return r.changed }

// Snapshot returns the activity so far. Later events do not change it.
func (r *Recorder) Snapshot() *Activity {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &Activity{
		Requests: slices.Clip(r.seen.Requests), Events: slices.Clip(r.seen.Events), Reviewing: len(r.claims) > 0,
		Runs: slices.Clone(r.seen.Runs), Pods: maps.Clone(r.seen.Pods), Objects: maps.Clone(r.seen.Objects),
	}
}

// Forget drops what is past, so that a look costs the same after any number of trials. Of the requests, each pod's last watch stays.
func (r *Recorder) Forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.seen.Pods, func(_ types.UID, pod Pod) bool { return pod.Gone })
	var watches []Request
	for _, request := range slices.Backward(r.seen.Requests) {
		_, exists := r.seen.Pods[request.Pod]
		if exists && request.Verb == "watch" && !slices.ContainsFunc(watches, func(later Request) bool { return later.Pod == request.Pod }) {
			watches = slices.Insert(watches, 0, request)
		}
	}
	var running []Run
	for _, run := range r.seen.Runs {
		if _, exists := r.seen.Pods[run.Pod]; exists && run.Exit == nil {
			run.Log = nil
			running = append(running, run)
		}
	}
	r.seen.Requests, r.seen.Runs, r.seen.Events = watches, running, nil
}

// HasPod reports whether some pod is as a function wants it.
func (r *Recorder) HasPod(wanted func(Pod) bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, pod := range r.seen.Pods {
		if wanted(pod) {
			return true
		}
	}
	return false
}

// Secrets returns every value that a Secret has had, so that it can be kept out of reports.
func (r *Recorder) Secrets() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.secrets))
}

// Audit adds an event of the API server's audit stream.
func (r *Recorder) Audit(e *auditv1.Event) {
	if request, ok := RequestOf(e); ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		request.RenewsLock = request.Verb == "update" && r.seen.Objects[request.Key].IsLock
		r.seen.Requests = append(r.seen.Requests, request)
		r.notify()
	}
}

// RequestOf reads an audit event. It reports false for one that is no pod's, or that repeats another.
func RequestOf(e *auditv1.Event) (Request, bool) {
	pod := e.User.Extra["authentication.kubernetes.io/pod-uid"]
	// A watch is logged when it starts and again when it ends; a refused one, the same.
	if len(pod) == 0 || e.ResponseStatus == nil || (e.Verb == "watch") != (e.Stage == auditv1.StageResponseStarted) {
		return Request{}, false
	}
	request := Request{
		At: e.StageTimestamp.Time, Pod: types.UID(pod[0]), Account: e.User.Username[strings.LastIndex(e.User.Username, ":")+1:],
		Verb: e.Verb, URI: e.RequestURI, Code: int(e.ResponseStatus.Code), Message: e.ResponseStatus.Message,
	}
	if o := e.ObjectRef; o != nil {
		request.Key, request.Subresource = Key{schema.GroupResource{Group: o.APIGroup, Resource: o.Resource}, o.Namespace, o.Name}, o.Subresource
	}
	return request, true
}
