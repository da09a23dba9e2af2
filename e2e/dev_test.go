package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	customController = "internal/controller/customoperator_controller.go"
	waitingForSave   = "Waiting for a file to change"
)

func TestDev(t *testing.T) {
	t.Parallel()
	project := customOperator(t)
	u := newUser(t, project.Path)
	dev := inBackground(t, u.command("dev"))
	started := dev.await("Running. "+waitingForSave, "CustomOperator customoperator-sample applied", "manager | ", "Reconciling")
	u.env = append(u.env, regexp.MustCompile(`KUBECONFIG=\S+`).FindString(strings.ReplaceAll(started, "'", "")))
	scale := func(n string) {
		u.run(0, `kubectl patch customoperator customoperator-sample --type merge -p '{"spec":{"replicas":`+n+`}}'`)
		u.run(0, "kubectl wait customoperator/customoperator-sample --timeout=2m --for=jsonpath={.status.readyReplicas}="+n)
	}

	project.Replace(customController, `Info("Reconciling",`, `Info("Reconciling anew", oops,`)
	dev.await(customController+":", "undefined: oops", "Not updated. "+waitingForSave)
	scale("2") // the last good version runs on

	project.Replace(customController, " oops,", "")
	dev.await("Running. "+waitingForSave, "Reconciling anew")
	u.run(0, "kubectl get customoperator customoperator-sample -o jsonpath={.spec.replicas}").prints("2")

	// A new field needs new deep copy methods and a new CRD; a new request needs a marker.
	project.Replace("api/v1alpha1/customoperator_types.go", "type CustomOperatorSpec struct {", "type CustomOperatorSpec struct {\nTags []string `json:\"tags,omitempty\"`")
	insert(project, customController, "\tdeployment, err := r.ensureDeployment", `_ = r.Delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "old"}})`)
	project.Replace("config/samples/replica_v1alpha1_customoperator.yaml", "spec:\n", "spec:\n  tags: [new]\n")
	dev.await("Running. "+waitingForSave, "may not delete secrets", `// +kubebuilder:rbac:groups="",resources=secrets,verbs=delete`)
	u.run(0, "kubectl get customoperator customoperator-sample -o jsonpath={.spec.tags}").prints("new")
	scale("3") // the manager logs on, and the hint comes again below that
	dev.await("denied  | add `// +kubebuilder:rbac:groups=\"\",resources=secrets,verbs=delete`")
	u.run(0, "generate --check")

	u.run(0, `kubectl create -f `+testenv.Files(t, `-- event.yaml --
{apiVersion: v1, kind: Event, metadata: {name: olm}, type: Normal, reason: InstallSucceeded,
 involvedObject: {apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, namespace: default, name: other}}
---
{apiVersion: v1, kind: Event, metadata: {name: e}, type: Normal, reason: Scaled, message: "to \e[2Jthree",
 involvedObject: {apiVersion: replica.example.com/v1alpha1, kind: CustomOperator, namespace: default, name: customoperator-sample}}`).Path+"/event.yaml")
	dev.await("event   | CustomOperator customoperator-sample: Normal Scaled: to \uFFFD[2Jthree")
	if strings.Contains(dev.String(), "ClusterServiceVersion") {
		t.Errorf("OLM's events are shown:\n%s", dev)
	}

	processes := family(dev.cmd.Process.Pid)
	if code := dev.interrupt(); code != 0 {
		t.Errorf("exit code %d\n%s", code, dev)
	}
	ended := &invocation{t: t, cache: u.cache, tmp: u.temp}
	ended.wantGone(processes, 30*time.Second)
	ended.wantNothingLeft()
}

func TestADebuggerAttaches(t *testing.T) {
	t.Parallel()
	testenv.NeedPeer(t, "dlv")
	for _, command := range []string{"dev", "run"} {
		t.Run(command, func(t *testing.T) {
			testenv.Long(t)
			t.Parallel()
			project := customOperator(t)
			u := newUser(t, project.Path)
			if command == "run" {
				u.run(0, "cluster up")
			}
			running := inBackground(t, u.command(command+" --debug"))
			running.await("dlv attach ", "Starting workers")
			pid := regexp.MustCompile(`dlv attach (\d+)`).FindStringSubmatch(running.String())[1]
			dlv := exec.CommandContext(t.Context(), "dlv", "attach", pid, "--allow-non-terminal-interactive")
			dlv.Env, dlv.Stdin = u.env, strings.NewReader("list main.main\nbreak main.main\nquit\nn\n")
			output, _ := dlv.CombinedOutput()
			wantIn(t, string(output), " main() {", "Breakpoint 1 set", filepath.Join(project.Path, "cmd", "main.go"))
		})
	}
}

func TestANamespacedProject(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	u := newUser(t, t.TempDir())
	u.run(0, initShop+" --namespaced")
	u.run(0, "create api"+cart)
	u.run(0, "cluster up")
	running := inBackground(t, u.command("run"))
	running.await("watches namespace shop-system", "Starting workers")
	running.interrupt()
	inBackground(t, u.command("dev")).await("Running. "+waitingForSave, "Starting workers")
	u.run(0, "kubectl get carts -n shop-system").prints("cart-sample")
	r := rehearsal(t, u.dir)
	v1 := r.wantFinding(finding.Warning, finding.OLMv1, "does not support the install mode AllNamespaces")
	r.Findings = slices.DeleteFunc(r.Findings, func(f finding.Finding) bool { return f.String() == v1.String() })
	r.wantClean()
}
