package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
)

func TestMergingIntoAKubeconfigWithNoContent(t *testing.T) {
	own := yaml.MustParse("{clusters: [{name: dev, cluster: {server: here}}], users: [{name: dev, user: {}}], contexts: [{name: dev, context: {cluster: dev}}]}")
	for name, before := range map[string]string{"empty": "", "blank": " \n\n", "only a comment": "# mine\n"} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "config")
			if err := os.WriteFile(path, []byte(before), 0o600); err != nil {
				t.Fatal(err)
			}
			if err := editKubeconfig(path, func(config *yaml.RNode) error { return merge(config, own, "dev") }); err != nil {
				t.Fatal(err)
			}
			after, _ := os.ReadFile(path)
			config, err := clientcmd.Load(after)
			if err != nil || config.CurrentContext != "dev" || config.Clusters["dev"] == nil || !strings.Contains(string(after), strings.TrimSpace(before)) {
				t.Errorf("got %v, and:\n%s", err, after)
			}
		})
	}
}

// mergeStopped merges a new sandbox that has its files, and has never run.
func mergeStopped(t *testing.T, name string) {
	t.Helper()
	dir, err := namedDir(name)
	if err != nil {
		t.Fatal(err)
	}
	box := &Handle{Dir: dir, State: State{Name: name}}
	own := fmt.Sprintf("{clusters: [{name: %s}], users: [{name: %[1]s}], contexts: [{name: %[1]s}]}", box.Context())
	if err := atomicfile.Write(box.Kubeconfig(), []byte(own), 0o600); err != nil {
		t.Fatal(err)
	}
	for range 2 { // as by a second `cluster up`
		if _, err := box.Merge(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDeletingAMergedSandboxRestoresTheContext(t *testing.T) {
	type step struct{ deleted, wantContext string }
	for name, steps := range map[string][]step{
		"last first":  {{"b", "slipway-a"}, {"a", "production"}},
		"first first": {{"a", "slipway-b"}, {"b", "production"}},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "config")
			t.Setenv("KUBECONFIG", path)
			t.Setenv("SLIPWAY_CACHE", t.TempDir())
			if err := os.WriteFile(path, []byte("current-context: production\ncontexts: [{name: production}]\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			mergeStopped(t, "a")
			mergeStopped(t, "b")
			for _, step := range steps {
				if err := Down(t.Context(), step.deleted, true); err != nil {
					t.Fatal(err)
				}
				config, err := clientcmd.LoadFromFile(path)
				if err != nil {
					t.Fatal(err)
				}
				if config.CurrentContext != step.wantContext {
					t.Errorf("after deleting %s, the context is %q, want %q", step.deleted, config.CurrentContext, step.wantContext)
				}
			}
		})
	}
}
