package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-dev/slipway/internal/cli"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

// TestMain puts this binary on the PATH as slipway.
func TestMain(m *testing.M) {
	if code, ok := cli.ChildMain(); ok {
		os.Exit(code)
	}
	// Under a shim's name it is slipway too, and must not run the tests again.
	if slices.Contains(cli.Shims(), filepath.Base(os.Args[0])) {
		os.Exit(cli.Main())
	}
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	testscript.Main(m, map[string]func(){
		"slipway": func() { os.Exit(cli.Main()) }, "test-editor": editorMain, "test-post-word": postWordMain, "test-sign": signMain,
		"docker-credential-test": credentialHelperMain,
	})
}

// invocation is one run of slipway, with a cache and a temporary directory of its own.
type invocation struct {
	*exec.Cmd
	t              testing.TB
	cache, tmp     string
	stdout, stderr bytes.Buffer
}

// privateCache returns a cache that holds the control plane and nothing else.
func privateCache(t testing.TB) string {
	cache := t.TempDir()
	must(t, os.Symlink(filepath.Dir(filepath.Dir(testenv.Kube(t))), filepath.Join(cache, "kube")))
	return cache
}

func prepare(t testing.TB, dir string, args ...string) *invocation {
	i := &invocation{Cmd: exec.Command("slipway", append([]string{"rehearse", "--format", "json"}, args...)...), t: t, cache: privateCache(t), tmp: t.TempDir()}
	i.Dir, i.Stdout, i.Stderr = dir, &i.stdout, &i.stderr
	i.Env = append(os.Environ(), "SLIPWAY_CACHE="+i.cache, "TMPDIR="+i.tmp, "PWD="+dir)
	return i
}

// result is a finished rehearsal.
type result struct {
	report.Report
	t    testing.TB
	code int
	text string
}

func (i *invocation) result() result {
	i.t.Helper()
	r := result{t: i.t, code: i.ProcessState.ExitCode(), text: i.stderr.String() + i.stdout.String()}
	if err := json.Unmarshal(i.stdout.Bytes(), &r.Report); err != nil {
		i.t.Fatalf("stdout is not one JSON document: %v\n%s", err, r.text)
	}
	return r
}

// rehearsal runs slipway rehearse in dir, and checks that it leaves nothing behind.
func rehearsal(t testing.TB, dir string, args ...string) result {
	t.Helper()
	i := prepare(t, dir, args...)
	_ = i.Run()
	i.wantNothingLeft()
	return i.result()
}

func (i *invocation) wantNothingLeft() {
	i.t.Helper()
	for _, dir := range []string{filepath.Join(i.cache, "run"), i.tmp} {
		left, _ := os.ReadDir(dir)
		// x/tools makes this one as it loads, in a test binary only.
		if left = slices.DeleteFunc(left, func(e os.DirEntry) bool { return e.Name() == "goimports" }); len(left) > 0 {
			i.t.Errorf("left in %s: %v", dir, left)
		}
	}
}

func (r result) want(verdict report.Verdict) {
	r.t.Helper()
	if code := map[report.Verdict]int{report.Pass: 0, report.Fail: 1, report.Incomplete: 3}[verdict]; r.Verdict != verdict || r.code != code {
		r.t.Fatalf("verdict %s with exit code %d, want %s with %d\n%s", r.Verdict, r.code, verdict, code, r.text)
	}
}

func (r result) of(severity finding.Severity) []finding.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f finding.Finding) bool { return f.Severity != severity })
}

// wantClean checks for a pass of every stage, with no warning.
func (r result) wantClean() {
	r.t.Helper()
	r.want(report.Pass)
	if len(r.of(finding.Warning)) > 0 || slices.ContainsFunc(r.Stages, func(s report.Stage) bool { return s.Status != report.Passed }) {
		r.t.Errorf("want every stage passed and no warning\n%s", r.text)
	}
}

// wantFinding returns the finding of a rule whose position, message and fix hold all the words.
func (r result) wantFinding(severity finding.Severity, rule finding.Rule, words ...string) finding.Finding {
	r.t.Helper()
	for _, f := range r.of(severity) {
		if f.Rule == rule && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(f.String()+f.Fix, word) }) {
			return f
		}
	}
	r.t.Fatalf("no %s of rule %s with %q\n%s", severity, rule, words, r.text)
	return finding.Finding{}
}

// wantFault checks for a failure with exactly one error.
func (r result) wantFault(rule finding.Rule, words ...string) finding.Finding {
	r.t.Helper()
	r.want(report.Fail)
	f := r.wantFinding(finding.Error, rule, words...)
	if len(r.of(finding.Error)) != 1 || f.Fix == "" {
		r.t.Errorf("want one error, with a fix\n%s", r.text)
	}
	if !slices.ContainsFunc(r.Stages, func(s report.Stage) bool { return s.Name == f.Stage && s.Status == report.Failed }) {
		r.t.Errorf("stage %s is not reported as failed\n%s", f.Stage, r.text)
	}
	return f
}
