package controller_test

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/olm/why"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sim/olm/controller"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// patience is reached only by a test that fails.
const patience = 90 * time.Second

var must = testenv.Must

// shared is the package's one sandbox. The first test that needs it starts it.
var shared struct {
	once  sync.Once
	box   *sandbox.Sandbox
	err   error
	tests atomic.Int32
}

func TestMain(m *testing.M) {
	if code, ok := sandbox.Main(controller.AddOn); ok {
		os.Exit(code)
	}
	ctrllog.SetLogger(logr.Discard())
	code := m.Run()
	if shared.box != nil {
		if err := shared.box.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// fixture is one test's operator. Its package, namespace and API group are the test's alone.
type fixture struct {
	olm.Operator
	t       *testing.T
	ctx     context.Context
	box     *sandbox.Sandbox
	catalog catalog.Catalog
}

func start(t *testing.T) *fixture {
	t.Helper()
	kube := testenv.Kube(t)
	t.Parallel()
	shared.once.Do(func() { shared.box, shared.err = sandbox.Start(context.Background(), sandbox.Options{Kube: kube}) })
	must(t, shared.err)
	c, err := client.New(shared.box.Config(), client.Options{Scheme: olm.Scheme()})
	must(t, err)
	name := fmt.Sprint("op", shared.tests.Add(1))
	f := &fixture{Operator: olm.Operator{Client: c, Namespace: name, Package: name}, t: t, ctx: t.Context(), box: shared.box}
	f.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	// What has failed is retried every second, which would slow the tests that follow.
	t.Cleanup(func() {
		for _, kind := range []client.Object{&v1alpha1.Subscription{}, &v1alpha1.ClusterServiceVersion{}, &v1alpha1.CatalogSource{}, &operatorsv1.OperatorGroup{}} {
			must(t, c.DeleteAllOf(context.Background(), kind, client.InNamespace(f.Namespace)))
		}
	})
	return f
}

func (f *fixture) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.Namespace, Name: name}
}

func (f *fixture) create(o client.Object) {
	f.t.Helper()
	must(f.t, f.Client.Create(f.ctx, o))
}

func (f *fixture) delete(o client.Object) {
	f.t.Helper()
	must(f.t, f.Client.Delete(f.ctx, o))
}

// edit writes only what change does to o, so it cannot conflict with a controller.
func (f *fixture) edit(o client.Object, change func()) {
	f.t.Helper()
	patch := client.MergeFrom(o.DeepCopyObject().(client.Object))
	change()
	must(f.t, f.Client.Patch(f.ctx, o, patch))
}

// await polls until done, and otherwise fails with the last thing that it saw.
func (f *fixture) await(what string, poll func() (seen any, done bool)) {
	f.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if seen, done := poll(); done {
			return
		} else if time.Now().After(deadline) {
			f.t.Fatalf("gave up waiting for %s; last saw %+v", what, seen)
		}
	}
}

type object[T any] interface {
	*T
	client.Object
}

// get returns the named object of the test's namespace, or of the cluster, once it meets the conditions.
func get[T any, P object[T]](f *fixture, name string, conditions ...func(P) bool) (o P) {
	f.t.Helper()
	f.await(fmt.Sprintf("%T %s", o, name), func() (any, bool) {
		o = new(T)
		if err := f.Client.Get(f.ctx, client.ObjectKey{Namespace: f.Namespace, Name: name}, o); err != nil {
			return err, false
		}
		return o, !slices.ContainsFunc(conditions, func(met func(P) bool) bool { return !met(o) })
	})
	return o
}

func (f *fixture) exists(o client.Object) bool {
	f.t.Helper()
	err := f.Client.Get(f.ctx, client.ObjectKeyFromObject(o), o)
	must(f.t, client.IgnoreNotFound(err))
	return !apierrors.IsNotFound(err)
}

func (f *fixture) awaitGone(objects ...client.Object) {
	f.t.Helper()
	for _, o := range objects {
		f.await(fmt.Sprintf("%T %s to go", o, o.GetName()), func() (any, bool) { return o, !f.exists(o) })
	}
}

func (f *fixture) awaitPhase(version int, phase v1alpha1.ClusterServiceVersionPhase, reason v1alpha1.ConditionReason) *v1alpha1.ClusterServiceVersion {
	f.t.Helper()
	return get(f, f.csv(version), func(csv *v1alpha1.ClusterServiceVersion) bool {
		return csv.Status.Phase == phase && csv.Status.Reason == reason
	})
}

func (f *fixture) awaitCondition(kind v1alpha1.SubscriptionConditionType, reason string) *v1alpha1.Subscription {
	f.t.Helper()
	return get(f, f.Package, func(sub *v1alpha1.Subscription) bool { return sub.Status.GetCondition(kind).Reason == reason })
}

// awaitPlan returns the Subscription's plan for a version, once it is in a phase.
func (f *fixture) awaitPlan(version int, phase v1alpha1.InstallPlanPhase) *v1alpha1.InstallPlan {
	f.t.Helper()
	sub := get(f, f.Package, func(sub *v1alpha1.Subscription) bool { return sub.Status.CurrentCSV == f.csv(version) })
	return get(f, sub.Status.InstallPlanRef.Name, func(plan *v1alpha1.InstallPlan) bool { return plan.Status.Phase == phase })
}

// plans returns the CSV of each InstallPlan, oldest first.
func (f *fixture) plans() (csvs []string) {
	f.t.Helper()
	var plans v1alpha1.InstallPlanList
	must(f.t, f.Client.List(f.ctx, &plans, client.InNamespace(f.Namespace)))
	slices.SortFunc(plans.Items, func(a, b v1alpha1.InstallPlan) int { return a.Spec.Generation - b.Spec.Generation })
	for _, plan := range plans.Items {
		csvs = append(csvs, plan.Spec.ClusterServiceVersionNames...)
	}
	return csvs
}

// outcome is what the client makes of a CSV.
type outcome string

const (
	done    outcome = "done"
	refused outcome = "refused"
	// stuck is for trouble that OLM has not refused the release for, such as a catalog that is down.
	stuck   outcome = "stuck"
	unmet   outcome = "unmet"
	waiting outcome = "waiting"
)

// awaitProgress waits for the client to report an outcome, while its diagnosis and OLM's objects have all the words.
func (f *fixture) awaitProgress(version int, want outcome, words ...string) (p why.Progress) {
	f.t.Helper()
	reader, err := why.NewReader(f.box.Config(), f.Namespace)
	must(f.t, err)
	f.await(fmt.Sprintf("%s to be %s with %q", f.csv(version), want, words), func() (any, bool) {
		s, err := reader.Snapshot(f.ctx)
		must(f.t, err)
		p = s.Progress(f.Package, f.csv(version))
		text := p.Message + "\n" + statuses(s)
		return fmt.Sprintf("%+v\n%s", p, text), (p.State == why.Installed) == (want == done) && p.Refused == (want == refused) && len(p.Unmet) > 0 == (want == unmet) &&
			(want != stuck || p.State == why.Stuck) &&
			!slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	})
	return p
}

// statuses returns what OLM's objects say of themselves.
func statuses(s *why.Snapshot) string {
	var text strings.Builder
	for _, sub := range s.Subscriptions {
		for _, c := range sub.Status.Conditions {
			if c.Status == corev1.ConditionTrue {
				fmt.Fprintf(&text, "%s: %s\n", c.Type, c.Message)
			}
		}
	}
	for _, plan := range s.Plans {
		fmt.Fprintf(&text, "%s: %s\n", plan.Status.Phase, plan.Status.Message)
	}
	for _, csv := range s.CSVs {
		fmt.Fprintf(&text, "%s is %s (%s): %s\n", csv.Name, csv.Status.Phase, csv.Status.Reason, csv.Status.Message)
		if c, failed := olm.LastFailure(csv.Status.Conditions); failed {
			fmt.Fprintf(&text, "%s (%s): %s\n", c.Phase, c.Reason, c.Message)
		}
	}
	return text.String()
}

func history(csv *v1alpha1.ClusterServiceVersion) (steps []string) {
	for _, c := range csv.Status.Conditions {
		steps = append(steps, fmt.Sprintf("%s/%s", c.Phase, c.Reason))
	}
	return steps
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
