package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	initShop = "init --domain example.com --repo example.com/shop --project-name shop"
	cart     = " --group shop --version v1 --kind Cart"
)

func newShop(t *testing.T) (*user, testenv.Dir) {
	project := testenv.Copy(t, t.TempDir())
	u := newUser(t, project.Path)
	u.run(0, initShop).prints("PROJECT", "config/manifests/bases/shop.clusterserviceversion.yaml")
	u.run(0, "create api"+cart).prints("api/v1/zz_generated.deepcopy.go", "config/crd/bases/shop.example.com_carts.yaml")
	return u, project
}

func addAllWebhooks(u *user) {
	u.run(0, "create api --group shop --version v2 --kind Cart --controller=false").says("storageversion")
	u.run(0, "create webhook --conversion --spoke v2"+cart).says("AllNamespaces")
	u.run(0, "create webhook --defaulting --programmatic-validation"+cart)

	// The scaffold leaves the conversion itself to its user.
	const copied = "dst.ObjectMeta = src.ObjectMeta\n"
	path := filepath.Join(u.dir, "api", "v2", "cart_conversion.go")
	source, err := os.ReadFile(path)
	must(u.t, err)
	must(u.t, os.WriteFile(path, []byte(strings.ReplaceAll(string(source), copied, copied+"\tdst.Spec.Foo = src.Spec.Foo\n")), 0o600))
}

func TestScaffoldingRefuses(t *testing.T) {
	t.Parallel()
	empty := testenv.Files(t, "")
	u := newUser(t, empty.Path)
	u.fails(1, "init --domain example.com", "--repo")
	u.fails(1, "init --repo 'not a path'", "not a Go module path")
	u.fails(1, "init --repo example.com/x --domain Example_com", "not a domain name")
	u.fails(1, "init --repo example.com/x --project-name Big_Name", "cannot name a project")
	u.fails(1, "init --repo example.com/x --project-name "+strings.Repeat("a", 29), "at most 28")
	u.fails(1, "create api"+cart, "no PROJECT", "slipway init")
	empty.Write("notes.txt", "mine")
	u.fails(1, initShop, "is not empty: it has notes.txt")

	u, project := newShop(t)
	u.fails(1, initShop, "a project already")
	u.fails(1, "create api"+cart, "already exists", "--force")
	u.fails(1, "create api --group shop --version v1 --kind cart_item", "Kind")
	u.fails(1, "create api --group shop --version V_1 --kind Item", "ersion")
	u.fails(1, "create api --group other --version v1 --kind Item", "slipway edit --multigroup")
	u.fails(1, "create webhook --defaulting --group shop --version v1 --kind Item", "no API found")
	for _, collision := range []string{"Trolley --plural carts", "CartList", "CART"} {
		u.fails(1, "create api --group shop --version v1 --kind "+collision, "PROJECT:", "would collide with Cart")
	}
	u.fails(1, "create api --group meta --version v1 --kind Item", "would not compile", "metav1")
	u.fails(1, "create api --group apps --version v1 --kind Item --plugins deploy-image/v1-alpha --image memcached:1.6", "would not compile", "appsv1")
	u.fails(2, "create api --group shop --version v1", `"kind"`)
	u.fails(2, "create webhook"+cart, "defaulting")
	// This one fails late, when files have been scaffolded.
	project.Write("api/v1/broken.go", "package v1\n\ntype Broken struct {\n")
	u.fails(1, "create api --group shop --version v1 --kind Item", "api/v1/broken.go:3")
	project.Replace("PROJECT", "go.kubebuilder.io/v4", "go.kubebuilder.io/v3")
	u.fails(1, "create api --group shop --version v1 --kind Item", "needs layout v4")
}

func TestScaffoldingKeepsTheUsersFiles(t *testing.T) {
	t.Parallel()
	project := testenv.Files(t, "-- README.md --\nMine.\n-- .gitignore --\nsecret\n-- .github/CODEOWNERS --\n* @team\n-- go.mod --\n// Ours.\nmodule example.com/shop\n\ngo 1.26\n")
	u := newUser(t, project.Path)
	u.run(0, "init --domain example.com --project-name shop")
	project.Write(mainGo, strings.ReplaceAll(project.Read(mainGo)+"\n// My note.\n", "\n", "\r\n"))
	u.run(0, "create api"+cart)
	const kustomization = "config/default/kustomization.yaml"
	project.Write(kustomization, "\uFEFF"+strings.ReplaceAll(project.Read(kustomization), "\n", "\r\n"))
	must(t, os.RemoveAll(filepath.Join(project.Path, "test")))
	if out := u.run(0, "create webhook --defaulting"+cart); strings.Contains(out.stdout+out.stderr, "e2e") || strings.Contains(out.stderr, "warning") {
		t.Errorf("%+v", out)
	}
	wantIn(t, project.Read(kustomization), "\uFEFF# Adds", "\r\n- path: manager_webhook_patch.yaml\r\n")
	project.Write(role, project.Read(role)+"- {apiGroups: [batch], resources: [jobs], verbs: [get]}\n")
	project.Replace("PROJECT", "\nlayout:", "\n# Ours too.\nlayout:")
	u.run(0, "edit --multigroup")
	u.run(0, "create api --group billing --version v1 --kind Bill --namespaced=false").says("groups=batch,resources=jobs,verbs=get", "slipway generate")
	for file, want := range map[string]string{
		"README.md": "Mine.\n", ".gitignore": "secret\n", ".github/CODEOWNERS": "@team", "go.mod": "// Ours.\nmodule example.com/shop",
		mainGo: "// My note.\r\n", role: "jobs", "PROJECT": "# Ours too.\nlayout:\n- go.kubebuilder.io/v4\nmultigroup: true",
	} {
		wantIn(t, project.Read(file), want)
	}
}

func TestFreshScaffoldsAreSound(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for name, extend := range map[string]func(*user){"plain": func(*user) {}, "with webhooks": addAllWebhooks} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, project := newShop(t)
			extend(u)
			u.run(0, "generate --check")
			for _, test := range []string{"test", "test --sandbox", "test --sandbox --isolation none"} {
				u.run(0, test+" -count=1").prints("ok  \texample.com/shop/internal/controller")
			}
			u.run(0, "e2e -- go test -count 1 -v -tags e2e ./test/e2e/").prints("--- PASS: TestTheSamplesComeAndGo", "passes its tests")
			for _, isolation := range []string{"namespaces", "none"} {
				rehearsal(t, project.Path, "--isolation", isolation).wantClean()
			}
			t.Run("golangci-lint", func(t *testing.T) { peer(t, project.Path, "golangci-lint", "run") })
		})
	}
}

func TestKubebuilderCarriesOn(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	u, project := newShop(t)
	peer(t, project.Path, "kubebuilder", strings.Fields("create api --group shop --version v1 --kind Item --resource --controller")...)
	peer(t, project.Path, "kubebuilder", strings.Fields("create webhook --defaulting"+cart)...)
	u.run(0, "generate").prints("shop.example.com_items.yaml", "config/webhook/manifests.yaml")
	u.run(0, "image build")
}

func TestAMissingMarkerFailsTheScaffoldedTest(t *testing.T) {
	t.Parallel()
	u, project := newShop(t)
	insert(project, "internal/controller/cart_controller.go", "\t// TODO(user): your logic here",
		"if err := r.List(ctx, &corev1.SecretList{}); err != nil { return ctrl.Result{}, err }", `corev1 "k8s.io/api/core/v1"`)
	u.run(1, "test -vet=off").prints("secrets is forbidden")
	if !testenv.IsLong() {
		return
	}

	// The test's client has no cache, so it gets what the manager's only lists and watches.
	project.Replace("internal/controller/cart_controller.go", "if err := r.List(ctx, &corev1.SecretList{}); err != nil", "if err := r.Get(ctx, req.NamespacedName, &corev1.Secret{}); client.IgnoreNotFound(err) != nil")
	u.run(0, "rbac --write --install-mode AllNamespaces")
	u.run(0, "generate")
	u.run(0, "test -vet=off")
}

const collectingTest = `package controller

import (
	"fmt"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = It("deletes namespaces", func() {
	namespace := &corev1.Namespace{}
	namespace.Name = "doomed"
	Expect(k8sClient.Create(ctx, namespace)).To(Succeed())
	if os.Getenv("HANG") != "" {
		fmt.Println("hanging")
		time.Sleep(time.Hour)
	}
	Expect(k8sClient.Delete(ctx, namespace)).To(Succeed())
	Eventually(func() error { return k8sClient.Get(ctx, client.ObjectKeyFromObject(namespace), namespace) }, "1m").ShouldNot(Succeed())
})
`

func TestTestCommand(t *testing.T) {
	t.Parallel()
	project := customOperator(t)
	project.Write("internal/controller/namespace_test.go", collectingTest)
	project.Write(filepath.Join("test", "e2e", "e2e_test.go"), "package e2e\n\nfunc init() { panic(\"this suite wants a real cluster\") }\n")
	u := newUser(t, project.Path)
	u.run(0, "test --sandbox -vet=off").prints("ok ")

	u.env = append(u.env, "HANG=1")
	hanging := inBackground(t, u.command("test -vet=off -v ./internal/controller"))
	hanging.await("hanging")
	processes := family(hanging.cmd.Process.Pid)
	wantRunning(t, processes, "/etcd ", "/kube-apiserver ")
	must(t, hanging.cmd.Process.Kill())
	(&invocation{t: t, cache: u.cache}).wantGone(processes, time.Minute)
}
