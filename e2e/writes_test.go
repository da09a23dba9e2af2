package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fsnotify/fsnotify"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// writers are commands that change a project, each with those that come before it.
var writers = []struct {
	command string
	before  []string
	// cut is taken out of the reconciler's source first.
	cut  string
	long bool
}{
	{command: "generate bundle --version 0.0.2 --image example.com/op:2", before: bundled},
	{command: "catalog add bundle --image example.com/bundle:1", before: bundled},
	{command: "fn eval config/rbac --image set-labels -- team=a"},
	{command: "generate kustomize manifests --install-modes OwnNamespace", long: true},
	{command: "generate", long: true},
	{command: "catalog deprecate reverse-words -m Gone.", before: catalogued, long: true},
	{command: "catalog migrate catalog migrated", before: catalogued, long: true},
	{command: "catalog generate dockerfile catalog", before: catalogued, long: true},
	{command: "fn init hack/label", long: true},
	{command: "jk types config/crd/bases", long: true},
	{command: "jk run write.js", long: true},
	{command: "image build --image example.com/op:1 --output op.tar", long: true},
	{command: "report merge report.json --html README.md", long: true},
	{command: "edit --multigroup", long: true},
	{command: "create api --group apps --version v1 --kind Cart", long: true},
	{command: "create webhook --group apps --version v1alpha1 --kind ReverseWordsApp --defaulting", long: true},
	{command: initShop, long: true},
	{command: "rbac --write --install-mode AllNamespaces", cut: "// +kubebuilder:rbac:groups=apps.linuxera.org,resources=reversewordsapps/finalizers,verbs=update\n", before: []string{"generate"}, long: true},
}

var (
	bundled    = []string{"generate bundle --version 0.0.1 --image example.com/op:1"}
	catalogued = append(slices.Clone(bundled), "catalog add bundle --image example.com/bundle:1")
)

func TestEveryFileIsWhollyOldOrWhollyNew(t *testing.T) {
	t.Parallel()
	for _, w := range writers {
		t.Run(strings.Split(w.command, " -")[0], func(t *testing.T) {
			rounds := 2
			if w.long {
				testenv.Long(t)
			} else if testenv.IsLong() {
				rounds = 10
			}
			start := testenv.Example(t)
			start.Add("-- write.js --\nimport { write } from '@jkcfg/std';\nfor (const name of ['README.md', 'a.txt', 'b/c.txt']) write('x'.repeat(1e5), name);\n" +
				"-- report.json --\n{\"formatVersion\": 1, \"verdict\": \"pass\"}\n")
			if w.cut != "" {
				start.Replace(reconciler, w.cut, "")
			}
			u := newUser(t, start.Path)
			for _, command := range w.before {
				u.run(0, command)
			}
			start.Replace("api/v1alpha1/reversewordsapp_types.go", "\tReplicas int32", "\t// Edited.\n\tReplicas int32")
			if w.command == initShop {
				start = testenv.Files(t, "-- README.md --\nMine.\n")
			}
			before := filesIn(t, start.Path)
			u.dir = testenv.Copy(t, start.Path).Path
			steps := u.killAtStep(w.command, -1)
			after := filesIn(t, u.dir)
			if maps.Equal(before, after) || steps == 0 {
				t.Fatal("the command changes nothing")
			}

			random := rand.New(rand.NewPCG(1, 1))
			for range rounds {
				u.dir = testenv.Copy(t, start.Path).Path
				u.killAtStep(w.command, 1+random.IntN(steps))
				wantOldOrNew(t, filesIn(t, u.dir), before, after)
			}

			u.dir = start.Path
			for _, free := range []int{0, 8, 32}[:min(3, rounds)] {
				result := t.TempDir()
				printed, code := u.onAFullDisk(w.command, free, result)
				if got := filesIn(t, result); code == 0 && !maps.Equal(got, after) || code != 0 && !maps.Equal(got, before) {
					t.Errorf("with %d kB free, exit code %d goes with other files\n%s", free, code, printed)
				} else if (code != 0 || free == 0) && (code != 3 || !strings.Contains(printed, "no space left on device")) {
					t.Errorf("with %d kB free, want exit code 3 and the cause, not %d\n%s", free, code, printed)
				}
			}
		})
	}
}

// onAFullDisk runs a command in a copy of the directory, on a disk with so many kB free, and copies the files to result.
func (u *user) onAFullDisk(command string, free int, result string) (printed string, code int) {
	return u.inNamespaces([]string{"--mount"}, fmt.Sprintf(`mount -t tmpfs -o size=4m tmpfs "$1"; cp -R . "$1/p"; cd "$1/p"
		head -c %dk /dev/zero >../spare; cat /dev/zero >../filler || rm ../spare
		slipway %s || code=$?; cp -R . "$2"; exit $code`, free, command), u.t.TempDir(), result)
}

// A release that is killed, at a request to the registry or at a change to a file, is completed by the next.
func TestAReleaseThatIsCutShort(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	r := newFaultyRegistry(t)
	u, repo := newUser(t, ""), r.host+"/rw"
	command := "release 0.0.2 --skip-rehearsal --image " + repo
	published := func() string { return digestOf(t, repo+"-catalog:latest") }
	// again has a new registry and a copy of the project as they were after the first release.
	again := func() {
		r.empty()
		project := testenv.Example(t)
		u.dir = project.Path
		u.run(0, "release 0.0.1 --skip-rehearsal --image "+repo)
		project.Replace("api/v1alpha1/reversewordsapp_types.go", "\tReplicas int32", "\t// Edited.\n\tReplicas int32")
	}

	again()
	before, was, requests := filesIn(t, u.dir), published(), 0
	r.each(func(*http.Request) { requests++ })
	steps := u.killAtStep(command, -1)
	r.each(func(*http.Request) {})
	after, becomes := filesIn(t, u.dir), published()
	complete := func(how string) {
		t.Helper()
		wantOldOrNew(t, filesIn(t, u.dir), before, after)
		if now := published(); now != was && now != becomes {
			t.Errorf("%s, the published catalog is neither old nor new", how)
		}
		if u.run(0, command); !maps.Equal(filesIn(t, u.dir), after) || published() != becomes {
			t.Errorf("%s, the next run does not complete the release", how)
		}
	}

	random := rand.New(rand.NewPCG(1, 1))
	for range 2 {
		again()
		left, started := 1+random.IntN(requests), make(chan *background, 1)
		how := fmt.Sprintf("after a kill at request %d of %d", left, requests)
		r.each(func(*http.Request) {
			if left--; left == 0 {
				_ = (<-started).cmd.Process.Kill()
			}
		})
		running := inBackground(t, u.command(command))
		started <- running
		<-running.done
		r.each(func(*http.Request) {})
		complete(how)

		again()
		step := 1 + random.IntN(steps)
		u.killAtStep(command, step)
		complete(fmt.Sprintf("after a kill at change %d of %d", step, steps))
	}

	again()
	printed, code := u.onAFullDisk(command, 8, u.dir)
	if wantIn(t, printed, "no space left on device"); code != 3 || !maps.Equal(filesIn(t, u.dir), before) || published() != was {
		t.Errorf("on a full disk, want exit code 3 and nothing written or published, not %d\n%s", code, printed)
	}
	complete("after a full disk")
}

// killAtStep runs a command, kills it at its nth change to the directory, and returns how many changes it saw.
func (u *user) killAtStep(command string, n int) (steps int) {
	watcher, err := fsnotify.NewBufferedWatcher(1000)
	must(u.t, err)
	defer watcher.Close()
	must(u.t, filepath.WalkDir(u.dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			err = watcher.Add(path)
		}
		return err
	}))
	running := inBackground(u.t, u.command(command))
	end := filepath.Join(u.dir, "end")
	go func() {
		<-running.done
		_ = os.Mkdir(end, 0o755) // its event follows all of the command's
	}()
	for event := range watcher.Events {
		if event.Name == end {
			break
		} else if steps++; steps == n {
			_ = running.cmd.Process.Kill()
		}
	}
	if <-running.done; n < 0 && !running.cmd.ProcessState.Success() {
		u.t.Fatalf("slipway %s failed\n%s", command, running)
	}
	return steps
}

func wantOldOrNew(t *testing.T, got, before, after map[string]string) {
	t.Helper()
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(before)) {
		text, exists := got[name]
		if !atomicfile.IsUnfinished(name) && !slices.ContainsFunc([]map[string]string{before, after}, func(files map[string]string) bool {
			want, wanted := files[name]
			return text == want && exists == wanted
		}) {
			t.Errorf("%s is neither old nor new:\n%.300s", name, text)
		}
	}
}
