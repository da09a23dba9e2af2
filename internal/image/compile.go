package image

import (
	"context"
	"debug/buildinfo"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/internal/atomicfile"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/gotool"
	"github.com/slipway-dev/slipway/internal/recipe"
)

// Compile builds one program of the project in dir, to the file out.
func (b *Builder) Compile(ctx context.Context, dir string, binary recipe.Binary, out string) error {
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
			return finding.Reject(finding.Build, finding.Position{File: dir}, "the go command cannot pass -X "+stamp+" to the linker", "use only one kind of quote in the value")
		}
		ldflags += " -X " + quote + stamp + quote
	}
	args := []string{"-o", out, "-ldflags", ldflags}
	if len(binary.Tags) > 0 {
		args = append(args, "-tags", strings.Join(binary.Tags, ","))
	}
	if binary.Cover {
		args = append(args, "-cover")
	}
	overlay, err := b.overlayFlags()
	if err != nil {
		return err
	}
	args = append(args, overlay...)
	platform := b.platform()
	module := gotool.Module{Dir: filepath.Join(dir, binary.Dir), Scratch: b.Scratch, OS: platform.OS, Arch: platform.Architecture, Variant: platform.Variant}
	_ = os.Remove(out) // the go command will not replace what is not a program
	if err := module.Build(ctx, append(args, binary.Main...)...); err != nil {
		return err
	}
	if _, err := buildinfo.ReadFile(out); err != nil { // go build writes a library's archive without complaint
		return finding.Reject(finding.Build, finding.Position{File: module.Dir},
			strings.Join(binary.Main, " ")+" is not a main package", "name the program's package as main in slipway.yaml")
	}
	return nil
}

func (b *Builder) overlayFlags() ([]string, error) {
	overlay, files := struct{ Replace map[string]string }{map[string]string{}}, map[string][]byte{}
	for path, data := range b.Overlay {
		if strings.HasSuffix(path, ".go") {
			overlay.Replace[path] = filepath.Join(b.Scratch, "overlay", strconv.Itoa(len(files)))
			files[overlay.Replace[path]] = data
		}
	}
	if len(files) == 0 {
		return nil, nil
	}
	index := filepath.Join(b.Scratch, "overlay", "index.json")
	files[index], _ = json.Marshal(overlay) // of strings
	return []string{"-overlay", index}, atomicfile.WriteAll(files, 0o644)
}
