package apiproxy

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// FaultKind is a way in which a cluster lets an operator down.
type FaultKind string

// The kinds. The first four strike at one write.
const (
	// Crash kills the pod's processes once the write has taken effect, before they get its answer.
	Crash FaultKind = "crash"
	// Conflict and ServerError refuse the write.
	Conflict    FaultKind = "conflict"
	ServerError FaultKind = "server-error"
	// Timeout lets the write take effect, and answers that it has timed out.
	Timeout FaultKind = "timeout"
	// Restart kills the pod's processes at once.
	Restart FaultKind = "restart"
	// Stale does that too. Their caches are then filled as of an earlier moment, and stay so for as long as the fault is set.
	Stale FaultKind = "stale"
	// Delay holds back the events of the pod's watches for as long as it is set, but for those of one API group.
	Delay FaultKind = "delay"
	// Merge holds back all events, and drops them in the end. The pod lists again, and so sees only the last state of each object.
	Merge FaultKind = "merge"
)

// Fault is one that a pod is to meet.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Write is the one to strike at.
	Write Write `json:"write,omitzero"`
	// PodIP is the pod's address, and ResourceVersion the moment of a Stale fault.
	PodIP           string `json:"podIP,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Spared is for a pod that has yet to start. With no PodIP, the fault is for any pod whose address is not among these.
	Spared []string `json:"spared,omitempty"`
	// Locks name the ConfigMaps that serve as Leases. Their renewals come by the clock, so they are not counted.
	Locks []string `json:"locks,omitempty"`
	// Group is the API group whose events a Delay lets through. If set, it is the only one that is Stale.
	Group string `json:"group,omitempty"`
}

func (f Fault) isFor(podIP string) bool {
	if len(f.Spared) > 0 {
		return !slices.Contains(f.Spared, podIP)
	}
	return podIP == f.PodIP
}

// Write names a request by its place among its like, and never by the clock.
type Write struct {
	Verb string `json:"verb"`
	// Resource has its subresource, as in "pods/status".
	Resource string `json:"resource"`
	// Nth counts from 1, and from the moment at which the fault was set.
	Nth int `json:"nth"`
}

// Faults holds the fault that is set, if any.
type Faults struct {
	// Kill ends the processes of the pod with an address, and has them started again.
	Kill func(podIP string)

	mu    sync.Mutex
	fault Fault
	// seen counts the requests that are like its write.
	seen      int
	hasStruck bool
	// lifted closes when another fault takes its place.
	lifted chan struct{}
	// broken are the watches that a Merge has struck, and that have not been opened again.
	broken map[watchID]bool
}

// Set replaces the fault, by none if it is zero. It reports whether the one before has struck.
// After a Merge, it returns once the pod watches again.
func (f *Faults) Set(next Fault) (hasStruck bool) {
	before, hasStruck := f.replace(next)
	if before.Kind == Merge {
		f.awaitReopened()
	}
	return hasStruck
}

func (f *Faults) replace(next Fault) (before Fault, hasStruck bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lifted != nil {
		close(f.lifted)
	}
	before, hasStruck = f.fault, f.hasStruck
	f.fault, f.seen, f.lifted = next, 0, make(chan struct{})
	if next.Kind == Merge {
		f.broken = map[watchID]bool{}
	}
	if f.hasStruck = next.Kind == Restart; next.Kind == Restart || next.Kind == Stale {
		f.Kill(next.PodIP)
	}
	return before, hasStruck
}

var requests = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// match returns the fault that strikes a request, if one does.
func (f *Faults) match(r *http.Request, info *request.RequestInfo) (fault Fault, lifted <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.fault.isFor(senderOf(r)) {
		return Fault{}, nil
	}
	// A cache asks for any version, and then watches. Other reads go to etcd, even through a server that lags.
	isStale := f.fault.Kind == Stale && (f.fault.Group == "" || f.fault.Group == info.APIGroup)
	strikes := isStale && (info.Verb == "watch" || info.Verb == "list" && r.URL.Query().Get("resourceVersion") == "0")
	if w := f.fault.Write; w.Verb == info.Verb && w.Resource == path.Join(info.Resource, info.Subresource) && !slices.Contains(f.fault.Locks, info.Name) {
		f.seen++
		strikes = f.seen == w.Nth
	}
	if !strikes {
		return Fault{}, nil
	}
	f.hasStruck = true
	return f.fault, f.lifted
}

func (f *Faults) before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const why = "slipway has injected this fault"
		info, err := requests.NewRequestInfo(r)
		if err != nil || !info.IsResourceRequest {
			next.ServeHTTP(w, r)
			return
		}
		if info.Verb == "watch" {
			w = f.wrapWatch(w, r, info)
		}
		switch fault, lifted := f.match(r, info); fault.Kind {
		case Conflict:
			refuse(w, apierrors.NewConflict(schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}, info.Name,
				errors.New("the object has been modified; please apply your changes to the latest version and try again")))
		case ServerError:
			refuse(w, apierrors.NewInternalError(errors.New(why)))
		case Timeout:
			next.ServeHTTP(httptest.NewRecorder(), r)
			refuse(w, apierrors.NewTimeoutError(why, 0))
		case Crash:
			next.ServeHTTP(httptest.NewRecorder(), r)
			f.Kill(senderOf(r))
			<-r.Context().Done()
		case Stale:
			serveStale(next, w, r, info.Verb, fault.ResourceVersion, lifted)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// serveStale answers as an API server does whose cache stands still at a version.
func serveStale(next http.Handler, w http.ResponseWriter, r *http.Request, verb, version string, lifted <-chan struct{}) {
	query := r.URL.Query()
	switch {
	case query.Has("sendInitialEvents"): // a client then lists in its place
		refuse(w, apierrors.NewBadRequest("this server does not stream lists"))
		return
	case verb == "watch":
		select {
		case <-lifted:
		case <-r.Context().Done():
		}
	default:
		query.Set("resourceVersion", version)
		query.Set("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))
		query.Del("limit")
		r.URL.RawQuery = query.Encode()
	}
	next.ServeHTTP(w, r)
}

func refuse(w http.ResponseWriter, why *apierrors.StatusError) {
	status := why.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // the pod may have hung up
}
