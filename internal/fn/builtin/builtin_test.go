package builtin

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// object returns a document of a kind of the core group, with more lines.
func object(kind, metadata, rest string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: %s\nmetadata: {%s}\n%s\n", kind, metadata, rest)
}

func data(pairs string) string { return object("ConfigMap", "name: config", "data: {"+pairs+"}") }

func starlarkRun(source string) string {
	return object("StarlarkRun", "name: script", "params: {count: 3}\nsource: |\n  "+strings.ReplaceAll(source, "\n", "\n  "))
}

func parse(t *testing.T, text string) *yaml.Node {
	t.Helper()
	if text == "" {
		return nil
	}
	node, err := krm.Parse(text)
	testenv.Must(t, err)
	return node
}

// apply returns the objects, their paths and the results as one text.
func apply(t *testing.T, image, config, input string, host Host) (text string, failed bool) {
	t.Helper()
	p, err := krm.Read(testenv.Files(t, "-- app.yaml --\n"+input).Path, true)
	testenv.Must(t, err)
	var out strings.Builder
	host.Stderr = &out
	call := krm.Call{Config: parse(t, config)}
	var whyNot string
	if call.Function, whyNot = Find(image, call.Config, host); call.Function == nil {
		t.Fatalf("%s is not built in: %s", image, whyNot)
	}
	items, results, failure := call.Apply(t.Context(), p.Items)
	for _, item := range items {
		written, err := krm.Unwrapped([]krm.Item{item})
		testenv.Must(t, err)
		fmt.Fprintf(&out, "# in %s\n%s", item.Path, written)
	}
	for _, r := range results {
		fmt.Fprintln(&out, r.Message)
	}
	return out.String(), failure != nil
}

func TestFunctions(t *testing.T) {
	twoNamespaces := object("Service", "name: a, namespace: mine", "") + object("Service", "name: b, namespace: other", "")
	fromUpstream := func(name, namespace string) string {
		return object("Service", fmt.Sprintf("name: %s, namespace: %s, annotations: {internal.kpt.dev/upstream-identifier: '|Service|%[2]s|%[1]s'}", name, namespace), "")
	}
	replacement := object("ApplyReplacements", "name: r", "replacements: [{source: {name: src, fieldPath: data.name}, targets: [{select: {kind: Widget}, fieldPaths: [spec.owner]}]}]")
	widgets := object("ConfigMap", "name: src", "data: {name: shop}") + object("Widget", "name: has", "spec: {owner: x}") + object("Widget", "name: lacks", "spec: {size: 1}")
	pod := object("Pod", "name: web", "spec:\n  priority: 1 # low\n  zones: [a, b]\n  containers:\n  - image: nginx:1.7\n    envFrom: [{configMapRef: {name: settings}}]")
	var fillers string
	for i := range batchSize {
		fillers += object("Secret", fmt.Sprint("name: filler-", i), "")
	}

	for _, c := range []struct {
		name, image, config, input string
		fails                      bool
		// want and lacks are parts of the output, with | between them.
		want, lacks string
	}{
		{name: "v0.3.4 moves the Namespace object's alone", image: "set-namespace:v0.3.4", config: data("namespace: new"),
			input: object("Namespace", "name: mine", "") + twoNamespaces + object("Service", "name: c", ""),
			want:  "{name: new}|name: a, namespace: new|name: b, namespace: other|{name: c}"},
		{name: "v0.3.4 does not choose", image: "set-namespace:v0.3.4", config: data("namespace: new"), input: twoNamespaces, fails: true, want: "must be in one namespace"},
		{name: "v0.4.1 has no matcher", image: "set-namespace:v0.4.1", config: data("namespace: new, namespaceMatcher: mine"), input: twoNamespaces, lacks: "namespace: other"},
		{name: "v0.4.1 makes no two objects one", image: "set-namespace:v0.4.1", config: data("namespace: new"),
			input: strings.Replace(twoNamespaces, "name: b", "name: a", 1), fails: true, want: "two of Service a"},
		{name: "upstream's namespaces are not merged", image: "set-namespace", config: data("namespace: new"),
			input: fromUpstream("a", "one") + fromUpstream("b", "two"), fails: true, want: "[one two]"},
		{name: "a matcher chooses among them", image: "set-namespace", config: data("namespace: new, namespaceMatcher: one"),
			input: fromUpstream("a", "one") + fromUpstream("b", "two"), want: "namespace: new|namespace: two"},
		{name: "v0.1.5 has further fields", image: "gcr.io/kpt-fn/set-labels:v0.1.5", input: widgets, want: "podLabels: {team: shop}",
			config: object("SetLabels", "name: l", "labels: {team: shop}\nadditionalLabelFields: [{kind: Widget, path: spec/podLabels, create: true}]")},
		{name: "labels as a list", image: "set-labels", config: object("SetLabels", "name: l", "labels: [a]"), input: pod, fails: true, want: "keys with strings"},
		{name: "no labels", image: "set-labels", config: object("SetLabels", "name: l", "labels: {}"), input: pod, lacks: "labels:"},
		{name: "v0.1.1 passes over a missing field", image: "apply-replacements:v0.1.1", config: replacement, input: widgets, want: "{owner: shop}|{size: 1}"},
		{name: "the newest does not", image: "apply-replacements", config: replacement, input: widgets, fails: true, want: "spec.owner"},

		{name: "a captured group", image: "search-replace", config: data("by-path: 'spec.**.image', by-value-regex: 'nginx:(.*)', put-value: 'httpd:${1}'"), input: pod, want: "image: httpd:1.7"},
		{name: "a group that is not there", image: "search-replace", config: data("by-value-regex: nginx, put-value: '${1}'"), input: pod, fails: true, want: "no group for ${1}"},
		{name: "a new field", image: "search-replace", config: data("by-path: spec.limits.count, put-value: '3'"), input: pod, want: "  limits:\n    count: 3\n"},
		{name: "a field keeps its comment", image: "search-replace", config: data("by-path: spec.priority, put-value: '3'"), input: pod, want: "priority: 3 # low"},
		{name: "another file", image: "search-replace", config: data("by-file-path: '**/other.yaml', by-value: web"), input: pod, want: "no matches"},
		{name: "a comment on a list", image: "search-replace", config: data("by-path: '*.zones', put-comment: mark"), input: pod, want: "zones: [a, b] # mark\n"},

		{name: "the longest setter first", image: "create-setters", config: data("name: nginx, short: ng, tag: '1.7', zones: '[b, a]'"), input: pod,
			want: "nginx:1.7 # kpt-set: ${name}:${tag}|zones: [a, b] # kpt-set: ${zones}|name: settings # kpt-set: setti${short}s\n"},
		{name: "no setter fits", image: "create-setters", config: data("name: absent"), input: pod, fails: true, want: "no field"},
		{name: "listed setters", image: "list-setters", input: object("Pod", "name: web", "image: nginx:1.7 # kpt-set: ${name}:${tag}\ncount: 2 # kpt-set: ${count}\nalias: nginx # kpt-set: ${name}"),
			want: "Name: count, Value: 2, Type: int, Count: 1|Name: name, Value: nginx, Type: str, Count: 2|Name: tag, Value: 1.7"},

		{name: "references follow a name", image: "ensure-name-substring", config: data("prepend: prod-"),
			input: pod + fillers + object("ConfigMap", "name: settings", "") + object("Secret", "name: prod-key", "") + object("Namespace", "name: shop", ""),
			want:  "{name: prod-web}|configMapRef: {name: prod-settings}|{name: prod-key}|{name: shop}|priority: 1 # low", lacks: "annotations"},
		{name: "a namesake is replaced", image: "upsert-resource", config: object("Pod", "name: web", "spec: {priority: 9}"), input: pod, want: "# in app.yaml|priority: 9", lacks: "nginx"},
		{name: "another is added", image: "upsert-resource", config: object("Pod", "name: db, annotations: {config.kubernetes.io/target-path: db.yaml}", ""), input: pod,
			want: "nginx|# in db.yaml", lacks: "target-path"},
		{name: "the package's context", image: "builtins/gen-pkg-context", input: pod + "-- Kptfile --\napiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata: {name: shop}\n",
			want: "# in package-context.yaml|name: kptfile.kpt.dev|data:\n  name: shop"},

		{name: "a script keeps comments", image: "starlark:v0.4.3", input: pod, want: "priority: 3 # low|zones: [a, b]|seen web", config: starlarkRun(`load("krmfn.star", "krmfn")
for item in ctx.resource_list["items"]:
  if krmfn.match_gvk(item, "v1", "Pod") and not krmfn.match_namespace(item, "other"):
    item["spec"]["priority"] = ctx.resource_list["functionConfig"]["params"]["count"]
    print("seen", item["metadata"]["name"])`)},
		{name: "a script makes an object", image: "starlark", input: pod, want: "# in configmap_made.yaml|text: YTogMQo=", config: starlarkRun(`load("encoding/yaml.star", "yaml")
load("encoding/base64.star", "base64")
made = yaml.loads("{apiVersion: v1, kind: ConfigMap, metadata: {name: made}}")
made["data"] = {"text": base64.encode(yaml.dumps({"a": 1}))}
ctx.resource_list["items"].append(made)`)},
		{name: "a script fails at its line", image: "starlark", input: pod, config: starlarkRun("x = 1\nfail('no good')"), fails: true, want: "script:2:5: fail: no good"},
		{name: "a script with a slip", image: "starlark", input: pod, config: starlarkRun("x = = 1"), fails: true, want: "script:1:"},
		{name: "a script that never ends", image: "starlark", input: pod, config: starlarkRun("while True:\n  pass"), fails: true, want: "time limit"},
		{name: "a script sees no variable of ours", image: "starlark", input: pod, config: starlarkRun("print(ctx.environment)"), want: `{"GIVEN": "yes"}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			host := Host{Env: []string{"GIVEN=yes"}}
			if c.want == "time limit" {
				host.Timeout = 100 * time.Millisecond
			}
			got, failed := apply(t, c.image, c.config, c.input, host)
			if failed != c.fails || strings.Contains(got, cmp.Or(c.lacks, "\x00")) {
				t.Errorf("failed: %v, want %v and no %q in:\n%s", failed, c.fails, c.lacks, got)
			}
			for want := range strings.SplitSeq(c.want, "|") {
				if !strings.Contains(got, want) {
					t.Errorf("want %q in:\n%s", want, got)
				}
			}
		})
	}
}

func TestAChartIsRenderedFromAMount(t *testing.T) {
	charts := testenv.Files(t, `-- shop/Chart.yaml --
{apiVersion: v2, name: shop, version: 1.0.0}
-- shop/values.yaml --
size: 1
-- shop/templates/all.yaml --
`+object("ConfigMap", "name: '{{ .Release.Name }}'", "data: {size: 's{{ .Values.size }}'}")+object("Pod", "name: check, annotations: {helm.sh/hook: test}", "")+`-- large.yaml --
size: 5
`)
	host := Host{Mounts: map[string]string{"/tmp/charts": charts.Path}}
	got, failed := apply(t, "render-helm-chart", data("name: shop, releaseName: mine, valuesFile: /tmp/charts/large.yaml"), "", host)
	if failed || !strings.Contains(got, "# in configmap_mine.yaml") || !strings.Contains(got, "size: s5") || !strings.Contains(got, "name: check") {
		t.Errorf("got:\n%s", got)
	}
	for config, want := range map[string]string{
		"name: shop, valuesFile: /etc/passwd":          "no mount has",
		"name: other, repo: 'https://charts.invalid/'": "pass --network",
	} {
		if got, failed := apply(t, "render-helm-chart", data(config), "", host); !failed || !strings.Contains(got, want) {
			t.Errorf("with %s, want %q in:\n%s", config, want, got)
		}
	}
}

func TestWhatOnlyTheImageCanDoIsDeclined(t *testing.T) {
	for _, c := range []struct{ image, config, whyNot string }{
		{"set-namespace:v0.2.0", data("namespace: a"), "behave as v0.2.0"},
		{"set-labels:v9", data("a: b"), "behave as v9"},
		{"set-labels:v0.2.1", object("SetLabels", "name: l", "additionalLabelFields: []"), "the field additionalLabelFields"},
		{"starlark", starlarkRun(`load("http.star", "http")`), "the module http.star"},
		{"kubeconform", data("schema_location: /schemas"), "schemas from elsewhere"},
		{"render-helm-chart", data("name: a, nameTemplate: b"), "nameTemplate"},
		{"set-labels@sha256:" + strings.Repeat("0", 64), data("a: b"), ""},
		{"example.com/set-labels", data("a: b"), ""},
	} {
		if function, whyNot := Find(c.image, parse(t, c.config), Host{}); function != nil || !strings.Contains(whyNot, c.whyNot) {
			t.Errorf("%s: built in: %v, reason %q, want %q", c.image, function != nil, whyNot, c.whyNot)
		}
	}
}
