package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/deep"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/sandbox/apiproxy"
)

// This file runs the steps of a deep campaign's trials.

// explore works on the campaign until it is over.
func (s *Session) explore(ctx context.Context) error {
	if s.noManager {
		return check.Blocked(finding.Finding{Message: "the deep trials need a manager that runs", Fix: "hand in its image, with --image-archive"})
	}
	objects, err := metadata.NewForConfig(s.cluster.Config)
	if err != nil {
		return err
	}
	b := &bench{Session: s, objects: objects}
	if err := b.furnish(ctx); err != nil {
		return err
	}
	b.home = s.current
	// What has been confirmed counts, even if the campaign could not go on.
	err = s.Campaign.Work(ctx, b, s.stage.setDetail)
	s.current = b.home
	w := s.window(record.Explored)
	w.Campaign = s.Campaign.Result()
	return cmp.Or(s.add(w), err)
}

// furnish readies a cluster that has just got the operator.
func (b *bench) furnish(ctx context.Context) error {
	if err := b.place(ctx); err != nil {
		return err
	}
	// What a sample may name is there throughout.
	supporting := slices.DeleteFunc(slices.Clone(b.release.Rounds()[0]), func(i int) bool {
		_, isOwn := b.crdOf(b.release.Samples[i])
		return isOwn
	})
	if _, err := b.createRound(ctx, supporting); err != nil {
		return err
	}
	if err := errors.Join(b.warmUp(ctx), b.calm(ctx)); err != nil {
		return err
	}
	b.baseline, b.furnished = b.recorder.Snapshot().Objects, b.release
	return nil
}

// bench is a session as package deep uses it.
type bench struct {
	*Session
	objects metadata.Interface
	// baseline has the objects that no trial has made.
	baseline record.Objects
	// furnished is the release that the cluster has with no more than that. It is nil after an upgrade.
	furnished *plan.Release
	// home is the stage of the campaign. An install between two trials has one of its own, which no report shows.
	home current
	// trimmed is when the cluster last lost its history.
	trimmed time.Time

	// These are of the steps under way. written has each resource as it was last sent, by name, and versions the cluster's after each step's request.
	of         deep.Resource
	written    map[string]*unstructured.Unstructured
	versions   []string
	outcome    deep.Outcome
	trialBegan time.Time
	// polls is set while the operator waits for a call that it has asked for, perhaps in an earlier step.
	polls bool
	// isDeaf is set while its watches are cut off.
	isDeaf bool
	// needsRestart is set after that, since a client waits twice as long before it lists after each further failure.
	needsRestart bool
	// earlier has the requests of the release that a step has upgraded from.
	earlier []record.Request
}

func (b *bench) Run(ctx context.Context, of deep.Resource, steps []deep.Step, pace deep.Pace) (all []deep.Outcome, err error) {
	if obstacle, err := b.beginWith(ctx, steps); obstacle != "" || err != nil {
		return []deep.Outcome{{Refused: obstacle}}, err
	}
	if err := b.forget(ctx); err != nil {
		return nil, err
	}
	b.trialBegan = time.Now()
	b.of, b.written, b.versions, b.polls, b.earlier = of, map[string]*unstructured.Unstructured{}, nil, false, nil
	for _, step := range steps {
		if b.outcome, err = b.take(ctx, step, pace); err != nil {
			return nil, err
		}
		if all = append(all, b.outcome); b.outcome.Refused != "" || b.outcome.Panic != nil {
			break
		}
	}
	if _, err := b.hear(ctx); err != nil {
		return nil, err
	}
	return all, b.sweep(ctx)
}

func (b *bench) take(ctx context.Context, step deep.Step, pace deep.Pace) (o deep.Outcome, err error) {
	w := b.watch(ctx)
	fault := step.Fault
	if step.Do == deep.Rewind {
		fault = apiproxy.Fault{Kind: apiproxy.Stale, ResourceVersion: b.versions[step.To]}
		if fault.ResourceVersion == "" { // the resource was gone at once, so there was no such moment
			return deep.Outcome{Missed: true}, nil
		}
	}
	if fault.Kind == apiproxy.Delay || step.OnlyOwnKinds {
		fault.Group = schema.FromAPIVersionAndKind(b.of.APIVersion, b.of.Kind).Group
	}
	if step.Do == deep.Upgrade {
		fault.Spared = addressesOf(b.now().All.SortedPods())
	}
	if fault.Kind != "" {
		if _, err := b.disturb(ctx, fault); err != nil {
			return o, err
		}
	}
	if step.Unseen {
		b.isDeaf = true
		if _, err := b.disturb(ctx, apiproxy.Fault{Kind: apiproxy.Merge}); err != nil {
			return o, err
		}
	}
	version, err := b.request(ctx, step)
	b.versions = append(b.versions, version)
	if _, isAnswer := errors.AsType[*apierrors.StatusError](err); isAnswer {
		o.Refused = err.Error()
	} else if err != nil {
		return o, err
	}

	switch {
	case step.Unseen: // a restart would let it hear of the step
		pace = deep.Quick
	case b.isDeaf:
		var hasStruck bool
		hasStruck, err = b.hear(ctx)
		o.Missed, w = !hasStruck, w.after(apiproxy.Merge)
	case step.Do == deep.Rewind:
		err = b.awaitRestart(ctx, w.began)
	case step.Do == deep.Upgrade && err == nil:
		err = b.awaitRestart(ctx, w.began)
		w = w.after(apiproxy.Crash)
	}
	if err = cmp.Or(err, b.rest(ctx, w, deep.Quick)); o.Refused == "" && err != nil {
		return o, err
	}
	if fault.Kind != "" {
		hasStruck, err := b.disturb(ctx, apiproxy.Fault{})
		if err == nil && hasStruck && fault.Kind == apiproxy.Crash {
			err = b.awaitRestart(ctx, w.began)
		}
		if err != nil {
			return o, err
		}
		o.Missed = !hasStruck
		w = w.after(fault.Kind)
	}
	if fault.Kind != "" || pace == deep.Patient {
		if err := b.rest(ctx, w, pace); err != nil {
			return o, err
		}
	}
	b.read(ctx, step, w.began, &o)
	return o, context.Cause(ctx)
}

// request makes a step's own, and returns the cluster's version just after that, where it is known.
func (b *bench) request(ctx context.Context, step deep.Step) (version string, err error) {
	if step.Do == deep.Rewind {
		return "", nil
	}
	if step.Do == deep.Upgrade {
		return "", b.upgradeToNewest(ctx)
	}
	if step.Do == deep.Remove || step.Do == deep.Tamper {
		return "", b.disturbOperand(ctx, step)
	}
	next, before := b.resource(step), b.written[step.Name]
	live := next.DeepCopy()
	switch {
	case step.Do == deep.Create:
		err = b.create(ctx, manifest.Object{Unstructured: live}, b.sampleNamespace())
	case before == nil:
		return "", apierrors.NewBadRequest("no step has created " + step.Name)
	case step.Do == deep.Delete:
		return b.deleteResource(ctx, before)
	default:
		next.SetNamespace(before.GetNamespace())
		live = next.DeepCopy()
		err = b.client.Patch(ctx, live, specPatch(before, step.Spec))
	}
	if err == nil {
		next.SetNamespace(live.GetNamespace())
		b.written[step.Name] = next
	}
	return live.GetResourceVersion(), err
}

// specPatch replaces each field of the spec that has changed, and leaves alone what the operator has added.
// A merge would keep the defaults of the earlier value, and so end in another spec than a creation does.
func specPatch(before *unstructured.Unstructured, spec deep.Spec) client.Patch {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	old, hadSpec := before.Object["spec"].(map[string]any)
	operations := []operation{}
	for _, field := range slices.Sorted(maps.Keys(sets.KeySet(old).Union(sets.KeySet(spec)))) {
		if !reflect.DeepEqual(old[field], spec[field]) { // the API server drops a null
			operations = append(operations, operation{"add", "/spec/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(field), spec[field]})
		}
	}
	if !hadSpec || spec == nil {
		operations = []operation{{"add", "/spec", spec}}
	}
	patch, _ := json.Marshal(operations) // they were read from JSON
	return client.RawPatch(types.JSONPatchType, patch)
}

func (b *bench) resource(step deep.Step) *unstructured.Unstructured {
	o := &unstructured.Unstructured{Object: map[string]any{}}
	if step.Spec != nil {
		o.Object["spec"] = runtime.DeepCopyJSONValue(step.Spec)
	}
	o.SetAPIVersion(b.of.APIVersion)
	o.SetKind(b.of.Kind)
	o.SetName(step.Name)
	o.SetLabels(b.of.Labels)
	o.SetAnnotations(b.of.Annotations)
	if len(b.settings.Targets(b.stage.Mode)) == 0 {
		o.SetNamespace(b.of.Namespace)
	}
	return o
}

// deleteResource returns the version at which a resource waits for its finalizers, or "" if it has none. Only the deletion's own answer has that.
func (b *bench) deleteResource(ctx context.Context, o *unstructured.Unstructured) (version string, err error) {
	mapping, err := b.client.RESTMapper().RESTMapping(o.GroupVersionKind().GroupKind(), o.GroupVersionKind().Version)
	if err != nil {
		return "", err
	}
	server, err := discovery.NewDiscoveryClientForConfig(b.cluster.Config)
	if err != nil {
		return "", err
	}
	answer, err := server.RESTClient().Delete().AbsPath("/apis", o.GetAPIVersion()).NamespaceIfScoped(o.GetNamespace(), o.GetNamespace() != "").
		Resource(mapping.Resource.Resource).Name(o.GetName()).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	var deleted metav1.PartialObjectMetadata
	if err == nil {
		err = json.Unmarshal(answer, &deleted)
	}
	return deleted.ResourceVersion, err
}

func (b *bench) disturbOperand(ctx context.Context, step deep.Step) error {
	i := slices.IndexFunc(b.outcome.Operands, func(o deep.Operand) bool { return o.ID() == step.Operand })
	if i < 0 {
		return apierrors.NewBadRequest("the operator has made no " + step.Operand.String())
	}
	operand := b.outcome.Operands[i]
	live := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(operand.Content)}
	if step.Do == deep.Remove {
		return b.client.Delete(ctx, live)
	}
	return b.client.Patch(ctx, live, client.RawPatch(types.JSONPatchType, []byte(deep.Tampering(operand.Item))))
}

// disturb sets the fault that the manager is to meet, and reports whether the one before has struck.
func (b *bench) disturb(ctx context.Context, fault apiproxy.Fault) (hasStruck bool, err error) {
	if fault.Kind != "" {
		now := b.now()
		fault.PodIP = leaderOf(now).Status.PodIP
		for key, o := range now.All.Objects {
			if o.IsLock {
				fault.Locks = append(fault.Locks, key.Name)
			}
		}
	}
	return b.cluster.Faults.Disturb(ctx, fault)
}

// hear lets the operator catch up, if its watches are cut off. It reports whether it had missed anything.
func (b *bench) hear(ctx context.Context) (hasMissed bool, err error) {
	if !b.isDeaf {
		return false, nil
	}
	b.isDeaf, b.needsRestart = false, true
	return b.disturb(ctx, apiproxy.Fault{})
}

// leaderOf returns the operator's pod that has watched last, which is the one that leads.
func leaderOf(now check.Input) record.Pod {
	for _, r := range slices.Backward(now.Requests) {
		if pod := now.All.Pods[r.Pod]; r.Verb == "watch" && pod.Ending.IsZero() {
			return pod
		}
	}
	return record.Pod{Pod: &corev1.Pod{}}
}

// read fills in how things stand.
func (b *bench) read(ctx context.Context, step deep.Step, began time.Time, o *deep.Outcome) {
	now := b.now()
	if panics := check.Panic(now.Subject); len(panics) > 0 {
		o.Panic = &panics[0]
	}
	o.Began, o.Polls = began, b.polls
	o.Simulated = slices.ContainsFunc(now.All.SortedPods(), func(pod record.Pod) bool {
		return !pod.Gone && pod.IsSimulated() && pod.Operator == "" && pod.Seen.After(b.trialBegan)
	})
	_, o.Loops = check.HotLoop(now.All, now.Operator, now.Window.At)
	if _, isSteady := check.StandingError(now.Operator, b.of.Kind, step.Name, began); isSteady {
		o.Failure = check.LastError(now.Operator, b.of.Kind, step.Name)
	}
	if live := b.written[step.Name].DeepCopy(); live != nil && b.client.Get(ctx, client.ObjectKeyFromObject(live), live) == nil {
		o.Status, _ = live.Object["status"].(map[string]any)
	}

	made, written := map[record.Key]bool{}, map[record.Key]bool{}
	o.Deleted = map[record.Key]int{}
	for _, r := range slices.Concat(b.earlier, now.Requests) {
		if !r.IsWrite() {
			continue
		}
		if r.At.After(began) {
			o.Writes = append(o.Writes, r)
		}
		if r.Succeeded() && r.Subresource == "" {
			made[r.Key], written[r.Key] = made[r.Key] || r.IsCreation(), true
			if r.Verb == "delete" {
				o.Deleted[r.Key]++
			}
		}
	}
	for _, key := range b.newObjects(now.All) {
		object, asked := now.All.Objects[key], key
		isKubernetes := slices.ContainsFunc(object.Owners, func(o metav1.OwnerReference) bool { return o.APIVersion == "apps/v1" || o.APIVersion == "batch/v1" })
		if object.HasRandomName && !written[key] && !isKubernetes {
			asked.Name = "" // the request had no name yet
		}
		operand := deep.Operand{Item: record.Item{Key: key}, Made: made[asked]}
		if !operand.Made && operand.Is(record.Pods) { // it has only got a label, and is as its workload's rollout has left it
			continue
		}
		if !written[asked] && operand.Is(record.Claims) && b.readItem(ctx, now.All, &operand.Item) && operand.Content != nil {
			o.Claims = append(o.Claims, operand)
		}
		if written[asked] && b.readItem(ctx, now.All, &operand.Item) && operand.Content != nil && (operand.Kind != b.of.Kind || b.written[key.Name] == nil) {
			o.Operands = append(o.Operands, operand)
		}
	}
}

// newObjects are those that the steps have brought about, sorted.
func (b *bench) newObjects(all *record.Activity) (keys []record.Key) {
	for key, o := range all.Objects {
		if _, isOld := b.baseline[key]; !isOld && !o.IsLock && all.Pods[o.UID].Operator == "" && key.Group != v1alpha1.GroupName {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, record.Key.Compare)
	return keys
}
