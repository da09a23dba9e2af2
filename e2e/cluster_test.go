package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	system     = "kubectl -n custom-operator-system "
	theManager = "deployment/custom-operator-controller-manager"
)

// registryOf returns the address that `cluster env` exports.
func registryOf(u *user) string {
	return regexp.MustCompile(`SLIPWAY_REGISTRY=(\S+)`).FindStringSubmatch(u.run(0, "cluster env").stdout)[1]
}

func TestClusterKeepsItsObjectsAndImages(t *testing.T) {
	t.Parallel()
	project := customOperator(t)
	u := newUser(t, project.Path)
	own := filepath.Join(u.home, ".kube", "config")
	const mine = "# Mine.\napiVersion: v1\nkind: Config\nclusters: null\n"
	must(t, errors.Join(os.Mkdir(filepath.Dir(own), 0o700), os.WriteFile(own, []byte(mine), 0o600)))
	u.run(0, "cluster list --format json").prints("[]")
	u.run(3, "cluster env").says("slipway cluster up")
	u.run(0, "cluster up --nodes 3")
	u.run(0, "cluster up").says("was up already")
	u.run(1, "cluster up --kubernetes v1.35.4").says("--delete")
	u.run(0, "kubectl label node sandbox-3 zone=far")

	// From its own registry, by the reference that was pushed.
	env, image := u.run(0, "cluster env").stdout, registryOf(u)+"/team/operator:v1"
	u.run(0, "image build --push --image "+image)
	must(t, os.RemoveAll(filepath.Join(u.cache, "images")))
	u.run(0, "deploy --no-build --image "+image)
	u.run(0, "kubectl apply -k config/samples")

	u.run(0, "cluster down")
	u.run(3, "cluster status").prints("stopped")
	if text, _ := os.ReadFile(own); string(text) != mine {
		t.Errorf("the user's kubeconfig was changed:\n%s", text)
	}
	plain := u.env
	u.env = append(plain[:len(plain):len(plain)], regexp.MustCompile(`KUBECONFIG=\S+`).FindString(strings.ReplaceAll(env, "'", "")))
	u.run(0, "cluster up --merge-kubeconfig")
	u.env = plain
	text, _ := os.ReadFile(own)
	wantIn(t, string(text), "# Mine.", "current-context: slipway-default")
	u.run(0, "cluster env").prints(env)
	u.run(0, "kubectl --context slipway-default get nodes -l zone=far").prints("sandbox-3")
	u.run(0, `kubectl patch customoperator customoperator-sample --type merge -p '{"spec":{"replicas":2}}'`)
	u.run(0, "kubectl wait customoperator/customoperator-sample --for=jsonpath={.status.readyReplicas}=2 --timeout=2m")

	// A new build under the same name replaces the pods.
	project.Replace(mainGo, "Starting manager", "Starting the new manager")
	u.run(0, "image build --image "+image)
	u.run(0, "deploy --no-build --image "+image)
	u.run(0, system+"logs "+theManager).prints("Starting the new manager")

	u.run(0, "cluster down --delete")
	u.run(0, "cluster list --format json").prints("[]")
	if text, _ := os.ReadFile(own); strings.Contains(string(text), "slipway") || !strings.Contains(string(text), "# Mine.") {
		t.Errorf("the deleted cluster is still in the user's kubeconfig:\n%s", text)
	}
}

// The first format of a cluster's state, which every later release must open.
func TestClusterStateVersion1(t *testing.T) {
	u := newUser(t, t.TempDir())
	dir := filepath.Join(u.cache, "clusters", "old")
	must(t, os.MkdirAll(dir, 0o700))
	write := func(text string) { must(t, os.WriteFile(filepath.Join(dir, "sandbox.json"), []byte(text), 0o600)) }
	write(`{"formatVersion": 1, "name": "old", "kubernetes": "v1.37.2", "nodes": 2, "isolation": "none", "apiPort": 40001, "registryPort": 40002, "registryPassword": "x", "pid": 1}`)
	u.run(0, "cluster list").prints("old  stopped  v1.37.2  2  none")
	write(`{"formatVersion": 99}`)
	u.run(3, "cluster up --name old").says("newer slipway")
	write(`{`)
	u.run(3, "cluster list").says("sandbox.json is damaged")
	u.run(0, "cluster down --delete --name old")
}

// inEachIsolation runs a test in namespaces and, as a long test, without them.
func inEachIsolation(t *testing.T, test func(t *testing.T, isolation string)) {
	for _, isolation := range []string{"namespaces", "none"} {
		t.Run(isolation, func(t *testing.T) {
			if isolation == "none" {
				testenv.Long(t)
			}
			t.Parallel()
			test(t, isolation)
		})
	}
}

func TestDeploy(t *testing.T) {
	t.Parallel()
	inEachIsolation(t, func(t *testing.T, isolation string) {
		project := customOperator(t)
		project.Write("config/default/secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: licence}, stringData: {key: hunter2}}")
		project.Replace("config/default/kustomization.yaml", "- ../manager\n", "- ../manager\n- secret.yaml\n")
		u := newUser(t, project.Path)
		u.run(0, "cluster up --isolation "+isolation)
		testDeployment(t, u, project)
		testKubectl(t, u)
		testFailedRollouts(u, project)

		u.run(0, "kubectl apply -k config/samples")
		u.run(0, "undeploy --dry-run").prints("-kind: Deployment")
		u.run(0, "undeploy").says("Undeploying from sandbox slipway-default").prints("namespace/custom-operator-system deleted")
		u.run(0, "undeploy").says("Nothing to do")
		u.run(0, "install").prints("customoperators.replica.example.com created")
		u.run(0, "uninstall").prints("customoperators.replica.example.com deleted")
	})
}

func testDeployment(t *testing.T, u *user, project testenv.Dir) {
	masked := func(o output) output {
		if strings.Contains(o.stdout, "hunter") || strings.Contains(o.stdout, "aHVudGVy") {
			t.Errorf("the diff shows a Secret:\n%s", o.stdout)
		}
		return o
	}
	masked(u.run(0, "deploy --dry-run")).prints("+kind: Deployment", "***")
	u.run(1, "kubectl get namespace custom-operator-system")
	u.run(0, "deploy").says("Deploying to sandbox slipway-default").prints("deployment.apps/custom-operator-controller-manager created")
	if again := u.run(0, "deploy").stdout; strings.Count(again, " unchanged\n") != strings.Count(again, "\n") {
		t.Errorf("deploying again changed something:\n%s", again)
	}
	project.Replace("config/default/secret.yaml", "hunter2", "hunter3")
	project.Replace(mainGo, "Starting manager", "Starting the new manager")
	masked(u.run(0, "deploy --dry-run")).prints("*** (changed)", "+        slipway.dev/built:")
	old := u.run(0, system+"get pods -o name -l control-plane=controller-manager").stdout
	u.run(0, "deploy")
	// kubectl may take the old pod for as long as that is stopping.
	u.run(0, system+"wait --for=delete --timeout=2m "+strings.TrimSpace(old))
	u.run(0, system+"logs "+theManager).prints("Starting the new manager")
}

func testKubectl(t *testing.T, u *user) {
	u.run(0, system+"exec "+theManager+" -- /manager --help").says("-leader-elect")
	u.run(2, system+"exec "+theManager+" -- /manager --no-such-flag")
	u.run(1, system+"exec "+theManager+" -- sh").says("not found")
	u.run(0, system+"rollout restart "+theManager)
	u.run(0, system+"rollout status "+theManager)

	forward := inBackground(t, u.command(system+"port-forward --address 127.0.0.1 "+theManager+" :8081"))
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(forward.await("-> 8081"))
	response, err := http.Get("http://" + address + "/readyz")
	must(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "ok" {
		t.Errorf("the forwarded port answered %q", body)
	}
}

func testFailedRollouts(u *user, project testenv.Dir) {
	good := project.Read(managerYAML)
	for _, c := range []struct{ from, to, says string }{
		{"--leader-elect\n", "--no-such-flag\n", "flag provided but not defined: -no-such-flag"},
		{"        env:\n", "        envFrom: [{secretRef: {name: absent}}]\n        env:\n", `secret "absent" not found`},
		{"    matchLabels:\n      control-plane: controller-manager\n", "    matchLabels:\n", "field is immutable"},
	} {
		project.Replace(managerYAML, c.from, c.to)
		u.fails(1, "deploy", managerYAML+":", c.says)
		project.Write(managerYAML, good)
	}
	// The cure of this one changes nothing in the pod, which is backing off by then.
	insert(project, mainGo, "\tif err := mgr.AddHealthzCheck", `if err := mgr.GetAPIReader().List(context.Background(), &corev1.NodeList{}); err != nil { panic(err) }`, `"context"`, `corev1 "k8s.io/api/core/v1"`)
	u.fails(1, "deploy", "panic: nodes is forbidden", "cmd/main.go:")
	project.Replace(customController, "// +kubebuilder:rbac:groups=apps", "// +kubebuilder:rbac:groups=\"\",resources=nodes,verbs=list\n// +kubebuilder:rbac:groups=apps")
	u.run(0, "generate")
	u.run(0, "deploy")

	u.fails(1, "deploy --no-build --image example.com/absent:1", "in neither the image store nor")
	u.fails(3, "deploy --image example.com/absent@sha256:"+strings.Repeat("0", 64), "only simulated")
}

func TestAnUnreachableCluster(t *testing.T) {
	t.Parallel()
	u := newUser(t, customOperator(t).Path)
	u.fails(3, "deploy", "no cluster is selected", "slipway cluster up")
	address := freeAddress(t)
	config := testenv.Files(t, fmt.Sprintf(`-- config --
{current-context: gone, contexts: [{name: gone, context: {cluster: gone}}], clusters: [{name: gone, cluster: {server: "https://%s"}}]}`, address))
	u.env = append(u.env, "KUBECONFIG="+config.Path+"/config")
	for _, command := range []string{"install", "uninstall", "deploy --image example.com/operator:1", "undeploy", "run"} {
		u.fails(3, command, "cannot reach cluster gone (https://"+address+")", "fix:")
	}
	u.fails(3, "deploy --context other", "other")
}

func TestWebhooksWithoutCertManager(t *testing.T) {
	t.Parallel()
	inEachIsolation(t, func(t *testing.T, isolation string) {
		u, project := newShop(t)
		addAllWebhooks(u)
		u.run(0, "create webhook --group core --version v1 --kind Pod --defaulting") // which must not block the manager's own
		project.Replace("internal/webhook/v1/cart_webhook.go", "// TODO(user): fill in your defaulting logic.", `obj.Labels["defaulted"] = "yes"`)
		u.run(0, "cluster up --isolation "+isolation)
		try := func() {
			u.run(0, "kubectl create -f config/samples/shop_v2_cart.yaml")
			u.run(0, "kubectl get carts.v1.shop.example.com -l defaulted=yes").prints("cart-sample")
			u.run(0, "kubectl delete cart cart-sample")
		}

		running := inBackground(t, u.command("run"))
		running.await("Starting workers", `"host": "127.0.0.1"`)
		u.run(3, "run").says("another `slipway run`")
		try()
		if code := running.interrupt(); code != 0 {
			t.Errorf("run exited with %d\n%s", code, running)
		}
		u.run(0, "kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations").says("No resources found")

		u.run(0, "deploy")
		u.run(0, "install")
		try()
		u.run(3, "run").says("already runs")
		u.run(0, "kubectl create -f config/samples/shop_v2_cart.yaml")
		u.run(0, "undeploy")
	})
}

func TestInstallMigratesStoredObjects(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	project := testenv.Example(t)
	project.Write("old.yaml", strings.Replace(project.Read(crdYAML), "name: v1alpha1", "name: v0alpha1", 1))
	project.Write("stored.yaml", "{apiVersion: apps.linuxera.org/v0alpha1, kind: ReverseWordsApp, metadata: {name: stored}, spec: {replicas: 7}}")
	u := newUser(t, project.Path)
	for _, command := range []string{"cluster up", "kubectl create -f old.yaml", "kubectl wait -f old.yaml --for condition=Established", "kubectl create -f stored.yaml"} {
		u.run(0, command)
	}
	u.run(1, "install --adopt").says(crdYAML+":", "may be in version v0alpha1", "--migrate")
	u.run(0, "install --adopt --migrate").prints("configured")
	u.run(0, "kubectl get reversewordsapps.v1alpha1.apps.linuxera.org stored -o yaml --cache-dir fresh").prints("replicas: 7")
}
