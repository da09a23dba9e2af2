package e2e

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image/runtimebin"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const module = "github.com/slipway-dev/slipway"

// checkout returns a new repository with the files of this one, as they are now.
func checkout(t *testing.T) testenv.Dir {
	listed, err := exec.Command("git", "-C", testenv.Root(t), "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	if err != nil {
		t.Skip("needs git, and a checkout")
	}
	dir := testenv.Files(t, "")
	for name := range strings.SplitSeq(strings.TrimSuffix(string(listed), "\x00"), "\x00") {
		source := filepath.Join(testenv.Root(t), name)
		data, err := os.ReadFile(source)
		info, missing := os.Stat(source)
		if !errors.Is(missing, os.ErrNotExist) {
			must(t, err)
			dir.Write(name, string(data))
			must(t, os.Chmod(filepath.Join(dir.Path, name), info.Mode()))
		}
	}
	return dir
}

func passesThroughOLMAndHelm(t *testing.T, dir string, env []string, program string) {
	t.Helper()
	wantIn(t, execute(t, dir, env, program, "rehearse", "--via", "olm", "--install-mode", "AllNamespaces"), "PASS")
	wantIn(t, execute(t, dir, env, program, "rehearse", "--via", "helm"), "PASS")
}

func TestGoInstallFromAGitURL(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	repo, u := checkout(t), newUser(t, withChart(t).Path)
	repo.Commit("v0.99.0")
	// A module cache of its own keeps that version out of the user's. It is filled from theirs.
	modules, downloads := t.TempDir(), strings.TrimSpace(execute(t, "", nil, "go", "env", "GOMODCACHE"))+"/cache/download"
	env := append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw", "GOBIN="+u.bin, "GOMODCACHE="+modules, "GONOPROXY="+module, "GOSUMDB=off",
		"GOPROXY=file://"+downloads+","+strings.TrimSpace(execute(t, "", nil, "go", "env", "GOPROXY")),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repo.Path+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	must(t, os.Remove(filepath.Join(u.bin, "slipway")))
	execute(t, t.TempDir(), env, "go", "install", module+"/cmd/slipway@v0.99.0")

	importer := testenv.Files(t, "-- go.mod --\nmodule example.com/importer\n\ngo 1.26\n-- main.go --\npackage main\n\nimport \""+module+"/bootstrap\"\n\nvar _ = bootstrap.CRDs\n\nfunc main() {}\n")
	execute(t, importer.Path, env, "go", "get", module+"/bootstrap@v0.99.0")
	execute(t, importer.Path, env, "go", "run", ".")

	must(t, errors.Join(os.RemoveAll(repo.Path), workdir.RemoveAll(modules)))
	installed := filepath.Join(u.bin, "slipway")
	wantIn(t, execute(t, u.dir, u.env, installed, "version"), "slipway v0.99.0 ")
	passesThroughOLMAndHelm(t, u.dir, u.env, installed)
}

// Only this machine's archive is made: Kubernetes takes ten minutes to compile for each of the others.
func TestAReleaseArchive(t *testing.T) {
	testenv.Long(t)
	needPeer(t, "goreleaser")
	t.Parallel()
	repo, u := checkout(t), newUser(t, withChart(t).Path)
	targets := regexp.MustCompile(`&targets \[.*\]`).FindString(repo.Read(".goreleaser.yaml"))
	repo.Replace(".goreleaser.yaml", targets, "&targets ["+regexp.MustCompile(`linux_`+runtime.GOARCH+`\w*`).FindString(targets)+"]")
	repo.Commit("v0.99.0")
	execute(t, repo.Path, nil, "git", "remote", "add", "origin", "https://"+module)
	execute(t, repo.Path, nil, "goreleaser", "release", "--skip=publish,announce", "--timeout=1h")

	dist, name := filepath.Join(repo.Path, "dist"), "slipway_0.99.0_linux_"+runtime.GOARCH
	wantIn(t, execute(t, dist, nil, "sha256sum", "--check", "checksums.txt"), name+".tar.gz: OK")
	wantIn(t, execute(t, u.home, nil, "tar", "-xvf", filepath.Join(dist, name+".tar.gz")), "/slipway-runtime-linux-amd64", "/slipway-runtime-linux-arm64",
		"/third-party/k8s.io/kubernetes/LICENSE", "/third-party/github.com/dop251/goja/LICENSE", "/goja/ftoa/LICENSE_LUCENE", "/third-party/go/LICENSE")
	must(t, os.RemoveAll(repo.Path))

	// Through a link, as a package manager installs it, and with an empty cache.
	linked, cache := filepath.Join(t.TempDir(), "slipway"), t.TempDir()
	must(t, os.Symlink(filepath.Join(u.home, name, "slipway"), linked))
	env := append(u.env, "SLIPWAY_CACHE="+cache)
	wantIn(t, execute(t, u.dir, env, linked, "version"), "slipway v0.99.0 ")
	wantIn(t, execute(t, u.dir, env, linked, "kubectl", "version", "--client"), kubebin.Version)
	passesThroughOLMAndHelm(t, u.dir, env, linked)
	execute(t, testenv.Files(t, jkgen).Path, env, linked, "fn", "build", "generate.js", "--image", "jkgen", "--platform", "linux/amd64,linux/arm64")
	if built, _ := filepath.Glob(filepath.Join(cache, "*", "*", "slipway-*")); len(built) > 0 {
		t.Errorf("it compiled %v", built)
	}

	// An image must not depend on how slipway was installed.
	compiled, err := runtimebin.Load(t.Context(), v1.Platform{OS: "linux", Architecture: runtime.GOARCH}, func(string) {})
	must(t, err)
	if shipped, _ := os.ReadFile(filepath.Join(u.home, name, "slipway-runtime-linux-"+runtime.GOARCH)); !bytes.Equal(shipped, compiled) {
		t.Error("the archive's slipway-runtime differs from the one that slipway compiles")
	}
}
