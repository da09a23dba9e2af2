package e2e

import (
	"bytes"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
)

// jkDifferences are the cases of jk's suite that are not run, with the reasons.
var jkDifferences = map[string]string{
	"test-invalid-js":           "it expects V8's words for an error",
	"test-validate-schema-fail": "it expects an old schema library's 0/1 for the number 0",
	"test-std-ts":               "it installs a compiler from npm",
}

// TestJKSuite runs jk's own tests, as its harness does, on a copy of the checkout that SLIPWAY_JK names.
func TestJKSuite(t *testing.T) {
	checkout := os.Getenv("SLIPWAY_JK")
	if checkout == "" {
		t.Skip("SLIPWAY_JK does not name a checkout of github.com/jkcfg/jk")
	}
	dir, bin := filepath.Join(t.TempDir(), "jk", "tests"), t.TempDir() // a case looks for these names in its paths
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(checkout, "tests"))))
	must(t, os.WriteFile(filepath.Join(bin, "jk"), []byte("#!/bin/sh\nexec slipway jk \"$@\"\n"), 0o755))
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	host := server.Listener.Addr().String()
	for _, name := range []string{"foolib", "barlib"} {
		img, err := crane.Load(filepath.Join(dir, "testfiles", name+".tar"))
		must(t, err)
		must(t, crane.Push(img, host+"/"+name+":v1"))
	}
	entries, err := os.ReadDir(dir)
	must(t, err)
	cases := map[string]bool{}
	for _, e := range entries {
		if name, ok := strings.CutSuffix(strings.TrimSuffix(e.Name(), ".cmd"), ".js"); ok && strings.HasPrefix(name, "test-") {
			cases[name] = true
		}
	}
	if len(cases) == 0 {
		t.Fatalf("%s has no cases", checkout)
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			if reason := jkDifferences[name]; reason != "" {
				t.Skip(reason)
			}
			runJKCase(t, dir, name, "PATH="+bin+":"+os.Getenv("PATH"), "REGISTRY="+host, "TEMP="+t.TempDir(), "SLIPWAY_CACHE="+t.TempDir())
		})
	}
}

func runJKCase(t *testing.T, dir, name string, env ...string) {
	part := func(suffix string) (string, bool) {
		data, err := os.ReadFile(filepath.Join(dir, name+".js"+suffix))
		return string(data), err == nil
	}
	lines, scripted := part(".cmd")
	if !scripted {
		lines = "jk run -o %d %f"
	}
	// jk's validate succeeds for invalid documents too.
	lines = strings.ReplaceAll(lines, "jk validate", "jk validate --strict=false")
	input, _ := part(".in")
	var output []byte
	var failure error
	for line := range strings.Lines(strings.NewReplacer("%f", name+".js", "%b", name, "%t", name[len("test-"):], "%d", name+".got").Replace(lines)) {
		cmd := exec.Command("sh", "-c", line)
		cmd.Dir, cmd.Env, cmd.Stdin = dir, append(os.Environ(), env...), strings.NewReader(input)
		said, err := cmd.CombinedOutput()
		if failure = err; strings.HasPrefix(line, "jk ") || err != nil {
			output = said
		}
		if failure != nil {
			break
		}
	}
	if _, wantFailure := part(".error"); wantFailure != (failure != nil) {
		t.Fatalf("failure %v, want one: %t\n%s", failure, wantFailure, output)
	}
	if t.Logf("%s", bytes.TrimSpace(output)); failure != nil && scripted {
		output = nil
	}
	want, _ := part(".expected")
	if diff := cmp.Diff(want, string(output)); diff != "" {
		t.Errorf("output (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(jkFiles(t, filepath.Join(dir, name+".expected")), jkFiles(t, filepath.Join(dir, name+".got"))); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
}

// jkFiles returns the files below a directory, which need not exist.
func jkFiles(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, d os.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			data, err := os.ReadFile(path)
			must(t, err)
			files[strings.TrimPrefix(path, dir)] = string(data)
		}
		return nil
	})
	return files
}
