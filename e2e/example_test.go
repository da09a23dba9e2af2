package e2e

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestAWordIsReversedAfterTheUpgradeAndTheFreshInstall(t *testing.T) {
	t.Parallel()
	answers := filepath.Join(t.TempDir(), "answers")
	project := testenv.Example(t)
	addConfig(project, fmt.Sprintf("assertions: [{command: [test-post-word, slipway, %q]}]\n", answers))
	project.Commit("v1.0.0")
	project.Replace("cmd/main.go", "The manager stopped", "The manager has stopped")
	before := snapshot(t, project.Path)

	r := rehearsal(t, project.Path, "--allow-exec")
	r.wantClean()
	const reversed = ` {"reverse_word":"yawpils"}` + "\n"
	if got, _ := os.ReadFile(answers); string(got) != "upgrade"+reversed+"fresh-install"+reversed {
		t.Errorf("answers = %q", got)
	}
	if len(r.Simulated) > 0 {
		t.Errorf("simulated %v, but the app should really run", r.Simulated)
	}
	if !maps.Equal(before, snapshot(t, project.Path)) {
		t.Error("the rehearsal wrote into the project")
	}
}

// postWordMain is an assertion's command. It sends a word to the example's app, and adds the stage and the answer to a file.
func postWordMain() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	answer, err := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Post().
		AbsPath("/api/v1/namespaces", os.Getenv("SLIPWAY_NAMESPACE"), "services/service-sample:http/proxy/").
		Body([]byte(`{"word":"` + os.Args[1] + `"}`)).Timeout(time.Minute).DoRaw(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	earlier, _ := os.ReadFile(os.Args[2])
	if err := os.WriteFile(os.Args[2], fmt.Appendf(earlier, "%s %s", os.Getenv("SLIPWAY_STAGE"), answer), 0o644); err != nil {
		log.Fatal(err)
	}
}

// snapshot returns when each file and directory below dir last changed.
func snapshot(t testing.TB, dir string) map[string]time.Time {
	changed := map[string]time.Time{}
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Lstat(path)
		if err == nil {
			changed[path] = info.ModTime()
		}
		return err
	}))
	return changed
}

// The chain goes from no webhooks to admission and conversion webhooks, and then keeps them.
func TestChainWithWebhooks(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	project := testenv.Example(t)
	allNamespacesOnly(project)
	project.Commit("v1.0.0")
	addWebhooks(t, project)
	project.Commit("v1.1.0")

	r := rehearsal(t, project.Path, "--from", "v1.0.0", "--from", "v1.1.0", "--version", "v2.0.0")
	r.want(report.Pass)
	var stages, samples []string
	for _, s := range r.Stages[3:] {
		stages = append(stages, s.Name+" "+s.Version+" "+string(s.Status))
	}
	for _, s := range r.Samples {
		samples = append(samples, strings.Join([]string{s.Stage, filepath.Base(s.APIVersion), s.Name, string(s.Outcome)}, " "))
	}
	if want := []string{
		"install 1.0.0 passed", "samples 1.0.0 passed", "upgrade 1.1.0 passed", "upgrade 2.0.0 passed", "uninstall 2.0.0 passed", "fresh-install 2.0.0 passed",
	}; !slices.Equal(stages, want) {
		t.Errorf("stages = %q, want %q", stages, want)
	}
	if want := []string{
		"samples v1alpha1 sample reconciled", "upgrade v1alpha1 sample reconciled", "upgrade v1alpha1 sample reconciled",
		"fresh-install v1alpha1 too-many invalid", "fresh-install v1alpha1 sample reconciled", "fresh-install v1beta1 sample reconciled",
	}; !slices.Equal(samples, want) {
		t.Errorf("samples = %q, want %q", samples, want)
	}
	r.wantFinding(finding.Warning, finding.Sample, "config/samples/more.yaml:", "too-many is invalid", "at most 9 replicas")
	r.wantFinding(finding.Info, finding.Dropped, "Certificate")
}

func addWebhooks(t *testing.T, project testenv.Dir) {
	archive, err := os.ReadFile("testdata/webhooks.txtar")
	must(t, err)
	project.Add(string(archive))
	project.Replace("cmd/main.go", "\treturn mgr.Start(", "\tserveWebhooks(mgr)\n\treturn mgr.Start(")
	allNamespacesOnly(project)
}

// allNamespacesOnly leaves the one install mode that a conversion webhook allows.
func allNamespacesOnly(project testenv.Dir) {
	project.Write(baseCSV, strings.ReplaceAll(project.Read(baseCSV), "Namespace, supported: true", "Namespace, supported: false"))
}
