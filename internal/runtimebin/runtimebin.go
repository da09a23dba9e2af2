// Package runtimebin finds slipway-runtime for a platform, and builds it into the user's cache when there is none.
package runtimebin

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/tools/txtar"

	"github.com/slipway-dev/slipway/internal"
	"github.com/slipway-dev/slipway/internal/gotool"
	"github.com/slipway-dev/slipway/internal/workdir"
)

const program = "slipway-runtime"

// module holds the files that the program needs from outside internal/, where go:embed cannot reach.
//
//go:generate go test -run TestModuleIsCurrent -update .
//go:embed module.txtar
var module []byte

// Load returns the program: slipway-runtime-linux-ARCH beside this one, or else the cache's.
func Load(ctx context.Context, platform v1.Platform, progress func(string)) ([]byte, error) {
	suffix := strings.ReplaceAll(platform.String(), "/", "-")
	if self, err := os.Executable(); err == nil {
		if data, err := os.ReadFile(filepath.Join(filepath.Dir(self), program+"-"+suffix)); err == nil {
			return data, nil
		}
	}
	archive, err := source()
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(txtar.Format(archive))
	dir, err := workdir.Cache("runtime", fmt.Sprintf("%s-%x", suffix, sum[:6]))
	if err != nil {
		return nil, err
	}
	lock, err := workdir.Lock(ctx, dir, func() { progress("waiting for another slipway that is building the server") })
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	path := filepath.Join(dir, program)
	if data, err := os.ReadFile(path); err == nil {
		return data, nil
	}
	progress("compiling the server for " + platform.String() + ", once")
	if err := build(ctx, archive, platform, path); err != nil {
		// Not wrapped: a finding about this source must not pass for one about the user's.
		return nil, errors.New("building " + program + ": " + err.Error())
	}
	return os.ReadFile(path)
}

func source() (*txtar.Archive, error) {
	archive := txtar.Parse(module)
	return archive, fs.WalkDir(internal.RuntimeSource, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || strings.HasSuffix(name, "_test.go") {
			return err
		}
		data, err := internal.RuntimeSource.ReadFile(name)
		archive.Files = append(archive.Files, txtar.File{Name: "internal/" + name, Data: data})
		return err
	})
}

func build(ctx context.Context, archive *txtar.Archive, platform v1.Platform, target string) error {
	dir, err := workdir.New(ctx, "runtime")
	if err != nil {
		return err
	}
	defer func() { _ = dir.Remove() }()
	m := gotool.Module{Dir: filepath.Join(dir.Path, "src"), Scratch: dir.Path, OS: platform.OS, Arch: platform.Architecture, Variant: platform.Variant}
	files, err := txtar.FS(archive)
	if err != nil {
		return err
	}
	if err := os.CopyFS(m.Dir, files); err != nil {
		return err
	}
	out := filepath.Join(dir.Path, program)
	if err := m.Build(ctx, "-ldflags", "-s -w", "-o", out, "./cmd/"+program); err != nil {
		return err
	}
	return os.Rename(out, target)
}
