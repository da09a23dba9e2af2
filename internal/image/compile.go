package image

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/project/recipe"
)

// Compile builds one program of a recipe, to the file out.
func (b *Builder) Compile(ctx context.Context, r *recipe.Recipe, binary recipe.Binary, out string) error {
	ldflags := "-s -w" // stack traces need neither, and linking takes half the time
	if b.Debug {
		ldflags = ""
	}
	for _, stamp := range binary.Stamps {
		var quote string // the go command knows no escapes
		switch {
		case !strings.ContainsAny(stamp, " \t\n"):
		case !strings.Contains(stamp, "'"):
			quote = "'"
		case !strings.Contains(stamp, `"`):
			quote = `"`
		default:
			return finding.Reject(finding.Build, finding.Position{File: r.Dir}, "the go command cannot pass -X "+stamp+" to the linker", "use only one kind of quote in the value")
		}
		ldflags += " -X " + quote + stamp + quote
	}
	args := []string{"-o", out, "-ldflags", ldflags}
	if binary.Cover {
		args = append(args, "-cover")
	}
	module := b.module(r.Dir, binary)
	if root := module.Root(); b.Debug {
		// The project's own packages are not optimised, and keep their paths. Its dependencies stay as Go's cache has them.
		up, _ := filepath.Rel(module.Dir, root) // one is below the other
		args = append(args, fmt.Sprintf(`-gcflags=./%s/...=-N -l "-trimpath=%s=>%[2]s"`, up, root))
	}
	build := func(overlay map[string][]byte) error {
		flags, err := b.overlayFlags(overlay)
		if err != nil {
			return err
		}
		_ = os.Remove(out) // the go command will not replace what is not a program
		return module.Build(ctx, slices.Concat(args, flags, selection(binary))...)
	}
	visible, err := b.visibleSource(ctx, r, binary)
	if err != nil {
		return blame(err, binary)
	}
	placed, err := withOwnPaths(r, binary, visible)
	if err != nil {
		return err
	}
	if b.Debug {
		placed = visible
	}
	err = build(placed)
	if finding.From(err) != nil && len(placed) > len(visible) {
		err = cmp.Or(build(visible), err) // the errors then name the files where the user has them
	}
	if err != nil {
		return blame(err, binary)
	}
	if _, err := buildinfo.ReadFile(out); err != nil { // go build writes a library's archive without complaint
		return finding.Reject(finding.Build, finding.Position{File: module.Dir},
			strings.Join(binary.Main, " ")+" is not a main package", "name the program's package as main in slipway.yaml")
	}
	return nil
}

// Packages returns the directories of the packages that a recipe's programs are made of. It
// compiles nothing, but fails as a build would before the compiler starts, as for a missing module.
func (b *Builder) Packages(ctx context.Context, r *recipe.Recipe) (dirs []string, err error) {
	for _, binary := range r.Binaries {
		output, err := b.module(r.Dir, binary).Run(ctx, "list", append([]string{"-deps", "-f", "{{.Dir}}"}, selection(binary)...)...)
		if err != nil {
			return nil, blame(err, binary)
		}
		dirs = append(dirs, strings.Split(strings.TrimSpace(string(output)), "\n")...)
	}
	return dirs, nil
}

func (b *Builder) module(dir string, binary recipe.Binary) gotool.Module {
	platform := b.platform()
	return gotool.Module{
		Dir: filepath.Join(dir, binary.Dir), Scratch: b.Scratch, Tidy: binary.Tidy,
		OS: platform.OS, Arch: platform.Architecture, Variant: platform.Variant,
	}
}

// selection is the arguments by which the go command finds a program's source.
func selection(binary recipe.Binary) []string {
	if len(binary.Tags) == 0 {
		return binary.Main
	}
	return append([]string{"-tags", strings.Join(binary.Tags, ",")}, binary.Main...)
}

// UnfollowedError is a failure to compile that the project's own build may not have, since that does more.
type UnfollowedError struct {
	recipe.Unfollowed
	// Complaints are the compiler's.
	Complaints string
}

func (e *UnfollowedError) Error() string {
	return fmt.Sprintf("the project's own build %s (%s), which slipway does not, and without that it does not compile:\n%s", e.Step, e.At, e.Complaints)
}

// lacksSource matches the complaints that a missing file gives. Any other is the source's own fault.
var lacksSource = regexp.MustCompile(`undefined|no matching files|no embeddable files|build constraints exclude|no Go files|no required module provides|cannot find module|missing method`)

// blame keeps what slipway leaves out of a build from counting as a fault of the source.
func blame(err error, binary recipe.Binary) error {
	if finding.From(err) == nil || binary.Unfollowed.Step == "" || !lacksSource.MatchString(err.Error()) {
		return err
	}
	return &UnfollowedError{binary.Unfollowed, err.Error()}
}

// overlayFlags has the go command read some files from memory. A nil one is taken as absent.
func (b *Builder) overlayFlags(replacements map[string][]byte) ([]string, error) {
	if len(replacements) == 0 {
		return nil, nil
	}
	overlay, files := struct{ Replace map[string]string }{map[string]string{}}, map[string][]byte{}
	for path, data := range replacements {
		overlay.Replace[path] = ""
		if data != nil {
			overlay.Replace[path] = filepath.Join(b.Scratch, "overlay", strconv.Itoa(len(files)))
			files[overlay.Replace[path]] = data
		}
	}
	index := filepath.Join(b.Scratch, "overlay", "index.json")
	files[index], _ = json.Marshal(overlay) // of strings
	return []string{"-overlay", index}, atomicfile.WriteAll(files, 0o644)
}
