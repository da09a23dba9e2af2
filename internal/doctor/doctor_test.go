package doctor

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestTheFixNamesTheRestriction(t *testing.T) {
	const apparmor, limit = "proc/sys/kernel/apparmor_restrict_unprivileged_userns", "proc/sys/user/max_user_namespaces"
	for _, c := range []struct{ file, value, failure, want string }{
		{apparmor, "1\n", "mounting /proc: permission denied", "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"},
		{apparmor, "0\n", "mounting /proc: permission denied", "docs/sandbox.md"},
		{limit, "0\n", "creating namespaces: no space left on device", "user.max_user_namespaces=15000"},
		{".dockerenv", "", "creating namespaces: operation not permitted", "seccomp=unconfined"},
	} {
		if got := namespacesFix(fstest.MapFS{c.file: {Data: []byte(c.value)}}, errors.New(c.failure)); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	if got := namespacesFix(fstest.MapFS{apparmor: {Data: []byte("1\n")}}, sandbox.NoBridgeError{}); !strings.Contains(got, "modprobe") {
		t.Errorf("with no bridge: got %q", got)
	}
}

func TestAnOldOrBrokenGo(t *testing.T) {
	for _, c := range []struct {
		script string
		status Status
		want   string
	}{
		{`echo '{"GOVERSION": "go1.20.4", "GOCACHE": "/c"}'`, Broken, "go1.20.4 is older"},
		{`echo '{"GOVERSION": "go1.22.0", "GOTOOLCHAIN": "auto", "GOCACHE": "/c"}'`, Limited, "download"},
		{`echo '{"GOVERSION": "go1.99.0 X:nodwarf5", "GOCACHE": "/c"}'`, OK, "go1.99.0"},
		{`echo '{"GOVERSION": "go1.99.0", "GOCACHE": "off"}'`, Broken, "no build cache"},
		{`echo 'go: cannot find GOROOT' >&2; exit 2`, Broken, "cannot find GOROOT"},
	} {
		bin := t.TempDir()
		testenv.Must(t, os.WriteFile(filepath.Join(bin, "go"), []byte("#!/bin/sh\n"+c.script+"\n"), 0o755))
		t.Setenv("PATH", bin)
		if _, got := checkGo(t.Context()); got.Status != c.status || !strings.Contains(got.Message, c.want) {
			t.Errorf("%s: got %+v", c.script, got)
		}
	}
}
