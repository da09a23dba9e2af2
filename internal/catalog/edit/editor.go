// Package edit changes a catalog's files as a careful person would: other objects, comments and order stay as they are.
package edit

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Editor is a catalog in memory. It writes nothing.
type Editor struct {
	Dir string
	// Files are the catalog's as they are now, and Catalog is their outline.
	Files   catalog.Files
	Catalog catalog.Catalog

	original catalog.Files
	// faults are the messages of the errors that were there before.
	faults map[string]bool
	// template is set if it works on one basic template among the files, and templates are such editors that it has handed out.
	template  *basicTemplate
	templates []*Editor
}

// Open reads the catalog in a directory, which need not exist.
func Open(dir string) (e *Editor, err error) {
	e = &Editor{Dir: dir, Files: catalog.Files{}}
	if _, err := os.Stat(dir); !manifest.IsMissing(err) {
		if e.Files, err = catalog.Directory(dir).Snapshot(); err != nil {
			return nil, err
		}
	}
	e.original = maps.Clone(e.Files)
	for name, data := range e.Files {
		atomicfile.NoteRead(e.path(name), atomicfile.VersionOf(data))
	}
	if err := e.reload(); err != nil {
		return nil, err
	}
	e.noteFaults()
	return e, nil
}

func (e *Editor) noteFaults() {
	e.faults = map[string]bool{}
	for _, f := range e.Catalog.Validate() {
		e.faults[f.Message] = true
	}
}

// newFaults returns the errors that the edits have added. A template's bundles are not at hand, so only its graph is judged.
func (e *Editor) newFaults() error {
	return finding.Errors(slices.DeleteFunc(e.Catalog.Validate(), func(f finding.Finding) bool {
		return e.faults[f.Message] || e.IsTemplate() && f.Rule != finding.Graph
	}))
}

// Replace puts other files in place of the catalog's.
func (e *Editor) Replace(files catalog.Files) error {
	e.Files = maps.Clone(files)
	err := e.reload()
	e.noteFaults()
	return err
}

func (e *Editor) path(name string) string { return filepath.Join(e.Dir, filepath.FromSlash(name)) }

func (e *Editor) reload() (err error) {
	if e.IsTemplate() {
		return e.reloadTemplate()
	}
	e.Catalog, err = catalog.Outline(e.Files.Tree(e.Dir), nil)
	return err
}

// Changes returns the files that differ from those on disk, by path, with nil for one to delete. It refuses if the edits have added a fault.
func (e *Editor) Changes() (map[string][]byte, error) {
	for _, each := range append([]*Editor{e}, e.templates...) {
		if err := each.newFaults(); err != nil {
			return nil, err
		}
	}
	changes := map[string][]byte{}
	for name := range e.original {
		if _, isKept := e.Files[name]; !isKept {
			changes[e.path(name)] = nil
		}
	}
	for name, data := range e.Files {
		original, existed := e.original[name]
		if !existed {
			atomicfile.NoteRead(e.path(name), atomicfile.Version{})
		}
		if !bytes.Equal(data, original) {
			changes[e.path(name)] = data
		}
	}
	return changes, nil
}

// text returns a file as origins count it, and the mark to put back before it. UTF-16 becomes UTF-8.
func (e *Editor) text(name string) (mark, text []byte) {
	if bytes.HasPrefix(e.Files[name], []byte("\ufeff")) {
		mark = []byte("\ufeff")
	}
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), e.Files[name]) // it has been read before
	return mark, text
}

// change edits the text of one object, at a path in that.
func (e *Editor) change(o catalog.Origin, edit textEdit, path ...string) error {
	if e.IsTemplate() {
		return e.changeTemplate(edit, entryPath(o, path)...)
	}
	mark, text := e.text(o.File)
	changed, err := edit(text[o.Offset:o.Offset+o.Size], path...)
	if err != nil {
		return finding.Reject(finding.Catalog, o.At(), "cannot edit this object: "+err.Error(), "make the change by hand")
	}
	e.Files[o.File] = slices.Concat(mark, text[:o.Offset], changed, text[o.Offset+o.Size:])
	return e.reload()
}

// delete removes an object, and its file if that has nothing else.
func (e *Editor) delete(o catalog.Origin) error {
	mark, text := e.text(o.File)
	before, after := text[:o.Offset], text[o.Offset+o.Size:]
	if o.IsJSON {
		after = bytes.TrimLeft(after, "\r\n")
	} else if start := lastSeparator.FindIndex(before); start != nil && (len(after) == 0 || bytes.HasPrefix(after, []byte("---"))) {
		before = before[:start[0]]
	}
	if e.Files[o.File] = slices.Concat(mark, before, after); len(bytes.Trim(slices.Concat(before, after), "- \t\r\n")) == 0 {
		delete(e.Files, o.File)
	}
	return e.reload()
}

var lastSeparator = regexp.MustCompile(`(?m)^--- *\r?\n\z`)

// whole returns a bundle with all its properties.
func (e *Editor) whole(b catalog.Bundle) (catalog.Bundle, error) {
	_, text := e.text(b.Origin.File)
	alone, err := catalog.Load(catalog.Files{"bundle": text[b.Origin.Offset:][:b.Origin.Size]}.Tree(e.Dir))
	whole, _ := alone.Bundle(b.Package, b.Name)
	return whole, err
}

// origins returns where a package's objects of one schema are, in the order of their files. With no schema, it returns those of all objects.
func (e *Editor) origins(pkg, schema string) (all []catalog.Origin) {
	add := func(itsPackage, itsSchema string, o catalog.Origin) {
		if schema == "" || itsPackage == pkg && itsSchema == schema {
			all = append(all, o)
		}
	}
	for _, p := range e.Catalog.Packages {
		add(p.Name, p.Schema, p.Origin)
	}
	for _, ch := range e.Catalog.Channels {
		add(ch.Package, ch.Schema, ch.Origin)
	}
	for _, b := range e.Catalog.Bundles {
		add(b.Package, b.Schema, b.Origin)
	}
	for _, d := range e.Catalog.Deprecations {
		add(d.Package, d.Schema, d.Origin)
	}
	return all
}

var versionPattern = regexp.MustCompile(`\d+\.\d+\.\d+[\w.+-]*$`)

// home returns where a new object belongs, which is where the package keeps its like: at the end
// of their file, or in a new file beside it where each has one of its own.
func (e *Editor) home(pkg, schema, name string) (file string, format catalog.Format) {
	file, format = path.Join(pkg, "catalog.yaml"), catalog.YAML
	like := e.origins(pkg, schema)
	if near := append(e.origins(pkg, catalog.PackageSchema), like...); len(near) > 0 {
		file = near[len(near)-1].File
	}
	inFile := slices.DeleteFunc(e.origins("", ""), func(o catalog.Origin) bool { return o.File != file })
	if len(inFile) > 0 && slices.MaxFunc(inFile, func(a, b catalog.Origin) int { return a.Offset - b.Offset }).IsJSON {
		format = catalog.JSON
	}
	if len(inFile) != 1 || len(like) == 0 || path.Base(name) != name {
		return file, format
	}
	dir := path.Dir(file)
	if version := versionPattern.FindString(name); version != "" && schema == catalog.BundleSchema { // each may have a directory too
		dir = path.Join(path.Dir(dir), versionPattern.ReplaceAllLiteralString(path.Base(dir), version))
	}
	if own := path.Join(dir, name+path.Ext(file)); e.Files[own] == nil {
		return own, format
	}
	return file, format
}

// add appends a new object to the file that it belongs in.
func (e *Editor) add(pkg, schema, name string, object any) error {
	if e.IsTemplate() {
		return e.changeTemplate(appending(object), "entries")
	}
	file, format := e.home(pkg, schema, name)
	added, err := format.Marshal(object)
	if err != nil {
		return err
	}
	mark, text := e.text(file)
	if format == catalog.JSON { // after a mark, opm reads only one object
		mark = nil
	}
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		added = append([]byte("\n"), added...)
	}
	if bytes.Contains(text, []byte("\r\n")) {
		added = bytes.ReplaceAll(added, []byte("\n"), []byte("\r\n"))
	}
	before := len(e.origins(pkg, schema))
	e.Files[file] = slices.Concat(mark, text, added)
	if err := e.reload(); err != nil || len(e.origins(pkg, schema)) > before {
		return err
	}
	return finding.Reject(finding.Catalog, finding.Position{File: filepath.Join(e.Dir, file)},
		fmt.Sprintf("the new %s belongs in this file, which is not part of the catalog", schema), "change "+catalog.IgnoreFile+" to let it in")
}
