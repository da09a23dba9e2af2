package engine

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dop251/goja"
	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

var text = rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "yes", "null", "1e3", "0x1F", "1:20", "2001-01-01", "---", "a\n---\nb\n", " a\r\n", "#", "<<", "=", "__proto__"}))

func values(depth int) *rapid.Generator[any] {
	scalars := []*rapid.Generator[any]{text.AsAny(), rapid.Bool().AsAny(), rapid.Int64().AsAny(), rapid.Float64Range(-1e9, 1e9).AsAny()}
	if depth == 0 {
		return rapid.OneOf(scalars...)
	}
	inner := rapid.OneOf(values(depth-1), rapid.Just[any](nil))
	return rapid.OneOf(append(scalars, rapid.SliceOfN(inner, 0, 4).AsAny(), rapid.MapOfN(text, inner, 0, 4).AsAny())...)
}

// stringify escapes as little as JSON.stringify does.
func stringify(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes())
}

func TestItemsWrittenOneByOneGiveTheSameYAML(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list := rapid.MapOfN(text, values(1), 0, 3).Draw(t, "others")
		list["items"] = rapid.SliceOfN(values(2), 0, 4).Draw(t, "items")
		want, _ := marshalYAML(stringify(list))
		if got, err := encodeYAML(stringify(list)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got\n%s\nwant\n%s\n%v", got, want, err)
		}
	})
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	// The reader takes a document of nothing but no-break spaces for an empty one.
	document := values(3).Filter(func(value any) bool {
		text, _ := value.(string)
		return text == "" || strings.TrimSpace(text) != ""
	})
	rapid.Check(t, func(t *rapid.T) {
		data := stringify(rapid.SliceOfN(document, 0, 4).Draw(t, "documents"))
		for _, f := range []format{formatJSON, formatYAML, formatJSONStream, formatYAMLStream} {
			written, err := encode(data, f, 2)
			if err != nil {
				t.Fatal(err)
			}
			read, err := decode("", manifest.Normalize(written), f)
			var want, got any
			if _, _ = json.Unmarshal(data, &want), json.Unmarshal(read, &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("format %d: %s was written as\n%s\nand read as %s: %v", f, data, written, read, err)
			}
		}
	})
}

// throughScript returns JSON as a script that only reads and writes it would, and as JSON.parse has it.
func throughScript(valid []byte) (ours, theirs string, err error) {
	vm := goja.New()
	_, _ = vm.Set("ours", toValue(vm, valid)), vm.Set("text", string(valid))
	result, err := vm.RunString("[JSON.stringify(ours), JSON.stringify(JSON.parse(text))]")
	if err != nil {
		return "", "", err
	}
	pair := result.ToObject(vm)
	return pair.Get("0").String(), pair.Get("1").String(), nil
}

func TestEveryIntegerPassesThroughAScript(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The two differ only in their last digit, so JavaScript mostly rounds them to one number.
		n := rapid.StringMatching(`-?[1-9][0-9]{0,8}([0-9]{10}){0,3}`).Draw(t, "n")
		want := `{"\"` + n + `":[` + n + `1,` + n + `2,"` + n + `1",0.5]}`
		for _, f := range []format{formatJSON, formatYAML} {
			written, err := encode([]byte(want), f, 2)
			if err != nil {
				t.Fatal(err)
			}
			read, err := decode("", written, f)
			if err != nil {
				t.Fatal(err)
			}
			known := newIntegers()
			printed, _, err := throughScript(known.remember(read))
			if got := known.restore(printed); err != nil || string(got) != want {
				t.Fatalf("%s was written as\n%s\nand became %s: %v", want, written, got, err)
			}
		}
	})
}

func FuzzValuesAreThoseOfJSONParse(f *testing.F) {
	for _, seed := range []string{`1`, `-0.5e3`, `true`, ` null `, `"é\n\u00e9"`, `[ ]`, `{"a": [1e999, {}, false], "a": 2, "__proto__": {"b": 1}, "1": "\\"}`, `[12345678901234567890]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if !json.Valid(data) || !utf8.Valid(data) {
			return
		}
		known := newIntegers()
		ours, theirs, err := throughScript(known.remember(data))
		if err != nil || ours != theirs || !json.Valid(known.restore(ours)) {
			t.Errorf("got %s, want %s: %v", ours, theirs, err)
		}
	})
}
