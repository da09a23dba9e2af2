package image

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/project/recipe"
)

// The overlays here make the compiler see the source as it would in the project's own container build.
// They change only the project's own packages, so every dependency still comes from Go's cache.

// visibleSource returns the builder's overlay, and in it as absent each file that .dockerignore keeps from being embedded.
func (b *Builder) visibleSource(ctx context.Context, r *recipe.Recipe, binary recipe.Binary) (map[string][]byte, error) {
	overlay := maps.Collect(maps.All(b.Overlay))
	maps.DeleteFunc(overlay, func(file string, _ []byte) bool { return !strings.HasSuffix(file, ".go") })
	// A step that slipway does not run may make an ignored file again, and the one on disk then stands for that.
	if r.Ignore == nil || !binary.InContainer || binary.Unfollowed.Step != "" {
		return overlay, nil
	}
	source, err := readSource(r.Dir)
	if err != nil || !mentions(source, "//go:embed") {
		return overlay, err
	}
	const embedded = `{{range .EmbedFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`
	files, err := b.module(r.Dir, binary).Run(ctx, "list", append([]string{"-e", "-deps", "-f", embedded}, selection(binary)...)...)
	for file := range strings.SplitSeq(string(files), "\n") {
		if name, inProject := strings.CutPrefix(file, r.Dir+"/"); inProject && !strings.HasPrefix(name, "vendor/") && r.Ignore.Excludes(name) {
			overlay[file] = nil
		}
	}
	return overlay, err
}

// withOwnPaths adds to an overlay what gives runtime.Caller the paths of the project's own build, in place of those of -trimpath.
// Some programs find their files beside their source, and their Dockerfiles copy the files there.
func withOwnPaths(r *recipe.Recipe, binary recipe.Binary, overlay map[string][]byte) (map[string][]byte, error) {
	if binary.CompiledIn == "" || len(r.Files) == 0 {
		return overlay, nil
	}
	source, err := readSource(r.Dir)
	if err != nil || !mentions(source, "runtime.Caller") {
		return overlay, err
	}
	maps.Copy(source, overlay)
	for file, text := range source {
		name, err := filepath.Rel(filepath.Join(r.Dir, binary.Dir), file)
		if err == nil && text != nil && strings.HasSuffix(file, ".go") {
			directive := "//line " + path.Join(binary.CompiledIn, filepath.ToSlash(name)) + ":1:1\n"
			source[file] = append([]byte(directive), bytes.TrimPrefix(text, []byte("\ufeff"))...)
		}
	}
	return source, nil
}

// readSource returns the project's own Go files, tests aside, by absolute path.
func readSource(dir string) (map[string][]byte, error) {
	source := map[string][]byte{}
	return source, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil // nor could the compiler read it
		case d.IsDir() && name != "." && (slices.Contains([]string{"vendor", "testdata", "node_modules"}, d.Name()) || strings.HasPrefix(d.Name(), ".")):
			return fs.SkipDir
		case d.Type().IsRegular() && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			file := filepath.Join(dir, name)
			source[file], err = os.ReadFile(file)
		}
		return err
	})
}

func mentions(source map[string][]byte, text string) bool {
	for _, content := range source {
		if bytes.Contains(content, []byte(text)) {
			return true
		}
	}
	return false
}
