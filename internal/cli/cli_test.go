package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

// execute runs a command line in this process.
func execute(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, story strings.Builder
	code = run(t.Context(), args, streams{Out: &out, Err: &story})
	return code, out.String(), story.String()
}

func TestShimsWarnOfWhatTheyHide(t *testing.T) {
	own, links := testenv.Files(t, "-- kpt --\n-- kubectl --\n-- opm --\n"), t.TempDir()
	t.Setenv("PATH", links+":"+own.Path)
	if code, _, stderr := execute(t, "shims", links); code != exitOK || stderr != "" {
		t.Errorf("with no program to hide: exit code %d, %s", code, stderr)
	}
	for _, program := range []string{"kpt", "kubectl", "opm"} {
		testenv.Must(t, os.Chmod(filepath.Join(own.Path, program), 0o755))
	}
	code, _, stderr := execute(t, "shims", links)
	if code != exitOK || strings.Count(stderr, "warning") != 2 || !strings.Contains(stderr, "hides "+own.Path+"/kpt") || !strings.Contains(stderr, "hides "+own.Path+"/kubectl") {
		t.Errorf("exit code %d, %s", code, stderr)
	}
}

func TestHelpKnowsItsTopics(t *testing.T) {
	for _, line := range []string{"help", "help catalog", "help catalog add", "help completion", "completion", "completion bash"} {
		if code, stdout, stderr := execute(t, strings.Fields(line)...); code != exitOK || stdout == "" {
			t.Errorf("%s: exit code %d, %s", line, code, stderr)
		}
	}
	for _, line := range []string{"help nope", "help catalog nope", "completion nope"} {
		if code, stdout, stderr := execute(t, strings.Fields(line)...); code != exitUsage || stdout != "" || !strings.Contains(stderr, `unknown command "nope"`) {
			t.Errorf("%s: exit code %d, %s%s", line, code, stdout, stderr)
		}
	}
}

func TestAnEmptyFlagChoosesNoCluster(t *testing.T) {
	t.Setenv("KUBECONFIG", os.DevNull)
	for _, line := range []string{"install", "uninstall", "deploy", "undeploy", "run", "run bundle dir", "cleanup package", "olm status", "rehearse"} {
		for _, option := range []string{"--kubeconfig", "--context"} {
			if code, _, stderr := execute(t, append(strings.Fields(line), option, "")...); code != exitUsage || !strings.Contains(stderr, option+" is empty") {
				t.Errorf("%s %s: exit code %d, %s", line, option, code, stderr)
			}
		}
	}
}

func TestWhichClusterKubectlTakes(t *testing.T) {
	for line, want := range map[string]bool{
		"": true, "get pods": true, "exec web -- curl -s localhost": true, "exec web -- app --context=x": true,
		"get pods --context=staging": false, "-s localhost:6443 exec web -- ls": false, "config view": false,
	} {
		if got := takesImpliedCluster(strings.Fields(line)); got != want {
			t.Errorf("kubectl %s: got %t, want %t", line, got, want)
		}
	}
}

func TestTestKeepsItsOwnFlags(t *testing.T) {
	own, rest := splitTestArgs(strings.Fields("-v --sandbox --isolation none -- ./... -args --sandbox -h"))
	if got, want := fmt.Sprint(own, rest), "[--sandbox --isolation none] [-v ./... -args --sandbox -h]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if code, stdout, _ := execute(t, "test", "-v", "-h"); code != exitOK || !strings.Contains(stdout, "--sandbox") {
		t.Errorf("-h: exit code %d, %s", code, stdout)
	}
	for line, want := range map[string]string{
		"--sandbox=0 --isolation=none": "--isolation needs --sandbox", "--sandbox=perhaps": "invalid argument", "--sandbox --isolation": "needs an argument",
	} {
		if code, _, stderr := execute(t, strings.Fields("test "+line)...); code != exitUsage || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit code %d, %s", line, code, stderr)
		}
	}
}
