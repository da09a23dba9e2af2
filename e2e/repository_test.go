package e2e

import (
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// readTree returns the files below a directory of the repository. Reading them also tells Go's
// test cache that the test depends on them.
func readTree(t *testing.T, dir string) map[string]string {
	files, root := map[string]string{}, os.DirFS(testenv.Root(t))
	must(t, fs.WalkDir(root, dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := fs.ReadFile(root, path)
		files[path] = string(data)
		return err
	}))
	return files
}

// TestOtherModules lets one `go test ./...` cover the modules that it would pass over.
func TestOtherModules(t *testing.T) {
	modules, err := fs.Glob(os.DirFS(testenv.Root(t)), "examples/*/go.mod")
	must(t, err)
	for _, module := range append(modules, "kube/go.mod") {
		module = filepath.Dir(module)
		t.Run(module, func(t *testing.T) {
			assets, err := kubebin.Assets(testenv.Kube(t))
			must(t, err)
			readTree(t, module)
			// .ci/run vets them. Here that would analyse all of Kubernetes.
			cmd := exec.CommandContext(t.Context(), "go", append(append([]string{"test", "-trimpath", "-vet=off"}, kubebin.CompilerFlags()...), "./...")...)
			cmd.Dir, cmd.Env = filepath.Join(testenv.Root(t), module), append(os.Environ(), "CGO_ENABLED=0", "KUBEBUILDER_ASSETS="+assets, "KUBEBUILDER_CONTROLPLANE_START_TIMEOUT=2m")
			output, err := cmd.CombinedOutput()
			if t.Logf("%s", output); err != nil || !regexp.MustCompile(`(?m)^ok `).Match(output) {
				t.Errorf("no test passed, or one failed: %v", err)
			}
		})
	}
}

// layers lists the packages from the bottom up. A package belongs to the longest entry that is a
// prefix of its path, and may import only its own layer and those before it.
var layers = []string{
	"host/atomicfile",
	"finding",
	"host",
	"manifest",
	"kubeapi",
	"fn/krm",
	"project",
	"image",
	"chart",
	"catalog",
	"sandbox",
	"kubeapi/target",
	"fn",
	"image/runtimemain",
	"bundle",
	"catalog/artifact",
	"catalog/community",
	"catalog/render",
	"project/build",
	"project/gotest",
	"bundle/generate",
	"olm",
	"sim",
	"deploy",
	"olm/installer",
	"olm/manage",
	"rehearse/words",
	"rehearse/plan",
	"rehearse/supply",
	"rehearse/record",
	"rehearse/report",
	"rehearse/check",
	"rehearse/deep",
	"rehearse/suggest",
	"rehearse/verdict",
	"rehearse/cluster",
	"rehearse/install",
	"rehearse/trial",
	"rehearse",
	"deploy/dev",
	"catalog/gate",
	"release",
	"cache",
	"doctor",
	"cli",
	"testenv",
}

// layerOf returns the index of a package's layer, or -1.
func layerOf(pkg string) int {
	for ; pkg != "."; pkg = filepath.Dir(pkg) {
		if i := slices.Index(layers, pkg); i >= 0 {
			return i
		}
	}
	return -1
}

func TestImportsPointDown(t *testing.T) {
	const prefix = "github.com/slipway-dev/slipway/internal/"
	for path, source := range readTree(t, "internal") {
		pkg, inPackage := strings.CutPrefix(filepath.Dir(path), "internal/")
		if !inPackage || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "/testdata/") {
			continue
		}
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", path)
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.ImportsOnly)
		must(t, err)
		for _, spec := range file.Imports {
			imported, isOurs := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), prefix)
			if isOurs && layerOf(imported) > layerOf(pkg) {
				t.Errorf("%s imports %s, which is in a higher layer", path, imported)
			}
		}
	}
}

func TestDocsAreCurrent(t *testing.T) {
	docs, source := readTree(t, "docs"), readTree(t, "internal")
	maps.Copy(docs, readTree(t, "README.md"))
	maps.Copy(docs, readTree(t, "CONTRIBUTING.md"))
	maps.Copy(source, readTree(t, "bootstrap"))
	for _, list := range []struct{ source, pattern, page string }{
		{"bootstrap/options.go", `(?m)^\t([A-Z]\w+) +(?:string|bool|time)`, "docs/bootstrap.md"},
		{"bootstrap/object.go", `(Err\w+) = `, "docs/bootstrap.md"},
		{"internal/finding/rules.go", `Rule = "(.+)"`, "docs/rules.md"},
		{"internal/project/config.go", `json:"(\w+)"`, "docs/configuration.md"},
		{"internal/rehearse/report/report.go", `json:"(\w+)`, "docs/reports.md"},
		{"internal/rehearse/report/upgrade.go", `json:"(\w+)`, "docs/reports.md"},
		{"internal/cli/cluster_status.go", `json:"(\w+)`, "docs/running.md"},
		{"internal/catalog/diff.go", `json:"(\w+)`, "docs/catalogs.md"},
		{"internal/doctor/doctor.go", `json:"(\w+)`, "docs/install.md"},
		{"internal/cache/cache.go", `json:"(\w+)`, "docs/install.md"},
		{"internal/cli/rbac.go", `json:"(\w+)`, "docs/rbac.md"},
		{"internal/cli/rehearse.go", `Flag += "([\w-]+)"`, "CONTRIBUTING.md"},
	} {
		names := regexp.MustCompile(list.pattern).FindAllStringSubmatch(source[list.source], -1)
		if len(names) == 0 {
			t.Errorf("found no names in %s", list.source)
		}
		for _, name := range names {
			if !regexp.MustCompile("[`.\"-]" + name[1] + "[`.\" []").MatchString(docs[list.page]) {
				t.Errorf("%s does not describe %s of %s", list.page, name[1], list.source)
			}
		}
	}
	for path, text := range source {
		for _, page := range regexp.MustCompile(`docs/[\w-]+\.md`).FindAllString(text, -1) {
			if docs[page] == "" {
				t.Errorf("%s names %s, which does not exist", path, page)
			}
		}
	}
	for page, text := range docs {
		if page != "README.md" && strings.HasSuffix(page, ".md") && !strings.Contains(docs["README.md"], "("+page+")") {
			t.Errorf("the README does not link to %s", page)
		}
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(text, -1) {
			target, section := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(t), target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, target)
			} else if section != "" && !slices.Contains(anchorsOf(docs[target]), section) {
				t.Errorf("%s links to the section %s of %s, which does not exist", page, section, target)
			}
		}
	}
}

// anchorsOf returns the names that GitHub gives the headings of a page.
func anchorsOf(page string) (anchors []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestItCompilesForMacOS(t *testing.T) {
	testenv.Long(t)
	cmd := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-o", os.DevNull, "./cmd/slipway")
	cmd.Dir, cmd.Env = testenv.Root(t), append(os.Environ(), "CGO_ENABLED=0", "GOOS=darwin", "GOARCH=arm64")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
