package explain

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite docs/rules.md")

const introduction = "<!-- Generated from internal/finding/explain/rules.yaml by go generate. -->\n# Rules\n\n" +
	"Every finding names its rule in brackets, and `slipway explain RULE` prints its section of this page. The names are stable.\n" + `
- An **error** means that users of the release would be hurt, or that the input cannot be used. It comes with evidence and a fix.
- A **warning** is advice, a fault of an earlier release, or the reason why a rehearsal is incomplete.
- An **info** line says what slipway assumed, dropped or simulated, or is a finding that you have [accepted](rehearse.md#the-gate).
`

func TestThePageIsCurrent(t *testing.T) {
	const page = "../../../docs/rules.md"
	var want strings.Builder
	want.WriteString(introduction)
	for _, g := range Groups() {
		fmt.Fprintf(&want, "\n## %s\n", g.Title)
		for _, e := range g.Rules {
			fmt.Fprintf(&want, "\n### `%s`\n\n%s", e.Rule, e.Markdown())
		}
	}
	testenv.Generated(t, *update, page, []byte(want.String()))
}

func TestEveryRuleIsExplained(t *testing.T) {
	text, err := os.ReadFile("../rules.go")
	testenv.Must(t, err)
	rules := regexp.MustCompile(`Rule = "(.+)"`).FindAllStringSubmatch(string(text), -1)
	for _, rule := range rules {
		if e, _ := Rule(rule[1]); e.Summary == "" || e.Cause == "" || e.Example == "" || e.Cure == "" {
			t.Errorf("%s is not explained in full: %+v", rule[1], e)
		}
	}
	entries := 0
	for _, g := range Groups() {
		entries += len(g.Rules)
	}
	if entries != len(rules) {
		t.Errorf("%d entries for %d rules", entries, len(rules))
	}
}
