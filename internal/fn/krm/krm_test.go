package krm_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

type object = map[string]any

// asJSON is a function that knows nothing of comments, order or styles, as a script does not.
func asJSON(change func(items []any) []any) krm.Function {
	return krm.OverWire(func(_ context.Context, stdin []byte) ([]byte, error) {
		var list object
		if err := yaml.Unmarshal(stdin, &list); err != nil {
			return nil, err
		}
		list["items"] = change(list["items"].([]any))
		return json.Marshal(list)
	})
}

// asText is a function that edits the ResourceList's text.
func asText(pairs ...string) krm.Function {
	return krm.OverWire(func(_ context.Context, stdin []byte) ([]byte, error) {
		return []byte(strings.NewReplacer(pairs...).Replace(string(stdin))), nil
	})
}

func field(o any, path ...string) object {
	for _, key := range path {
		o = o.(object)[key]
	}
	return o.(object)
}

// changes returns the files that a function would change, by their names in dir.
func changes(dir string, function krm.Function) (map[string]string, error) {
	p, err := krm.Read(dir, true)
	if err != nil {
		return nil, err
	}
	items, _, err := krm.Call{Function: function}.Apply(context.Background(), p.Items)
	if err != nil {
		return nil, err
	}
	files, err := p.Changes(items)
	named := map[string]string{}
	for path, data := range files {
		if named[strings.TrimPrefix(path, dir+"/")] = string(data); data == nil {
			named[strings.TrimPrefix(path, dir+"/")] = "(deleted)"
		}
	}
	return named, err
}

const (
	heading = "# Licence\n\n---\n"
	messy   = `# About a.
apiVersion:   v1
kind: Thing
metadata:
    name: 'a'      # aligned
    annotations: {}

spec:
    shared: &shared {enabled: yes, mode: 0644, big: 12345678901234567890, ratio: 1.50}
    again: *shared
    text: >
        folded
        text

    list:
        # the first
        - name: one
          size: 1   # small
        # the second
        - name: two
          size: 2
# The end.
`
	plain = "apiVersion: v1\nkind: Thing\nmetadata:\n  name: b\n"
)

func TestOnlyWhatChangesIsWritten(t *testing.T) {
	file := heading + messy + "---\n# nothing\n---\nvalues: {of: a chart}\n---\n" + plain
	edit := func(change func(a, b object)) krm.Function {
		return asJSON(func(items []any) []any {
			change(field(items[0]), field(items[1]))
			return items
		})
	}
	for name, c := range map[string]struct {
		function krm.Function
		want     string
	}{
		"nothing, through JSON": {edit(func(_, _ object) {}), file},
		"nothing, through YAML": {asText(), file},
		"another document":      {edit(func(_, b object) { b["on"] = "no" }), file + "\"on\": \"no\"\n"},
		"a quoted value":        {edit(func(a, _ object) { field(a, "metadata")["name"] = "c" }), strings.Replace(file, "'a'      #", "'c' #", 1)},
		"a new key":             {edit(func(a, _ object) { field(a, "metadata")["namespace"] = "x" }), strings.Replace(file, "{}\n", "{}\n    namespace: x\n", 1)},
		"a new comment":         {asText("name: b", "name: b # new"), strings.Replace(file, "name: b", "name: b # new", 1)},
		"the first element goes": {
			edit(func(a, _ object) { field(a, "spec")["list"] = field(a, "spec")["list"].([]any)[1:] }),
			strings.Replace(file, "        # the first\n        - name: one\n          size: 1   # small\n", "", 1),
		},
		"the first document goes": {asJSON(func(items []any) []any { return items[1:] }), strings.Replace(file, messy, "", 1)},
		"the last document goes":  {asJSON(func(items []any) []any { return items[:1] }), strings.TrimSuffix(file, plain)},
	} {
		for saved, save := range map[string]func(string) string{
			"plain": func(s string) string { return s }, "Windows": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		} {
			t.Run(name+"/"+saved, func(t *testing.T) {
				dir := testenv.Files(t, "")
				dir.Write("all.yaml", save(file))
				got, err := changes(dir.Path, c.function)
				must(t, err)
				want := map[string]string{"all.yaml": save(c.want)}
				if c.want == file {
					clear(want)
				}
				if !maps.Equal(got, want) {
					t.Errorf("got %d files:\n%s\nwant %d:\n%s", len(got), got["all.yaml"], len(want), want["all.yaml"])
				}
			})
		}
	}
}

func TestWhereItemsGo(t *testing.T) {
	thing := func(name, extra string) (o object) {
		must(t, yaml.Unmarshal([]byte("{apiVersion: v1, kind: Thing, metadata: {name: "+name+", "+extra+"}}"), &o))
		return o
	}
	adds := func(o object) krm.Function { return asJSON(func(items []any) []any { return append(items, o) }) }
	at := func(path string) krm.Function {
		return adds(thing("c", "annotations: {config.kubernetes.io/path: "+path+"}"))
	}
	c := strings.Replace(plain, "name: b", "name: c", 1)
	for name, tc := range map[string]struct {
		function krm.Function
		want     map[string]string
		refusal  string
	}{
		"a new one":         {function: adds(thing("c", "namespace: x")), want: map[string]string{"x/thing_c.yaml": c + "  namespace: x\n"}},
		"one made before":   {function: adds(thing("b", "")), want: map[string]string{}},
		"into a file":       {function: at("b.yaml"), want: map[string]string{"b.yaml": plain + "---\n" + c}},
		"into JSON":         {function: at("d.json"), want: map[string]string{"d.json": "{\"apiVersion\": \"v1\", \"kind\": \"Other\"}\n{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"Thing\",\n  \"metadata\": {\n    \"name\": \"c\"\n  }\n}\n"}},
		"moved by one key":  {function: asText(" config.kubernetes.io/path: b.yaml", " config.kubernetes.io/path: e.yaml"), want: map[string]string{"b.yaml": "(deleted)", "e.yaml": plain}},
		"moved to two":      {function: asText(" config.kubernetes.io/path: b", " config.kubernetes.io/path: e", "l.config.kubernetes.io/path: b", "l.config.kubernetes.io/path: f"), refusal: "disagree"},
		"up":                {function: at("a/../../c.yaml"), refusal: "outside the package"},
		"absolute":          {function: at("/c.yaml"), refusal: "outside the package"},
		"by its name":       {function: adds(thing("x/../../../c", "")), refusal: "outside the package"},
		"through a link":    {function: at("link/new/c.yaml"), refusal: "symbolic link"},
		"over a script":     {function: at("run.sh"), refusal: "not a manifest's name"},
		"over what is kept": {function: at("ignored.yaml"), refusal: "exists, and was not read"},
		"no kind":           {function: adds(object{"apiVersion": "v1"}), refusal: "item 3 has no apiVersion or no kind"},
		"prose":             {function: krm.OverWire(func(context.Context, []byte) ([]byte, error) { return []byte("done\n"), nil }), refusal: "neither a ResourceList nor an object"},
		"silence":           {function: krm.OverWire(func(context.Context, []byte) ([]byte, error) { return nil, nil }), refusal: "wrote nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := testenv.Files(t, "-- b.yaml --\n"+plain+"-- d.json --\n{\"apiVersion\": \"v1\", \"kind\": \"Other\"}\n-- .krmignore --\nignored.*\n-- ignored.yaml --\n{{ x }}\n")
			must(t, os.Symlink(t.TempDir(), filepath.Join(dir.Path, "link")))
			got, err := changes(dir.Path, tc.function)
			if tc.refusal != "" && (finding.From(err) == nil || !strings.Contains(err.Error(), tc.refusal)) {
				t.Errorf("got %q and %v, want a refusal with %q", got, err, tc.refusal)
			} else if tc.refusal == "" && (err != nil || !maps.Equal(got, tc.want)) {
				t.Errorf("got %q and %v, want %q", got, err, tc.want)
			}
		})
	}
}

func TestAPackageThatCannotBeReadSaysWhy(t *testing.T) {
	dir := testenv.Files(t, "-- b.yaml --\n"+plain)
	for name, want := range map[string]string{"absent": "no such file", "b.yaml/below": "not a directory"} {
		if _, err := krm.Read(filepath.Join(dir.Path, name), true); finding.From(err) == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestOldResultsAreRead(t *testing.T) {
	list, err := krm.ReadList("in", strings.NewReader(`{kind: ResourceList, items: [], results: {name: old, items: [
		{message: m, resourceRef: {kind: Pod, metadata: {name: a, namespace: b}}, field: {path: spec, suggestedValue: c}}]}}`))
	must(t, err)
	if want := []krm.Result{{Message: "m", Ref: &krm.Ref{Kind: "Pod", Name: "a", Namespace: "b"}, Field: &krm.ResultField{Path: "spec", Proposed: "c"}}}; !reflect.DeepEqual(list.Results, want) {
		t.Errorf("got %+v", list.Results)
	}
}

func TestANullAmongResultsIsPassedOver(t *testing.T) {
	list, err := krm.ReadList("in", strings.NewReader(`{kind: ResourceList, results: [null, {message: a, resourceRef: {metadata: {name: b}}}, {message: c}]}`))
	must(t, err)
	if want := []krm.Result{{Message: "a", Ref: &krm.Ref{Name: "b"}}, {Message: "c"}}; !reflect.DeepEqual(list.Results, want) {
		t.Errorf("got %+v", list.Results)
	}
}

func values(depth int) *rapid.Generator[any] {
	texts := rapid.OneOf(rapid.SampledFrom([]string{"", "yes", "n", "1", "1.0", "0x1f", "1e3", "~", "null", "12:30", "<<", "2026-01-01", "# no", "a: b", " x", "a\n", "\n a\nb", "---", "a \nb"}), rapid.StringMatching(`[a-c\n #:'"é-]{0,6}`))
	choices := []*rapid.Generator[any]{texts.AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil), rapid.SampledFrom([]float64{0, -3, 1.5, 1e6, 1e21}).AsAny()}
	if depth > 0 {
		choices = append(choices, rapid.SliceOfN(values(depth-1), 0, 3).AsAny(), rapid.MapOfN(texts, values(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(choices...)
}

func TestAFileSaysWhatTheFunctionDid(t *testing.T) {
	dir := testenv.Files(t, "")
	rapid.Check(t, func(t *rapid.T) {
		set := func(spec any) {
			function := asJSON(func(items []any) []any {
				field(items[0])["spec"] = spec
				return items
			})
			files, err := changes(dir.Path, function)
			if text, changed := files["a.yaml"]; changed {
				dir.Write("a.yaml", text)
			}
			objects, unreadable := manifest.ReadFile(filepath.Join(dir.Path, "a.yaml"))
			if err != nil || unreadable != nil || len(objects) != 2 {
				t.Fatalf("%v, %v:\n%s", err, unreadable, dir.Read("a.yaml"))
			}
			var got, want struct{ Spec any }
			data, _ := json.Marshal(object{"spec": spec})
			if json.Unmarshal(objects[0].JSON, &got) != nil || json.Unmarshal(data, &want) != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("want %s in:\n%s", data, dir.Read("a.yaml"))
			}
			if again, err := changes(dir.Path, function); err != nil || len(again) > 0 {
				t.Fatalf("a second run changes %q: %v", again, err)
			}
			if text := dir.Read("a.yaml"); !strings.HasPrefix(text, heading+"# About a.\n") || !strings.HasSuffix(text, "---\n"+plain) {
				t.Fatalf("lost what was around it:\n%s", text)
			}
		}
		dir.Write("a.yaml", heading+messy+"---\n"+plain)
		set(values(3).Draw(t, "first"))
		set(values(3).Draw(t, "second"))
	})
}

// comments are sorted, and have no blanks around them.
func comments(text string) (all []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") {
			all = append(all, line)
		}
	}
	return slices.Sorted(slices.Values(all))
}

func TestRealFilesSurviveFunctions(t *testing.T) {
	dirs, err := filepath.Glob(testenv.Corpus(t, "projects", "*", "config", "*"))
	must(t, err)
	label := asJSON(func(items []any) []any {
		for _, item := range items {
			field(item)["added"] = true
		}
		return items
	})
	count := 0
	for _, dir := range dirs {
		dir, _ = filepath.Abs(dir)
		if _, err := krm.Read(dir, true); err != nil {
			t.Log(err)
			continue
		}
		for _, function := range []krm.Function{asText(), asJSON(func(items []any) []any { return items })} {
			if files, err := changes(dir, function); err != nil || len(files) > 0 {
				t.Errorf("%s: a function that does nothing changes %v: %v", dir, slices.Sorted(maps.Keys(files)), err)
			}
		}
		files, err := changes(dir, label)
		must(t, err)
		for name, text := range files {
			before, err := os.ReadFile(filepath.Join(dir, name))
			must(t, err)
			if count++; strings.TrimSpace(strings.ReplaceAll(text, "added: true\n", "")) != strings.TrimSpace(string(before)) {
				t.Errorf("%s/%s has more than one line added to each object:\n%.1500s", dir, name, text)
			}
		}
	}
	if count < 100 {
		t.Errorf("tried only %d files", count)
	}
}

func TestCommentsReachAnotherDirectory(t *testing.T) {
	p, err := krm.Read(testenv.Files(t, "-- a.yaml --\n"+heading+messy).Path, true)
	must(t, err)
	wire, err := krm.Wrap(p.Items, nil).Encode()
	must(t, err)
	list, err := krm.ReadList("in", strings.NewReader(string(wire)))
	must(t, err)
	if files, _, err := (krm.Sink{Dir: p.Dir}).Changes(list.Items); err != nil || len(files) > 0 {
		t.Errorf("in the same directory, it changes %q: %v", files, err)
	}
	other := t.TempDir()
	files, _, err := krm.Sink{Dir: other}.Changes(list.Items)
	must(t, err)
	if got := string(files[filepath.Join(other, "a.yaml")]); !slices.Equal(comments(got), comments(heading+messy)) || strings.Contains(got, "config.kubernetes.io") {
		t.Errorf("got:\n%s", got)
	}
}

func FuzzReadList(f *testing.F) {
	for _, text := range []string{heading + messy + "...\n" + plain, `{"kind": "List", "items": [{"apiVersion": "v1", "kind": "A"}]}`, "kind: ResourceList\nitems: &a [*a]\n", "--- {apiVersion: v1, kind: A}"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list, err := krm.ReadList("in", strings.NewReader(text))
		if err != nil {
			return
		}
		for _, kind := range []string{"ResourceList", ""} {
			list.Kind = kind
			wire, err := list.Encode()
			must(t, err)
			again, err := krm.ReadList("again", strings.NewReader(string(wire)))
			if err != nil && kind != "" || err == nil && fmt.Sprint(again.Items) != fmt.Sprint(list.Items) {
				t.Fatalf("%v became %v: %v\n%s", list.Items, again.Items, err, wire)
			}
		}
	})
}
