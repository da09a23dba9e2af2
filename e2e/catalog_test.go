package e2e

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const smallBundle = `-- bundle/metadata/annotations.yaml --
annotations:
  operators.operatorframework.io.bundle.package.v1: a
-- bundle/manifests/csv.yaml --
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: a.v1.0.0}
spec: {version: 1.0.0, description: The A.}
`

// wantOPMsOutput runs a command with both tools. They must agree on failure, and otherwise byte for byte.
func wantOPMsOutput(t *testing.T, args ...string) {
	t.Helper()
	want, theirs := exec.Command("opm", args...).Output()
	got, ours := exec.Command("slipway", append([]string{"catalog"}, args...)...).Output()
	if (ours == nil) != (theirs == nil) || ours == nil && string(got) != string(want) {
		t.Errorf("%s: got %v\n%.2000s\nwant %v\n%.2000s", args, ours, got, theirs, want)
	}
}

func TestCorpusCatalogsGetOPMsVerdict(t *testing.T) {
	t.Parallel()
	u := newUser(t, testenv.Corpus(t))
	for _, row := range testenv.Table(t, "opm-validate.tsv") {
		if row["verdict"] == "valid" {
			if got := u.run(0, "catalog validate "+row["directory"]); got.stdout != "" {
				t.Errorf("%s: printed %s", row["directory"], got.stdout)
			}
			continue
		}
		got := u.run(1, "catalog validate "+row["directory"]).says("fix: ")
		if !regexp.MustCompile(`^` + row["directory"] + `/\S+:\d+`).MatchString(got.stderr) {
			t.Errorf("no file and line in %s", got.stderr)
		}
		if row["message_stable"] == "yes" {
			got.says(row["first_error_line"])
		}
	}
}

func TestCorpusBundlesRenderToOPMsJSON(t *testing.T) {
	t.Parallel()
	u := newUser(t, testenv.Corpus(t))
	for _, row := range testenv.Table(t, "opm-render.tsv") {
		if row["exit_code"] != "0" {
			u.run(1, "catalog render "+row["directory"])
			continue
		}
		// As jq -cS writes it.
		normal := append(catalog.Canonical([]byte(u.run(0, "catalog render ./"+row["directory"]).stdout)), '\n')
		if fmt.Sprintf("%x", sha256.Sum256(normal)) != row["sha256"] {
			t.Errorf("%s renders to other JSON than opm's", row["directory"])
		}
	}
}

func TestCatalogCommandsPrintWhatOPMDoes(t *testing.T) {
	t.Parallel()
	needPeer(t, "opm")
	for _, row := range testenv.Table(t, "opm-validate.tsv") {
		for _, command := range []string{"render", "render -o yaml --migrate", "validate -o json", "validate -o yaml", "alpha list packages", "alpha list channels", "alpha list bundles"} {
			if row["verdict"] == "valid" {
				wantOPMsOutput(t, append(strings.Fields(command), testenv.Corpus(t, row["directory"]))...)
			}
		}
	}
	wantOPMsOutput(t, "alpha", "render-graph", testenv.Corpus(t, "catalogs/registry-latest/catalog"))
	wantOPMsOutput(t, "alpha", "render-graph", testenv.Corpus(t, "catalogs/olm-deprecations/catalog"))
	wantOPMsOutput(t, "render", "--migrate", "--alpha-image-ref-template", "example.com/{{.Package}}:{{.Version}}", testenv.Corpus(t, "bundles/metallb-operator/0.14.1"))
	files := testenv.Files(t, "-- logo.svg --\n<svg xmlns=\"http://www.w3.org/2000/svg\"></svg>\n-- README --\n<b> & more\n")
	for _, format := range []string{"json", "yaml"} {
		wantOPMsOutput(t, "init", "a", "-c", "4.10", "-o", format, "-i", filepath.Join(files.Path, "logo.svg"), "-d", filepath.Join(files.Path, "README"))
	}
}

// TestCorpusTemplates renders each template over stand-ins for its bundles' images, which are all that is changed in it.
func TestCorpusTemplates(t *testing.T) {
	t.Parallel()
	templates, err := filepath.Glob(testenv.Corpus(t, "catalogs", "*", "template.yaml"))
	if must(t, err); len(templates) == 0 {
		t.Fatal("the corpus has no templates")
	}
	for _, file := range templates {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			t.Parallel()
			dir, r := testenv.Copy(t, filepath.Dir(file)), newFaultyRegistry(t)
			u, standIns := newUser(t, dir.Path), map[string]string{}
			committed, _ := catalog.Load(catalog.Directory(filepath.Join(dir.Path, "catalog"))) // one has none
			text := regexp.MustCompile(`(?i)(image: *)(\S+)`).ReplaceAllStringFunc(dir.Read("template.yaml"), func(line string) string {
				key, image, _ := strings.Cut(line, " ")
				if image = strings.Trim(image, ` "'`); standIns[image] == "" {
					n := len(standIns)
					name, pkg, version := fmt.Sprint("a.v", n), "a", fmt.Sprintf("%d.%d.%d", n/6, n/2%3, n%2)
					for _, b := range committed.Bundles {
						if pkg = b.Package; b.Image == image {
							name, version = b.Name, b.Identity().Version
						}
					}
					dir.Add(strings.NewReplacer("a.v1.0.0", name, "1.0.0", version, "v1: a", "v1: "+pkg).Replace(smallBundle))
					standIns[image] = fmt.Sprintf("%s/bundle:%d", r.host, n)
					u.run(0, "bundle build --push --image "+standIns[image])
				}
				return key + " " + standIns[image]
			})
			dir.Write("template.yaml", text)
			got := u.run(0, "catalog alpha render-template template.yaml -o yaml").prints("schema: olm.channel", "type: olm.bundle.object")
			for _, image := range standIns {
				got.prints("\nimage: " + image + "\n")
			}
			t.Run("as opm", func(t *testing.T) {
				needPeer(t, "opm")
				u.give("opm")
				logIn(u, ".config/containers/policy.json", `{"default": [{"type": "insecureAcceptAnything"}]}`)
				cmd := exec.Command("opm", "alpha", "render-template", "template.yaml", "-o", "yaml", "--use-http")
				cmd.Dir, cmd.Env = dir.Path, u.env
				if want, err := cmd.Output(); err != nil || got.stdout != string(want) {
					t.Errorf("got\n%s\nwant %v\n%s", got.stdout, err, want)
				}
			})
		})
	}
}

// A pod as OLM makes it, at its strictest.
const catalogPod = `-- pod.yaml --
apiVersion: v1
kind: Pod
metadata: {name: catalog}
spec:
  securityContext: {runAsNonRoot: true, runAsUser: 1000680000, seccompProfile: {type: RuntimeDefault}}
  containers:
  - name: registry-server
    image: example.com/catalog:1
    securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
    readinessProbe:
      exec: {command: [grpc_health_probe, "-addr=:50051", "-rpc-timeout=5s"]}
    startupProbe:
      grpc: {port: 50051}
      periodSeconds: 1
      failureThreshold: 100
`

func TestCatalogImageServesItself(t *testing.T) {
	t.Parallel()
	u := newUser(t, testenv.Files(t, strings.Replace(smallCatalog, "c.yaml", "catalog/c.yaml", 1)+catalogPod).Path)
	built := u.run(0, "catalog build --image example.com/catalog:1").stdout
	if again := newUser(t, u.dir).run(0, "catalog build catalog --image example.com/catalog:1").stdout; again != built {
		t.Errorf("two builds gave %s and %s", built, again)
	}
	u.run(0, "catalog diff --local --exit-code example.com/catalog:1 catalog")
	if !strings.Contains(u.run(0, "cluster up").stderr+u.run(0, "cluster status").stdout, "namespaces") {
		t.Skip("needs user namespaces")
	}
	u.run(0, "kubectl label namespace default pod-security.kubernetes.io/enforce=restricted")
	u.run(0, "kubectl apply -f pod.yaml")
	u.run(0, "kubectl wait --for=condition=Ready pod/catalog --timeout=2m")
	u.run(0, "kubectl logs catalog").prints("Serving /configs")
	u.run(2, "kubectl exec catalog -- grpc_health_probe -addr=:1")
}
