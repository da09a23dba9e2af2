package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// Files of the example, and places in them.
const (
	mainGo      = "cmd/main.go"
	reconciler  = "internal/controller/reconciler.go"
	role        = "config/rbac/role.yaml"
	managerYAML = "config/manager/manager.yaml"
	baseCSV     = "config/manifests/bases/reverse-words.clusterserviceversion.yaml"

	beforeOperands = "\tdeployment, err := r.ensureDeployment("
	beforeStart    = "\treturn mgr.Start("
	selectorLabel  = "    matchLabels:\n      app.kubernetes.io/name: reverse-words\n"
)

func insert(p testenv.Dir, file, before, code string, imports ...string) {
	p.Replace(file, before, code+"\n"+before)
	for _, path := range imports {
		p.Replace(file, "import (\n", "import (\n\t"+path+"\n")
	}
}

// whenLeading has the manager run code once it leads.
func whenLeading(p testenv.Dir, code string, imports ...string) {
	insert(p, mainGo, beforeStart, "go func() { <-mgr.Elected(); "+code+" }()", imports...)
}

func addConfig(p testenv.Dir, yaml string) { p.Write("slipway.yaml", p.Read("slipway.yaml")+yaml) }

func denyCreatingServices(p testenv.Dir) {
	p.Replace(role, "  - services\n  verbs:\n  - create\n", "  - services\n  verbs:\n")
}

func TestFaultsAreFound(t *testing.T) {
	t.Parallel()
	playOrReplay(t, testenv.Example, faults(t))
}

// Many CI hosts have no namespaces. The first four rules work there too.
func TestFaultsAreFoundWithoutIsolation(t *testing.T) {
	t.Parallel()
	scenarios := slices.DeleteFunc(faults(t), func(s scenario) bool {
		return !slices.Contains([]string{"rbac: a write is denied", "panic: recovered", "finalizer", "Ready, but the controller never starts"}, s.name)
	})
	scenarios = append(scenarios, scenario{
		name:   "selector",
		change: func(p testenv.Dir) { p.Replace(managerYAML, selectorLabel, "    matchLabels:\n") },
		check:  func(r result) { r.wantFault(finding.Selector, "Deployment reverse-words-controller-manager") },
	}, scenario{
		name:   "no fault, with two replicas",
		before: func(p testenv.Dir) { p.Replace(managerYAML, "replicas: 1", "replicas: 2") },
		check: func(r result) {
			r.wantClean()
			r.wantFinding(finding.Info, finding.Simulated, "no isolation")
			r.wantFinding(finding.Info, finding.Simulated, "leader election off")
			if r.Isolation != "none" || len(r.Simulated) != 1 {
				r.t.Errorf("isolation = %s, simulated = %v", r.Isolation, r.Simulated)
			}
		},
	})
	for i := range scenarios {
		scenarios[i].args, scenarios[i].long = []string{"--isolation", "none"}, i < len(scenarios)-1
	}
	play(t, testenv.Example, scenarios)
}

func faults(t *testing.T) []scenario {
	return []scenario{{
		name:   "rbac: a write is denied",
		change: denyCreatingServices,
		check: func(r result) {
			f := r.wantFault(finding.RBAC, role+":", "reverse-words-controller-manager may not create services")
			if !strings.Contains(f.Fix, `+kubebuilder:rbac:groups="",resources=services,verbs=create`) {
				r.t.Errorf("fix = %q", f.Fix)
			}
			if stale := r.wantFinding(finding.Warning, finding.Stale, role); stale.Evidence != "only in the Go source: create services" {
				r.t.Errorf("evidence = %q", stale.Evidence)
			}
		},
	}, {
		name: "rbac: the cache cannot fill", long: true,
		change: func(p testenv.Dir) {
			insert(p, reconciler, beforeOperands, `_ = r.Get(ctx, request.NamespacedName, &corev1.ConfigMap{})`)
		},
		check: func(r result) { r.wantFault(finding.RBAC, "list or watch configmaps") },
	}, {
		name: "rbac: no lease", long: true,
		change: func(p testenv.Dir) {
			p.Replace(leaderRole, "[get, create, update]", "[get, create]")
		},
		check: func(r result) { r.wantFault(finding.RBAC, "may not update leases") },
	}, {
		name: "panic: recovered", long: true,
		change: func(p testenv.Dir) {
			insert(p, reconciler, beforeOperands, `_ = app.DeletionTimestamp.Time.String()`)
		},
		check: func(r result) {
			if f := r.wantFault(finding.Panic, reconciler+":63:", "ReverseWordsApp sample", "nil pointer dereference"); f.Stage != "upgrade" {
				r.t.Errorf("stage = %s", f.Stage)
			}
		},
	}, {
		name: "panic: fatal", long: true,
		change: func(p testenv.Dir) { whenLeading(p, `panic("no licence")`) },
		check:  func(r result) { r.wantFault(finding.Panic, mainGo+":", "no licence") },
	}, {
		name: "finalizer", long: true,
		before: func(p testenv.Dir) { addConfig(p, hasty) },
		change: func(p testenv.Dir) {
			p.Replace(reconciler, "controllerutil.RemoveFinalizer", "controllerutil.AddFinalizer")
		},
		check: func(r result) {
			r.wantFault(finding.Finalizer, reconciler+":20:", "ReverseWordsApp sample", "finalizer.reversewordsapp.apps.linuxera.org")
		},
	}, {
		name: "Ready, but the controller never starts", long: true,
		before: func(p testenv.Dir) { addConfig(p, hasty) },
		change: func(p testenv.Dir) {
			p.Replace(mainGo, "reconciler.SetupWithManager(mgr)", "func(any) error { return nil }(reconciler)")
		},
		check: func(r result) { r.wantFault(finding.NotReconciled, "never starts its controller", "ReverseWordsApp") },
	}, {
		name: "the reconciler does nothing", long: true,
		change: func(p testenv.Dir) {
			insert(p, reconciler, "\tif err := r.editFinalizers(ctx, app, controllerutil.AddFinalizer)", `if app.Name != "" { return ctrl.Result{}, nil }`)
		},
		check: func(r result) { r.wantFault(finding.NotReconciled, "does nothing with a new ReverseWordsApp sample") },
	}, {
		name: "exits two seconds after it leads", long: true,
		change: func(p testenv.Dir) {
			whenLeading(p, `time.Sleep(2 * time.Second); fmt.Println("giving up"); os.Exit(0)`, `"time"`)
		},
		check: func(r result) {
			if f := r.wantFault(finding.Crash, "container manager keeps exiting"); !strings.Contains(f.Evidence, "giving up") {
				r.t.Errorf("the evidence lacks the last log line: %q", f.Evidence)
			}
		},
	}, {
		name: "an operand's selector changes", long: true,
		change: func(p testenv.Dir) {
			insert(p, "internal/controller/operands.go", "\t\td.Spec.Replicas =", `d.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels.Merge(selector(app), ManagedBy)}`)
		},
		check: func(r result) { r.wantFault(finding.OperandImmutable, "dp-sample", "spec.selector is immutable") },
	}, {
		name: "a stored object no longer fits the schema", long: true,
		change: func(p testenv.Dir) {
			p.Replace(crdYAML, "minimum: 0", "minimum: 2")
		},
		check: func(r result) { r.wantFault(finding.Schema, "reversewordsapp_types.go:15:", "spec.replicas") },
	}, {
		name: "a Secret that nothing creates", long: true,
		change: func(p testenv.Dir) {
			p.Replace(managerYAML, "        env:\n", "        envFrom: [{secretRef: {name: licence}}]\n        env:\n")
		},
		check: func(r result) { r.wantFault(finding.NotReady, managerYAML, `secret "licence" not found`) },
	}, {
		name: "a webhook on the wrong port", long: true,
		before: func(p testenv.Dir) { addWebhooks(t, p) },
		change: func(p testenv.Dir) {
			p.Replace("config/default/webhooks.yaml", "targetPort: 9443", "targetPort: 9444")
		},
		check: func(r result) { r.wantFault(finding.Webhook, "ReverseWordsApp sample") },
	}, {
		name: "webhooks that the bundle does not declare", long: true, args: oneMode,
		change: func(p testenv.Dir) { insert(p, mainGo, beforeStart, "mgr.GetWebhookServer()") },
		check:  fails(finding.WebhookCert, "the bundle declares none"),
	}, {
		name: "an assertion does not hold", long: true, args: oneMode,
		change: func(p testenv.Dir) { addConfig(p, "timing: {patience: 6s}\n"+replicasAssertion(2)) },
		check:  fails(finding.Assertion, "slipway.yaml:", "readyReplicas == 2"),
	}}
}

func replicasAssertion(n int) string {
	return fmt.Sprintf("assertions: [{apiVersion: apps/v1, kind: Deployment, name: dp-sample, cel: self.status.readyReplicas == %d}]\n", n)
}

func TestWhatCannotBeTriedIsIncomplete(t *testing.T) {
	t.Parallel()
	watchVaults := watch("acme.example/v1", "Vault", "vaults")
	incomplete := func(reason string) func(result) {
		return func(r result) { r.wantIncomplete(reason) }
	}
	playOrReplay(t, testenv.Example, []scenario{{
		name: "an undeclared API that may not be simulated", long: true, before: all(watchVaults, func(p testenv.Dir) { addConfig(p, "simulate: []\n") }), check: incomplete("needs Vault (acme.example/v1)"),
	}, {
		name: "the same, with its CRD as a prerequisite", long: true,
		change: func(p testenv.Dir) {
			watchVaults(p)
			addConfig(p, "prerequisites: [vaults.yaml]\n")
			p.Write("vaults.yaml", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: vaults.acme.example},
  spec: {group: acme.example, scope: Namespaced, names: {kind: Vault, plural: vaults},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
		},
		check: result.wantClean,
	}, {
		name: "no valid sample", long: true,
		change: func(p testenv.Dir) {
			p.Replace(sampleYAML, "  replicas: 1", "")
		},
		check: incomplete("ReverseWordsApp sample is invalid"),
	}, {
		name: "a service outside the sandbox", long: true,
		before: func(p testenv.Dir) {
			insert(p, reconciler, beforeOperands, `if _, err := net.Dial("tcp", "db.example.invalid:5432"); err != nil { return ctrl.Result{}, err }`, `"net"`)
		},
		check: incomplete("db.example.invalid"),
	}, {
		name: "a manager with no replica", long: true,
		change: func(p testenv.Dir) { p.Replace(managerYAML, "replicas: 1", "replicas: 0") },
		check:  incomplete("its manager never ran"),
	}, {
		name: "the earlier release cannot start", long: true,
		before: func(p testenv.Dir) { p.Replace(managerYAML, "[--leader-elect]", "[--no-such-flag]") },
		change: func(p testenv.Dir) { p.Replace(managerYAML, "[--no-such-flag]", "[--leader-elect]") },
		check: func(r result) {
			incomplete("the earlier release v0.0.1 has a fault of its own")(r)
			if last := r.Stages[len(r.Stages)-1]; last.Status != report.Passed {
				r.t.Errorf("the fresh install should still be tried: %+v", last)
			}
		},
	}, {
		name: "the timeout", long: true, args: []string{"--timeout", "12s"},
		before: func(p testenv.Dir) { addConfig(p, "timing: {quiet: 1m, patience: 1m}\n") },
		check:  incomplete("reached the timeout of 12s while waiting for"),
	}})
}

func TestCorrectOperatorsPass(t *testing.T) {
	t.Parallel()
	playOrReplay(t, testenv.Example, []scenario{{
		name: "a new selector on a renamed Deployment", long: true,
		change: func(p testenv.Dir) {
			p.Replace(managerYAML, selectorLabel, "    matchLabels:\n")
			p.Replace(managerYAML, "kind: Deployment\nmetadata:\n  name: controller-manager", "kind: Deployment\nmetadata:\n  name: manager")
		},
		check: result.wantClean,
	}, {
		name: "a slow finalizer, a periodic write of nothing new, and two replicas", long: true,
		change: func(p testenv.Dir) {
			insert(p, reconciler, "\t\tctrl.LoggerFrom(ctx).Info(", `time.Sleep(4 * time.Second)`, `"time"`)
			p.Replace(reconciler, "return ctrl.Result{}, errors.Join(err, r.updateStatus(ctx, app, deployment, err))",
				`return ctrl.Result{RequeueAfter: 200 * time.Millisecond}, errors.Join(err, r.updateStatus(ctx, app, deployment, err), r.Patch(ctx, app, client.MergeFrom(app)))`)
			p.Replace(managerYAML, "replicas: 1", "replicas: 2")
		},
		check: result.wantClean,
	}, {
		name: "no metrics, so an operand is deleted and repaired; one namespace", long: true,
		change: func(p testenv.Dir) {
			p.Replace(managerYAML, "[--leader-elect]", "[--leader-elect, --metrics-bind-address=0]")
			addConfig(p, "install: {mode: SingleNamespace}\n")
		},
		check: func(r result) {
			r.wantClean()
			if s := r.Samples[1]; s.Stage != "upgrade" || s.Namespace != "watched" || !strings.Contains(s.Detail, "the operator sent") {
				r.t.Errorf("sample = %+v", s)
			}
			if len(r.Skipped) != 1 || r.Skipped[0].Check != "reconcile-results" {
				r.t.Errorf("the report does not say what is unknown without metrics: %+v", r.Skipped)
			}
		},
	}, {
		name: "a denial that it shrugs off", long: true,
		change: func(p testenv.Dir) {
			insert(p, mainGo, beforeStart, `go mgr.GetAPIReader().List(context.Background(), &corev1.NodeList{})`, `"context"`)
		},
		check: warns(finding.RBAC, "may not list nodes", "carried on"),
	}, {
		name: "one restart on purpose", long: true, args: oneMode,
		change: func(p testenv.Dir) {
			insert(p, mainGo, beforeStart, `if _, err := os.Stat("/state/started"); err != nil { _ = os.WriteFile("/state/started", nil, 0o600); os.Exit(0) }`)
			p.Replace(managerYAML, "        env:\n", "        volumeMounts: [{name: state, mountPath: /state}]\n        env:\n")
			p.Replace(managerYAML, "      containers:\n", "      volumes: [{name: state, emptyDir: {}}]\n      containers:\n")
		},
		check: warns(finding.Crash, "exited once", "ran on after a restart"),
	}, {
		name: "a Secret that the prerequisites have, and an assertion that holds", long: true, args: oneMode, check: result.wantClean,
		change: func(p testenv.Dir) {
			p.Replace(managerYAML, "        env:\n", "        envFrom: [{secretRef: {name: licence}}]\n        env:\n")
			p.Write("licence.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: licence}}")
			addConfig(p, "prerequisites: [licence.yaml]\n"+replicasAssertion(1))
		},
	}, {
		name: "webhooks that work, and a log line that only looks like a panic", long: true,
		before: func(p testenv.Dir) {
			addWebhooks(t, p)
			whenLeading(p, `fmt.Println("panic: is what we never do")`)
		},
		check: func(r result) {
			r.want(report.Pass)
			r.wantOutcome("sample", report.Reconciled, "")
		},
	}, {
		name: "the cure of an earlier release's fault", long: true,
		before: denyCreatingServices,
		change: func(p testenv.Dir) {
			p.Replace(role, "  - services\n  verbs:\n", "  - services\n  verbs:\n  - create\n")
		},
		check: warns(finding.RBAC, "HEAD:"+role, "in the earlier release v0.0.1"),
	}})
}
