package e2e

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// Mistakes that only the deep trials show. The example is the corrected twin of each.

const makeService = "\tif err == nil {\n\t\terr = r.ensureService(ctx, app)\n\t}\n"

// deepExample has its app simulated, and ships in one way.
func deepExample(t testing.TB) testenv.Dir {
	p := testenv.Example(t)
	p.Write("slipway.yaml", "via: [manifests]\n")
	ungenerated(p)
	return p
}

func serviceOnlyWithNewDeployment(p testenv.Dir) {
	insert(p, reconciler, beforeOperands, `isNew := r.Get(ctx, client.ObjectKey{Namespace: app.Namespace, Name: "dp-" + app.Name}, &appsv1.Deployment{}) != nil`)
	p.Replace(reconciler, makeService, "if err == nil && isNew { err = r.ensureService(ctx, app) }\n")
}

func replicasOnlyAtCreation(p testenv.Dir) {
	p.Replace(operandsGo, "d.Spec.Replicas = new(wantedReplicas(app))", "if d.Spec.Replicas == nil { d.Spec.Replicas = new(wantedReplicas(app)) }")
}

func flagBeforeTheWork(p testenv.Dir) {
	p.Replace(crdYAML, "              conditions:\n", "              exposed: {type: boolean}\n              conditions:\n")
	p.Replace("api/v1alpha1/reversewordsapp_types.go", "type ReverseWordsAppStatus struct {", "type ReverseWordsAppStatus struct {\nExposed bool `json:\"exposed,omitempty\"`")
	p.Replace(reconciler, makeService, `if before := app.DeepCopy(); err == nil && !app.Status.Exposed {
		app.Status.Exposed = true
		if err = r.Status().Patch(ctx, app, client.MergeFrom(before)); err == nil { err = r.ensureService(ctx, app) }
	}`+"\n")
}

func deletionByName(p testenv.Dir) {
	p.Replace(role, "  - deployments\n  verbs:\n", "  - deployments\n  verbs:\n  - delete\n")
	insert(p, reconciler, "\t\treturn ctrl.Result{}, r.editFinalizers(ctx, app, controllerutil.RemoveFinalizer)",
		`_ = r.Delete(ctx, &appsv1.Deployment{ObjectMeta: ctrl.ObjectMeta{Namespace: app.Namespace, Name: "dp-" + app.Name}})`)
}

// hasOnly wants exactly some rules as errors.
func (r result) hasOnly(want ...finding.Rule) {
	r.t.Helper()
	r.want(report.Fail)
	var got []finding.Rule
	for _, f := range r.of(finding.Error) {
		got = append(got, f.Rule)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		r.t.Errorf("errors: %v, want %v\n%s", got, want, r.text)
	}
}

func TestDeepTrials(t *testing.T) {
	t.Parallel()
	scenarios := allLong([]scenario{{
		name: "the example",
		check: func(r result) {
			r.wantClean()
			if r.Deep == nil || r.Deep.Ran < 30 || r.Deep.Ran != r.Deep.Planned {
				r.t.Errorf("deep = %+v", r.Deep)
			}
		},
	}, {
		name: "near miss: it polls in place of a watch, and only says that a value is bad",
		before: func(p testenv.Dir) {
			p.Replace(reconciler, "\t\tOwns(&corev1.Service{}).\n", "")
			p.Replace(reconciler, makeService, makeService+"defer func() { result.RequeueAfter = time.Minute }()\n")
			p.Replace(reconciler, "(ctrl.Result, error) {", "(result ctrl.Result, _ error) {")
			insert(p, reconciler, beforeOperands, "if app.Spec.Replicas > 2 { return ctrl.Result{}, r.ensureService(ctx, app) }", `"time"`)
		},
		check: func(r result) { r.want(report.Pass) },
	}, {
		name: "a Service only on the pass that makes the Deployment, and a field only at creation", before: both(serviceOnlyWithNewDeployment, replicasOnlyAtCreation),
		check: func(r result) {
			r.hasOnly(finding.CrashSafety, finding.Drift, finding.PathDependent)
			wantIn(r.t, r.wantFinding(finding.Error, finding.CrashSafety, "Service service-sample").Evidence,
				"1. create ReverseWordsApp sample, and kill the operator just after its create number 1 of deployments", "then Service service-sample is missing")
			wantIn(r.t, r.wantFinding(finding.Error, finding.PathDependent, "types.go:", "spec.replicas").Evidence, "2. change", "Deployment dp-sample has spec.replicas: ")
		},
	}, {
		name: "a flag before the work, a panic, and a field that nothing reads",
		before: func(p testenv.Dir) {
			flagBeforeTheWork(p)
			addField(p, "colour", "{type: string}")
			insert(p, reconciler, beforeOperands, "_ = []int{0, 1, 2}[max(app.Spec.Replicas, 0)]")
		},
		check: func(r result) {
			r.hasOnly(finding.CrashSafety, finding.Drift, finding.Panic)
			r.wantFinding(finding.Error, finding.CrashSafety, "reversewordsapps/status")
			wantIn(r.t, r.wantFinding(finding.Error, finding.Panic, "index out of range").Evidence, "with spec.replicas: 3")
			r.wantFinding(finding.Warning, finding.IgnoredField, "spec.colour")
		},
	}, {
		name: "a fixed name, a missing watch, and a deletion by name",
		before: func(p testenv.Dir) {
			p.Replace(operandsGo, `"service-" + app.Name`, `"service"`)
			p.Replace(reconciler, "\t\tOwns(&corev1.Service{}).\n", "")
			deletionByName(p)
		},
		check: func(r result) {
			r.hasOnly(finding.Collision, finding.Drift, finding.StaleRead)
			r.wantFinding(finding.Error, finding.Collision, "fight over Service service")
			r.wantFinding(finding.Error, finding.Drift, "Service service does not come back")
			wantIn(r.t, r.wantFinding(finding.Error, finding.StaleRead).Evidence, "Deployment dp-sample is deleted 2 times, in place of 1")
		},
	}, {
		name: "an error that is not retried, and one that sticks",
		before: func(p testenv.Dir) {
			p.Write(reconciler, p.Read(reconciler)+"\nvar hasFailed = map[any]error{}\n")
			p.Replace(reconciler, makeService, "if err == nil && hasFailed[app.UID] == nil { if err := r.ensureService(ctx, app); apierrors.IsInternalError(err) { hasFailed[app.UID] = err } }\n")
			insert(p, reconciler, beforeOperands, `if strings.Contains(app.Spec.AppVersion, " ") { hasFailed[string(app.UID)] = errors.New("no such version") }
				if err := hasFailed[string(app.UID)]; err != nil { return ctrl.Result{}, err }`, `"strings"`, `apierrors "k8s.io/apimachinery/pkg/api/errors"`)
			p.Write(crdYAML, regexp.MustCompile(`(?m)^ +pattern: .*\n`).ReplaceAllString(p.Read(crdYAML), ""))
		},
		check: func(r result) {
			r.hasOnly(finding.Recovery, finding.Retry)
			r.wantFinding(finding.Error, finding.Retry, "create of services")
		},
	}, {
		name: "a generated name that trusts the cache, and a count that only grows",
		before: func(p testenv.Dir) {
			p.Replace(operandsGo, "d.Spec.Replicas = new(wantedReplicas(app))", "if d.Spec.Replicas == nil || *d.Spec.Replicas < wantedReplicas(app) { d.Spec.Replicas = new(wantedReplicas(app)) }")
			insert(p, reconciler, beforeOperands, `var extras corev1.ServiceList
				if err := r.List(ctx, &extras, client.InNamespace(app.Namespace), client.MatchingLabels{"extra": string(app.UID)}); err != nil { return ctrl.Result{}, err }
				if len(extras.Items) == 0 {
					extra := &corev1.Service{ObjectMeta: ctrl.ObjectMeta{Namespace: app.Namespace, GenerateName: "extra-", Labels: map[string]string{"extra": string(app.UID)}}}
					extra.Spec.ClusterIP = "None"
					_ = controllerutil.SetControllerReference(app, extra, r.Scheme())
					if err := r.Create(ctx, extra); err != nil { return ctrl.Result{}, err }
					time.Sleep(30 * time.Millisecond)
				}`, `"time"`)
		},
		check: func(r result) {
			r.want(report.Fail)
			wantIn(r.t, r.wantFinding(finding.Error, finding.StaleRead, "whose cache lags").Evidence, "delay the events", "Service extra-* is there, and should not be")
			// Its status says that it is not ready, and its operand is simulated.
			wantIn(r.t, r.wantFinding(finding.Warning, finding.StaleRead, "two steps as one").Evidence, "watches are cut off", "spec.replicas: ")
		},
	}, {
		name: "a migration that is marked as done before it is",
		before: func(p testenv.Dir) {
			p.Replace(operandsGo, "d.Spec.Replicas = new(wantedReplicas(app))", `d.Spec.Replicas, d.Labels["format"] = new(wantedReplicas(app)), "old"`)
		},
		change: func(p testenv.Dir) {
			p.Replace(operandsGo, `, d.Labels["format"] = new(wantedReplicas(app)), "old"`, " = new(wantedReplicas(app))")
			insert(p, reconciler, beforeOperands, `if old := (&appsv1.Deployment{}); r.Get(ctx, client.ObjectKey{Namespace: app.Namespace, Name: "dp-" + app.Name}, old) == nil && old.Labels["format"] == "old" {
				before := client.MergeFrom(old.DeepCopy())
				delete(old.Labels, "format")
				if err := r.Patch(ctx, old, before); err != nil { return ctrl.Result{}, err }
				alias := &corev1.Service{ObjectMeta: ctrl.ObjectMeta{Namespace: app.Namespace, Name: "alias-" + app.Name}, Spec: corev1.ServiceSpec{ClusterIP: "None"}}
				_ = controllerutil.SetControllerReference(app, alias, r.Scheme())
				return ctrl.Result{}, client.IgnoreAlreadyExists(r.Create(ctx, alias))
			}`)
		},
		check: func(r result) {
			r.hasOnly(finding.CrashSafety)
			wantIn(r.t, r.wantFinding(finding.Error, finding.CrashSafety, "an upgrade that is cut short").Evidence,
				"2. upgrade the operator, and kill the operator just after its patch number 1 of deployments", "then Service alias-sample is missing")
		},
	}})
	for i := range scenarios {
		scenarios[i].args = []string{"--deep"}
	}
	playOrReplay(t, deepExample, scenarios)
}

// Each of these two bugs shows only if the proxy knows the manager's requests, though they come from the host's loopback.
func TestDeepTrialsWithoutIsolation(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := deepExample(t)
	serviceOnlyWithNewDeployment(p)
	deletionByName(p)
	rehearsal(t, p.Path, "--deep", "--isolation", "none").hasOnly(finding.CrashSafety, finding.Drift, finding.StaleRead)
}

func TestADeepFindingCanBeReplayed(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := deepExample(t)
	replicasOnlyAtCreation(p)
	u := newUser(t, p.Path)
	replay := regexp.MustCompile(`rehearse --replay \S+`).FindString(u.run(1, "rehearse --deep --budget 25s").prints("a higher --budget runs more").stdout)
	u.run(1, replay).prints("[path-dependent]")
	p.Replace(operandsGo, "if d.Spec.Replicas == nil {", "{")
	u.run(0, replay).prints("the trial shows no fault")
}

func TestTheExamplesPassTheDeepTrials(t *testing.T) {
	t.Parallel()
	for _, example := range []string{"reverse-words", "guestbook", "custom-operator"} {
		for _, seed := range strings.Fields("1 2 3") {
			t.Run(example+" "+seed, func(t *testing.T) {
				testenv.Long(t)
				t.Parallel()
				p := testenv.Copy(t, filepath.Join(testenv.Root(t), "examples", example))
				rehearsal(t, p.Path, "--deep", "--seed", seed, "--via", "manifests").want(report.Pass)
			})
		}
	}
}

func TestMistakesInAskingForDeepTrials(t *testing.T) {
	t.Parallel()
	u := newUser(t, testenv.Files(t, "-- empty.json --\n{\"formatVersion\": 1}\n-- newer.json --\n{\"formatVersion\": 2}\n").Path)
	u.run(2, "rehearse --seed 2").says("need --deep")
	u.run(2, "rehearse --deep --static").says("do not go with --static")
	u.run(2, "rehearse --replay empty.json --shard 1/2").says("does not go with --shard")
	u.run(2, "rehearse --emit-job job.yaml --registry localhost:1").says("--emit-job needs --deep")
	u.run(2, "rehearse --deep --emit-job job.yaml").says("--emit-job needs --registry")
	u.run(2, "rehearse --deep --shards 2").says("--shards needs --emit-job")
	u.run(2, "rehearse --deep --shard job/2").says("is not a part of a whole")
	u.run(2, "rehearse --deep --budget 0s").says("leaves no time")
	u.run(1, "rehearse --replay empty.json").says("empty.json:1", "this is no trial")
	u.run(1, "rehearse --replay newer.json").says("a newer slipway")
}
