package image_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/project/recipe"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const program = `-- go.mod --
module example.com/op
go 1.24
-- main.go --
package main
var a, b, c string
func main() { println(a, b, c, tagged) }
-- tagged.go --
//go:build extra

package main
const tagged = "tagged"
-- library/library.go --
package library
-- charts/sub/a.yaml --
a: 1
-- charts/.git/config --
`

func build(t *testing.T, dir testenv.Dir, main string, stamps ...string) (v1.Image, error) {
	t.Helper()
	return (&image.Builder{Scratch: t.TempDir()}).Build(t.Context(), &recipe.Recipe{
		Dir: dir.Path, User: recipe.NonRoot, Entrypoint: []string{"/manager"}, Env: []string{"HOME=/tmp"},
		Binaries: []recipe.Binary{{Path: "/manager", Main: []string{main}, Tags: []string{"extra"}, Stamps: stamps}},
		Files:    []recipe.File{{From: "charts", To: "/opt/charts"}},
	})
}

func TestTheSameSourceGivesTheSameBytes(t *testing.T) {
	first := testenv.Files(t, program)
	second := testenv.Copy(t, first.Path)
	chart := filepath.Join(second.Path, "charts/sub/a.yaml")
	testenv.Must(t, os.Chmod(chart, 0o600))
	testenv.Must(t, os.Chtimes(chart, time.Unix(1, 0), time.Unix(1, 0)))
	second.Commit()
	digest := func(dir testenv.Dir) v1.Hash {
		img, err := build(t, dir, ".")
		testenv.Must(t, err)
		hash, err := img.Digest()
		testenv.Must(t, err)
		return hash
	}
	want := digest(first)
	if got := digest(second); got != want {
		t.Errorf("a copy gives %s, not %s", got, want)
	}
	if second.Write("charts/sub/a.yaml", "a: 2\n"); digest(second) == want {
		t.Error("other content gives the same digest")
	}
}

func TestWhatAnImageHolds(t *testing.T) {
	img, err := build(t, testenv.Files(t, program), ".", "main.a=it's", `main.b="two words"`, `main.c='"`)
	testenv.Must(t, err)
	files, err := image.ReadFiles(img, "/")
	testenv.Must(t, err)
	for name, want := range map[string]string{
		"opt/charts/sub/a.yaml": "a: 1", "etc/passwd": "nonroot:x:65532", "usr/share/zoneinfo/Europe/Oslo": "TZif", "etc/ssl/certs/ca-certificates.crt": "BEGIN CERTIFICATE",
	} {
		if !strings.Contains(string(files[name]), want) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
	if _, ok := files["opt/charts/.git/config"]; ok {
		t.Error("the image holds .git")
	}
	config, err := img.ConfigFile()
	testenv.Must(t, err)
	if c := config.Config; c.User != "65532:65532" || !slices.Contains(c.Env, "HOME=/tmp") || slices.Contains(c.Env, "HOME=/home/nonroot") {
		t.Errorf("got %+v", c)
	}
	if runtime.GOOS == "linux" {
		manager := filepath.Join(t.TempDir(), "manager")
		testenv.Must(t, os.WriteFile(manager, files["manager"], 0o755))
		if out, err := exec.Command(manager).CombinedOutput(); string(out) != `it's "two words" '" tagged`+"\n" {
			t.Errorf("the program printed %q, %v", out, err)
		}
	}
}

func TestBuildRejects(t *testing.T) {
	for _, c := range []struct{ name, main, stamp, want string }{
		{"library", "./library", "main.a=1", "./library is not a main package"},
		{"both kinds of quote", ".", `main.a=it's "x"`, "cannot pass -X"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := build(t, testenv.Files(t, program), c.main, c.stamp); finding.From(err) == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		})
	}
}
