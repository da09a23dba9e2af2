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

	"golang.org/x/tools/txtar"

	"github.com/slipway-dev/slipway/internal/gotool"
	"github.com/slipway-dev/slipway/internal/workdir"
)

// Version is the Kubernetes release that the sandbox runs by default.
const Version = "v1.37.2"

const program = "slipway-kube"

// source is the module in kube/. It is an archive because go:embed refuses a nested module.
//
//go:generate go test -run TestSourceIsCurrent -update .
//go:embed source.txtar
var source []byte

// Find returns the path of slipway-kube if it is beside this program or in the cache.
func Find(version string) (string, bool) {
	if self, err := os.Executable(); err == nil && version == Version {
		if path := filepath.Join(filepath.Dir(self), program); isFile(path) {
			return path, true
		}
	}
	path, err := cachePath(version)
	return path, err == nil && isFile(path)
}

// Ensure returns the path of slipway-kube, building it first if need be. Of several
// processes one builds, and the others wait for it.
func Ensure(ctx context.Context, version string, progress func(string)) (string, error) {
	if path, ok := Find(version); ok {
		return path, nil
	}
	path, err := cachePath(version)
	if err != nil {
		return "", err
	}
	lock, err := workdir.Lock(ctx, filepath.Dir(path), func() { progress("waiting for another slipway that is building it") })
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if isFile(path) {
		return path, nil
	}
	if err := build(ctx, version, path, progress); err != nil {
		// Not wrapped: a finding about this source must not pass for one about the user's.
		return "", errors.New("building the control plane: " + err.Error())
	}
	return path, nil
}

func cachePath(version string) (string, error) {
	sum := sha256.Sum256(append([]byte(linkerFlags(version)), source...))
	dir, err := workdir.Cache("kube", fmt.Sprintf("%s-%s-%x", version, runtime.GOARCH, sum[:6]))
	return filepath.Join(dir, program), err
}

func build(ctx context.Context, version, target string, progress func(string)) error {
	dir, err := workdir.New(ctx, "kube")
	if err != nil {
		return err
	}
	defer func() { _ = dir.Remove() }()
	module := gotool.Module{Dir: filepath.Join(dir.Path, "src"), Scratch: dir.Path}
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

	out := filepath.Join(dir.Path, program)
	cmd := module.Command(ctx, "build", "-v", "-ldflags", linkerFlags(version), "-o", out, ".")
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
	if err := cmd.Wait(); err != nil {
		return module.Explain(ctx, err, log.String())
	}
	return os.Rename(out, target)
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

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
