package trial

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// This file reads the state of the samples: which objects are part of it, whose each is, and what they hold.

// parallelReads is how many objects are read at once.
const parallelReads = 8

// bookkeeping are the resources in which Kubernetes only repeats what other objects of a state say.
var bookkeeping = []string{"replicasets.apps", "controllerrevisions.apps", "endpoints", "persistentvolumes"}

// readState reads the samples and all that was made for them, and whatever an earlier state of this cluster had.
func (s *Session) readState(ctx context.Context, now check.Input, earlier *record.State) *record.State {
	state := &record.State{At: now.Window.At}
	for _, x := range s.samples {
		state.Samples = append(state.Samples, x.Sample)
	}
	members := s.members(now.All)
	if earlier != nil {
		for _, item := range earlier.Items {
			if _, isKnown := members[item.Key]; !isKnown {
				members[item.Key] = record.Item{Key: item.Key, Origin: item.Origin, Sample: item.Sample}
			}
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(members), record.Key.Compare) {
		item := members[key]
		if pod, isPod := now.All.Pods[now.All.Objects[key].UID]; isPod {
			if !keepsRunning(pod) || item.Origin != record.Operand {
				continue
			}
			state.Pods = append(state.Pods, record.OperandPod{UID: pod.UID, Sample: item.Sample, Ready: pod.Ready(), Ran: pod.Real()})
			if owner := metav1.GetControllerOf(pod); owner != nil && strings.HasPrefix(owner.APIVersion, "apps/") {
				continue // its workload stands for it
			}
		}
		if !item.Is(bookkeeping...) {
			state.Items = append(state.Items, item)
		}
	}

	gone := make([]bool, len(state.Items))
	var reading errgroup.Group
	reading.SetLimit(parallelReads)
	for i := range state.Items {
		reading.Go(func() error {
			gone[i] = !s.readItem(ctx, now.All, &state.Items[i])
			return nil
		})
	}
	_ = reading.Wait() // an object that cannot be read has no content
	var present []record.Item
	for i, item := range state.Items {
		if !gone[i] {
			present = append(present, item)
		}
	}
	state.Items = present
	attribute(state)
	return state
}

// keepsRunning is false for a pod that does one job, or is on its way out.
func keepsRunning(pod record.Pod) bool {
	return pod.Ending.IsZero() && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
}

// members returns the objects of the state, without their content. The first reason to have one decides its origin.
func (s *Session) members(all *record.Activity) map[record.Key]record.Item {
	members := map[record.Key]record.Item{}
	add := func(key record.Key, origin record.Origin, sample types.UID) {
		if _, isKnown := members[key]; !isKnown {
			members[key] = record.Item{Key: key, Origin: origin, Sample: sample}
		}
	}
	for _, x := range s.samples {
		add(x.key, record.Written, x.UID)
	}
	for _, x := range s.samples {
		for _, key := range all.Owned(x.UID) {
			add(key, record.Operand, x.UID)
		}
	}
	made := s.madeByPods(all)
	for _, key := range slices.SortedFunc(maps.Keys(made), record.Key.Compare) {
		if _, isKnown := members[key]; isKnown {
			continue
		}
		origin := record.Operand
		if s.sampled.IsZero() || made[key].Before(s.sampled) {
			origin = record.Housekeeping
		}
		for _, key := range append(all.Owned(all.Objects[key].UID), key) {
			add(key, origin, "")
		}
	}
	for key := range all.Objects {
		switch {
		case s.shipped.Lists(key, s.settings.Namespace):
			add(key, record.Shipped, "")
		case key.GroupResource.String() == record.Claims && !s.isPrerequisite(key): // a StatefulSet's have no owner
			add(key, record.Operand, "")
		}
	}
	return members
}

// madeByPods returns the objects that the operator or its operands have created in this trial, and when each was first asked for.
func (s *Session) madeByPods(all *record.Activity) map[record.Key]time.Time {
	asked := map[record.Key]time.Time{}
	for _, r := range all.Requests {
		if r.IsCreation() && r.At.After(s.cleared) && asked[r.Key].IsZero() {
			asked[r.Key] = r.At
		}
	}
	made := map[record.Key]time.Time{}
	for key, o := range all.Objects {
		at := asked[key]
		if at.IsZero() && o.HasRandomName && len(o.Owners) == 0 { // the request had no name yet
			at = asked[record.Key{GroupResource: key.GroupResource, Namespace: key.Namespace}]
		}
		if !at.IsZero() {
			made[key] = at
		}
	}
	return made
}

func (s *Session) isPrerequisite(key record.Key) bool {
	return slices.ContainsFunc(s.settings.Prerequisites, func(o manifest.Object) bool { return o.GetName() == key.Name })
}

// readItem fills in an item. It reports false if the object is known not to exist.
func (s *Session) readItem(ctx context.Context, all *record.Activity, item *record.Item) (exists bool) {
	version := all.Objects[item.Key].Version
	if i := slices.IndexFunc(s.samples, func(x *sample) bool { return x.key == item.Key }); i >= 0 {
		version = s.writtenVersion(s.samples[i])
	}
	kind, err := s.client.RESTMapper().KindFor(item.Key.WithVersion(version))
	if err != nil {
		return !meta.IsNoMatchError(err)
	}
	item.Kind = kind.Kind
	if o := all.Objects[item.Key]; item.Is(record.CRDs) && o.UID != "" { // which may be megabytes
		partial := &metav1.PartialObjectMetadata{}
		partial.SetGroupVersionKind(kind)
		if err = s.client.Get(ctx, client.ObjectKey{Name: item.Key.Name}, partial); err == nil {
			partial.Annotations = nil
			item.Content, err = runtime.DefaultUnstructuredConverter.ToUnstructured(partial)
		}
	} else {
		live := &unstructured.Unstructured{}
		live.SetGroupVersionKind(kind)
		if err = s.client.Get(ctx, client.ObjectKey{Namespace: item.Key.Namespace, Name: item.Key.Name}, live); err == nil {
			item.Content = live.Object
		}
	}
	if err != nil {
		return !apierrors.IsNotFound(err)
	}
	item.UID = item.Meta().GetUID()
	item.Meta().SetManagedFields(nil)
	if item.Is(record.Secrets) {
		item.Mask()
	}
	return true
}

// writtenVersion is the version in which a sample was created, or the stored one if the release no longer serves that.
func (s *Session) writtenVersion(x *sample) string {
	served := s.versions(x)
	i := slices.IndexFunc(served, func(u *unstructured.Unstructured) bool { return u.GetAPIVersion() == x.object.GetAPIVersion() })
	return served[max(0, i)].GroupVersionKind().Version
}

// attribute finds the sample of each operand that has no owner: by the workload that mounts it or owns it, or by its names.
func attribute(state *record.State) {
	var operators []record.Item
	for _, item := range state.Items {
		if item.Origin == record.Written && item.Key.Group != "" {
			operators = append(operators, item)
		}
	}
	for i, item := range state.Items {
		if item.Origin == record.Operand && item.Sample == "" {
			state.Items[i].Sample = namedSample(item, operators)
		}
	}
	for _, w := range record.Workloads(state.Items) {
		for _, name := range w.Claims {
			claim := state.Find(record.Key{GroupResource: corev1.Resource(record.Claims), Namespace: w.Key.Namespace, Name: name})
			if claim != nil && claim.Origin == record.Operand {
				claim.Sample = cmp.Or(w.Sample, claim.Sample)
			}
		}
	}
	if len(operators) == 1 {
		for i := range state.Pods {
			state.Pods[i].Sample = operators[0].Sample
		}
	}
}

// namedSample returns the only sample there is, or else the one with the longest name that an object has in its own or in a label.
func namedSample(item record.Item, samples []record.Item) (uid types.UID) {
	if len(samples) == 1 {
		return samples[0].Sample
	}
	labelled := slices.Collect(maps.Values(item.Meta().GetLabels()))
	longest := 0
	for _, x := range samples {
		name := x.Key.Name
		if len(name) > longest && (strings.Contains(item.Key.Name, name) || slices.Contains(labelled, name)) {
			uid, longest = x.Sample, len(name)
		}
	}
	return uid
}
