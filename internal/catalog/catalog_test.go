package catalog_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func written(t interface{ Fatal(...any) }, c catalog.Catalog, format catalog.Format) string {
	var text bytes.Buffer
	if err := c.Write(&text, format); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func load(text string) (catalog.Catalog, error) {
	return catalog.Load(catalog.Files{"c.yaml": []byte(text)}.Tree(""))
}

func TestRoundTrip(t *testing.T) {
	name := rapid.SampledFrom([]string{"a", "b", "4.10", "true"})
	text := rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"a", " ", "\n", "---", "<", `"`, `\`, ": ", "#", "é", "\t", "{", "0"})), func(s []string) string { return strings.Join(s, "") })
	rapid.Check(t, func(t *rapid.T) {
		var c catalog.Catalog
		for range rapid.IntRange(1, 8).Draw(t, "bundles") {
			b := catalog.Bundle{Schema: catalog.BundleSchema, Package: name.Draw(t, "package"), Name: name.Draw(t, "name"), Image: text.Draw(t, "image"), Properties: []catalog.Property{
				catalog.NewProperty("olm.label", map[string]any{"label": text.Draw(t, "label"), "list": []any{1, nil}}),
				catalog.NewProperty(catalog.ObjectProperty, catalog.Object{Data: []byte(text.Draw(t, "data"))}),
			}}
			before, was := c, written(t, c, catalog.JSON)
			if c = c.WithBundle(b, name.Draw(t, "channel"), name.Draw(t, "replaces")); written(t, before, catalog.JSON) != was {
				t.Fatal("WithBundle changed its receiver")
			}
		}
		c.Packages[0].Description = text.Draw(t, "description")
		c.Others = []catalog.Other{{Schema: "notes", JSON: json.RawMessage(`{"schema":"notes"}`)}}
		want := written(t, c, catalog.JSON)
		for _, format := range []catalog.Format{catalog.JSON, catalog.YAML} {
			files, err := c.Files(format)
			if err != nil {
				t.Fatal(err)
			}
			for _, files := range []catalog.Files{files, {"one": []byte(written(t, c, format))}} {
				got, err := catalog.Load(files.Tree(""))
				if err != nil || written(t, got, catalog.JSON) != want || len(catalog.Diff(c, got)) > 0 {
					t.Fatalf("through %s: got %s, %v; want %s", format, written(t, got, catalog.JSON), err, want)
				}
			}
		}
	})
}

const valid = `schema: olm.package
name: a
defaultChannel: s
---
schema: olm.channel
package: a
name: s
entries:
- name: a.v1
- name: a.v2
  replaces: a.v1
---
schema: olm.bundle
package: a
name: a.v1
image: example.com/a:1
properties:
- {type: olm.package, value: {packageName: a, version: 1.0.0}}
---
schema: olm.bundle
package: a
name: a.v2
image: example.com/a:2
properties:
- {type: olm.package, value: {packageName: a, version: 2.0.0}}
- {type: olm.csv.metadata, value: {keywords: [k]}}
`

func TestValidate(t *testing.T) {
	const last = "[k]}}\n"
	for _, c := range []struct{ old, with, want string }{
		{"", "", ""},
		{"name: a\n", "name: a\nName: a\n", `3:1: error: the keys "name" and "Name" differ only in case`},
		{"schema: olm.package", "SCHEMA: olm.package", ""},
		{"schema: olm.package\n", "", "1: error: this object has no schema"},
		{"defaultChannel: s", "defaultChannel: 4.10", "3:1: error: defaultChannel is a number, but must be a string"},
		{"defaultChannel: s", "defaultChannel: t", `3:1: error: the default channel "t" of package "a" does not exist`},
		{"  replaces: a.v1\n", "", "10:3: error: package \"a\", channel \"s\": multiple channel heads"},
		{"- name: a.v1\n", "- {name: a.v1, replaces: a.v2}\n", "8:1: error: package \"a\", channel \"s\": no channel head"},
		{"- name: a.v1\n", "- {name: a.v1, replaces: a.v1}\n", "9:16: error: package \"a\", channel \"s\": detected cycle in replaces chain of upgrade graph: a.v1 -> a.v1"},
		{"  replaces: a.v1\n", "  replaces: a.v1\n  skipRange: ^1.0.0\n", "12:3: error: package \"a\", channel \"s\": invalid skipRange"},
		{"  replaces: a.v1\n", "  replaces: a.v1\n  skipRange: <1.0.0||>1.5.0\n", "12:3: error: package \"a\", channel \"s\": invalid skipRange"},
		{"name: a\n", "name: a\npackage: null\n", "3:1: error: package is null, but must be a string"},
		{"a:2", "A:2", "23:1: error: package \"a\" bundle \"a.v2\" image: invalid image pull spec"},
		{"a:2", "a:-2", "23:1: error: package \"a\" bundle \"a.v2\" image: invalid image pull spec"},
		{"a:2", "a@sha256:abc", "23:1: error: package \"a\" bundle \"a.v2\" image: invalid image pull spec"},
		{"version: 2.0.0", "version: v2.0.0", "25:47: error: package \"a\" bundle \"a.v2\" has version \"v2.0.0\""},
		{"version: 2.0.0", "version: 1.0.0", "22:1: error: duplicate versions found"},
		{"version: 2.0.0", "version: 2.0.0, release: '1'", "22:1: error: package \"a\" bundle \"a.v2\" has a release, which its name must end in"},
		{"[k]", "[1]", "26:47: error: bundle \"a.v2\" has a malformed olm.csv.metadata property: keywords.0 is a number"},
		{last, last + "- {type: olm.bundle.object, value: {data: '!'}}\n", "27:29: error: bundle \"a.v2\" has a malformed olm.bundle.object property"},
		{last, last + "- {type: olm.gvk, value: {group: g}}\n", "27:19: error: package \"a\" bundle \"a.v2\" has an olm.gvk property that names no kind"},
		{last, last + "- {type: custom}\n", "27:3: error: package \"a\" bundle \"a.v2\" has a property \"custom\" with no value"},
		{last, last + "- [a]\n", "27:3: error: properties.2 is a list, but must be a mapping"},
		{"olm.csv.metadata", "custom", "20: warning: package \"a\", channel \"s\": its head a.v2 has no display metadata"},
		{last, last + "---\n{schema: olm.deprecations, package: a, entries: [{reference: {schema: olm.channel, name: t}, message: m}]}\n", "28:84: error: cannot deprecate channel \"t\""},
	} {
		for name, read := range map[string]func(catalog.Tree) (catalog.Catalog, error){
			"whole": catalog.Load, "outline": func(t catalog.Tree) (catalog.Catalog, error) { return catalog.Outline(t, nil) },
		} {
			content, err := read(catalog.Files{"c.yaml": []byte(strings.Replace(valid, c.old, c.with, 1))}.Tree(""))
			got := append(finding.From(err), content.Validate()...)
			if c.want == "" && len(got) == 0 || len(got) == 1 && strings.HasPrefix(got[0].String(), "c.yaml:"+c.want) && got[0].Fix != "" {
				continue
			}
			t.Errorf("%s, with %q: got %v, want %s", name, c.with, got, c.want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean, err := load(valid)
	testenv.Must(t, err)
	asJSON := written(t, clean, catalog.JSON)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(valid)
	first, rest, _ := strings.Cut(valid, "---")
	one, _ := load(first)
	for name, c := range map[string]struct{ text, opmRefuses string }{
		"CRLF":                    {text: strings.ReplaceAll(valid, "\n", "\r\n")},
		"a mark":                  {text: "\ufeff" + valid},
		"no last line end":        {text: strings.TrimSpace(valid)},
		"separators all round":    {text: "--- # top\n" + valid + "---"},
		"JSON, CRLF and tabs":     {text: strings.NewReplacer("\n", "\r\n", "    ", "\t").Replace(asJSON)},
		"YAML after one JSON":     {text: written(t, one, catalog.JSON) + "---" + rest},
		"past one read":           {text: strings.Replace(valid, "---", "#"+strings.Repeat("x", 1<<20-len(first)-3)+"\n---", 1)},
		"JSON past one read":      {text: strings.Repeat(" ", 1<<20-20) + asJSON},
		"a header":                {"# Ours.\n---\n" + valid, "c.yaml:1: error: opm refuses a document that holds only comments"},
		"JSON with a mark":        {"\ufeff" + asJSON, "c.yaml:1: error: opm reads only the first object"},
		"UTF-16":                  {wide, "c.yaml:1: error: opm reads only the first object"},
		"YAML after several JSON": {asJSON + "---\n", "opm cannot read YAML that follows JSON"},
	} {
		got, err := load(c.text)
		if err != nil || written(t, got, catalog.JSON) != asJSON {
			t.Errorf("%s: got %v and\n%s", name, err, written(t, got, catalog.JSON))
		}
		if found := fmt.Sprint(got.Validate()); !strings.Contains(found, c.opmRefuses) || c.opmRefuses == "" && found != "[]" {
			t.Errorf("%s: got %s", name, found)
		}
	}
}

func TestLimits(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": "` + strings.Repeat("x", manifest.MaxFileSize): "larger than the limit",
		"a: " + strings.Repeat("x", manifest.MaxFileSize):     "larger than the limit",
		`{"a":` + strings.Repeat("[", 1<<20):                  "nests deeper than the limit",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.10s: got %v", text, err)
		}
	}
}

func TestIgnoredFiles(t *testing.T) {
	const files = "-- a/a.json --\n{\"schema\": \"olm.package\", \"name\": \"a\"}\n-- b.json --\n[\n-- a/README.md --\nnot: a: catalog\n"
	c, err := catalog.Load(catalog.Directory(testenv.Files(t, files+"-- .indexignore --\n# notes\n*.md\n*.json\n-- a/.indexignore --\n!a.json").Path))
	if err != nil || len(c.Packages) != 1 {
		t.Errorf("got %v, %v", c.Packages, err)
	}
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{valid, `{"schema": "olm.bundle", "properties": [{"type": "olm.gvk", "value": []}]} {"schema": "a"}`, "---\n--- a\n", "{a: b}\n---\n[]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, err := load(text)
		if err != nil {
			if finding.From(err) == nil {
				t.Errorf("%v is no finding", err)
			}
			return
		}
		outline, err := catalog.Outline(catalog.Files{"c.yaml": []byte(text)}.Tree(""), nil)
		if isError := func(f finding.Finding) bool { return f.Severity == finding.Error }; err != nil || slices.ContainsFunc(whole.Validate(), isError) != slices.ContainsFunc(outline.Validate(), isError) {
			t.Errorf("whole: %v; as an outline: %v, %v", whole.Validate(), outline.Validate(), err)
		}
	})
}
