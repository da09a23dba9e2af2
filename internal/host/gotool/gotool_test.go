package gotool_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const program = "-- go.work --\nbroken, and not the module's own\n-- my op/go.mod --\nmodule example.com/op\ngo 1.24\n-- my op/main.go --\npackage main\nfunc main() {}\n"

func TestBuild(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	const main = "-- my op/main.go --\npackage main\n"
	for _, c := range []struct{ name, files, want string }{
		{"fine", "", ""},
		{"type error", main + "func main() { absent() }", "my op/main.go:2:15: error: undefined: absent"},
		{"syntax error", main + "\nfunc main( {}", "my op/main.go:3:12: error: syntax error"},
		{"go.mod", "-- my op/go.mod --\nmodule example.com/op\nrequre x v1", "my op/go.mod:2: error: unknown directive"},
		{"no main function", main, "function main is undeclared"},
		{"import cycle", main + "import _ \"example.com/op/a\"\n-- my op/a/a.go --\npackage a\nimport _ \"example.com/op/a\"", "import cycle not allowed"},
		{"stale vendor", "-- my op/vendor/modules.txt --\n-- my op/go.mod --\nmodule example.com/op\ngo 1.24\nrequire example.com/x v1.0.0", "my op/go.mod: error: go.mod, go.sum or vendor/ is out of date"},
	} {
		t.Run(c.name, func(t *testing.T) {
			err := gotool.Module{Dir: filepath.Join(testenv.Files(t, program+c.files).Path, "my op")}.Build(t.Context(), "-o", os.DevNull, ".")
			if c.want == "" {
				testenv.Must(t, err)
			} else if finding.From(err) == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want a finding with %q", err, c.want)
			}
		})
	}
}

func TestTroubleOutsideTheSourceIsNoFinding(t *testing.T) {
	m := gotool.Module{Dir: t.TempDir()}
	err := m.Explain(t.Context(), errors.New("exit status 1"), `main.go:4:2: example.com/x@v1.0.0: Get "https://example.com/x.zip": dial tcp: i/o timeout`)
	if finding.From(err) != nil || !strings.Contains(err.Error(), "i/o timeout") {
		t.Errorf("failed download: got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := m.Build(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
	t.Setenv("PATH", t.TempDir())
	if err := m.Build(t.Context()); err == nil || !strings.Contains(err.Error(), "install Go") {
		t.Errorf("no go command: got %v", err)
	}
}

func TestAGoLineBelowADependencys(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	// Before Go 1.22, a loop has one variable for all its rounds.
	const files = `-- dep/go.mod --
module example.com/dep
go 1.24
-- dep/dep.go --
package dep
-- op/go.mod --
module example.com/op
go 1.20
require example.com/dep v1.0.0
replace example.com/dep => ../dep
-- op/cmd/main.go --
package main
import _ "example.com/dep"
func main() { var all []*int; for i := 0; i < 2; i++ { all = append(all, &i) }; print(all[0] == all[1]) }
`
	dir := testenv.Files(t, files)
	before, out := dir.Read("op/go.mod"), filepath.Join(t.TempDir(), "op")
	testenv.Must(t, gotool.Module{Dir: filepath.Join(dir.Path, "op")}.Build(t.Context(), "-o", out, "cmd/main.go"))
	if got, err := exec.Command(out).CombinedOutput(); string(got) != "true" || dir.Read("op/go.mod") != before {
		t.Errorf("the program printed %q, %v; go.mod is\n%s", got, err, dir.Read("op/go.mod"))
	}

	// No toolchain takes a requirement that is too low, unless the build tidies first.
	dir.Write("op/go.mod", strings.Replace(before, "go 1.20", "go 1.24\nrequire example.com/low v1.0.0\nreplace example.com/low => ../low", 1))
	dir.Add("-- low/go.mod --\nmodule example.com/low\n-- dep/go.mod --\nmodule example.com/dep\ngo 1.24\nrequire example.com/low v1.1.0")
	for tidy, rejected := range map[bool]bool{false: true, true: false} {
		err := gotool.Module{Dir: filepath.Join(dir.Path, "op"), Tidy: tidy}.Build(t.Context(), "-o", out, "./cmd")
		if (finding.From(err) != nil) != rejected || !rejected && err != nil {
			t.Errorf("with Tidy %t: got %v", tidy, err)
		}
	}
}
