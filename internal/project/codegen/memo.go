package codegen

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/packages"
	"sigs.k8s.io/controller-tools/pkg/loader"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/memo"
	"github.com/slipway-dev/slipway/internal/project"
)

// lastRun is the last result for a project, kept in the user's cache, and what it depends on.
type lastRun struct {
	// Key covers the project's own source and settings.
	Key string
	// Inputs holds the hash of each other file or package directory that was read and can change.
	Inputs   map[string]string
	Volatile bool

	Outputs  map[string][]byte
	Roles    []string
	Warnings []finding.Finding
	// Earlier has an entry for the file of each CRD.
	Earlier map[string]earlierCRD
}

// hasOtherWriter reports whether another version of controller-gen wrote any of the project's CRDs.
func (m *lastRun) hasOtherWriter() bool {
	for path := range m.Earlier {
		if writer := writerOf(path); writer != "" && writer != Version {
			return true
		}
	}
	return false
}

func recall(p *project.Project, part Part) *lastRun {
	return new(memo.Recall[lastRun](p.Dir + "\x00" + string(part)))
}

func (m *lastRun) remember(p *project.Project, part Part) {
	if !memo.IsDraft(p.Dir) {
		memo.Remember(p.Dir+"\x00"+string(part), m)
	}
}

func (m *lastRun) matches(key string) bool {
	if m.Key != key || m.Volatile {
		return false
	}
	for path, hash := range m.Inputs {
		if hashPath(path) != hash {
			return false
		}
	}
	for path, crd := range m.Earlier {
		if writer := writerOf(path); writer != crd.Writer && writer != Version {
			return false
		}
	}
	return true
}

// fingerprint hashes the project's Go source, the options, and this program's own identity.
func fingerprint(p *project.Project, calls []call, part Part) (string, error) {
	sum := sha256.New()
	fmt.Fprintln(sum, calls, part, p.Config.Generators, os.Getenv("GOFLAGS"))
	fmt.Fprintln(sum, memo.Program())
	for _, name := range []string{"go.mod", "go.work", "vendor/modules.txt"} {
		fmt.Fprintln(sum, hashPath(filepath.Join(p.ModuleDir, name)))
	}
	err := walkSource(p.Dir, func(path string, text []byte) { fmt.Fprintf(sum, "%s %d\n%s", path, len(text), text) })
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// isSource reports whether the generators may read a file of this name.
func isSource(name string) bool {
	return name == "go.mod" || strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") && name != "zz_generated.deepcopy.go"
}

// walkSource visits the files that the go command would consider below a directory.
func walkSource(root string, visit func(path string, text []byte)) error {
	return walkFiles(root, isSource, visit)
}

func walkFiles(root string, wanted func(name string) bool, visit func(path string, text []byte)) error {
	return fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil // the go command passes over what it cannot read too
		case d.IsDir() && path != "." && gotoolIgnores(d.Name()):
			return filepath.SkipDir
		case !d.IsDir() && wanted(d.Name()):
			if text, err := os.ReadFile(filepath.Join(root, path)); err == nil {
				visit(filepath.Join(root, path), text)
			}
		}
		return nil
	})
}

func gotoolIgnores(name string) bool {
	return name[0] == '.' || name[0] == '_' || name == "testdata" || name == "vendor" || name == "node_modules"
}

// hashPath hashes a file, or the Go source directly in a directory.
func hashPath(path string) string {
	sum := sha256.New()
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if isSource(entry.Name()) {
			fmt.Fprintln(sum, entry.Name(), hashPath(filepath.Join(path, entry.Name())))
		}
	}
	data, _ := os.ReadFile(path)
	sum.Write(data)
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// noteSources adds the packages that were parsed and that the fingerprint does not cover: those
// of a replaced module, say. A directory of the module cache has its version in its name, and never changes.
func (g *generation) noteSources(roots []*loader.Package) {
	packages.Visit(unwrap(roots), nil, func(pkg *packages.Package) {
		if len(pkg.Syntax) == 0 || !strings.Contains(pkg.PkgPath, ".") {
			return
		}
		if dir := filepath.Dir(pkg.CompiledGoFiles[0]); !strings.Contains(dir, "@v") {
			g.Inputs[dir] = hashPath(dir)
		}
	})
}
