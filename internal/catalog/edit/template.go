package edit

import (
	"maps"
	"slices"
	"strconv"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/template"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/manifest/yamledit"
)

// This file lets an Editor work on a basic template. Its bundles are not pulled, so their versions are taken from their names.

// basicTemplate is the one file that such an Editor changes.
type basicTemplate struct {
	file string
	// before is its content as it was opened, and images are its bundles' now.
	before catalog.Catalog
	images []string
}

// Of returns the editors of all that holds a package: each basic template in the directory, and the catalog itself if it has the package, or nothing else has.
func (e *Editor) Of(pkg string) (all []*Editor, err error) {
	if !slices.ContainsFunc(e.Catalog.Others, func(o catalog.Other) bool { return o.Schema == template.BasicSchema }) {
		return []*Editor{e}, nil
	}
	for _, file := range slices.Sorted(maps.Keys(e.Files)) {
		if d, err := manifest.ParseOne(e.path(file), manifest.Normalize(e.Files[file])); err != nil || template.SchemaOf(d) != template.BasicSchema {
			continue
		}
		t := &Editor{Dir: e.Dir, Files: e.Files, template: &basicTemplate{file: file}}
		if err := t.reload(); err != nil {
			return nil, err
		}
		if _, has := t.Catalog.Package(pkg); has {
			t.template.before = t.Catalog
			t.noteFaults()
			all, e.templates = append(all, t), append(e.templates, t)
		}
	}
	if _, has := e.Catalog.Package(pkg); has || len(all) == 0 {
		all = append(all, e)
	}
	return all, nil
}

// IsTemplate reports whether the editor works on a basic template.
func (e *Editor) IsTemplate() bool { return e.template != nil }

// reloadTemplate gives each object its index among the template's entries as its offset.
func (e *Editor) reloadTemplate() error {
	t := e.template
	d, err := manifest.ParseOne(e.path(t.file), manifest.Normalize(e.Files[t.file]))
	if err != nil {
		return err
	}
	_, entries, err := template.ParseBasic(d)
	t.images = nil
	for i := range entries {
		entry, origin := &entries[i], catalog.Origin{File: t.file, Offset: i}
		switch {
		case len(entry.Packages) > 0:
			entry.Packages[0].Origin = origin
		case len(entry.Channels) > 0:
			entry.Channels[0].Origin = origin
		case len(entry.Deprecations) > 0:
			entry.Deprecations[0].Origin = origin
		case len(entry.Bundles) > 0:
			t.images, entry.Bundles = append(t.images, entry.Bundles[0].Image), nil
		}
	}
	e.Catalog = catalog.Join(entries...).WithStubs(func(string) (semver.Version, bool) { return semver.Version{}, false })
	return err
}

// changeTemplate edits the whole file, at the path of one of its entries.
func (e *Editor) changeTemplate(edit textEdit, path ...string) (err error) {
	file := e.template.file
	changed, err := edit(e.Files[file], path...)
	if err != nil {
		return finding.Reject(finding.Template, finding.Position{File: e.path(file)}, "cannot edit this template: "+err.Error(), "make the change by hand")
	}
	e.Files[file] = changed
	return e.reload()
}

func entryPath(o catalog.Origin, path []string) []string {
	return append([]string{"entries", strconv.Itoa(o.Offset)}, path...)
}

// addImage lists a bundle's image, unless the template had that bundle before. It may name it in another way.
func (e *Editor) addImage(b catalog.Bundle) error {
	switch {
	case e.template.before.Lists(b.Name), slices.Contains(e.template.images, b.Image):
		return nil
	case b.Image == "":
		return finding.Reject(finding.Template, finding.Position{File: e.path(e.template.file)}, "a basic template names each bundle by its image, and this one has none", "pass --image")
	}
	return e.changeTemplate(appending(catalog.Bundle{Schema: b.Schema, Image: b.Image}), "entries")
}

// textEdit changes a document at a path.
type textEdit func(text []byte, path ...string) ([]byte, error)

func setting(value any) textEdit {
	return func(text []byte, path ...string) ([]byte, error) { return yamledit.Set(text, value, path...) }
}

func appending(value any) textEdit {
	return func(text []byte, path ...string) ([]byte, error) { return yamledit.Append(text, value, path...) }
}
