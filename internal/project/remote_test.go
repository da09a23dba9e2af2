package project_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// remoteServer has one manifest. It never finishes any other answer, and calls asked when it begins one.
func remoteServer(t *testing.T, asked func()) (url string) {
	ended := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/account.yaml":
			_, _ = io.WriteString(w, account)
			return
		case "/half.yaml":
			_, _ = io.WriteString(w, "apiVersion: v1\n")
			_ = http.NewResponseController(w).Flush()
		}
		asked()
		<-ended
	}))
	t.Cleanup(func() {
		close(ended)
		server.Close()
	})
	return strings.Replace(server.URL, "://", "://ci:TOKEN@", 1)
}

func renderRemote(ctx context.Context, t *testing.T, kustomization, url string) (*project.Rendered, error) {
	return load(t, "-- config/default/kustomization.yaml --\n"+strings.ReplaceAll(kustomization, "URL", url)).Render(ctx)
}

func TestAWaitForARemoteBaseEnds(t *testing.T) {
	for _, c := range []struct{ name, kustomization, awaited string }{
		{"no answer", "resources: [URL/account.yaml, URL/silent.yaml]", "/silent.yaml"},
		{"half an answer", "resources: [URL/half.yaml]", "/half.yaml"},
		{"a patch", "patches: [{path: URL/patch.yaml}]", "/patch.yaml"},
		{"git", "components: ['URL/org/repo//base?ref=v1']", "/org/repo//base?ref=v1"},
	} {
		if c.name == "git" {
			testenv.NeedPeer(t, "git")
		}
		wantEnded := func(t *testing.T, err error, url, cause string) {
			t.Helper()
			want := "waiting for the remote base " + strings.Replace(url, "ci:TOKEN", "[secret]", 1) + c.awaited + ": " + cause
			if err == nil || err.Error() != want || finding.From(err) != nil {
				t.Errorf("got %v, want %s", err, want)
			}
		}
		t.Run(c.name+", interrupted", func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			url := remoteServer(t, func() { cancel(errors.New("interrupted")) })
			_, err := renderRemote(ctx, t, c.kustomization, url)
			wantEnded(t, err, url, "interrupted")
		})
		t.Run(c.name+", with a timeout", func(t *testing.T) {
			url := remoteServer(t, func() {})
			// A busy machine might run out of time on the file that is there.
			kustomization := strings.Replace(c.kustomization, "URL/account.yaml, ", "", 1)
			_, err := renderRemote(project.WithFetchTimeout(t.Context(), 100*time.Millisecond), t, kustomization, url)
			wantEnded(t, err, url, "gave up after 100ms")
		})
	}
}

func TestGitsOwnTimeoutIsNoFaultOfTheProject(t *testing.T) {
	testenv.NeedPeer(t, "git")
	_, err := renderRemote(t.Context(), t, "components: ['URL/org/repo//base?timeout=100ms']", remoteServer(t, func() {}))
	if err == nil || finding.From(err) != nil || !strings.HasSuffix(err.Error(), "/org/repo//base?timeout=100ms: gave up after 100ms") {
		t.Errorf("got %v", err)
	}
}

func TestARemoteFileIsFetched(t *testing.T) {
	rendered, err := renderRemote(t.Context(), t, "resources: [URL/account.yaml]", remoteServer(t, func() {}))
	testenv.Must(t, err)
	if len(rendered.Objects) != 1 || rendered.Objects[0].GetName() != "manager" {
		t.Errorf("got %v", rendered.Objects)
	}
}
