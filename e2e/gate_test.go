package e2e

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestTheGate(t *testing.T) {
	t.Parallel()
	p := testenv.Example(t)
	ungenerated(p)
	p.Commit("v0.0.1")
	u, config := newUser(t, p.Path), p.Read("slipway.yaml")

	p.Replace(crdYAML, "minimum: 0", "minimum: 1")
	u.run(0, "rehearse --static").prints("[schema]", "PASS: reverse-words v0.0.1 → v0.0.2: the files show no error, and nothing was run, 2 warnings")
	u.run(1, "rehearse --static --fail-on warning").prints("FAIL: ", "--fail-on warning is set")

	p.Replace(baseCSV, "OwnNamespace, supported: true", "OwnNamespace, supported: false")
	if err := xml.Unmarshal([]byte(u.run(1, "rehearse --static --format junit").prints(`failures="2"`).stdout), new(struct{})); err != nil {
		t.Error(err)
	}
	if sarif := u.run(1, "rehearse --static --format sarif").prints(`"ruleId": "install-mode"`, `"uri": "`+baseCSV+`"`).stdout; !json.Valid([]byte(sarif)) {
		t.Errorf("not JSON:\n%s", sarif)
	}

	p.Write("slipway.yaml", config+"accept:\n- {rule: install-mode, match: SingleNamespace, reason: unused}\n")
	u.run(1, "rehearse --static")
	p.Write("slipway.yaml", config+"accept:\n- {rule: install-mode, match: OwnNamespace, reason: nobody has it}\n- {rule: schema, reason: 0 never worked}\n- {rule: olm-v1, reason: not a target}\n")
	u.run(0, "rehearse --static --fail-on warning").prints("accepted: nobody has it", "accepted: 0 never worked")
	p.Write("slipway.yaml", config+"accept:\n- {rule: instal-mode}\n")
	u.run(1, "rehearse --static").prints("slipway.yaml:8:", `"instal-mode" is not a rule`, "has no reason")
	p.Write("slipway.yaml", config+"assertions:\n- {apiVersion: v1, kind: Pod, cel: 'self.spec >'}\n")
	u.run(1, "rehearse --static").prints("slipway.yaml:8:", "does not compile")
	p.Write("slipway.yaml", config+"assertions:\n- command: [./smoke]\n")
	u.run(1, "rehearse").prints("slipway.yaml:8:", "--allow-exec")

	u.run(2, "rehearse --static --keep").says("starts nothing")
	u.run(2, "rehearse --html config").says("is a directory")
	u.run(0, "explain [hot-loop]").prints("Cause", "Example", "Cure")
	u.run(0, "explain").prints("stored-version")
	u.run(2, "explain hotloop").says("is not a rule")
}

func TestAssertionsAndSecrets(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	const password = "correct-horse-9"
	p := testenv.Example(t)
	p.Write("secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: "+password+"}}")
	p.Replace(managerYAML, "        env:\n", "        envFrom: [{secretRef: {name: db}}]\n        env:\n")
	whenLeading(p, `fmt.Println("<b>logging in</b> with", os.Getenv("password"))`)
	addConfig(p, hasty+`prerequisites: [secret.yaml]
assertions:
- {apiVersion: apps/v1, kind: Deployment, name: dp-sample, cel: self.status.readyReplicas == 1}
- {apiVersion: v1, kind: Service, name: service-sample, cel: "self.spec.type == 'NodePort'"}
- command: [sh, -c, 'slipway kubectl get service service-sample -n $SLIPWAY_NAMESPACE']
- command: [sh, -c, 'slipway kubectl get secret db -n $SLIPWAY_NAMESPACE -o jsonpath={.data}; exit 4']
`)
	r := rehearsal(t, p.Path, "--allow-exec", "--install-mode", "AllNamespaces", "--html", "out/report.html")
	r.want(report.Fail)
	r.wantFinding(finding.Error, finding.Assertion, "slipway.yaml:10:", "NodePort")
	if f := r.wantFinding(finding.Error, finding.Assertion, "exit 4"); len(r.of(finding.Error)) != 2 || !strings.Contains(f.Evidence, `{"password":"[secret]"}`) {
		t.Errorf("want two errors, and the output with no value\n%s", r.text)
	}
	page := p.Read("out/report.html")
	if wantIn(t, page, "&lt;b&gt;logging in&lt;/b&gt; with [secret]", "deployments.apps"); strings.Contains(page+r.text, password) {
		t.Error("a report has the password")
	}
}

// The first command puts a directory where the second one's kubeconfig is to be written.
func TestAKubeconfigThatCannotBeWrittenIsNotTheReleasesFault(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := testenv.Example(t)
	addConfig(p, `assertions:
- command: [sh, -c, 'rm "$KUBECONFIG" && mkdir "$KUBECONFIG"']
- command: ["true"]
`)
	rehearsal(t, p.Path, "--allow-exec", "--install-mode", "AllNamespaces").wantIncomplete("writing a kubeconfig for the assertion true")
}

// Each of these permissions hides the next.
func TestEveryMissingPermissionIsFoundAtOnce(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := testenv.Example(t)
	p.Replace(reconciler, "resources=deployments,verbs=get;list;watch;create;patch", "resources=deployments,verbs=get;list;watch;patch;delete")
	p.Replace(reconciler, `// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;patch`+"\n", "")
	p.Replace(reconciler, "// +kubebuilder:rbac:groups=apps.linuxera.org,resources=reversewordsapps/finalizers,verbs=update\n", "")
	u := newUser(t, p.Path)
	u.run(0, "generate")

	missing, unused, _ := strings.Cut(u.run(0, "rbac --write --install-mode AllNamespaces").says(reconciler).stdout, "Not used")
	markers := []string{`groups="",resources=services,verbs=create;get;list;`, "groups=apps,resources=deployments,verbs=create\n", "resources=reversewordsapps/finalizers,verbs=update\n"}
	wantIn(t, missing, markers...)
	if strings.Contains(missing, "resources=pods") {
		t.Errorf("the operator only lists and watches pods, and may:\n%s", missing)
	}
	wantIn(t, unused, "resources=deployments,verbs=delete")
	wantIn(t, p.Read(reconciler), append(markers, "patch;delete")...)
	u.run(0, "generate")
	rehearsal(t, p.Path, oneMode...).wantClean()
}

func TestOperandsThatDoNotAnswer(t *testing.T) {
	t.Parallel()
	images := testenv.Example(t).Read("slipway.yaml")
	playOrReplay(t, testenv.Example, allLong([]scenario{{
		name: "a stub that is newer than the earlier release", args: oneMode, before: unbuilt,
		change: func(p testenv.Dir) { p.Write("slipway.yaml", images) },
		check: func(r result) {
			if r.wantClean(); len(r.Simulated) > 0 {
				r.t.Errorf("simulated %s", r.Simulated)
			}
		},
	}, {
		name: "a second controller that cannot reach them", args: append([]string{"--suggest"}, oneMode...),
		before: func(p testenv.Dir) {
			unbuilt(p)
			ungenerated(p)
			insert(p, mainGo, beforeStart, `_ = ctrl.NewControllerManagedBy(mgr).For(&corev1.Service{}).Complete(reconcile.Func(func(ctx context.Context, r ctrl.Request) (ctrl.Result, error) {
				var s corev1.Service
				if mgr.GetClient().Get(ctx, r.NamespacedName, &s) != nil || len(s.OwnerReferences) == 0 { return ctrl.Result{}, nil }
				_, err := net.Dial("tcp", net.JoinHostPort(s.Spec.ClusterIP, "8080"))
				return ctrl.Result{}, err
			}))`, `"context"`, `"net"`, `"sigs.k8s.io/controller-runtime/pkg/reconcile"`)
		},
		check: func(r result) {
			r.want(report.Pass)
			wantIn(r.t, fmt.Sprint(r.Skipped), "operand", "keeps failing to reach a simulated pod")
			wantIn(r.t, *r.Suggestion, "./hack/stub")
		},
	}}))
}
