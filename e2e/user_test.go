package e2e

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"mvdan.cc/sh/v3/shell"

	"github.com/slipway-dev/slipway/internal/testenv"
)

// patience is generous: a command may have Kubernetes' libraries to compile, beside other tests.
const patience = 10 * time.Minute

// user is someone with a home, a cache and a temporary directory of their own, and only Go and slipway on the PATH.
type user struct {
	t                    testing.TB
	dir, home, bin, temp string
	cache                string
	env                  []string
}

var goEnv = sync.OnceValue(func() (env []string) {
	var values map[string]string
	output, _ := exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOPROXY", "GOSUMDB", "GONOSUMDB", "GOFLAGS", "GOTOOLCHAIN").Output()
	_ = json.Unmarshal(output, &values)
	for name, value := range values {
		env = append(env, name+"="+value)
	}
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR", "GORACE"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
})

func newUser(t testing.TB, dir string) *user {
	u := &user{t: t, dir: dir, home: t.TempDir(), bin: t.TempDir(), temp: t.TempDir(), cache: privateCache(t)}
	u.env = append([]string{"HOME=" + u.home, "PATH=" + u.bin, "TMPDIR=" + u.temp, "SLIPWAY_CACHE=" + u.cache}, goEnv()...)
	// Go's telemetry would write to the home after the test has ended.
	must(t, os.MkdirAll(filepath.Join(u.home, ".config/go/telemetry"), 0o755))
	must(t, os.WriteFile(filepath.Join(u.home, ".config/go/telemetry/mode"), []byte("off"), 0o644))
	for _, program := range []string{"go", "slipway"} {
		u.give(program)
	}
	t.Cleanup(func() {
		clusters, _ := os.ReadDir(filepath.Join(u.cache, "clusters"))
		for _, cluster := range clusters {
			cmd := u.command("cluster down --delete --name " + cluster.Name())
			cmd.Dir = ""
			_ = cmd.Run()
		}
	})
	return u
}

// give puts a program on the user's PATH, or skips the test if there is none.
func (u *user) give(program string) {
	path, err := exec.LookPath(program)
	if err != nil {
		u.t.Skipf("%s is not on the PATH", program)
	}
	must(u.t, os.Symlink(path, filepath.Join(u.bin, program)))
}

func (u *user) command(args string) *exec.Cmd {
	words, err := shell.Fields(args, nil)
	must(u.t, err)
	cmd := exec.Command("slipway", words...)
	cmd.Dir, cmd.Env = u.dir, append(u.env[:len(u.env):len(u.env)], "PWD="+u.dir)
	return cmd
}

// output is what a command printed.
type output struct {
	t              testing.TB
	stdout, stderr string
}

// run runs slipway, which must exit with the code.
func (u *user) run(code int, args string) output {
	u.t.Helper()
	var stdout, stderr strings.Builder
	cmd := u.command(args)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if _ = cmd.Run(); cmd.ProcessState.ExitCode() != code {
		u.t.Fatalf("slipway %s: exit code %d, want %d\n%s%s", args, cmd.ProcessState.ExitCode(), code, &stdout, &stderr)
	}
	return output{u.t, stdout.String(), stderr.String()}
}

// fails is run for a command that must also leave every file of the directory as it was.
func (u *user) fails(code int, args string, says ...string) {
	u.t.Helper()
	before := snapshot(u.t, u.dir)
	u.run(code, args).says(says...)
	// A directory's time moves when a file is made in it and removed again.
	if after := snapshot(u.t, u.dir); len(after) != len(before) || slices.ContainsFunc(slices.Collect(maps.Keys(after)), func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || before[path].IsZero() || !info.IsDir() && !before[path].Equal(after[path])
	}) {
		u.t.Errorf("slipway %s failed, but changed files", args)
	}
}

func (o output) prints(texts ...string) output {
	o.t.Helper()
	wantIn(o.t, o.stdout, texts...)
	return o
}

func (o output) says(texts ...string) output {
	o.t.Helper()
	wantIn(o.t, o.stderr, texts...)
	return o
}

func wantIn(t testing.TB, all string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(all, text) {
			t.Errorf("want %q in:\n%s", text, all)
		}
	}
}

// background is a command that runs until it is interrupted.
type background struct {
	t    testing.TB
	cmd  *exec.Cmd
	done chan struct{}

	mu   sync.Mutex
	text bytes.Buffer
	read int
}

func (b *background) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *background) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// inBackground starts a command in a process group of its own, as a shell does.
func inBackground(t testing.TB, cmd *exec.Cmd) *background {
	b := &background{t: t, cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = b, b, &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(b.done)
	}()
	t.Cleanup(func() { b.interrupt() })
	return b
}

// await returns once the command has printed the texts, in any order, since the last await.
func (b *background) await(texts ...string) string {
	b.t.Helper()
	for deadline, ended := time.Now().Add(patience), false; ; {
		fresh := b.String()[b.read:]
		if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(fresh, text) }) {
			b.read += len(fresh)
			return fresh
		}
		if ended || time.Now().After(deadline) {
			b.t.Fatalf("%s did not print %q\n%s", b.cmd, texts, b)
		}
		select {
		case <-b.done:
			ended = true
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// interrupt presses Ctrl-C, and returns the exit code.
func (b *background) interrupt() int {
	select {
	case <-b.done:
	default:
		_ = syscall.Kill(-b.cmd.Process.Pid, syscall.SIGINT)
		<-b.done
	}
	return b.cmd.ProcessState.ExitCode()
}

func customOperator(t testing.TB) testenv.Dir {
	return testenv.Copy(t, filepath.Join(testenv.Root(t), "examples", "custom-operator"))
}
