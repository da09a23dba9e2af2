package catalog_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// lines returns the objects of a catalog as JSON, sorted.
func lines(c catalog.Catalog) []string {
	return slices.Sorted(slices.Values(slices.Concat(marshal(c.Packages), marshal(c.Channels), marshal(c.Bundles))))
}

func marshal[T any](items []T) (lines []string) {
	for _, item := range items {
		data, _ := json.Marshal(item)
		lines = append(lines, string(data))
	}
	return lines
}

func TestCatalogRoundTrip(t *testing.T) {
	name := rapid.StringMatching(`[a-c]`)
	rapid.Check(t, func(t *rapid.T) {
		var c catalog.Catalog
		distinct := map[string]bool{}
		for range rapid.IntRange(1, 8).Draw(t, "bundles") {
			b := catalog.Bundle{
				Schema: "olm.bundle", Package: name.Draw(t, "package"), Name: name.Draw(t, "name"), Image: rapid.String().Draw(t, "image"),
				Properties: []bundle.Property{{Type: "olm.label", Value: json.RawMessage(`{"label":"<a>"}`)}},
			}
			before, was := c, lines(c)
			c, distinct[b.Package+b.Name] = c.WithBundle(b, name.Draw(t, "channel"), name.Draw(t, "replaces")), true
			if found, ok := c.Bundle(b.Package, b.Name); !ok || found.Image != b.Image || len(c.Bundles) != len(distinct) || !slices.Equal(lines(before), was) {
				t.Fatalf("adding %+v to %s gave %s", b, was, lines(c))
			}
		}
		img, err := c.Image()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := catalog.FromImage(img); err != nil || !slices.Equal(lines(got), lines(c)) {
			t.Fatalf("got %s, %v; want %s", lines(got), err, lines(c))
		}
	})
}

func fromDir(t *testing.T, dir string) (catalog.Catalog, error) {
	t.Helper()
	files, tree := map[string][]byte{}, os.DirFS(dir)
	testenv.Must(t, fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files["/c/"+name], err = fs.ReadFile(tree, name)
		}
		return err
	}))
	img, err := image.FromFiles(files, map[string]string{"operators.operatorframework.io.index.configs.v1": "/c"})
	testenv.Must(t, err)
	return catalog.FromImage(img)
}

func TestFromImage(t *testing.T) {
	const packages = "-- a/a.json --\n\ufeff{\"schema\": \"olm.package\", \"name\": \"a\"}\r\n{\"schema\": \"olm.package\", \"name\": \"b\"}\n" +
		"-- c.yaml --\n---\nschema: custom\n---\nschema: olm.package\nname: c\n-- a/README.md --\nnot: a: catalog\n"
	c, err := fromDir(t, testenv.Files(t, packages+"-- .indexignore --\n# notes\n*.md\n*.json\n-- a/.indexignore --\n!a.json").Path)
	if err != nil || len(c.Packages) != 3 {
		t.Errorf("got %s, %v", lines(c), err)
	}
	if _, err := fromDir(t, testenv.Files(t, packages).Path); err == nil || !strings.Contains(err.Error(), "/c/a/README.md") {
		t.Errorf("got %v, want the file's name", err)
	}
}

func TestCatalogsThatOPMAcceptsLoadAndHaveAnOrder(t *testing.T) {
	verdicts, err := os.ReadFile(testenv.Corpus(t, "expected", "opm-validate.tsv"))
	testenv.Must(t, err)
	for line := range strings.Lines(string(verdicts)) {
		if dir, _, valid := strings.Cut(line, "\tvalid\t"); valid {
			t.Run(dir, func(t *testing.T) {
				c, err := fromDir(t, testenv.Corpus(t, dir))
				testenv.Must(t, err)
				for _, channel := range c.Channels {
					ordered, err := channel.Order()
					testenv.Must(t, err)
					if _, ok := c.Bundle(channel.Package, ordered[0].Name); !ok {
						t.Errorf("no bundle for the head of %s", channel.Name)
					}
				}
			})
		}
	}
}
