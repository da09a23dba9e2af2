package olmv1_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/sim/olmv1"
)

func upgrade(t interface{ Fatal(...any) }, old, next string) []finding.Finding {
	return olmv1.Upgrade(parse(t, files{"manifests/crd.yaml": old}), parse(t, files{"manifests/crd.yaml": next}))
}

func TestUpgradeOfAField(t *testing.T) {
	for _, c := range []struct{ old, next, want string }{
		{"{description: a}", "{description: b}", ""},
		{"{}", "{properties: {a: {type: string, default: x, required: [b]}}}", ""},
		{"{properties: {a: {properties: {b: {type: string}}}}}", "{}", "spec.a (v1) is removed"},
		{"{properties: {a: {}, ab: {}}}", "{}", "spec.a (v1) is removed, and 1 more like it"},
		{"{items: {type: string}}", "{items: {type: integer}}", `spec[] (v1) changes its type from "string" to "integer"`},
		{"{required: [a, b]}", "{required: [b]}", ""},
		{"{required: [a]}", "{required: [b, a]}", "spec (v1) now requires b"},
		{"{}", "{default: 1}", "gains default: 1"},
		{"{default: 1}", "{}", "loses default: 1"},
		{"{default: {a: 1, b: 2}}", "{default: {b: 2, a: 1}}", ""},
		{"{enum: [a]}", "{enum: [b, a]}", ""},
		{"{enum: [a, b]}", "{enum: [a]}", `no longer allows "b"`},
		{"{}", "{enum: [a]}", `gains enum: ["a"]`},
		{"{enum: [a]}", "{}", `loses enum: ["a"]`},
		{"{minimum: 10, maxLength: 9, minItems: 1, maxProperties: 1}", "{minimum: 9, maxLength: 10}", ""},
		{"{minimum: 1}", "{minimum: 1.5}", "from 1 to 1.5"},
		{"{maxItems: 10}", "{maxItems: 9}", "from 10 to 9"},
		{"{}", "{minLength: 0}", "gains minLength: 0"},
		{"{pattern: a}", "{}", `loses pattern: "a"`},
		{"{}", "{nullable: true}", "gains nullable: true"},
		{"{format: int32}", "{format: int64}", `from "int32" to "int64"`},
		{"{}", "{x-kubernetes-list-type: atomic}", `gains x-kubernetes-list-type: "atomic"`},
		{"{x-kubernetes-validations: [{rule: a}]}", "{}", `loses x-kubernetes-validations: [{"rule":"a"}]`},
		{"{additionalProperties: {description: a}}", "{additionalProperties: {description: b}}", `to {"description":"b"}`},
	} {
		t.Run(c.old+" to "+c.next, func(t *testing.T) {
			var want []string
			if c.want != "" {
				want = []string{"crd.yaml:11 " + c.want}
			}
			expect(t, upgrade(t, crd(stored("v1", c.old)), crd(stored("v1", c.next))), want...)
		})
	}
}

func TestChangesToOneCRDAreOneFinding(t *testing.T) {
	old := crd(stored("v1", "{properties: {a: {}, b: {}, c: {maximum: 5}}}"))
	next := crd(stored("v1", "{properties: {a: {default: 1}, c: {maximum: 4}}}"))
	got := upgrade(t, old, next)
	expect(t, got, "crd.yaml:11 spec.a (v1) gains default: 1, and 2 more that it refuses")
	if want := "spec.b (v1) is removed\nspec.c (v1) changes its maximum from 5 to 4"; got[0].Evidence != want {
		t.Errorf("the evidence is %q, want %q", got[0].Evidence, want)
	}
	for _, step := range []string{"leave default as it was", "keep the field", "leave maximum as it was"} {
		if !strings.Contains(got[0].Fix, step) {
			t.Errorf("the fix %q lacks %q", got[0].Fix, step)
		}
	}
}

func TestUpgradeOfVersions(t *testing.T) {
	const none, one, two = "{}", "{properties: {a: {type: string}}}", "{properties: {a: {type: string}, b: {type: string}}}"
	for name, c := range map[string]struct{ old, next, want string }{
		"scope":                   {crd(stored("v1", one)), strings.Replace(crd(stored("v1", one)), "Namespaced", "Cluster", 1), "crd.yaml:6 from Namespaced to Cluster"},
		"stored version goes":     {crd(stored("v1", one)), crd(stored("v2", one)), "crd.yaml:7 the stored version v1 is removed"},
		"other version goes":      {crd(served("v1", one), stored("v2", one)), crd(stored("v2", one)), ""},
		"wider version":           {crd(stored("v1beta1", one)), crd(stored("v1", two), served("v1beta1", one)), ""},
		"narrower version":        {crd(stored("v1beta1", two)), crd(served("v1beta1", two), stored("v1", one)), "crd.yaml:15 spec.b (from v1beta1 to v1) is removed"},
		"narrower before":         {crd(served("v1", two), stored("v2", one)), crd(served("v1", two), stored("v2", one)), ""},
		"less narrow than before": {crd(served("v1", "{properties: {a: {type: string, pattern: a}}}"), stored("v2", none)), crd(served("v1", one), stored("v2", none)), `crd.yaml:11 spec.a (v1) loses pattern: "a"`},
		"only the older grows":    {crd(served("v1", one), stored("v2", none)), crd(served("v1", two), stored("v2", none)), "crd.yaml:15 spec.b (from v1 to v2) is removed"},
		"narrower, not served":    {crd(stored("v1", two)), crd(strings.Replace(served("v1", two), "served: true", "served: false", 1), stored("v2", one)), ""},
		"narrower, by a webhook":  {crd(stored("v1", two)), crd(served("v1", two), stored("v2", one)) + "  conversion: {strategy: Webhook}\n", ""},
		"schema goes":             {crd(stored("v1", one)), crd("  - name: v1\n"), "crd.yaml:8 the object (v1) is removed"},
		"another CRD":             {crd(stored("v1", two)), strings.Replace(crd(stored("v1", one)), "apps.", "dbs.", 1), ""},
	} {
		t.Run(name, func(t *testing.T) { expect(t, upgrade(t, c.old, c.next), lines(c.want)...) })
	}
	t.Run("narrower, by the CSV's webhook", func(t *testing.T) {
		expect(t, olmv1.Upgrade(parse(t, files{"manifests/crd.yaml": crd(stored("v1", two))}), parse(t, files{
			"manifests/crd.yaml": crd(served("v1", two), stored("v2", one)),
			"manifests/csv.yaml": csv + "  webhookdefinitions: [{type: ConversionWebhook, conversionCRDs: [apps.example.com]}]\n",
		})))
	})
}

type schema = apiextensionsv1.JSONSchemaProps

// drawPair returns a schema, and one that allows at least as much, in the ways that OLM v1 knows. wider says if it allows more.
func drawPair(t *rapid.T, depth int) (old, next schema, wider bool) {
	maybe := func(label string) bool { return rapid.Bool().Draw(t, label) }
	slack := int64(rapid.IntRange(0, 1).Draw(t, "slack"))
	switch kind := rapid.IntRange(0, min(3, depth+1)).Draw(t, "kind"); kind {
	case 0:
		n := rapid.Int64Range(1, 20).Draw(t, "bound")
		old, next = schema{Type: "string", MinLength: new(n), MaxLength: new(2 * n)}, schema{Type: "string", MinLength: new(n - slack), MaxLength: new(2*n + slack)}
		wider = slack > 0
	case 1:
		enum := []apiextensionsv1.JSON{{Raw: []byte("1")}, {Raw: []byte("2")}}
		old, next, wider = schema{Type: "integer", Enum: enum[:1]}, schema{Type: "integer", Enum: enum[:1+slack]}, slack > 0
	case 2:
		a, b, w := drawPair(t, depth-1)
		old, next = schema{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &a}}, schema{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &b}}
		wider = w
	default:
		old, next = schema{Type: "object", Properties: map[string]schema{}}, schema{Type: "object", Properties: map[string]schema{}}
		for i := range rapid.IntRange(1, 3).Draw(t, "fields") {
			name := fmt.Sprint("f", i)
			a, b, w := drawPair(t, depth-1)
			if next.Properties[name] = b; maybe("new") {
				wider = true
				continue
			}
			if old.Properties[name], wider = a, wider || w; maybe("was required") {
				old.Required, wider = append(old.Required, name), true
			}
		}
	}
	if maybe("reworded") {
		next.Description = "reworded"
	}
	return old, next, wider
}

func TestWideningIsAllowedAndItsReverseIsNot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b, wider := drawPair(t, 4)
		text := func(s schema) string {
			data, err := json.Marshal(s)
			if err != nil {
				t.Fatal(err)
			}
			return crd(stored("v1", string(data)))
		}
		if got := upgrade(t, text(a), text(b)); got != nil {
			t.Fatalf("refused a widening: %v", got)
		}
		if got := upgrade(t, text(b), text(a)); (got != nil) != wider {
			t.Fatalf("narrower: %t, but got %v", wider, got)
		}
	})
}
