package gitrepo_test

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/slipway-dev/slipway/internal/project/gitrepo"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// history returns a repository whose project, in op/, is absent at tag v0 and present at v1.
func history(t *testing.T) (testenv.Dir, *gitrepo.Repo, map[string]string) {
	t.Helper()
	dir := testenv.Files(t, "-- api/go.mod --\nmodule api\n")
	dir.Commit("v0")
	dir.Write("op/run.sh", "one\n")
	testenv.Must(t, os.Chmod(filepath.Join(dir.Path, "op/run.sh"), 0o755))
	testenv.Must(t, os.Symlink("run.sh", filepath.Join(dir.Path, "op/link")))
	dir.Commit("v1")
	repo, err := gitrepo.Open(filepath.Join(dir.Path, "op"))
	testenv.Must(t, err)
	tags, err := repo.Tags()
	testenv.Must(t, err)
	return dir, repo, tags
}

func TestOpenOutsideARepository(t *testing.T) {
	if _, err := gitrepo.Open(t.TempDir()); !errors.Is(err, gitrepo.ErrNone) {
		t.Errorf("got %v", err)
	}
}

func TestResolve(t *testing.T) {
	_, repo, tags := history(t)
	if repo.Subdir != "op" || repo.HasProject(tags["v0"]) || !repo.HasProject(tags["v1"]) {
		t.Fatalf("got %+v with tags %v", repo, tags)
	}
	for ref, tag := range map[string]string{"HEAD": "v1", "HEAD~1": "v0", "v1^": "v0", tags["v0"][:8]: "v0", "v2": "", "HEAD~5": "", "HEAD@{1}": "", "v1:op": "", "": ""} {
		if got, err := repo.Resolve(ref); got != tags[tag] || (err != nil) != (tag == "") {
			t.Errorf("Resolve(%q) = %q, %v; want the commit of %q", ref, got, err, tag)
		}
	}
}

func TestACloneThatBorrowsItsObjects(t *testing.T) {
	testenv.NeedPeer(t, "git")
	dir, _, want := history(t)
	clone := t.TempDir()
	testenv.Must(t, exec.Command("git", "clone", "--shared", dir.Path, clone).Run())
	repo, err := gitrepo.Open(filepath.Join(clone, "op"))
	testenv.Must(t, err)
	tags, err := repo.Tags()
	testenv.Must(t, err)
	if !maps.Equal(tags, want) || repo.Modified(tags["v1"]) {
		t.Errorf("got tags %v, want %v and no change", tags, want)
	}
}

func TestModified(t *testing.T) {
	for _, c := range []struct {
		name, file, content string
		want                bool
	}{
		{"edit", "op/run.sh", "two\n", true},
		{"line ends", "op/run.sh", "one\r\n", false},
		{"untracked file", "op/notes", "", false},
		{"edit outside the project", "api/go.mod", "", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, repo, tags := history(t)
			dir.Write(c.file, c.content)
			if got := repo.Modified(tags["v1"]); got != c.want {
				t.Errorf("got %t", got)
			}
		})
	}
}

func TestExportWritesTheWholeCommit(t *testing.T) {
	dir, repo, tags := history(t)
	dir.Write("op/run.sh", "two\n")
	out := testenv.Files(t, "")
	exported, err := repo.Export(t.Context(), tags["v1"], out.Path)
	testenv.Must(t, err)
	info, err := os.Stat(filepath.Join(exported, "run.sh"))
	testenv.Must(t, err)
	if info.Mode()&0o100 == 0 || out.Read("op/link") != "one\n" || out.Read("api/go.mod") != "module api\n" || dir.Read("op/run.sh") != "two\n" {
		t.Errorf("got mode %s and content %q", info.Mode(), out.Read("op/link"))
	}
}
