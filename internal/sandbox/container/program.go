package container

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// NoProgramError says that a container's files lack a program.
type NoProgramError struct{ name, where string }

func (e NoProgramError) Error() string { return fmt.Sprintf("exec: %q: %s", e.name, e.where) }

// findProgram returns the file that a container would run for a name, with its files at root.
func findProgram(root string, spec Spec, name string) (string, error) {
	candidates, where := []string{name}, "no such file or directory"
	if !strings.Contains(name, "/") {
		candidates, where = nil, "executable file not found in $PATH"
		for _, dir := range filepath.SplitList(lookup(spec.Env, "PATH")) {
			candidates = append(candidates, path.Join(dir, name))
		}
	}
	for _, candidate := range candidates {
		if !path.IsAbs(candidate) {
			candidate = path.Join("/", spec.Dir, candidate)
		}
		file := filepath.Join(root, path.Clean(candidate))
		if info, err := os.Stat(file); err == nil && !info.IsDir() {
			return file, nil
		}
	}
	return "", NoProgramError{name, where}
}

func lookup(env []string, name string) (value string) {
	for _, variable := range env {
		if rest, ok := strings.CutPrefix(variable, name+"="); ok {
			value = rest
		}
	}
	return value
}
