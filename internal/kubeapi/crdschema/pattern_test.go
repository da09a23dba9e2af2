package crdschema_test

import (
	"regexp"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

func tightens(old, next string) bool {
	node := func(pattern string) crdschema.Node {
		return crdschema.Node{Schema: &crdschema.Schema{Type: "string", Pattern: pattern}}
	}
	return len(crdschema.Compare(node(old), node(next))) > 0
}

func TestAWiderPatternIsNoTightening(t *testing.T) {
	for _, c := range []struct{ narrow, wide string }{
		{`^[a-z]+$`, `^[a-z0-9-]+$`},
		{`^\d+(s|m)$`, `^(\d+(ms|s|m|h))+$`},
		{`^https://`, `^https?://`},
		{`^abc$`, `b`},
		{`^on$`, `(?i)^on$`},
		{`^\w[\w.-]{0,63}$`, `^\w[\w.-]{0,127}$`},
		{`^.*$`, ``},
	} {
		if tightens(c.narrow, c.wide) {
			t.Errorf("from %s to %s is taken for a tightening", c.narrow, c.wide)
		}
		if !tightens(c.wide, c.narrow) {
			t.Errorf("from %s to %s is not taken for a tightening", c.wide, c.narrow)
		}
	}
}

func drawPattern(t *rapid.T, depth int) string {
	if depth == 0 {
		return rapid.SampledFrom([]string{"a", "b", "[ab]", "[^a]", ".", "^", "$", `\b`, "(?i:a)"}).Draw(t, "atom")
	}
	first := drawPattern(t, depth-1)
	switch operator := rapid.SampledFrom([]string{"", "|", "*", "+", "?"}).Draw(t, "operator"); operator {
	case "", "|":
		return "(" + first + operator + drawPattern(t, depth-1) + ")"
	default:
		return "(" + first + ")" + operator
	}
}

func TestPatternsAreComparedAsRegexpMatches(t *testing.T) {
	texts := []string{""}
	for i := 0; len(texts[i]) < 4; i++ {
		for _, letter := range "abA \n" {
			texts = append(texts, texts[i]+string(letter))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		old, next := "^"+drawPattern(t, 2)+"$", "^"+drawPattern(t, 2)+"$"
		if tightens(old, old+"|"+next) {
			t.Fatalf("adding the alternative %s to %s is taken for a tightening", next, old)
		}
		if tightens(old, next) {
			return
		}
		before, after := regexp.MustCompile(old), regexp.MustCompile(next)
		for _, text := range texts {
			if before.MatchString(text) && !after.MatchString(text) {
				t.Fatalf("%q matches %s and not %s", text, old, next)
			}
		}
	})
}
