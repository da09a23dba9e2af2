package codegen

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/packages"
	"sigs.k8s.io/controller-tools/pkg/loader"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/project"
)

// memo is the last result for a project, kept in the user's cache, and what it depends on.
type memo struct {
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
func (m *memo) hasOtherWriter() bool {
	for path := range m.Earlier {
		if writer := writerOf(path); writer != "" && writer != Version {
			return true
		}
	}
	return false
}

// cacheFile returns "" where there is no cache. Generating then just takes longer.
func cacheFile(subject string) string {
	dir, err := workdir.Cache("generate")
	if err != nil {
		return ""
	}
	return filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(subject))))
}

func keep(subject string, data []byte) {
	if file := cacheFile(subject); file != "" {
		_ = atomicfile.Write(file, fmt.Appendf(nil, "%08x%s", crc32.ChecksumIEEE(data), data), 0o600)
	}
}

// kept returns what keep was given, or nil if that is gone or damaged.
func kept(subject string) []byte {
	data, _ := os.ReadFile(cacheFile(subject))
	if len(data) < 8 || string(data[:8]) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(data[8:])) {
		return nil
	}
	return data[8:]
}

func recall(p *project.Project, part Part) *memo {
	m := &memo{}
	if gob.NewDecoder(bytes.NewReader(kept(p.Dir+"\x00"+string(part)))).Decode(m) != nil {
		return &memo{}
	}
	return m
}

func (m *memo) remember(p *project.Project, part Part) {
	var data bytes.Buffer
	if !isDraft(p.Dir) && gob.NewEncoder(&data).Encode(m) == nil {
		keep(p.Dir+"\x00"+string(part), data.Bytes())
	}
}

// isDraft reports whether a project is in a run's own directory, as a scaffold's draft is, and so about to go.
func isDraft(dir string) bool {
	runs, err := workdir.Cache("run")
	return err != nil || strings.HasPrefix(dir, runs)
}

func (m *memo) matches(key string) bool {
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
	if self, err := os.Executable(); err == nil {
		if info, err := os.Stat(self); err == nil {
			fmt.Fprintln(sum, info.Size(), info.ModTime().UnixNano())
		}
	}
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
