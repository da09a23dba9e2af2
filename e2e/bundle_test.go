package e2e

import (
	"cmp"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/manifest/textdiff"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// stamps say which tool made a bundle and when, or are added by the projects afterwards.
var stamps = regexp.MustCompile(`(?m)^ *(createdAt|operators.operatorframework.io(/builder|/project_layout|.metrics.\S+)|com.redhat.\S+): .*\n`)

// objectsIn returns a bundle's files with their keys sorted, and with no comments or stamps.
func objectsIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	source, err := bundle.Read(dir)
	must(t, err)
	for path, text := range source.Files {
		var object map[string]any
		must(t, yaml.Unmarshal(text, &object))
		// Older generators wrote this otherwise.
		unstructured.RemoveNestedField(object, "status")
		sorted, err := yaml.Marshal(object)
		must(t, err)
		files[filepath.Base(path)] = stamps.ReplaceAllString(string(sorted), "")
	}
	return files
}

func TestCorpusProjectsRegenerateTheirBundles(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags string
		// differences gives the reason for each line that only one of the two bundles has, by a pattern for it.
		differences map[string]string
		// leftovers matches the committed files that config/ does not produce.
		leftovers string
	}{
		"memcached-operator":          {flags: "--version 0.0.1"},
		"node-observability-operator": {flags: "--version 0.3.0"},
		"opentelemetry-operator":      {flags: "--version 0.99.0 --image ghcr.io/open-telemetry/opentelemetry-operator/opentelemetry-operator:0.99.0"},
		"limitador-operator":          {flags: "--version 0.17.0 --channels alpha --default-channel alpha", leftovers: "metrics-reader"},
		"metallb-operator": {
			flags: "--version 0.14.1 --extra-service-accounts controller,speaker,frr-k8s-daemon", leftovers: "^speaker_v1_serviceaccount|^webhook-server-cert|^metallb-manager-role",
		},
		"node-healthcheck-operator": {flags: "--version 0.0.1 --channels stable --default-channel stable", differences: map[string]string{
			`displayName: Node Health Check Operator`: "the project appends ' - Community Edition' afterwards",
		}},
		"external-dns-operator": {flags: "--version 1.3.8 --channels stable-v1.3,stable-v1 --default-channel stable-v1", leftovers: "^prometheus_.*rolebinding", differences: map[string]string{
			`olm.skipRange`: "the project rewrites it afterwards",
			`^\+ +(relatedImages:|- image: |name: external-dns$)`:            "the bundle is from operator-sdk 1.16, which wrote no related images",
			`^[+-] +(- )?(label:|name: external-dns-operator$)`:              "nor the Deployment's labels",
			`^webhook-service_v1_service.yaml$|^\+ +control-plane: external`: "nor the webhook's Service",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			project := testenv.Copy(t, testenv.Corpus(t, "projects", name))
			dir, u := filepath.Join(project.Path, "bundle"), newUser(t, project.Path)
			want := objectsIn(t, dir)
			must(t, os.RemoveAll(dir))
			u.run(0, "generate bundle "+c.flags)
			u.run(0, "generate bundle --check")
			got, explained := objectsIn(t, dir), map[string]bool{}
			explain := func(file, line string) {
				for pattern := range c.differences {
					if regexp.MustCompile(pattern).MatchString(line) {
						explained[pattern] = true
						return
					}
				}
				t.Errorf("%s: %s", file, line)
			}
			for _, file := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(want))))) {
				switch {
				case got[file] == "" && regexp.MustCompile(cmp.Or(c.leftovers, "^$")).MatchString(file):
				case got[file] == "" || want[file] == "":
					explain("only one has", file)
				default:
					for _, line := range regexp.MustCompile(`(?m)^[+-] .*`).FindAllString(strings.ReplaceAll(textdiff.Unified("", "", want[file], got[file]), "\n-", "\n- "), -1) {
						explain(file, line)
					}
				}
			}
			if len(explained) != len(c.differences) {
				t.Errorf("only these differences remain: %v", explained)
			}
		})
	}
}

func TestCorpusBundlesGetOnlyTrueErrors(t *testing.T) {
	t.Parallel()
	// operator-sdk refuses these too, but for the last.
	broken := map[string]string{
		"bundles/etcd/": "install modes not found",
		"bundles/node-feature-discovery-operator/master": `"master" is not a semantic version`,
		"bundles/registry-fixtures/invalid-annotations":  `is "registry+v2"`,
		"bundles/registry-fixtures/":                     "dependency is malformed",
		// Upstream's newer validators find this, and opm refuses a catalog with it.
		"bundles/kuadrant-operator/1.0.0": `invalid image pullspec "oci://`,
	}
	u := newUser(t, testenv.Corpus(t))
	for _, row := range testenv.Table(t, "opm-render.tsv") {
		code, says := 0, ""
		for _, prefix := range slices.Sorted(maps.Keys(broken)) {
			if strings.HasPrefix(row["directory"], prefix) {
				code, says = 1, broken[prefix]
			}
		}
		got := u.run(code, "bundle validate "+row["directory"]).says(says)
		if all, placed := regexp.MustCompile(`(error|warning): .*\n`), regexp.MustCompile(`(?m)^bundles/\S+:\d+(:\d+)?: (error|warning): .*\n(    .*\n)*    fix: `); len(all.FindAllString(got.stderr, -1)) != len(placed.FindAllString(got.stderr, -1)) {
			t.Errorf("a finding has no file, line or fix:\n%s", got.stderr)
		}
	}
}

func TestANewBaseIsAskedAboutOnATerminal(t *testing.T) {
	t.Parallel()
	project := testenv.Example(t)
	must(t, os.RemoveAll(filepath.Join(project.Path, "config/manifests")))
	u := newUser(t, project.Path)
	terminal, err := pty.Start(u.command("generate kustomize manifests --provider Acme"))
	must(t, err)
	defer terminal.Close()
	_, err = io.WriteString(terminal, "\nWords\n'Turns: words'\n\na, b\nnobody\nteam@example.com, The Ops <ops@example.com>\n")
	must(t, err)
	shown, _ := io.ReadAll(terminal) // it ends with an error, once the command has
	wantIn(t, string(shown), "Display name", `"nobody" has no e-mail address`)
	wantIn(t, project.Read("config/manifests/bases/reverse-words.clusterserviceversion.yaml"), "displayName: Words", "'Turns: words'", "name: Acme", "- b", "email: team@example.com", "name: The Ops")
	u.run(0, "generate bundle --version 1.0.0 --image example.com/a:v1.0.0")
	u.run(0, "generate bundle --version 1.1.0")
	wantIn(t, project.Read("bundle/manifests/reverse-words.clusterserviceversion.yaml"), "displayName: Words", " image: example.com/a:v1.1.0")
}

func TestAnOpenStdinIsLeftAloneWithAnImage(t *testing.T) {
	t.Parallel()
	cmd := newUser(t, testenv.Example(t).Path).command("generate bundle --image example.com/a:1")
	stdin, err := cmd.StdinPipe()
	must(t, err)
	defer stdin.Close()
	inBackground(t, cmd).await("bundle/metadata/annotations.yaml")
}

// TestMakeBundleThroughTheShims has upstream's operator-sdk scaffold a project, and runs its Makefile with each tool.
func TestMakeBundleThroughTheShims(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	needPeer(t, "operator-sdk", "make", "kustomize", "controller-gen")
	theirs := testenv.Files(t, "")
	peer(t, theirs.Path, "operator-sdk", "init", "--project-name", "cache", "--domain", "example.com", "--repo", "example.com/cache")
	peer(t, theirs.Path, "operator-sdk", "create", "api", "--group", "cache", "--version", "v1", "--kind", "Store", "--resource", "--controller", "--make=false")
	theirs.Replace("api/v1/store_types.go", "\tFoo string", "\t// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={\"urn:a\",\"urn:b\"}\n\tFoo string")
	peer(t, theirs.Path, "operator-sdk", "generate", "kustomize", "manifests", "--interactive=false")
	ours, shims := testenv.Files(t, ""), t.TempDir()
	must(t, os.CopyFS(ours.Path, os.DirFS(theirs.Path)))
	peer(t, "", builtSlipway(t), "shims", shims)

	run := func(dir, path, target string) (string, error) {
		// The Makefile would download these two.
		cmd := exec.Command("make", "-o", "kustomize", "-o", "controller-gen", "KUSTOMIZE=kustomize", "CONTROLLER_GEN=controller-gen", "IMG=example.com/cache:v0.0.1", target)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+path+os.Getenv("PATH"))
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	for dir, path := range map[string]string{theirs.Path: "", ours.Path: shims + ":"} {
		if output, err := run(dir, path, "bundle"); err != nil || !strings.Contains(output, path[:max(0, len(path)-1)]+"/operator-sdk bundle validate") {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	got, want := objectsIn(t, filepath.Join(ours.Path, "bundle")), objectsIn(t, filepath.Join(theirs.Path, "bundle"))
	for file := range want {
		if diff := textdiff.Unified("operator-sdk", "slipway", want[file], got[file]); diff != "" || len(got) != len(want) {
			t.Errorf("%s, of %d files for %d:\n%s", file, len(got), len(want), diff)
		}
	}
	peer(t, ours.Path, "operator-sdk", "bundle", "validate", "./bundle")
	output, _ := run(ours.Path, shims+":", "catalog-build")
	wantIn(t, output, "slipway catalog add")
}
