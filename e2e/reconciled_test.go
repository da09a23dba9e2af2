package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// What it takes for a sample to count as reconciled.

const (
	zapLogger  = "zap.New(zap.UseFlagOptions(&logging))"
	lastReturn = "\treturn ctrl.Result{}, errors.Join(err, r.updateStatus(ctx, app, deployment, err))"
	noteYAML   = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: notes.apps.linuxera.org}, spec: {group: apps.linuxera.org, scope: Namespaced,
  names: {kind: Note, plural: notes}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
)

func all(changes ...func(testenv.Dir)) func(testenv.Dir) {
	return func(p testenv.Dir) {
		for _, change := range changes {
			change(p)
		}
	}
}

func impatient(p testenv.Dir) { addConfig(p, hasty) }

// unbuilt is impatient too, and drops the operand's image from the settings, so that its pods are simulated.
func unbuilt(p testenv.Dir) { p.Write("slipway.yaml", hasty) }

// failWhen has the reconciler do all its work, and then fail if a condition holds.
func failWhen(condition string) func(testenv.Dir) {
	return func(p testenv.Dir) {
		insert(p, reconciler, lastReturn, `if `+condition+` { return ctrl.Result{}, errors.Join(r.updateStatus(ctx, app, deployment, err), errors.New("the licence has expired")) }`)
	}
}

func retrySeldom(p testenv.Dir) {
	p.Replace(reconciler, "Complete(r)", "WithOptions(runtimecontroller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](6e10, 6e10)}).Complete(r)")
	p.Replace(reconciler, "import (\n", "import (\n\truntimecontroller \"sigs.k8s.io/controller-runtime/pkg/controller\"\n\t\"k8s.io/client-go/util/workqueue\"\n")
}

// ignoreMetadata has the controller pass over any update of a sample that leaves its spec alone.
func ignoreMetadata(p testenv.Dir) {
	p.Replace(reconciler, "For(&v1alpha1.ReverseWordsApp{})", "For(&v1alpha1.ReverseWordsApp{}, builder.WithPredicates(predicate.GenerationChangedPredicate{}))")
	p.Replace(reconciler, "import (\n", "import (\n\t\"sigs.k8s.io/controller-runtime/pkg/builder\"\n\t\"sigs.k8s.io/controller-runtime/pkg/predicate\"\n")
}

func logNothing(p testenv.Dir) {
	p.Replace(mainGo, zapLogger, "zap.New(zap.WriteTo(io.Discard))")
	p.Replace(mainGo, "import (\n", "import (\n\t\"io\"\n")
}

func logWithSlog(p testenv.Dir) {
	p.Replace(mainGo, zapLogger, "logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil))")
	p.Replace(mainGo, "import (\n", "import (\n\t\"log/slog\"\n\t\"github.com/go-logr/logr\"\n")
}

// countCalls gives the reconciler the variable calls.
func countCalls(p testenv.Dir) {
	insert(p, reconciler, beforeOperands, "calls++")
	p.Write(reconciler, p.Read(reconciler)+"\nvar calls int\n")
}

func secondSample(p testenv.Dir) {
	p.Write(sampleYAML, p.Read(sampleYAML)+"---\n"+strings.Replace(p.Read(sampleYAML), "name: sample", "name: second", 1))
}

// addNotes gives the operator a second kind with a sample, and runs some code on an empty note before the manager starts.
func addNotes(code string, imports ...string) func(testenv.Dir) {
	return func(p testenv.Dir) {
		ungenerated(p)
		addObject(p, noteYAML)
		grant(p, "apps.linuxera.org", "notes", "get, list, watch")
		p.Write(sampleYAML, p.Read(sampleYAML)+"---\napiVersion: apps.linuxera.org/v1\nkind: Note\nmetadata: {name: first}\n")
		insert(p, mainGo, beforeStart, `note := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps.linuxera.org/v1", "kind": "Note"}}`+"\n"+code,
			append(imports, `"context"`, `"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"`)...)
	}
}

var idleNoteController = addNotes(`_ = ctrl.NewControllerManagedBy(mgr).For(note).Complete(reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) { return ctrl.Result{}, nil }))`,
	`"sigs.k8s.io/controller-runtime/pkg/reconcile"`)

// delegateToNote has the reconciler make a note that its sample owns, and gives notes a controller that runs some code. No sample is a note.
func delegateToNote(code string) func(testenv.Dir) {
	return func(p testenv.Dir) {
		samples := p.Read(sampleYAML)
		addNotes(`_ = ctrl.NewControllerManagedBy(mgr).For(note).Complete(reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) { `+code+`
			return ctrl.Result{}, nil }))`, `"sigs.k8s.io/controller-runtime/pkg/reconcile"`)(p)
		p.Write(sampleYAML, samples)
		grant(p, "apps.linuxera.org", "notes", "create")
		insert(p, reconciler, beforeOperands, `note := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps.linuxera.org/v1", "kind": "Note"}}
			note.SetNamespace(app.Namespace)
			note.SetName(app.Name)
			_ = controllerutil.SetOwnerReference(app, note, r.Scheme())
			_ = r.Create(ctx, note)`, `"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"`)
	}
}

// wantIncomplete checks the reason, and that there is a step which gets further.
func (r result) wantIncomplete(words ...string) {
	r.t.Helper()
	r.want(report.Incomplete)
	for _, word := range words {
		if !strings.Contains(r.Reason+"\n"+r.Next, word) {
			r.t.Errorf("reason = %q, next = %q, want %q in them", r.Reason, r.Next, word)
		}
	}
	if r.Next == "" {
		r.t.Errorf("there is no next step\n%s", r.text)
	}
}

// wantOutcome checks a sample in every stage that tried it.
func (r result) wantOutcome(name string, outcome report.Outcome, detail string) {
	r.t.Helper()
	samples := slices.DeleteFunc(slices.Clone(r.Samples), func(s report.Sample) bool { return s.Name != name })
	if len(samples) == 0 || slices.ContainsFunc(samples, func(s report.Sample) bool { return s.Outcome != outcome || !strings.Contains(s.Detail, detail) }) {
		r.t.Errorf("want %s to be %s, with %q: %+v", name, outcome, detail, samples)
	}
}

func TestAReconcileThatFailsIsNotReconciled(t *testing.T) {
	t.Parallel()
	regressed := func(evidence string) func(result) {
		return func(r result) {
			wantIn(r.t, r.wantFault(finding.NotReconciled, "keeps failing on ReverseWordsApp sample").Evidence, evidence)
		}
	}
	scenarios := []scenario{{
		name: "it retries once a minute, and logs nothing", long: true, before: impatient, change: all(failWhen("true"), retrySeldom, logNothing), check: regressed("its metrics count the errors"),
	}, {
		name: "it logs with slog", long: true, before: impatient, change: all(failWhen("true"), logWithSlog), check: regressed("the licence has expired"),
	}, {
		name: "it succeeds at first, retries seldom, and ignores a nudge", long: true, before: impatient,
		change: all(failWhen("deployment.Status.ReadyReplicas > 0"), retrySeldom, ignoreMetadata, logNothing), check: regressed("its metrics count the errors"),
	}, {
		name: "the earlier release failed too", long: true, before: all(impatient, failWhen("deployment.Status.ReadyReplicas > 0"), retrySeldom, ignoreMetadata, logNothing),
		check: func(r result) {
			r.wantIncomplete("sample is blocked: its reconciler keeps failing", "correct the reconciler")
		},
	}, {
		name: "only for a new object", long: true, before: impatient, change: failWhen(`app.CreationTimestamp.After(started)`),
		check: func(r result) {
			if f := r.wantFault(finding.NotReconciled, "keeps failing on"); f.Stage != "fresh-install" {
				r.t.Errorf("stage = %s", f.Stage)
			}
		},
	}, {
		name: "one of two samples, beside one that works", long: true, before: all(impatient, secondSample, failWhen(`app.Name == "second"`), retrySeldom, logNothing),
		check: func(r result) {
			r.want(report.Pass)
			r.wantOutcome("sample", report.Reconciled, "")
			r.wantOutcome("second", report.Blocked, "keeps failing")
		},
	}, {
		name: "no metrics, so the log is the witness", long: true, before: impatient,
		change: all(failWhen("true"), retrySeldom, logWithSlog, func(p testenv.Dir) {
			p.Replace(managerYAML, "[--leader-elect]", "[--leader-elect, --metrics-bind-address=0]")
		}),
		check: regressed("the licence has expired"),
	}, {
		name: "near miss: its first two reconciles fail", long: true, before: all(countCalls, failWhen("calls <= 2")), check: result.wantClean,
	}, {
		name: "near miss: the same, and it ignores a nudge", long: true, before: all(countCalls, failWhen("calls <= 2"), ignoreMetadata, logNothing), check: result.wantClean,
	}}
	for i := range scenarios {
		scenarios[i].args = oneMode
	}
	playOrReplay(t, func(t testing.TB) testenv.Dir {
		p := testenv.Example(t)
		p.Write("internal/controller/started.go", "package controller\n\nimport \"time\"\n\nvar started = time.Now().Add(-time.Second)\n")
		return p
	}, scenarios)
}

func TestAReconcileThatNeverReturnsIsNotReconciled(t *testing.T) {
	t.Parallel()
	hang := func(p testenv.Dir) { insert(p, reconciler, lastReturn, "<-make(chan int)") }
	playOrReplay(t, testenv.Example, []scenario{{
		name: "since the upgrade", long: true, args: oneMode, before: impatient, change: hang,
		check: func(r result) {
			wantIn(r.t, r.wantFault(finding.NotReconciled, reconciler+":67:", "never finishes a reconcile").Evidence, "it waits in chan receive")
		},
	}, {
		name: "in both releases", long: true, args: oneMode, before: all(impatient, hang),
		check: func(r result) { r.wantIncomplete("does not return: it waits at "+reconciler+":67", "RequeueAfter") },
	}, {
		name: "beside a simulated operand", long: true, args: oneMode,
		before: all(unbuilt, hang),
		check:  func(r result) { r.wantIncomplete("does not return", "pass --online") },
	}, {
		name: "near miss: one takes six seconds", long: true, args: oneMode, check: result.wantClean,
		change: all(countCalls, func(p testenv.Dir) {
			insert(p, reconciler, lastReturn, "if calls == 1 { time.Sleep(6 * time.Second) }", `"time"`)
		}),
	}})
}

func TestEvidenceIsOfTheSampleItself(t *testing.T) {
	t.Parallel()
	playOrReplay(t, testenv.Example, []scenario{{
		name: "its kind is cached, but has no controller", long: true, args: oneMode,
		before: addNotes(`_, _ = mgr.GetCache().GetInformer(context.Background(), note)`),
		check: func(r result) {
			r.wantOutcome("sample", report.Reconciled, "")
			r.wantOutcome("first", report.Blocked, "no controller has counted a reconcile of it")
		},
	}, {
		name: "it returns early while the main kind is blocked", long: true, args: oneMode, before: all(impatient, failWhen("true"), idleNoteController),
		check: func(r result) {
			r.wantIncomplete("ReverseWordsApp sample is blocked")
			r.wantOutcome("first", report.Blocked, "may be waiting for ReverseWordsApp sample")
		},
	}, {
		name: "near miss: it has nothing to write", long: true, args: oneMode, before: idleNoteController,
		check: func(r result) {
			r.wantClean()
			r.wantOutcome("first", report.Reconciled, "controller note has reconciled it")
		},
	}, {
		name: "it hands its work to an object of another kind, whose reconcile never returns", long: true, args: oneMode,
		before: all(impatient, delegateToNote("<-make(chan int)")),
		check:  func(r result) { r.wantIncomplete("a reconcile of controller note does not return") },
	}, {
		name: "near miss: that reconcile returns", long: true, args: oneMode, before: delegateToNote(""), check: result.wantClean,
	}, {
		name: "near miss: any restart would find it work that it cannot do here", long: true, args: oneMode,
		before: all(impatient, addNotes(`started := time.Now()
			_ = ctrl.NewControllerManagedBy(mgr).For(note).Complete(reconcile.Func(func(ctx context.Context, r ctrl.Request) (ctrl.Result, error) {
				found := note.DeepCopy()
				if mgr.GetClient().Get(ctx, r.NamespacedName, found) == nil && found.GetCreationTimestamp().Time.Before(started.Truncate(time.Second)) {
					return ctrl.Result{}, errors.New("the archive is empty")
				}
				time.Sleep(time.Second)
				return ctrl.Result{}, nil
			}))`, `"time"`, `"sigs.k8s.io/controller-runtime/pkg/reconcile"`)),
		check: warns(finding.Sample, "Note first is blocked", "the archive is empty"),
	}, {
		name: "near miss: its controller has another name", long: true, args: oneMode, check: result.wantClean,
		before: func(p testenv.Dir) { p.Replace(reconciler, "Complete(r)", `Named("main").Complete(r)`) },
	}})
}
