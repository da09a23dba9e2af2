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
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/tools/txtar"

	"github.com/slipway-dev/slipway/internal/gotool"
	"github.com/slipway-dev/slipway/internal/workdir"
)

// Version is the Kubernetes release that the sandbox runs.
const Version = "v1.37.2"

const program = "slipway-kube"

// source is the module in kube/. It is an archive because go:embed refuses a nested module.
//
//go:generate go test -run TestSourceIsCurrent -update .
//go:embed source.txtar
var source []byte

// Find returns the path of slipway-kube if it is beside this program or in the cache.
func Find() (string, bool) {
	if self, err := os.Executable(); err == nil {
		if path := filepath.Join(filepath.Dir(self), program); isFile(path) {
			return path, true
		}
	}
	path, err := cachePath()
	return path, err == nil && isFile(path)
}

// Ensure returns the path of slipway-kube, building it first if need be. Of several
// processes one builds, and the others wait for it.
func Ensure(ctx context.Context, progress func(string)) (string, error) {
	if path, ok := Find(); ok {
		return path, nil
	}
	path, err := cachePath()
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
	if err := build(ctx, path, progress); err != nil {
		// Not wrapped: a finding about this source must not pass for one about the user's.
		return "", errors.New("building the control plane: " + err.Error())
	}
	return path, nil
}

func cachePath() (string, error) {
	sum := sha256.Sum256(append([]byte(linkerFlags()), source...))
	dir, err := workdir.Cache("kube", fmt.Sprintf("%s-%s-%x", Version, runtime.GOARCH, sum[:6]))
	return filepath.Join(dir, program), err
}

func build(ctx context.Context, target string, progress func(string)) error {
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
	cmd := module.Command(ctx, "build", "-v", "-ldflags", linkerFlags(), "-o", out, ".")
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
func linkerFlags() string {
	parts := strings.Split(Version[1:], ".")
	flags := "-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s -X %[1]s.gitCommit=",
			pkg, Version, parts[0], parts[1])
	}
	return flags
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
