package gotool

import (
	"context"
	"errors"
	"go/version"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/mod/modfile"
)

// runOnCopy runs a command that the go command has refused for an outdated go.mod, on a private copy that it may update.
//
// Since Go 1.21, a module's go line may not be below a dependency's. The toolchain that a project builds with may be older,
// and take it. cured is false if that was not the cause, since the project's own build then fails too, unless it tidies.
func (m Module) runOnCopy(ctx context.Context, verb string, args []string) (output []byte, cured bool, err error) {
	dir, err := os.MkdirTemp(m.Scratch, "module")
	if err != nil {
		return nil, true, err
	}
	defer os.RemoveAll(dir)
	private := filepath.Join(dir, "go.mod")
	before, err := m.copyModule(private)
	if err != nil {
		return nil, true, err
	}
	flags := []string{"-mod=mod", "-modfile=" + private}
	if !m.Tidy {
		// This reads the go line of each dependency that the module's packages have, and compiles nothing.
		if _, _, err := m.capture(ctx, "list", append(flags, "-e", "-deps", "./...")); err != nil {
			return nil, false, nil
		}
		after, err := readModule(private)
		if err != nil || before == "" || languageOf(after) == "" || after.Go.Version == before {
			return nil, false, nil
		}
		// The module's own code keeps the meaning that its go line gives it, as of loop variables.
		root, _ := filepath.Rel(m.Dir, m.Root()) // one is below the other
		flags = append(flags, "-gcflags="+filepath.ToSlash(root)+"/...=-lang="+version.Lang("go"+before))
	}
	output, complaints, err := m.capture(ctx, verb, slices.Concat(flags, args))
	return output, true, m.Explain(ctx, err, complaints)
}

// copyModule writes go.mod and go.sum elsewhere, and returns the version of the go line.
func (m Module) copyModule(to string) (goLine string, err error) {
	file, err := readModule(filepath.Join(m.Root(), "go.mod"))
	if err != nil {
		return "", err
	}
	if file.Go != nil {
		goLine = file.Go.Version
	}
	// A higher go line would also change the defaults of the runtime.
	hasDefault := slices.ContainsFunc(file.Godebug, func(g *modfile.Godebug) bool { return g.Key == "default" })
	if goLine != "" && !m.Tidy && !hasDefault {
		if err := file.AddGodebug("default", languageOf(file)); err != nil {
			return "", err
		}
	}
	sums, err := os.ReadFile(filepath.Join(m.Root(), "go.sum"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return goLine, errors.Join(os.WriteFile(to, modfile.Format(file.Syntax), 0o644), os.WriteFile(filepath.Join(filepath.Dir(to), "go.sum"), sums, 0o644))
}

func readModule(file string) (*modfile.File, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return modfile.Parse(file, data, nil)
}

// languageOf returns the language version of a module, such as go1.21, or "" if it has no go line.
func languageOf(file *modfile.File) string {
	if file.Go == nil {
		return ""
	}
	return version.Lang("go" + file.Go.Version)
}
