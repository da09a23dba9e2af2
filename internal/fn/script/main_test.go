package script

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

// project is a directory of files, whose main.ts is the script.
type project struct {
	testenv.Dir
	t *testing.T
}

func newProject(t *testing.T, script, others string) project {
	return project{testenv.Files(t, "-- main.ts --\n"+script+"\n"+others), t}
}

// run lets the script read and write in its directory, unless the options name another.
func (p project) run(stdin string, o Options) (stdout string, err error) {
	program, err := Compile(filepath.Join(p.Path, "main.ts"))
	if err != nil {
		return "", err
	}
	var out bytes.Buffer
	if o.Stdin == nil {
		o.Stdin = strings.NewReader(stdin)
	}
	if o.InputDir == "" && o.ScriptDir == "" {
		o.InputDir, o.OutputDir = p.Path, p.Path
	}
	o.Stdout = &out
	err = Run(p.t.Context(), program, o)
	return out.String(), err
}

func (p project) wantOutput(stdin string, o Options, want string) {
	p.t.Helper()
	got, err := p.run(stdin, o)
	must(p.t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		p.t.Errorf("output (-want +got):\n%s", diff)
	}
}

// wantFinding checks for one finding, with a fix, whose first line holds the words.
func wantFinding(t *testing.T, err error, words ...string) {
	t.Helper()
	findings := finding.From(err)
	if len(findings) != 1 || findings[0].Fix == "" {
		t.Fatalf("got %v, want one finding with a fix", err)
	}
	for _, word := range words {
		if !strings.Contains(findings[0].String(), word) {
			t.Errorf("%q lacks %q", findings[0], word)
		}
	}
}
