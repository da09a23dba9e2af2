package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kustomize/kyaml/yaml"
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
