package e2e

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

const remoteToken = "ghp-0123-token"

// withRemoteBase returns a project that lists a file on a server of the test's, by a URL with a login.
func withRemoteBase(t *testing.T, serve http.HandlerFunc) testenv.Dir {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	url := strings.Replace(server.URL, "://", "://ci:"+remoteToken+"@", 1) + "/base.yaml"
	return testenv.Files(t, "-- go.mod --\nmodule example.com/op\n-- config/default/kustomization.yaml --\nresources:\n- "+url+"\n")
}

func slipwayIn(t *testing.T, d testenv.Dir, args ...string) *exec.Cmd {
	cmd := exec.Command("slipway", args...)
	cmd.Dir = d.Path
	cmd.Env = append(cmd.Environ(), "SLIPWAY_CACHE="+t.TempDir(), "KUBECONFIG="+d.Path+"/no-cluster")
	return cmd
}

func TestARemoteBasesTokenIsInNoReport(t *testing.T) {
	t.Parallel()
	project := withRemoteBase(t, http.NotFound)
	for _, command := range []string{
		"rehearse --static --html report.html", "rehearse --static --format json", "rehearse --static --format sarif",
		"rehearse --static --format junit", "rehearse --all-edges --static --format json", "undeploy",
	} {
		said, err := slipwayIn(t, project, strings.Fields(command)...).CombinedOutput()
		if err == nil || !strings.Contains(string(said), "/base.yaml") || strings.Contains(string(said), remoteToken) {
			t.Errorf("%s: %v\n%s", command, err, said)
		}
	}
	if page := project.Read("report.html"); !strings.Contains(page, "[secret]@") || strings.Contains(page, remoteToken) {
		t.Errorf("the page has the token, or lacks the URL:\n%s", page)
	}
}

func TestARemoteBaseThatNeverAnswers(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{}, 10)
	project := withRemoteBase(t, func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	})

	running := inBackground(t, slipwayIn(t, project, "undeploy"))
	select {
	case <-asked:
	case <-running.done:
	}
	if code := running.interrupt(); code != 3 {
		t.Errorf("exit code %d after one Ctrl-C", code)
	}
	wantIn(t, running.String(), "waiting for the remote base http://[secret]@127.0.0.1:", "/base.yaml: interrupted")

	for _, command := range []string{"rehearse --static --timeout 1s", "undeploy --timeout 1s"} {
		said, err := slipwayIn(t, project, strings.Fields(command)...).CombinedOutput()
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 3 {
			t.Errorf("%s: %v", command, err)
		}
		wantIn(t, string(said), "waiting for the remote base", "/base.yaml: gave up after 1s")
	}
}
