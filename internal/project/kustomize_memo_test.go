package project_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/host/memo"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestALargeBuildIsKeptUntilItsInputChanges(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("SLIPWAY_CACHE", cache)
	padding := "# " + strings.Repeat("x", memo.LargeInput) + "\n"
	dir := testenv.Files(t, goMod+config+padding)
	render := func(want string) {
		t.Helper()
		p, err := project.Load(dir.Path)
		testenv.Must(t, err)
		var got string
		if r, err := p.Render(t.Context()); err != nil {
			got = err.Error()
		} else {
			got = r.Objects[0].String() + " in " + filepath.Base(r.Objects[0].Source.At().File)
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	kept := func() os.FileInfo {
		t.Helper()
		files, _ := filepath.Glob(filepath.Join(cache, "generate", "*"))
		if len(files) != 1 {
			t.Fatalf("the cache has %v", files)
		}
		info, err := os.Stat(files[0])
		testenv.Must(t, err)
		return info
	}

	render("ServiceAccount op-manager in account.yaml")
	first := kept()
	render("ServiceAccount op-manager in account.yaml")
	if !os.SameFile(first, kept()) {
		t.Error("it was built again, with nothing changed")
	}

	dir.Replace("config/rbac/account.yaml", "name: manager", "name: renamed")
	render("op-renamed")

	// A file that was looked for in vain counts too.
	dir.Write("config/rbac/kustomization.yml", "resources: []\n")
	render("multiple kustomization files")
	testenv.Must(t, os.Remove(filepath.Join(dir.Path, "config/rbac/kustomization.yml")))

	// So does where a link leads, though the files that were read are as they were.
	dir.Write("config/other/kustomization.yaml", "resources: [other.yaml]\n")
	dir.Write("config/other/other.yaml", account+padding)
	link := filepath.Join(dir.Path, "config/link")
	testenv.Must(t, os.Symlink("rbac", link))
	dir.Replace("config/default/kustomization.yaml", "../rbac", "../link")
	render("op-renamed in account.yaml")
	testenv.Must(t, os.Remove(link))
	testenv.Must(t, os.Symlink("other", link))
	render("op-manager in other.yaml")

	before := kept()
	dir.Replace("config/other/other.yaml", "ServiceAccount", "Secret")
	render("Secret op-manager")
	if !os.SameFile(before, kept()) {
		t.Error("a Secret was copied into the cache")
	}
}
