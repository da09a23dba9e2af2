package project

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

// notTheProgram names the directories whose Go code is not the operator's own.
var notTheProgram = []string{"vendor", "test", "tests", "testdata", "e2e", "hack"}

// FindInSource returns where text first appears in the project's own Go code, tests aside.
func (p *Project) FindInSource(text string) finding.Position {
	return p.find(text, func(string) bool { return true })
}

// FindAllInSource returns where text first appears in each file of that code.
func (p *Project) FindAllInSource(text string) (all []finding.Position) {
	p.search(text, func(string) bool { return true }, func(pos finding.Position) bool {
		all = append(all, pos)
		return true
	})
	return all
}

func (p *Project) find(text string, in func(file string) bool) (first finding.Position) {
	p.search(text, in, func(pos finding.Position) bool {
		first = pos
		return false
	})
	return first
}

// search calls each for the files that have a text, until that returns false.
func (p *Project) search(text string, in func(file string) bool, each func(finding.Position) bool) {
	if p.Module == "" { // Dir is then only where the settings are
		return
	}
	_ = filepath.WalkDir(p.Dir, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil // the position is a courtesy
		case d.IsDir() && path != p.Dir && (slices.Contains(notTheProgram, d.Name()) || strings.HasPrefix(d.Name(), ".")):
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || !in(path):
			return nil
		}
		data, _ := os.ReadFile(path)
		before, _, found := bytes.Cut(data, []byte(text))
		if found && !each(finding.Position{File: path, Line: bytes.Count(before, []byte("\n")) + 1}) {
			return filepath.SkipAll
		}
		return nil
	})
}
