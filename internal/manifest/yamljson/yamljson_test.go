package yamljson_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/manifest/yamljson"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

// agrees fails the test if the converter answers otherwise than the library, and reports whether it answered.
func agrees(t interface{ Fatalf(string, ...any) }, document []byte) bool {
	fast, ok := yamljson.Append(nil, document)
	if !ok {
		return false
	}
	var got, want any
	if err := json.Unmarshal(fast, &got); err != nil {
		t.Fatalf("%q gave %s: %v", document, fast, err)
	}
	if err := yaml.Unmarshal(document, &want); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q gave %#v, want %#v, %v", document, got, want, err)
	}
	return true
}

var known = []string{
	"---\na: b # c\n# d\ne:\n- f\n-   g: 1\n    h:\n- - i\n  - []\n-\nj: {}\n",
	"a: one\n  two\n\n  - three\nb:\n  four\n",
	"a: 'it''s  \n\n  here'\n\"b\": \"\\u00e9\\t \\\n  \\ c\\\"\"\n",
	"a: |\n\n  b\n   c\n\nd: |-\n  # e\nf:\n- |2+\n   g\n\n",
	"a: 1.0\nb: 1.0.0\nc: 0x1f\nd: yes\ne: Null\nf: 2024-01-01\ng: -x\nh: 1e3\ni: http://a/#b\nj: é\n",
}

func TestKnownForms(t *testing.T) {
	for _, document := range known {
		if !agrees(t, []byte(document)) {
			t.Errorf("declined %q", document)
		}
	}
}

func FuzzAgreesWithTheLibrary(f *testing.F) {
	for _, document := range append(known, "a: 1\na: 2\n", "a: &x b\nc: *x\n", "y: 1\n", "a: b: c\n", "a:\n\t- b\n", "a: b\n...\nc: d\n", "a: >\n  b\n") {
		f.Add([]byte(document))
	}
	f.Fuzz(func(t *testing.T, document []byte) { agrees(t, document) })
}

func TestWhatTheLibraryWrites(t *testing.T) {
	words := []string{" ", "  ", "\n", "\t", "a", "long-enough-to-be-folded", ": ", " #", "- ", "'", `"`, `\`, "é", "1", ".", "true", "|"}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(words), 0, 30), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		document, err := yaml.Marshal(map[string]any{"a": text.Draw(t, "a"), "b": []any{text.Draw(t, "b"), map[string]any{"c": text.Draw(t, "c")}}})
		if err != nil || !agrees(t, document) {
			t.Fatalf("declined %q, %v", document, err)
		}
	})
}

func TestLinesOfAnyShape(t *testing.T) {
	starts := rapid.SampledFrom([]string{"", "", "a: ", "b: ", "c:", "- ", "- d: ", "-", "'e': ", "- - "})
	ends := rapid.SampledFrom([]string{"", "", " ", "x", "x y ", "1", "1:30", "2024-01-01T00:00:00Z", "~", "=", "|", "|-", "|+", "|1", "# c", "x # c", "'", "'x'", `"`, `x\`, "[]", "---", "..."})
	line := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(" ", rapid.IntRange(0, 4).Draw(t, "indent")) + starts.Draw(t, "start") + ends.Draw(t, "end") + "\n"
	})
	rapid.Check(t, func(t *rapid.T) {
		agrees(t, []byte("k: "+ends.Draw(t, "first")+"\n"+strings.Join(rapid.SliceOfN(line, 0, 5).Draw(t, "lines"), "")))
	})
}

func TestRealFiles(t *testing.T) {
	corpus, documents, answered := os.DirFS(testenv.Corpus(t)), 0, 0
	testenv.Must(t, fs.WalkDir(corpus, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".yaml") {
			return err
		}
		data, err := fs.ReadFile(corpus, name)
		for document := range strings.SplitSeq(strings.ReplaceAll(string(data), "\n---\n", "\n\x00"), "\x00") {
			if documents++; agrees(t, []byte(document)) {
				answered++
			}
		}
		return err
	}))
	if answered < documents*3/4 {
		t.Errorf("answered only %d of %d", answered, documents)
	}
}
