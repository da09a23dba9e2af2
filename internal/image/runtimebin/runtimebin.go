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
	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/host/workdir"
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
	if path, ok := workdir.Beside(program + "-" + suffix); ok {
		return os.ReadFile(path)
	}
	archive, err := source()
	if err != nil {
		return nil, err
	}
	dir, err := workdir.Cache("runtime", suffix+stamp(archive))
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, program)
	if err := workdir.Make(ctx, path, progress, func(scratch, out string) error {
		progress("compiling the server for " + platform.String() + ", once")
		return build(ctx, archive, platform, scratch, out)
	}); err != nil {
		// Not wrapped: a finding about this source must not pass for one about the user's.
		return nil, errors.New("building " + program + ": " + err.Error())
	}
	return os.ReadFile(path)
}

// IsCurrent reports whether this slipway would use the cache's directory of that name, for some platform.
func IsCurrent(name string) bool {
	archive, err := source()
	return err == nil && strings.HasSuffix(name, stamp(archive))
}

func stamp(archive *txtar.Archive) string {
	sum := sha256.Sum256(txtar.Format(archive))
	return fmt.Sprintf("-%x", sum[:6])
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

func build(ctx context.Context, archive *txtar.Archive, platform v1.Platform, scratch, out string) error {
	m := gotool.Module{Dir: filepath.Join(scratch, "src"), Scratch: scratch, OS: platform.OS, Arch: platform.Architecture, Variant: platform.Variant}
	files, err := txtar.FS(archive)
	if err != nil {
		return err
	}
	if err := os.CopyFS(m.Dir, files); err != nil {
		return err
	}
	return m.Build(ctx, "-ldflags", "-s -w", "-o", out, "./cmd/"+program)
}
