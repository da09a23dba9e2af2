package project

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file finds an operator in a repository that has no PROJECT file at its top.

// notShipped names the directories whose files are not what the project's users get.
var notShipped = []string{"vendor", "node_modules", "bin", "test", "tests", "testdata", "e2e", "integration", "third_party"}

// walk calls visit for what is below a directory, down to a depth. It passes over hidden directories, those in skip, and what cannot be read.
func walk(root string, depth int, skip []string, visit func(path string, d fs.DirEntry) error) {
	_ = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		level := strings.Count(strings.TrimPrefix(path, root), string(filepath.Separator))
		if d.IsDir() && path != root && (level > depth || slices.Contains(skip, d.Name()) || strings.HasPrefix(d.Name(), ".")) {
			return filepath.SkipDir
		}
		return visit(path, d)
	})
}

// Locate returns the directory of the operator's Go source: dir itself, or the one below it that has the operator's go.mod.
func Locate(dir string) string {
	hasModule := isOperatorModule(dir)
	if hasModule && Is(dir) {
		return dir
	}
	var modules, projects []string
	walk(dir, 2, append(slices.Clone(notShipped), "hack", "tools", "examples"), func(path string, d fs.DirEntry) error {
		if d.IsDir() && path != dir && isOperatorModule(path) {
			modules = append(modules, path)
			if Is(path) {
				projects = append(projects, path)
			}
		}
		return nil
	})
	switch {
	case Is(dir): // its go.mod is further up, or it has only manifests
	case len(projects) == 1:
		return projects[0]
	case len(modules) == 1 && !hasModule:
		return modules[0]
	}
	return dir
}

// isOperatorModule reports whether a directory has the go.mod of a program that talks to Kubernetes.
func isOperatorModule(dir string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod")) // a directory need have none
	return bytes.Contains(text, []byte("k8s.io/client-go")) || bytes.Contains(text, []byte("sigs.k8s.io/controller-runtime"))
}
