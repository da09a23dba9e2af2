package e2e

import (
	"context"
	"io/fs"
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
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestWordIsReversedBeforeAndAfterTheUpgrade(t *testing.T) {
	testenv.Kube(t)
	t.Parallel()
	project := testenv.Example(t)
	project.Commit("v1.0.0")
	project.Replace("cmd/main.go", "The manager stopped", "The manager has stopped")
	before := snapshot(t, project.Path)

	answers := map[string]string{}
	got := rehearse.Run(t.Context(), rehearse.Options{Options: plan.Options{Dir: project.Path}, Timeout: rehearse.DefaultTimeout, Progress: func(e rehearse.Event) {
		if e.Status == report.Passed && (e.Name == "samples" || e.Name == "upgrade") {
			answers[e.Name+" "+e.Version] = postWord(t, e.Kubeconfig, "slipway")
		}
	}})

	var text strings.Builder
	must(t, got.WriteText(&text))
	result{Report: *got, t: t, text: text.String()}.wantClean()
	const reversed = `{"reverse_word":"yawpils"}` + "\n"
	if want := map[string]string{"samples 1.0.0": reversed, "upgrade 1.0.1": reversed}; !maps.Equal(answers, want) {
		t.Errorf("answers = %q, want %q", answers, want)
	}
	if len(got.Simulated) > 0 {
		t.Errorf("simulated %v, but the app should really run", got.Simulated)
	}
	if !maps.Equal(before, snapshot(t, project.Path)) {
		t.Error("the rehearsal wrote into the project")
	}
}

func postWord(t *testing.T, kubeconfig, word string) string {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	answer, err := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Post().
		AbsPath("/api/v1/namespaces/reverse-words-system/services/service-sample:http/proxy/").Body([]byte(`{"word":"` + word + `"}`)).DoRaw(ctx)
	if err != nil {
		return err.Error()
	}
	return string(answer)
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
