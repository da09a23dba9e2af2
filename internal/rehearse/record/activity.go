package record

import (
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/internal/kubeapi/podlog"
)

// Activity is everything seen in a cluster up to one moment.
type Activity struct {
	Requests []Request
	Runs     []Run
	// Pods holds the last state of every pod, deleted ones too.
	Pods map[types.UID]Pod
	// Objects are those that exist, but for Events and Leases.
	Objects Objects
	// Events are those about pods and their controllers.
	Events []corev1.Event
	// Reviewing is set while a denial that a pod has logged is neither confirmed nor dropped.
	Reviewing bool
}

// Key names an object.
type Key struct {
	schema.GroupResource
	Namespace, Name string
}

func (k Key) String() string { return k.GroupResource.String() + " " + path.Join(k.Namespace, k.Name) }

// Compare orders keys as they are printed.
func (k Key) Compare(other Key) int {
	if k.GroupResource == other.GroupResource && k.Namespace == other.Namespace {
		return strings.Compare(k.Name, other.Name)
	}
	return strings.Compare(k.String(), other.String())
}

// Objects are known by their keys.
type Objects map[Key]Object

// keyed is an object beside its key, since JSON has only texts as keys.
type keyed struct {
	Key    Key
	Object Object
}

// MarshalJSON writes the objects as a sorted list.
func (all Objects) MarshalJSON() ([]byte, error) {
	list := []keyed{}
	for _, key := range slices.SortedFunc(maps.Keys(all), Key.Compare) {
		list = append(list, keyed{key, all[key]})
	}
	return json.Marshal(list)
}

// UnmarshalJSON is the reverse of MarshalJSON.
func (all *Objects) UnmarshalJSON(data []byte) error {
	var list []keyed
	err := json.Unmarshal(data, &list)
	*all = Objects{}
	for _, entry := range list {
		(*all)[entry.Key] = entry.Object
	}
	return err
}

// Object is what is known of an object without reading it.
type Object struct {
	Version string
	UID     types.UID
	Owners  []metav1.OwnerReference
	Changed time.Time
	// HasRandomName is set if the API server chose the end of its name.
	HasRandomName bool `json:",omitempty"`
	// IsLock is set for a ConfigMap that serves as a Lease.
	IsLock bool `json:",omitempty"`
	// Changes are the times of its latest changes, oldest first.
	Changes []time.Time

	resourceVersion string
}

// Request is one call to the API server by a pod.
type Request struct {
	At  time.Time
	Pod types.UID
	// Account is the pod's ServiceAccount.
	Account string
	Verb    string
	Key
	Subresource string
	URI         string
	Code        int
	// Message is the server's reason for a failure.
	Message string
	// FillsCache is set for a request that is known to be an informer's, though its verb and URI do not show it.
	FillsCache bool
	// RenewsLock is set for an update of a ConfigMap that serves as a Lease.
	RenewsLock bool `json:",omitempty"`
}

// Path is the URI without its query.
func (r Request) Path() string {
	before, _, _ := strings.Cut(r.URI, "?")
	return before
}

// Succeeded reports whether the server did what was asked.
func (r Request) Succeeded() bool { return r.Code < 400 }

// IsWrite reports whether the request asks for a change to something other than the operator's
// own bookkeeping: Leases, Events and access reviews.
func (r Request) IsWrite() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb) && !r.RenewsLock &&
		r.Resource != "leases" && r.Resource != "events" && !strings.HasSuffix(r.Resource, "reviews")
}

// IsCreation reports whether the request has made an object, as a server-side apply may too.
func (r Request) IsCreation() bool {
	return r.IsWrite() && r.Code == http.StatusCreated && r.Subresource == ""
}

// Pod is a pod's last state.
type Pod struct {
	*corev1.Pod
	// Ending is when its deletion began; zero before that.
	Seen, Ending time.Time
	Gone         bool
	// Operator is the installer's name for the release that the pod is part of. It is empty for any other pod.
	Operator string
}

// Run is one run of a container that has a process.
type Run struct {
	Pod              types.UID
	Container, Image string
	Started          time.Time
	// Exit is nil while it runs. Ordered is set when its pod's deletion, or the sandbox, caused the exit.
	Exit    *corev1.ContainerStateTerminated
	Ended   time.Time
	Ordered bool
	Log     []Line

	id string
}

// Line is one line of a container's output.
type Line = podlog.Line

// Operator is the activity of one installed release.
type Operator struct {
	Pods     []Pod
	Runs     []Run
	Requests []Request
}

// Operator selects the pods of a release that appeared after since, and what they did until they
// were told to stop: by then their permissions may be gone too.
func (a *Activity) Operator(name string, since time.Time) (op Operator) {
	pods := map[types.UID]Pod{}
	for uid, pod := range a.Pods {
		if pod.Operator == name && pod.Seen.After(since) {
			pods[uid] = pod
			op.Pods = append(op.Pods, pod)
		}
	}
	slices.SortFunc(op.Pods, Pod.compare)
	for _, run := range a.Runs {
		if _, ok := pods[run.Pod]; ok {
			op.Runs = append(op.Runs, run)
		}
	}
	for _, request := range a.Requests {
		if pod, ok := pods[request.Pod]; ok && (pod.Ending.IsZero() || request.At.Before(pod.Ending)) {
			op.Requests = append(op.Requests, request)
		}
	}
	return op
}

// LastChange returns the object that changed last, and when. OLM's own do not count.
func (a *Activity) LastChange() (last Key, at time.Time) {
	for key, o := range a.Objects {
		if o.Changed.After(at) && key.Group != v1alpha1.GroupName {
			last, at = key, o.Changed
		}
	}
	return last, at
}

// ChangesSince counts how often objects have been created or changed after a time. OLM's own do not count.
func (a *Activity) ChangesSince(since time.Time) (n int) {
	for key, o := range a.Objects {
		if !o.Changed.After(since) || key.Group == v1alpha1.GroupName {
			continue
		}
		earlier := slices.IndexFunc(o.Changes, func(at time.Time) bool { return at.After(since) })
		if earlier < 0 {
			n++ // it is new
		} else {
			n += len(o.Changes) - earlier
		}
	}
	return n
}

// Owned returns the objects that an object owns, directly or not, nearest first.
func (a *Activity) Owned(owner types.UID) (owned []Key) {
	seen := map[types.UID]bool{owner: true}
	for owners := []types.UID{owner}; len(owners) > 0; {
		var level []Key
		var next []types.UID
		for key, o := range a.Objects {
			if !seen[o.UID] && slices.ContainsFunc(o.Owners, func(ref metav1.OwnerReference) bool { return slices.Contains(owners, ref.UID) }) {
				seen[o.UID], level, next = true, append(level, key), append(next, o.UID)
			}
		}
		slices.SortFunc(level, Key.Compare)
		owned, owners = append(owned, level...), next
	}
	return owned
}
