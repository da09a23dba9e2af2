package e2e

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway-dev/slipway/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata/script, and in a long run the records in testdata/records")

// TestScripts runs the transcripts. Each starts in a copy of the example, in $WORK/operator.
func TestScripts(t *testing.T) {
	names := []string{"GOCACHE", "GOMODCACHE", "GOPROXY", "GOFLAGS"}
	values, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	must(t, err)
	example := filepath.Join(testenv.Root(t), "examples", "reverse-words")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", UpdateScripts: *update, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			for i, value := range strings.Split(string(values), "\n")[:len(names)] {
				env.Setenv(names[i], value)
			}
			env.Setenv("SLIPWAY_CACHE", filepath.Join(env.WorkDir, "cache"))
			env.Cd = filepath.Join(env.WorkDir, "operator")
			return os.CopyFS(env.Cd, os.DirFS(example))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE COMMAND... runs a command that must end with that code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code := 0
				if exit, ok := ts.Exec(args[1], args[2:]...).(*exec.ExitError); ok { //nolint:errorlint // Exec does not wrap
					code = exit.ExitCode()
				}
				if strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit code %d, want %s", code, args[0])
				}
			},
			// replace FILE OLD NEW edits a file. \n and \t stand for themselves.
			"replace": func(ts *testscript.TestScript, _ bool, args []string) {
				unescape := strings.NewReplacer(`\n`, "\n", `\t`, "\t")
				text, old := ts.ReadFile(args[0]), unescape.Replace(args[1])
				if !strings.Contains(text, old) {
					ts.Fatalf("%s does not contain %q", args[0], old)
				}
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(text, old, unescape.Replace(args[2]), 1)), 0o644))
			},
		},
	})
}
