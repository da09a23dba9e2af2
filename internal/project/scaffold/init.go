package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/tools/txtar"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// templates/module.txtar has the requirements of examples/custom-operator. A new project starts
// with the versions that slipway was built with, and so finds them compiled in Go's cache.
//
//go:generate go test -run TestPinsAreCurrent -update .
//go:embed templates
var templates embed.FS

// longestSuffix is what kustomize adds to the project's name for a Service, whose name has a limit.
const longestSuffix = "-controller-manager-metrics-service"

// harmless matches what a new repository may hold already.
var harmless = regexp.MustCompile(`^(\..*|go\.(mod|sum)|README\.md|LICEN[CS]E(\.md|\.txt)?)$`)

func checkNew(r *Request) error {
	reject := func(message, fix string) error {
		return finding.Reject(finding.Scaffold, finding.Position{}, message, fix)
	}
	entries, err := os.ReadDir(r.Dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "PROJECT" }) {
		return reject(r.Dir+" is not empty: it is a project already", "add to it with `slipway create api`, or run this in a new directory")
	}
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return !harmless.MatchString(e.Name()) }); i >= 0 {
		return reject(fmt.Sprintf("%s is not empty: it has %s", r.Dir, entries[i].Name()), "run this in a new directory; it may hold hidden files, go.mod, README.md and a licence")
	}
	text, _ := manifest.ReadText(filepath.Join(r.Dir, "go.mod"))
	switch existing := modfile.ModulePath(text); {
	case r.Flags["repo"] == "" && existing == "":
		return reject("the project needs a Go module path", "pass one, as in --repo example.com/"+filepath.Base(r.Dir))
	case r.Flags["repo"] == "":
		r.Flags["repo"] = existing
	case existing != "" && existing != r.Flags["repo"]:
		return reject("--repo differs from the module in go.mod, "+existing, "leave --repo out, or delete go.mod")
	}
	if err := module.CheckImportPath(r.Flags["repo"]); err != nil {
		return reject(fmt.Sprintf("--repo is not a Go module path: %v", err), "write it as example.com/team/my-operator")
	}
	if domain, given := r.Flags["domain"]; given && validation.IsDNS1123Subdomain(domain) != nil {
		return reject(fmt.Sprintf("--domain %q is not a domain name", domain), "use lower-case letters, digits, dashes and dots, as in example.com")
	}
	name := r.Flags["project-name"]
	if name == "" {
		name = strings.ToLower(filepath.Base(r.Dir))
	}
	if validation.IsDNS1035Label(name+longestSuffix) != nil || strings.HasSuffix(name, "-") {
		return reject(fmt.Sprintf("%q cannot name a project: it starts the names of Services", name),
			fmt.Sprintf("pass a --project-name of at most %d lower-case letters, digits and dashes, a letter first", validation.DNS1035LabelMaxLength-len(longestSuffix)))
	}
	r.Flags["project-name"], r.Flags["fetch-deps"] = name, "false"
	return nil
}

// values fill the templates.
type values struct {
	Name, Title, Repo string
	Namespaced        bool
	// Header, Package and Root are for a Go file: its licence, its package, and the way up from it to the project.
	Header, Package, Root string
}

// render returns the files of a template archive.
func render(name string, v values) ([]txtar.File, error) {
	t, err := template.ParseFS(templates, "templates/"+name)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	err = t.Execute(&text, v)
	return txtar.Parse([]byte(text.String())).Files, err
}

func (d *draft) completeInit(r Request) error {
	v := values{Name: r.Flags["project-name"], Repo: r.Flags["repo"], Namespaced: r.Flags["namespaced"] == "true"}
	for word := range strings.FieldsFuncSeq(v.Name, func(c rune) bool { return c == '-' }) {
		v.Title = strings.TrimSpace(v.Title + " " + strings.ToUpper(word[:1]) + word[1:])
	}
	// These want Docker, kind or a custom build of the linter.
	for _, name := range []string{".devcontainer", ".github", ".custom-gcl.yml", "AGENTS.md", "test"} {
		if err := os.RemoveAll(d.path(name)); err != nil {
			return err
		}
	}
	files, err := render("init.txtar", v)
	for _, f := range files {
		err = errors.Join(err, d.write(f.Name, f.Data))
	}
	err = errors.Join(err, d.pinModules(v.Repo), d.adaptManager(v), d.replace("Dockerfile", " cmd/main.go", " ./cmd"), d.replace(".golangci.yml", "    - logcheck\n", "", `    custom:
      logcheck:
        type: "module"
        description: Checks Go logging calls for Kubernetes logging conventions.
`, ""))
	for name, content := range d.before { // the user's own files win
		if name != "go.mod" && name != "go.sum" {
			err = errors.Join(err, d.write(name, content))
		}
	}
	return err
}

func (d *draft) pinModules(repo string) error {
	pins, err := render("module.txtar", values{})
	if err != nil {
		return err
	}
	mod, err := modfile.Parse("go.mod", pins[0].Data, nil)
	if err != nil {
		return err
	}
	if own := d.before["go.mod"]; own != nil {
		pinned := mod
		if mod, err = modfile.Parse(filepath.Join(d.original, "go.mod"), manifest.Normalize(own), nil); err != nil {
			return finding.Reject(finding.Compile, finding.Position{}, err.Error(), "correct go.mod, or delete it")
		}
		for _, pin := range pinned.Require {
			if !slices.ContainsFunc(mod.Require, func(r *modfile.Require) bool { return r.Mod.Path == pin.Mod.Path }) {
				mod.AddNewRequire(pin.Mod.Path, pin.Mod.Version, pin.Indirect)
			}
		}
	}
	if err := mod.AddModuleStmt(repo); err != nil {
		return err
	}
	text, err := mod.Format()
	return errors.Join(err, d.write("go.mod", text), d.write("go.sum", append(pins[1].Data, d.before["go.sum"]...)))
}

// adaptManager lets the webhook server stay on loopback, and has the manager watch what OLM tells it to.
func (d *draft) adaptManager(v values) error {
	const mainGo = "cmd/main.go"
	err := d.replace(mainGo,
		"	var webhookPort int\n", "	var webhookHost string\n	var webhookPort int\n",
		"	flag.IntVar(&webhookPort,", `	flag.StringVar(&webhookHost, "webhook-host", "", "The address the webhook server listens on. Empty means all.")`+"\n	flag.IntVar(&webhookPort,",
		"		Port:    webhookPort,\n", "		Host:    webhookHost,\n		Port:    webhookPort,\n")
	if v.Namespaced { // kubebuilder has wired that project to its own namespace
		return err
	}
	return errors.Join(err, d.replace(mainGo,
		"	\"os\"\n", "	\"os\"\n	\"strings\"\n",
		"	\"sigs.k8s.io/controller-runtime/pkg/healthz\"\n", "	\"sigs.k8s.io/controller-runtime/pkg/cache\"\n	\"sigs.k8s.io/controller-runtime/pkg/healthz\"\n",
		"		Scheme:                 scheme,\n", "		Scheme:                 scheme,\n		Cache:                  cache.Options{DefaultNamespaces: watchedNamespaces()},\n",
		"// nolint:gocyclo\n", `// watchedNamespaces reads WATCH_NAMESPACE: one namespace, or a list with commas. Empty means all.
func watchedNamespaces() map[string]cache.Config {
	namespaces := map[string]cache.Config{}
	for namespace := range strings.SplitSeq(os.Getenv("WATCH_NAMESPACE"), ",") {
		if namespace = strings.TrimSpace(namespace); namespace != "" {
			namespaces[namespace] = cache.Config{}
		}
	}
	if len(namespaces) == 0 {
		return nil
	}
	return namespaces
}

// nolint:gocyclo
`), d.replace("config/manager/manager.yaml", "        name: manager\n", `        name: manager
        env:
        # OLM sets this annotation. Without it the variable is empty, and the manager watches all namespaces.
        - name: WATCH_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.annotations['olm.targetNamespaces']
`))
}
