package edit_test

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/edit"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// release adds a version above all others to a package's default channel, and returns the files that change.
func release(t *testing.T, dir, pkg string) map[string][]byte {
	e, err := edit.Open(dir)
	testenv.Must(t, err)
	b := catalog.Bundle{Schema: catalog.BundleSchema, Package: pkg, Name: pkg + ".v99.0.0", Image: "example.com/a:99", Properties: []catalog.Property{
		catalog.NewProperty(catalog.PackageProperty, catalog.PackageVersion{PackageName: pkg, Version: "99.0.0"}),
	}}
	channel := edit.Channels(e.Catalog, pkg, nil)[0]
	entry, err := edit.Join(e.Catalog, pkg, channel, b.Version(), catalog.Entry{}, catalog.Entry{Name: b.Name})
	testenv.Must(t, err)
	testenv.Must(t, e.AddEntry(pkg, channel, entry))
	testenv.Must(t, e.AddBundle(b))
	testenv.Must(t, e.Deprecate(pkg, catalog.Deprecation{Reference: catalog.Reference{Schema: catalog.BundleSchema, Name: b.Name}, Message: "m"}))
	changes, err := e.Changes()
	testenv.Must(t, err)
	return changes
}

// onlyAdds reports whether every byte of before is still in after, in order.
func onlyAdds(before, after string) bool {
	for i := range len(after) {
		if before != "" && before[0] == after[i] {
			before = before[1:]
		}
	}
	return before == ""
}

func TestEditsOfRealCatalogsOnlyAdd(t *testing.T) {
	for _, row := range testenv.Table(t, "opm-validate.tsv") {
		if row["verdict"] != "valid" {
			continue
		}
		t.Run(row["directory"], func(t *testing.T) {
			dir := testenv.Corpus(t, row["directory"])
			files, err := catalog.Directory(dir).Snapshot()
			testenv.Must(t, err)
			content, err := catalog.Outline(files.Tree(dir), nil)
			testenv.Must(t, err)
			for _, p := range content.Packages {
				for path, after := range release(t, dir, p.Name) {
					if name, _ := filepath.Rel(dir, path); !onlyAdds(string(files[name]), string(after)) {
						t.Errorf("%s lost some text:\n%.2000s", name, after)
					}
				}
			}
		})
	}
}

func TestFilesKeepHowTheyWereSaved(t *testing.T) {
	dir := testenv.Files(t, `-- bundles/a.v1.json --
{"schema": "olm.bundle", "package": "a", "name": "a.v1", "image": "example.com/a:1", "properties": [{"type": "olm.package", "value": {"packageName": "a", "version": "1.0.0"}}]}`)
	const before = "\ufeffschema: olm.channel\r\npackage: a\r\nname: s\r\nentries:\r\n- name: a.v1\r\n---\r\nschema: olm.package\r\nname: a\r\ndefaultChannel: s"
	dir.Write("a.yaml", before)
	changes := release(t, dir.Path, "a")
	after := string(changes[filepath.Join(dir.Path, "a.yaml")])
	if !onlyAdds(before, after) || strings.Count(after, "\n") != strings.Count(after, "\r\n") {
		t.Errorf("got %q", after)
	}
	if own := changes[filepath.Join(dir.Path, "bundles", "a.v99.0.0.json")]; !strings.HasPrefix(string(own), "{") || len(changes) != 2 {
		t.Errorf("changed %s", slices.Collect(maps.Keys(changes)))
	}
}

func TestARangeFromTheBaseMovesUpWithEveryRelease(t *testing.T) {
	var c catalog.Catalog
	for i := range uint64(4) {
		version := semver.Version{Major: i + 1}
		e, err := edit.Join(c, "a", "s", version, catalog.Entry{}, catalog.Entry{Name: version.String(), SkipRange: ">=0.1.0 <1.0.0"})
		if testenv.Must(t, err); e.SkipRange != ">=0.1.0 <"+version.String() {
			t.Errorf("%s has %s", version, e.SkipRange)
		}
		c = c.WithBundle(catalog.Bundle{Package: "a", Name: e.Name, Properties: []catalog.Property{catalog.NewProperty(catalog.PackageProperty, catalog.PackageVersion{Version: e.Name})}}, "s", "")
		c.Channels[0].Entries[i] = e
	}
}

func TestAFileSavedDuringAnEditIsNotOverwritten(t *testing.T) {
	for _, saved := range []string{"a/catalog.yaml", "b/catalog.yaml"} {
		dir := testenv.Files(t, `-- a/catalog.yaml --
{"schema": "olm.package", "name": "a", "defaultChannel": "stable"}
`)
		atomicfile.TrackReads()
		e, err := edit.Open(dir.Path)
		testenv.Must(t, err)
		e.Files[saved] = []byte("# By slipway.\n")
		dir.Write(saved, "# By the user.\n")
		changes, err := e.Changes()
		testenv.Must(t, err)
		err = atomicfile.Apply(changes, 0o644)
		if _, refused := errors.AsType[atomicfile.ChangedError](err); !refused {
			t.Errorf("writing over %s gave %v", saved, err)
		}
	}
}
