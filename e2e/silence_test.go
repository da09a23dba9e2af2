package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/internal/testenv"
)

// silentServer answers the one path with an empty list of API versions, and no other request ever.
// Its channel is closed once a request is kept waiting.
func silentServer(t *testing.T, answered string) (address string, waiting <-chan struct{}) {
	asked, noteAsked := context.WithCancel(context.Background())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == answered {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write([]byte(`{"kind": "APIVersions"}`))
			return
		}
		noteAsked()
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), asked.Done()
}

// wantEnd waits for a command to give up by itself.
func wantEnd(t *testing.T, b *background, says ...string) {
	t.Helper()
	select {
	case <-b.done:
	case <-time.After(time.Minute):
		_ = b.cmd.Process.Kill()
		t.Fatalf("%s still waits\n%s", b.cmd, b)
	}
	wantIn(t, b.String(), says...)
	if code := b.cmd.ProcessState.ExitCode(); code != 3 {
		t.Errorf("%s: exit code %d, want 3", b.cmd, code)
	}
}

func TestAServerThatNeverAnswers(t *testing.T) {
	t.Parallel()
	project := testenv.Files(t, strings.ReplaceAll(thingsProject, "NAME", "a"))
	u := newUser(t, project.Path)
	registry, _ := silentServer(t, "/v2/")
	cluster, _ := silentServer(t, "/api")
	interruptedCluster, waiting := silentServer(t, "/api")
	project.Write("first", kubeconfigFor("http://"+cluster))
	project.Write("second", kubeconfigFor("http://"+interruptedCluster))

	// The commands wait side by side.
	pull := inBackground(t, u.command("rehearse --timeout 1s --bundle "+registry+"/bundle:1"))
	undeploy := inBackground(t, u.command("undeploy --timeout 1s --kubeconfig first"))
	interrupted := inBackground(t, u.command("undeploy --kubeconfig second"))
	select {
	case <-waiting:
		must(t, interrupted.cmd.Process.Signal(syscall.SIGINT))
	case <-interrupted.done:
	}

	t.Run("a registry", func(t *testing.T) { wantEnd(t, pull, registry+" did not answer") })
	t.Run("a cluster", func(t *testing.T) { wantEnd(t, undeploy, cluster+" did not answer") })
	t.Run("Ctrl-C", func(t *testing.T) { wantEnd(t, interrupted, "interrupted") })
}
