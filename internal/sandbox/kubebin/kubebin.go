// Package kubebin finds slipway-kube, the program that holds the Kubernetes control plane,
// and builds it into the user's cache when there is none.
package kubebin

import (
	"bufio"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/mod/semver"
	"golang.org/x/tools/txtar"

	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/host/workdir"
)

// Version is the Kubernetes release that the sandbox runs by default.
const Version = "v1.37.2"

const program = "slipway-kube"

// source is the module in kube/. It is an archive because go:embed refuses a nested module.
//
//go:generate go test -run TestSourceIsCurrent -update .
//go:embed source.txtar
var source []byte

// Find returns the path of slipway-kube if it is beside this program, or intact in the cache.
func Find(version string) (string, bool) {
	if path, ok := workdir.Beside(program); ok && version == Version {
		return path, true
	}
	path, err := cachePath(version)
	return path, err == nil && workdir.Intact(path)
}

// Ensure returns the path of slipway-kube, building it first if need be.
func Ensure(ctx context.Context, version string, progress func(string)) (string, error) {
	if path, ok := Find(version); ok {
		return path, nil
	}
	path, err := cachePath(version)
	if err != nil {
		return "", err
	}
	if err := workdir.Make(ctx, path, progress, func(scratch, out string) error { return build(ctx, version, scratch, out, progress) }); err != nil {
		// Not wrapped: a finding about this source must not pass for one about the user's.
		return "", errors.New("building the control plane: " + err.Error())
	}
	return path, nil
}

// IsCurrent reports whether this slipway would use the cache's directory of that name, for some version of Kubernetes.
func IsCurrent(name string) bool {
	version, _, _ := strings.Cut(name, "-"+runtime.GOARCH+"-")
	return semver.IsValid(version) && semver.Canonical(version) == version && name == cacheName(version)
}

func cacheName(version string) string {
	sum := sha256.Sum256(append([]byte(linkerFlags(version)), source...))
	return fmt.Sprintf("%s-%s-%x", version, runtime.GOARCH, sum[:6])
}

func cachePath(version string) (string, error) {
	dir, err := workdir.Cache("kube", cacheName(version))
	return filepath.Join(dir, program), err
}

func build(ctx context.Context, version, scratch, out string, progress func(string)) error {
	module := gotool.Module{Dir: filepath.Join(scratch, "src"), Scratch: scratch}
	files, err := txtar.FS(txtar.Parse(source))
	if err != nil {
		return err
	}
	if err := os.CopyFS(module.Dir, files); err != nil {
		return err
	}

	progress("downloading modules")
	if version != Version {
		if err := retarget(ctx, module, version); err != nil {
			return err
		}
	}
	list := module.Command(ctx, "list", "-deps", ".")
	var log strings.Builder
	list.Stderr = &log
	packages, err := list.Output()
	if err != nil {
		return module.Explain(ctx, err, log.String())
	}
	// Packages compile in roughly this order, so a place in it tells how far the build is,
	// however many of them Go's cache already holds.
	place := map[string]int{}
	for i, name := range strings.Fields(string(packages)) {
		place[name] = i + 1
	}

	cmd := module.Command(ctx, "build", append(CompilerFlags(), "-v", "-ldflags", linkerFlags(version), "-o", out, ".")...)
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		// A third of the compiler's time is garbage collection. The largest package needs about this much anyway.
		cmd.Env = append(cmd.Env, "GOGC=off", "GOMEMLIMIT=640MiB")
	}
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	progress("compiling")
	log.Reset()
	furthest := 0
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if n, ok := place[lines.Text()]; !ok {
			fmt.Fprintln(&log, lines.Text())
		} else if n > furthest {
			furthest = n
			progress(fmt.Sprintf("package %d of %d", n, len(place)))
		}
	}
	return module.Explain(ctx, cmd.Wait(), log.String())
}

// CompilerFlags leave out inlining and debug information, which saves a third of the time to compile. They cover only what no
// other build shares: the libraries, where the API server spends its time, stay as Go's cache has them.
func CompilerFlags() []string {
	var flags []string
	for _, packages := range []string{
		"k8s.io/kubernetes/...",
		"k8s.io/kubectl/...",
		// Upstream imports these for its tests' helpers, for clouds and for a kubelet. Hardly any of their code runs here.
		"k8s.io/client-go/.../fake",
		"k8s.io/cloud-provider/...",
		"github.com/google/cadvisor/...",
	} {
		flags = append(flags, "-gcflags="+packages+"=-l -dwarf=false")
	}
	return flags
}

// linkerFlags stamps the version as Kubernetes' own build does; unstamped, it reports v0.0.0.
func linkerFlags(version string) string {
	parts := strings.Split(version[1:], ".")
	flags := "-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s -X %[1]s.gitCommit=",
			pkg, version, parts[0], parts[1])
	}
	return flags
}

// Assets returns a directory with etcd, kube-apiserver and kubectl, as envtest wants them. They are links to the program.
func Assets(program string) (string, error) {
	dir, err := workdir.Cache("assets", fmt.Sprintf("%x", sha256.Sum256([]byte(program)))[:12])
	for _, name := range []string{"etcd", "kube-apiserver", "kubectl"} {
		if err == nil || errors.Is(err, fs.ErrExist) {
			err = os.Symlink(program, filepath.Join(dir, name))
		}
	}
	if errors.Is(err, fs.ErrExist) {
		err = nil
	}
	return dir, err
}
