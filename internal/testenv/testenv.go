// Package testenv has what the tests of several packages need: projects to try, and the control plane.
package testenv

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/object"
	"golang.org/x/tools/txtar"

	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Root is the repository's directory.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	Must(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "slipway")); err == nil {
			return dir
		}
	}
	t.Fatal("not inside the repository")
	return ""
}

// Corpus returns a directory of the collection of real public files, and skips the test where there is none.
func Corpus(t testing.TB, elem ...string) string {
	t.Helper()
	return below(t, "SLIPWAY_CORPUS", "corpus of real projects and bundles", elem)
}

// OperatorController returns a directory of a checkout of upstream's OLM v1, and skips the test where there is none.
func OperatorController(t testing.TB, elem ...string) string {
	t.Helper()
	return below(t, "SLIPWAY_OPERATOR_CONTROLLER", "checkout of operator-controller", elem)
}

// Community returns a directory of a checkout of OpenShift's community repository, and skips the test where there is none.
func Community(t testing.TB, elem ...string) string {
	t.Helper()
	return below(t, "SLIPWAY_COMMUNITY", "checkout of community-operators-prod", elem)
}

// below returns a path in the directory that an environment variable names.
func below(t testing.TB, variable, what string, elem []string) string {
	t.Helper()
	root := os.Getenv(variable)
	if root == "" {
		t.Skipf("no %s here: set %s", what, variable)
	}
	_, err := os.Stat(root)
	Must(t, err)
	return filepath.Join(append([]string{root}, elem...)...)
}

// Table returns the rows of one of the corpus's tables of upstream's verdicts, each by column.
func Table(t testing.TB, name string) (rows []map[string]string) {
	t.Helper()
	data, err := os.ReadFile(Corpus(t, "expected", name))
	Must(t, err)
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	for _, line := range lines[1:] {
		row, cells := map[string]string{}, strings.Split(line, "\t")
		for i, column := range strings.Split(lines[0], "\t") {
			row[column] = cells[i]
		}
		rows = append(rows, row)
	}
	return rows
}

// RunSeeded runs a package's tests, giving its property tests the same cases each time; -rapid.seed=0 draws new ones.
func RunSeeded(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// NeedPeer skips a test unless the programs are on the PATH.
func NeedPeer(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not on the PATH", program)
		}
	}
}

// Generated checks that a committed file is what the package's go generate would write, or with update writes it.
func Generated(t testing.TB, update bool, path string, want []byte) {
	t.Helper()
	if update {
		Must(t, os.WriteFile(path, want, 0o644))
	} else if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
		dir, _ := os.Getwd()
		t.Errorf("%s is stale: run go generate .%s", filepath.Base(path), strings.TrimPrefix(dir, Root(t)))
	}
}

// Kube returns slipway-kube, building it if need be. It skips the test under -short, and off Linux.
func Kube(t testing.TB) string {
	t.Helper()
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("needs a sandbox, and so Linux and no -short")
	}
	path, err := kubebin.Ensure(t.Context(), kubebin.Version, func(string) {})
	Must(t, err)
	return path
}

// Dir is a directory of files that a test may change.
type Dir struct {
	Path string
	t    testing.TB
}

// Files returns a new directory with the files of a txtar archive.
func Files(t testing.TB, archive string) Dir {
	t.Helper()
	d := Dir{t.TempDir(), t}
	d.Add(archive)
	return d
}

// Copy returns a copy of a directory.
func Copy(t testing.TB, source string) Dir {
	t.Helper()
	d := Dir{filepath.Join(t.TempDir(), "my operator"), t} // a space, as in many real paths
	Must(t, os.CopyFS(d.Path, os.DirFS(source)))
	return d
}

// Example returns a copy of examples/reverse-words.
func Example(t testing.TB) Dir {
	t.Helper()
	return Copy(t, filepath.Join(Root(t), "examples", "reverse-words"))
}

// Add writes the files of a txtar archive.
func (d Dir) Add(archive string) {
	d.t.Helper()
	for _, f := range txtar.Parse([]byte(archive)).Files {
		d.Write(f.Name, string(f.Data))
	}
}

// Read returns a file's content.
func (d Dir) Read(name string) string {
	d.t.Helper()
	data, err := os.ReadFile(filepath.Join(d.Path, name))
	Must(d.t, err)
	return string(data)
}

// Write creates or replaces a file.
func (d Dir) Write(name, content string) {
	d.t.Helper()
	path := filepath.Join(d.Path, name)
	Must(d.t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(d.t, os.WriteFile(path, []byte(content), 0o644))
}

// Replace changes the first occurrence of text in a file, which must have one.
func (d Dir) Replace(name, text, with string) {
	d.t.Helper()
	content := d.Read(name)
	if !strings.Contains(content, text) {
		d.t.Fatalf("%s does not contain %q", name, text)
	}
	d.Write(name, strings.Replace(content, text, with, 1))
}

// Commit commits every file, starting a repository if there is none, and tags the commit.
func (d Dir) Commit(tags ...string) {
	d.t.Helper()
	repo, err := git.PlainOpen(d.Path)
	if err != nil {
		repo, err = git.PlainInit(d.Path, false)
	}
	Must(d.t, err)
	tree, err := repo.Worktree()
	Must(d.t, err)
	Must(d.t, tree.AddWithOptions(&git.AddOptions{All: true}))
	author := &object.Signature{Name: "test", Email: "test@example.com", When: time.Now()}
	commit, err := tree.Commit("test", &git.CommitOptions{Author: author, AllowEmptyCommits: true})
	Must(d.t, err)
	for _, tag := range tags {
		_, err := repo.CreateTag(tag, commit, &git.CreateTagOptions{Tagger: author, Message: tag})
		Must(d.t, err)
	}
}
