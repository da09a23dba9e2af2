package krm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Kptfile is the name, and the kind, of the file that makes a directory a package of kpt's.
const Kptfile = "Kptfile"

// Package is the objects of a directory's files.
type Package struct {
	// Dir is absolute.
	Dir   string
	Items []Item

	files map[string]*file
}

// Read returns the objects of a directory, or of one file. Without subpackages it leaves out the directories that have a Kptfile.
func Read(name string, subpackages bool) (p *Package, err error) {
	p = &Package{files: map[string]*file{}}
	info, err := os.Stat(name)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, finding.Reject(finding.Function, finding.Position{File: name}, cause.Err.Error(), "name the directory that holds the manifests")
	} else if err != nil {
		return nil, err
	}
	if p.Dir, err = filepath.Abs(name); err != nil {
		return nil, err
	}
	if !info.IsDir() {
		p.Dir = filepath.Dir(p.Dir)
		return p, p.read([]string{filepath.Base(name)})
	}
	names, err := p.list(".", nil, subpackages)
	if err != nil {
		return nil, err
	}
	return p, p.read(names)
}

// ReadOne returns the one object of a file.
func ReadOne(name string) (Item, error) {
	raw, err := manifest.ReadBytes(name)
	if err != nil {
		return Item{}, manifest.Unreadable(name, err)
	}
	_, items, err := parseFile(name, raw)
	if err != nil {
		return Item{}, err
	}
	if len(items) != 1 {
		return Item{}, finding.Reject(finding.Function, finding.Position{File: name}, fmt.Sprintf("the file holds %d objects, and a function takes one", len(items)),
			"keep one document in it, with an apiVersion and a kind")
	}
	return items[0], nil
}

func (p *Package) path(name string) string { return filepath.Join(p.Dir, filepath.FromSlash(name)) }

func holdsObjects(name string) bool { return manifest.HasExtension(name) || path.Base(name) == Kptfile }

// neverRead are the files of other tools that lie beside scripts. tsconfig.json may have comments.
var neverRead = []string{".git", "node_modules", "package.json", "package-lock.json", "tsconfig.json", "jsconfig.json"}

func (p *Package) list(dir string, ignored []gitignore.Pattern, subpackages bool) (names []string, err error) {
	entries, err := os.ReadDir(p.path(dir))
	if err != nil {
		return nil, err
	}
	if !subpackages && dir != "." && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == Kptfile }) {
		return nil, nil
	}
	rules, err := manifest.ReadText(p.path(path.Join(dir, ".krmignore")))
	if err != nil && !manifest.IsMissing(err) {
		return nil, err
	}
	steps := strings.FieldsFunc(strings.TrimPrefix(dir+"/", "./"), func(r rune) bool { return r == '/' })
	for line := range strings.Lines(string(rules)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			ignored = append(slices.Clip(ignored), gitignore.ParsePattern(line, steps))
		}
	}
	for _, e := range entries {
		switch name := path.Join(dir, e.Name()); {
		case slices.Contains(neverRead, e.Name()) || gitignore.NewMatcher(ignored).Match(append(slices.Clip(steps), e.Name()), e.IsDir()):
		case e.IsDir():
			below, err := p.list(name, ignored, subpackages)
			if names = append(names, below...); err != nil {
				return nil, err
			}
		case holdsObjects(name) && (e.Type().IsRegular() || isRegular(p.path(name)) || manifest.BrokenLink(p.path(name)) != nil):
			names = append(names, name)
		}
	}
	return names, nil
}

// isRegular follows a link.
func isRegular(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

func (p *Package) read(names []string) error {
	files, items := make([]*file, len(names)), make([][]Item, len(names))
	if err := each(len(names), func(i int) error {
		raw, err := manifest.ReadBytes(p.path(names[i]))
		if err != nil {
			return manifest.Unreadable(p.path(names[i]), err)
		}
		files[i], items[i], err = parseFile(p.path(names[i]), raw)
		for n := range items[i] {
			item := &items[i][n]
			if item.Path, item.Index = names[i], n; takeMarks(item.YNode()) != (marks{}) { // an older tool left them
				item.text.fingerprint = fingerprint(item.YNode())
			}
		}
		return err
	}); err != nil {
		return err
	}
	for i, name := range names {
		p.files[name] = files[i]
	}
	p.Items = slices.Concat(items...)
	return nil
}
