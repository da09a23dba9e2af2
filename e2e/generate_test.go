package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	customTypes = "api/v1alpha1/customoperator_types.go"
	customCRD   = "config/crd/bases/replica.example.com_customoperators.yaml"
)

// controllerGen makes the two calls of kubebuilder's Makefile.
func controllerGen(t testing.TB, dir string) {
	object := "object"
	if _, err := os.Stat(filepath.Join(dir, "hack/boilerplate.go.txt")); err == nil {
		object += `:headerFile="hack/boilerplate.go.txt",year=` + strconv.Itoa(time.Now().Year())
	}
	peer(t, dir, "controller-gen", "rbac:roleName=manager-role", "crd", "webhook", "paths=./...", "output:crd:artifacts:config=config/crd/bases")
	peer(t, dir, "controller-gen", object, "paths=./...")
}

func TestGenerateMatchesControllerGen(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) testenv.Dir{
		"reverse-words":   func(t *testing.T) testenv.Dir { return testenv.Example(t) },
		"custom-operator": func(t *testing.T) testenv.Dir { return customOperator(t) },
		"webhooks": func(t *testing.T) testenv.Dir {
			u, project := newShop(t)
			addAllWebhooks(u)
			return project
		},
	} {
		t.Run(name, func(t *testing.T) {
			project := open(t)
			u := newUser(t, project.Path)
			u.run(0, "generate --check")
			generated, _ := filepath.Glob(filepath.Join(project.Path, "config/crd/bases/*"))
			code, _ := filepath.Glob(filepath.Join(project.Path, "api/*/zz_generated*"))
			for _, file := range append(append(generated, code...), filepath.Join(project.Path, role)) {
				must(t, os.Remove(file))
			}
			controllerGen(t, project.Path)
			u.run(0, "generate --check")
		})
	}
}

func TestGenerate(t *testing.T) {
	t.Parallel()
	project := customOperator(t)
	u := newUser(t, project.Path)
	if out := u.run(0, "generate"); out.stdout != "" || strings.Contains(out.stderr, "warning") {
		t.Errorf("with nothing to do: %+v", out)
	}
	project.Replace(customTypes, "validation:Minimum=0", "validation:Minimum=1")
	u.fails(1, "generate --check", customCRD+": error: this file is out of date")
	u.run(1, "generate manifests --check").prints("-                minimum: 0\n+                minimum: 1\n")
	u.run(0, "generate code --check")
	u.run(0, "generate").prints(customCRD)
	must(t, os.Remove(filepath.Join(project.Path, customCRD)))
	u.run(0, "generate").prints(customCRD)

	project.Replace(customTypes, "validation:Minimum=1", "validation:Minimum=one")
	u.fails(1, "generate", customTypes+":", "[generate]")
	project.Replace(customTypes, "validation:Minimum=one", "validation:Minimum=1")

	project.Write("Makefile", "OPTIONS = crd:maxDescLen=0\nmanifests:\n\t$(CONTROLLER_GEN) $(OPTIONS) paths=./api/... output:crd:dir=deploy\n")
	u.run(0, "generate").prints("deploy/replica.example.com_customoperators.yaml")
	if strings.Contains(project.Read("deploy/replica.example.com_customoperators.yaml"), "description") {
		t.Error("the Makefile's options were not used")
	}
	project.Replace("Makefile", "maxDescLen=0", "trivialVersions=true")
	u.fails(1, "generate", "Makefile", "trivialVersions", "generators.commands")
}

func TestGenerateSeesAReplacedModuleChange(t *testing.T) {
	t.Parallel()
	project := customOperator(t)
	shared := testenv.Files(t, "-- go.mod --\nmodule example.com/shared\n-- shared.go --\npackage shared\n\n// Colour is red.\ntype Colour string\n")
	project.Write("go.mod", project.Read("go.mod")+"require example.com/shared v0.0.0\nreplace example.com/shared => "+strconv.Quote(shared.Path)+"\n")
	insert(project, customTypes, "\t// replicas is how", "Colour shared.Colour `json:\"colour\"`", `"example.com/shared"`)
	u := newUser(t, project.Path)
	u.run(0, "generate")
	shared.Replace("shared.go", "is red", "is green")
	u.run(1, "generate --check").prints("Colour is green")
}

func TestNoPermissionIsLostSilently(t *testing.T) {
	t.Parallel()
	project := customOperator(t)
	u := newUser(t, project.Path)
	u.run(0, "generate")
	project.Replace(customController, ";update;delete", ";update")
	project.Write(role, project.Read(role)+"- apiGroups: ['']\n  resources: [secrets]\n  resourceNames: [licence]\n  verbs: [get, update]\n")
	const marker = `// +kubebuilder:rbac:groups="",resources=secrets,resourceNames=licence,verbs=get;update`
	if out := u.run(1, "generate").says(role+":", marker); strings.Count(out.stderr, "[marker]") != 1 {
		t.Errorf("a marker that was removed on purpose needs no finding:\n%s", out.stderr)
	}
	u.fails(1, "generate bundle", marker)
	wantIn(t, project.Read(role), "licence")

	project.Add(`
-- internal/controller/markers.go --
package controller

` + marker + `

// +kubebuilder:rbac:groups=a,resources=touching,verbs=get
type touching struct{}

func inside() {
	// +kubebuilder:rbac:groups=a,resources=inside,verbs=get
}

// kubebuilder:rbac:groups=a,resources=plusless,verbs=get

const notAComment = "// +kubebuilder:rbac:groups=a,resources=quoted,verbs=get"
-- internal/controller/tagged.go --
//go:build openshift

package controller

// +kubebuilder:rbac:groups=a,resources=tagged,verbs=get
`)
	out := u.run(0, "generate").says("markers.go:5:1: warning: this RBAC marker has no effect: it touches", "markers.go:9:2:", "markers.go:12:1:", "not written as a marker", "tagged.go:5:1:")
	if wantIn(t, project.Read(role), "licence"); strings.Count(out.stderr, "warning") != 4 || strings.Contains(project.Read(role), "  - a\n") {
		t.Errorf("want four warnings, each about a marker that was dropped:\n%s%s", out.stderr, project.Read(role))
	}
}

func TestLargeCRDsStayApplicable(t *testing.T) {
	t.Parallel()
	project := customOperator(t)
	insert(project, customTypes, "\t// replicas is how", "// web is our own field.\nWeb corev1.PodTemplateSpec `json:\"web\"`\nJobs corev1.PodTemplateSpec `json:\"jobs\"`", `corev1 "k8s.io/api/core/v1"`)
	u := newUser(t, project.Path)
	size := func() int {
		u.run(0, "generate manifests")
		asJSON, err := yaml.YAMLToJSON([]byte(project.Read(customCRD)))
		must(t, err)
		return len(asJSON)
	}
	const limit, embeddedLabels = 256 << 10, "\n                      labels:\n"
	if n := size(); n > limit {
		t.Errorf("the CRD has %d bytes", n)
	}
	wantIn(t, project.Read(customCRD), "web is our own field", embeddedLabels, "x-kubernetes-list-type: map")
	// Other projects get exactly what controller-gen gives.
	project.Write("slipway.yaml", "")
	if n := size(); n < limit || strings.Contains(project.Read(customCRD), embeddedLabels) {
		t.Errorf("without the settings, the CRD has %d bytes, or keeps embedded labels", n)
	}
}

func TestAFailedDownloadIsNotTheProjectsFault(t *testing.T) {
	t.Parallel()
	u := newUser(t, customOperator(t).Path)
	u.env = append(u.env, "GOPROXY=off", "GOMODCACHE="+t.TempDir())
	u.fails(3, "generate", "GOPROXY=off")
}

func TestGenerateNamesANewerGo(t *testing.T) {
	t.Parallel()
	project := testenv.Files(t, tinyProject)
	project.Replace("go.mod", "go 1.26", "go 1.99")
	u := newUser(t, project.Path)
	u.env = append(u.env, "GOTOOLCHAIN=local")
	u.fails(3, "generate", "requires go >= 1.99")
}

// The list of packages is kept between generations, and must notice each way in which it goes out of date.
func TestGenerateSeesNewImportsFilesAndPackages(t *testing.T) {
	t.Parallel()
	project := customOperator(t)
	u := newUser(t, project.Path)
	u.run(0, "generate manifests")
	project.Replace(customTypes, "import (", "import (\n\tbatchv1 \"k8s.io/api/batch/v1\"")
	project.Replace(customTypes, "type CustomOperatorSpec struct {", "type CustomOperatorSpec struct {\n\tPolicy batchv1.SuccessPolicy `json:\"policy\"`")
	u.run(0, "generate manifests")
	wantIn(t, project.Read(customCRD), "succeededIndexes")
	for _, file := range []string{"internal/controller/more.go", "internal/other/more.go"} {
		resource := filepath.Base(filepath.Dir(file))
		project.Write(file, "package "+resource+"\n\n// +kubebuilder:rbac:groups=example.com,resources="+resource+"s,verbs=get\n")
		u.run(0, "generate manifests")
		wantIn(t, project.Read("config/rbac/role.yaml"), "- "+resource+"s\n")
	}
	must(t, os.Remove(filepath.Join(project.Path, "internal/controller/more.go")))
	u.run(0, "generate manifests").prints("role.yaml")
}
