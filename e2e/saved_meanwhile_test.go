package e2e

import (
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	savedObject = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app\ndata:\n  size: small\n"
	usersEdit   = savedObject + "  edited: meanwhile\n"
)

// TestAFileSavedMeanwhileStays saves a file while a command, which has read it, waits for its standard input.
func TestAFileSavedMeanwhileStays(t *testing.T) {
	for _, c := range []struct {
		name, saves string
		args        []string
	}{
		{"jk transform", "app.yaml", []string{"transform", "--overwrite", "-c", "async o => { log('waiting'); await read(); o.data.size = 'large' }", "app.yaml"}},
		{"jk run", "app.yaml", []string{"run", "-c", "const o = await read('app.yaml'); log('waiting'); await read(); write(o, 'app.yaml')"}},
		{"a file that jk was not to overwrite", "new.yaml", []string{"run", "-c", "write({}, 'new.yaml', { overwrite: false }); log('waiting'); await read()"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := testenv.Files(t, "-- app.yaml --\n"+savedObject)
			cmd := exec.Command("slipway", append([]string{"jk"}, c.args...)...)
			cmd.Dir = d.Path
			input, err := cmd.StdinPipe()
			must(t, err)
			running := inBackground(t, cmd)
			running.await("waiting")
			d.Write(c.saves, usersEdit)
			must(t, input.Close())
			wantEditKept(t, running, d, c.saves)
		})
	}
}

func TestFnEvalKeepsAFileSavedMeanwhile(t *testing.T) {
	d := testenv.Files(t, "-- app/app.yaml --\n"+savedObject+"-- edit --\n"+usersEdit)
	cmd := exec.Command("slipway", "fn", "eval", "app", "--exec", "sh -c 'cp edit app/app.yaml; sed s/small/large/'")
	cmd.Dir = d.Path
	wantEditKept(t, inBackground(t, cmd), d, "app/app.yaml")
}

func TestFnSinkKeepsAFileSavedWhileItsPipelineRuns(t *testing.T) {
	d := testenv.Files(t, "-- app/configmap_app.yaml --\n"+savedObject)
	cmd := exec.Command("slipway", "fn", "sink", "app")
	cmd.Dir = d.Path
	input, err := cmd.StdinPipe()
	must(t, err)
	running := inBackground(t, cmd)
	// This is more than a pipe holds, so the sink has begun to read once it is written.
	_, err = io.WriteString(input, strings.Repeat("\n", 2<<20))
	must(t, err)
	d.Write("app/configmap_app.yaml", usersEdit)
	_, err = io.WriteString(input, strings.Replace(savedObject, "small", "large", 1))
	must(t, errors.Join(err, input.Close()))
	wantEditKept(t, running, d, "app/configmap_app.yaml")
}

func wantEditKept(t *testing.T, running *background, d testenv.Dir, file string) {
	t.Helper()
	<-running.done
	wantIn(t, running.String(), file+" was changed while slipway worked")
	if code := running.cmd.ProcessState.ExitCode(); code != 3 || d.Read(file) != usersEdit {
		t.Errorf("exit code %d, and %s holds:\n%s", code, file, d.Read(file))
	}
}
