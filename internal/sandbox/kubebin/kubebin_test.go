package kubebin

import (
	"bytes"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"
	"golang.org/x/tools/txtar"
)

var update = flag.Bool("update", false, "rewrite source.txtar from kube/")

const root = "../../.."

func TestSourceIsCurrent(t *testing.T) {
	paths, err := filepath.Glob(root + "/kube/*")
	if err != nil {
		t.Fatal(err)
	}
	archive := &txtar.Archive{Comment: []byte("Code generated from kube/ by go generate. DO NOT EDIT.\n")}
	for _, path := range paths {
		name := filepath.Base(path)
		isSource := strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go")
		if !isSource && name != "go.mod" && name != "go.sum" {
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		archive.Files = append(archive.Files, txtar.File{Name: name, Data: data})
	}
	want := txtar.Format(archive)
	if *update {
		if err := os.WriteFile("source.txtar", want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(source, want) {
		t.Fatal("source.txtar differs from kube/: run go generate ./internal/sandbox/kubebin")
	}
}

// Go's build cache is shared only between equal versions, and a cold build takes minutes.
func TestModulesArePinnedAlike(t *testing.T) {
	type pin struct{ version, file string }
	pins := map[string]pin{"k8s.io/kubernetes": {Version, "kubebin.go"}}
	examples, err := fs.Glob(os.DirFS(root), "examples/*/go.mod")
	if err != nil || examples == nil {
		t.Fatal("found no example: ", err)
	}
	for _, file := range append([]string{"kube/go.mod", "go.mod"}, examples...) {
		data, err := os.ReadFile(filepath.Join(root, file))
		if err != nil {
			t.Fatal(err)
		}
		mod, err := modfile.Parse(file, data, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range mod.Require {
			if first, ok := pins[r.Mod.Path]; ok && first.version != r.Mod.Version {
				t.Errorf("%s is %s in %s but %s in %s", r.Mod.Path, first.version, first.file, r.Mod.Version, file)
			}
			pins[r.Mod.Path] = pin{r.Mod.Version, file}
		}
	}
}

func TestReleaseArchivesStampTheSameVersion(t *testing.T) {
	config, err := os.ReadFile(filepath.Join(root, ".goreleaser.yaml"))
	if want := linkerFlags(Version); err != nil || !strings.Contains(strings.Join(strings.Fields(string(config)), " "), want) {
		t.Errorf(".goreleaser.yaml must build slipway-kube with %s (%v)", want, err)
	}
}

func TestEveryBuildHasTheSameCompilerFlags(t *testing.T) {
	for _, file := range []string{".goreleaser.yaml", ".ci/run"} {
		text, err := os.ReadFile(filepath.Join(root, file))
		for _, option := range CompilerFlags() {
			if !bytes.Contains(text, []byte(strings.TrimPrefix(option, "-gcflags="))) {
				t.Errorf("%s must compile slipway-kube with %s (%v)", file, option, err)
			}
		}
	}
}

func TestIsCurrent(t *testing.T) {
	for name, want := range map[string]bool{cacheName(Version): true, cacheName("v1.34.3"): true, cacheName(Version) + "0": false, "v1-" + runtime.GOARCH + "-0": false, "notes": false} {
		if IsCurrent(name) != want {
			t.Errorf("IsCurrent(%q) = %v", name, !want)
		}
	}
}
