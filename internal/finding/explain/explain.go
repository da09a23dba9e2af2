// Package explain holds the cause, an example and the cure of each rule. docs/rules.md is generated from it.
package explain

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"
)

//go:generate go test -run TestThePageIsCurrent -update .
//go:embed rules.yaml
var source []byte

// Entry describes one rule. Its texts may hold Markdown's code spans.
type Entry struct {
	Rule    string `json:"rule"`
	Summary string `json:"summary"`
	// Cause also says when the finding is an error.
	Cause   string `json:"cause"`
	Example string `json:"example"`
	Cure    string `json:"cure"`
}

// Group is the rules about one subject.
type Group struct {
	Title string  `json:"title"`
	Rules []Entry `json:"rules"`
}

// Groups returns all the rules.
var Groups = sync.OnceValue(func() (all []Group) {
	if err := yaml.UnmarshalStrict(source, &all); err != nil {
		panic(err) // it is part of the program
	}
	return all
})

// Rule returns the entry with a name.
func Rule(name string) (Entry, bool) {
	for _, g := range Groups() {
		if i := slices.IndexFunc(g.Rules, func(e Entry) bool { return e.Rule == name }); i >= 0 {
			return g.Rules[i], true
		}
	}
	return Entry{}, false
}

// String is the entry for a terminal.
func (e Entry) String() string {
	return fmt.Sprintf("%s: %s\n\nCause\n%s\nExample\n%s\nCure\n%s", e.Rule, e.Summary, wrap(e.Cause), wrap(e.Example), wrap(e.Cure))
}

// Markdown is the entry as a section's body.
func (e Entry) Markdown() string {
	return fmt.Sprintf("%s. %s\n\n- **Example:** %s\n- **Cure:** %s\n", e.Summary, e.Cause, e.Example, e.Cure)
}

func wrap(text string) string {
	const width = 78
	lines := []string{" "}
	for word := range strings.FieldsSeq(text) {
		if len(lines[len(lines)-1])+len(word) >= width {
			lines = append(lines, " ")
		}
		lines[len(lines)-1] += " " + word
	}
	return strings.Join(lines, "\n") + "\n"
}
