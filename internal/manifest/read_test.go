package manifest_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func write(t *testing.T, text string) string {
	t.Helper()
	dir := testenv.Files(t, "")
	dir.Write("f.yaml", text)
	return filepath.Join(dir.Path, "f.yaml")
}

// rejection returns the one finding of err as "line: message; fix".
func rejection(t *testing.T, err error) string {
	t.Helper()
	found := finding.From(err)
	if len(found) != 1 || filepath.Base(found[0].Position.File) != "f.yaml" {
		t.Fatalf("got %v, want one finding in f.yaml", err)
	}
	return fmt.Sprintf("%d: %s; %s", found[0].Position.Line, found[0].Message, found[0].Fix)
}

var utf16, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a: 1\r\n---\r\nb: 2\r\n")

// readable holds files with the documents a: 1 and b: 2, and the lines of those keys.
var readable = []struct {
	name, text string
	a, b       int
}{
	{"plain", "a: 1\n---\nb: 2\n", 1, 3},
	{"no final newline", "a: 1\n---\nb: 2", 1, 3},
	{"BOM and CRLF", "\ufeff---\r\na: 1\r\n---\r\nb: 2\r\n", 2, 4},
	{"CR", "a: 1\r---\rb: 2\r", 1, 3},
	{"UTF-16", utf16, 1, 3},
	{"joined files with a BOM each", "\ufeffa: 1\n\ufeff---\nb: 2\n", 1, 3},
	{"empty documents", "# header\n---\n---\na: 1\n--- # next\n# nothing\n---\nnull\n---\nb: 2\n---\n", 4, 10},
	{"directive and end markers", "%YAML 1.1\n---\na: 1\n...\nb: 2\n...\n", 3, 5},
	{"indented throughout", "  a: 1\n---\n  b: 2\n", 1, 3},
	{"value on the separator's line", "--- {a: 1}\n--- {b: 2}\n", 1, 2},
	{"JSON with tabs", "{\n\t\"a\": 1\n}\n---\n{\"b\": 2}", 2, 5},
	{"run of JSON objects", "\n{\n\"a\": 1\n}\n\n{\"b\": 2}\n", 3, 6},
}

func TestReadsFilesAsPeopleSaveThem(t *testing.T) {
	for _, c := range readable {
		t.Run(c.name, func(t *testing.T) {
			documents, err := manifest.ReadFile(write(t, c.text))
			testenv.Must(t, err)
			var got []string
			for _, d := range documents {
				var value map[string]int
				testenv.Must(t, d.Decode(finding.Manifest, &value))
				for key := range value {
					got = append(got, fmt.Sprint(value, d.At(key).Line))
				}
			}
			if want := []string{fmt.Sprint("map[a:1] ", c.a), fmt.Sprint("map[b:2] ", c.b)}; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

var broken = []struct{ name, text, want string }{
	{"tab", "a: 1\n---\nb:\n\tc: 2\n", "4: invalid YAML: found character that cannot start any token; indent with spaces"},
	{"bad indentation", "a:\n  b: 1\n c: 2\n", "3: invalid YAML: did not find expected key"},
	{"unquoted colon", "a: 1\nb: c: d\n", "2: invalid YAML: mapping values are not allowed"},
	{"first line indented", "# note\n a: 1\nb: 2\n", "2: invalid YAML: more text follows"},
	{"YAML after JSON", "{\"a\": 1}\nb: 2\n", "1: invalid YAML: more text follows"},
	{"template", "a: 1\nb: {{ .Values.b }}\n", "2: invalid YAML: a key is not plain text"},
	{"no-break space", "a: 1\nb:\u00a0c\nd: 2\n", "2: invalid YAML: the line has a no-break space"},
	{"Markdown fence", "```yaml\na: 1\n```\n", "1: invalid YAML: the file starts with a Markdown fence"},
	{"Latin-1", "a: 1\nb: caf\xe9\n", "2: the text is not UTF-8; save the file as UTF-8"},
	{"UTF-16 with no BOM", utf16[2:], "1: the text is not UTF-8"},
	{"second document", "a: 1\n---\nb: 2\n", "2: the file holds a second document"},
}

func TestNamesWhatIsWrongWithAFile(t *testing.T) {
	for _, c := range broken {
		t.Run(c.name, func(t *testing.T) {
			_, err := manifest.ReadOne(write(t, c.text))
			if got := rejection(t, err); !strings.HasPrefix(got, c.want) || manifest.IsOverLimit(err) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestLimits(t *testing.T) {
	laughs := func(levels int) string {
		text := "a0: &a0 x\n"
		for i := range levels {
			text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
		}
		return text
	}
	repeated := func(n int) string {
		return "a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", n) + "]\n"
	}
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for _, c := range []struct{ name, text, want string }{
		{"size", strings.Repeat("#", manifest.MaxFileSize+1), "larger than the limit of 32 MiB"},
		{"aliases of aliases", laughs(40), "aliases expand"},
		{"aliases of aliases, small in bytes", laughs(6), "aliases expand"},
		{"a long string repeated", repeated(100_000), "aliases expand"},
		{"aliases spread over documents", strings.Repeat("---\n"+repeated(100), 50), "aliases expand"},
		{"anchor inside itself", "a: &a [*a]", "aliases expand"},
		{"deep JSON", nested(manifest.MaxDepth + 1), "nests deeper than the limit of 500"},
		{"deep YAML", "a: " + nested(manifest.MaxDepth), "nests deeper"},
		{"deeper than the parser goes", nested(100_000), "nests deeper"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := manifest.ReadFile(write(t, c.text))
			if got := rejection(t, err); !strings.Contains(got, c.want) || !manifest.IsOverLimit(err) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
	for _, text := range []string{nested(manifest.MaxDepth), laughs(2), `a: '\"` + strings.Repeat("[", 1000) + `'`} {
		if _, err := manifest.ReadOne(write(t, text)); err != nil {
			t.Errorf("within the limits: %v", err)
		}
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"---", "...", "\n", "\r\n", " ", "\t", "#", "%", "yes", "1.10", "é", `"`, "{", ": ", "&a", "null"})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 4), func(s []string) string { return strings.Join(s, "") })
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.MapOfN(text, text, 0, 3), 0, 4).Draw(t, "documents")
		marshal := rapid.SampledFrom([]func(any) ([]byte, error){yaml.Marshal, json.Marshal}).Draw(t, "format")
		file := ""
		for _, value := range values {
			data, _ := marshal(value)
			file += "---\n" + strings.TrimSuffix(string(data), "\n") + "\n"
		}
		file = strings.ReplaceAll(file, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end"))
		documents, err := manifest.Parse("f.yaml", manifest.Normalize([]byte(file)))
		if err != nil || len(documents) != len(values) {
			t.Fatalf("got %d documents and %v from %q", len(documents), err, file)
		}
		for i, d := range documents {
			var got map[string]string
			if err := json.Unmarshal(d.JSON, &got); err != nil || !maps.Equal(got, values[i]) {
				t.Fatalf("got %s, want %q", d.JSON, values[i])
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, c := range readable {
		f.Add(c.text)
	}
	for _, c := range broken {
		f.Add(c.text)
	}
	f.Add("apiVersion: v1\nkind: List\nmetadata: &m {name: a}\nitems: [{apiVersion: v1, kind: Pod, metadata: *m}]\n")
	f.Fuzz(func(t *testing.T, text string) {
		documents, err := manifest.Parse("f.yaml", manifest.Normalize([]byte(text)))
		for _, d := range documents {
			if !json.Valid(d.JSON) || d.At("metadata", "name").Line < d.Pos.Line {
				t.Errorf("bad document %s at %s", d.JSON, d.Pos)
			}
		}
		if err == nil {
			_, err = manifest.Objects(documents)
		}
		if err != nil && strings.HasPrefix(rejection(t, err), "0:") {
			t.Errorf("no line in %v", err)
		}
	})
}
