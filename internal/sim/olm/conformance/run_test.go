package conformance

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// resyncLabel is how a scenario touches an object. An annotation of a CSV would restart its pods.
const resyncLabel = "conformance.slipway.dev/resync"

// run is one scenario on one cluster.
type run struct {
	*cluster
	scenario
	source source
	t      *testing.T
	ctx    context.Context
	// prefix is what $ stands for, and home is $home.
	prefix, home string
	// doing is the current step, for a failure's message.
	doing string
	// ending is set once the steps are over.
	ending bool
	// revisions counts the images of each catalog.
	revisions map[string]int
	// shown is the last snapshot, and record is the text of all so far.
	shown  snapshot
	record string
}

func newRun(t *testing.T, c *cluster, s source) *run {
	r := &run{cluster: c, source: s, t: t, revisions: map[string]int{}}
	// Of one length, since OLM cuts long names.
	r.prefix = "c" + strings.ToLower(rand.Text()[:5]) + "-"
	r.home, r.scenario = r.fill("$home"), s.parse(t, r.fill)
	if r.Bundles == nil {
		r.Bundles = map[string]release{r.fill("$app.v1"): {}}
	}
	return r
}

func (r *run) fill(text string) string {
	return strings.NewReplacer("$REGISTRY", r.registry, "$", r.prefix).Replace(text)
}

func (r *run) play() {
	r.heedInterrupt()
	r.t.Logf("$ is %s", r.prefix)
	r.runs.Store(r.prefix, r)
	r.t.Cleanup(r.cleanUp)
	r.t.Cleanup(func() { r.do(r.Finally) })
	defer func() { r.ending = true }()

	setup := []step{{Create: []fields{{"kind": "Namespace", "metadata": fields{"name": r.home}}}}}
	for name, labels := range r.Namespaces {
		setup[0].Create = append(setup[0].Create, fields{"kind": "Namespace", "metadata": fields{"name": name, "labels": labels}})
	}
	if !r.has("Group") {
		setup = append(setup, step{Group: fields{}})
	}
	if !r.has("Catalog") && (r.has("Subscribe") || r.has("Install")) {
		setup = append(setup, step{Catalog: &publication{}})
	}
	r.do(slices.Concat(setup, r.Steps, []step{{Snapshot: "in the end"}}))
	r.finishRecord()
}

func (r *run) has(verb string) bool {
	return slices.ContainsFunc(r.Steps, func(s step) bool { return slices.Contains(s.verbs(), verb) })
}

func (s step) verbs() (names []string) {
	for field, value := range reflect.ValueOf(s).Fields() {
		if !value.IsZero() {
			names = append(names, field.Name)
		}
	}
	return names
}

func (r *run) do(steps []step) {
	for _, s := range steps {
		verb := s.verbs()[0]
		r.doing = strings.ToLower(verb) + ": " + compact(reflect.ValueOf(s).FieldByName(verb).Interface())
		r.within(func() { r.step(s) })
	}
}

// within gives the requests of f their deadline, which is after that of its waits.
func (r *run) within(f func()) {
	var cancel context.CancelFunc
	r.ctx, cancel = context.WithTimeout(context.Background(), 3*r.patience)
	defer cancel()
	f()
}

func (r *run) step(s step) {
	switch {
	case s.Catalog != nil:
		r.publish(*s.Catalog)
	case s.Group != nil:
		r.create(merge(r.template("group"), s.Group))
	case s.Subscribe != nil:
		pkg, _, _ := unstructured.NestedString(s.Subscribe, "spec", "name")
		r.create(merge(r.template("subscription", "PACKAGE", cmp.Or(pkg, r.fill("$app"))), s.Subscribe))
	case s.Install != "":
		pkg, _, _ := strings.Cut(s.Install, ".v")
		r.create(r.template("subscription", "PACKAGE", pkg))
		r.awaitPhase(s.Install, "Succeeded")
		// A CSV can succeed before its plan is complete, and before its Subscription knows.
		r.await("InstallPlan/*", fields{"spec.clusterServiceVersionNames": []any{s.Install}, "status.phase": "Complete"})
		r.await("Subscription/"+pkg, fields{"status.installedCSV": s.Install})
		csv := r.await("ClusterServiceVersion/"+s.Install, fields{})
		r.until(func() string { return unless(!r.lacksRoles(csv), "the roles of its CRDs are missing") })
	case s.Channel != "":
		r.patch(r.fill("Subscription/$app"), fields{"spec": fields{"channel": s.Channel}})
	case s.Approve != "":
		plan := r.await("InstallPlan/*", fields{"spec.clusterServiceVersionNames": []any{s.Approve}, "status.phase": "RequiresApproval"})
		r.patch("InstallPlan/"+plan.GetName(), fields{"spec": fields{"approved": true}})
	case s.Apply != "":
		csv, crd := r.manifests(s.Apply)
		if len(r.find("CustomResourceDefinition/"+object(crd).GetName())) == 0 {
			r.create(crd)
		}
		r.create(csv)
	case s.Snapshot != "":
		r.checkSnapshot(s.Snapshot)
	}
	for _, o := range s.Create {
		r.create(o)
	}
	for words, o := range s.Refuse {
		r.awaitRefusal(o, words)
	}
	for ref, patch := range s.Patch {
		r.patch(ref, patch)
	}
	for _, ref := range s.Delete {
		r.delete(ref)
	}
	for ref, want := range s.Await {
		r.await(ref, want)
	}
	for csv, phase := range s.Phase {
		r.awaitPhase(csv, phase)
	}
	for _, ref := range s.Gone {
		r.until(func() string { return unless(len(r.find(ref)) == 0, ref+" is still there") })
	}
}

// until polls while check has a complaint, and fails with the last one.
func (r *run) until(check func() (complaint string)) {
	start := time.Now()
	for touches := 0; ; time.Sleep(r.poll) {
		complaint := check()
		if complaint == "" {
			return
		}
		if r.heedInterrupt(); time.Since(start) > r.patience {
			r.t.Fatalf("%s\n%s\n%s", r.plain(r.doing), r.plain(complaint), r.plain(r.messages()))
		}
		if r.resync > 0 && time.Since(start) > r.resync*time.Duration(touches+1) {
			r.touch("Subscription")
			// Seldom, since a busy upstream loses the status that it was about to write.
			if touches++; touches%4 == 0 {
				r.touch("ClusterServiceVersion")
			}
		}
	}
}

func (r *run) heedInterrupt() {
	if r.interrupted.Err() != nil && !r.ending {
		r.t.Fatal("interrupted ", r.plain(r.doing))
	}
}

func unless(ok bool, complaint string) string {
	if ok {
		return ""
	}
	return complaint
}

// touch has OLM look at the scenario's objects again, as its periodic resync does.
func (r *run) touch(kind string) {
	patch := compact(fields{"metadata": fields{"labels": fields{resyncLabel: fmt.Sprint(time.Now().Unix())}}})
	for _, o := range r.own(kind) {
		if o.GetLabels()[copiedFromLabel] == "" {
			// One that has just gone needs no resync, and any other gets the next.
			_, _ = r.client(kind, o.GetNamespace()).Patch(r.ctx, o.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		}
	}
}

// messages are what OLM says about the scenario's objects, which snapshots leave out.
func (r *run) messages() string {
	shape := fields{"phase": nil, "reason": nil, "message": nil, "state": nil, "conditions": []any{fields{"type": nil, "message": nil}}}
	text := "OLM says:"
	for _, kind := range []string{"Subscription", "InstallPlan", "ClusterServiceVersion"} {
		if kind == "ClusterServiceVersion" {
			delete(shape, "conditions")
		}
		for _, o := range r.own(kind) {
			text += fmt.Sprintf("\n  %s %s/%s %s", kind, o.GetNamespace(), o.GetName(), compact(pick(o.Object["status"], shape, strings.Clone)))
		}
	}
	return text
}
