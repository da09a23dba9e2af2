package image

import (
	"archive/tar"
	"bytes"
	"context"
	"debug/elf"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/gotool"
	"github.com/slipway-dev/slipway/internal/recipe"
)

// Builder compiles recipes into images. A recipe that it has built before costs nothing.
type Builder struct {
	// Scratch is a private directory for the compiler's output.
	Scratch string

	base  v1.Layer
	built map[string]v1.Image
}

// Build returns the recipe's image. A fault in the Go source is a finding.Invalid.
func (b *Builder) Build(ctx context.Context, r *recipe.Recipe) (v1.Image, error) {
	key, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	if img, ok := b.built[string(key)]; ok {
		return img, nil
	}
	if b.base == nil {
		if b.base, err = baseLayer(ctx); err != nil {
			return nil, err
		}
		b.built = map[string]v1.Image{}
	}

	content := tree{}
	for _, f := range r.Files {
		if err := content.addFromDisk(filepath.Join(r.Dir, f.From), f.To); err != nil {
			return nil, fmt.Errorf("copying %s into the image: %w", f.From, err)
		}
	}
	for _, binary := range r.Binaries {
		program, err := b.compile(ctx, r.Dir, binary)
		if err != nil {
			return nil, err
		}
		content.addFile(binary.Path, 0o755, program)
	}
	// Parents that the base has keep its permissions, /tmp above all.
	delete(content, "tmp")
	delete(content, "home/nonroot")
	layer, err := content.layer()
	if err != nil {
		return nil, err
	}
	img, err := assemble(v1.Config{
		Entrypoint: r.Entrypoint, Cmd: r.Cmd, WorkingDir: r.WorkDir, User: fmt.Sprintf("%d:%[1]d", nonRoot),
		Env: withDefaults(r.Env),
	}, b.base, layer)
	if err == nil {
		b.built[string(key)] = img
	}
	return img, err
}

// withDefaults adds the base's variables, unless set: of two with one name, a Go program sees the first.
func withDefaults(env []string) []string {
	defaults := []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/home/nonroot", "SSL_CERT_FILE=" + caBundle}
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		defaults = slices.DeleteFunc(defaults, func(d string) bool { return strings.HasPrefix(d, name+"=") })
	}
	return append(defaults, env...)
}

func (b *Builder) compile(ctx context.Context, dir string, binary recipe.Binary) ([]byte, error) {
	out := filepath.Join(b.Scratch, "program")
	defer os.Remove(out)
	ldflags := "-s -w" // stack traces need neither, and linking takes half the time
	for _, stamp := range binary.Stamps {
		var quote string // the go command knows no escapes
		switch {
		case !strings.ContainsAny(stamp, " \t\n"):
		case !strings.Contains(stamp, "'"):
			quote = "'"
		case !strings.Contains(stamp, `"`):
			quote = `"`
		default:
			return nil, finding.Reject(finding.Build, finding.Position{File: dir}, "the go command cannot pass -X "+stamp+" to the linker", "use only one kind of quote in the value")
		}
		ldflags += " -X " + quote + stamp + quote
	}
	args := []string{"-o", out, "-ldflags", ldflags}
	if len(binary.Tags) > 0 {
		args = append(args, "-tags", strings.Join(binary.Tags, ","))
	}
	if err := (gotool.Module{Dir: filepath.Join(dir, binary.Dir), Scratch: b.Scratch}).Build(ctx, append(args, binary.Main...)...); err != nil {
		return nil, err
	}
	program, err := os.ReadFile(out)
	if err == nil && !bytes.HasPrefix(program, []byte(elf.ELFMAG)) { // go build writes a library's archive without complaint
		return nil, finding.Reject(finding.Build, finding.Position{File: filepath.Join(dir, binary.Dir)},
			strings.Join(binary.Main, " ")+" is not a main package", "name the program's package as main in slipway.yaml")
	}
	return program, err
}

// addFromDisk copies a file or directory. Only the executable bit of a mode is kept, since the
// rest depends on who checked the project out.
func (t tree) addFromDisk(source, target string) error {
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	return filepath.WalkDir(source, func(file string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		name := path.Join(target, filepath.ToSlash(strings.TrimPrefix(file, source)))
		switch {
		case d.IsDir() && d.Name() == ".git":
			return filepath.SkipDir
		case d.IsDir():
			t.add(name, entry{kind: tar.TypeDir, mode: 0o755})
		case d.Type() == fs.ModeSymlink:
			link, err := os.Readlink(file)
			t.add(name, entry{kind: tar.TypeSymlink, mode: 0o777, data: []byte(link)})
			return err
		case d.Type().IsRegular():
			mode := int64(0o644)
			if info.Mode()&0o100 != 0 {
				mode = 0o755
			}
			data, err := os.ReadFile(file)
			t.addFile(name, mode, data)
			return err
		}
		return nil
	})
}
