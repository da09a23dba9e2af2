package dockerfile

import (
	"maps"
	"slices"

	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// maxExpansion bounds what the variables of one word add up to. Variables that repeat each other would otherwise grow without end.
const maxExpansion = 16 << 10

// Expand takes the quotes off a word of the instruction and fills in its variables, as Docker does.
// It reports false for a word that Docker would refuse, or that grows too long.
func (in Instruction) Expand(word string, variables map[string]string) (string, bool) {
	env := &environment{variables: variables}
	value, _, err := shell.NewLex(in.escape).ProcessWord(word, env)
	return value, err == nil && env.spent <= maxExpansion
}

type environment struct {
	variables map[string]string
	spent     int
}

func (e *environment) Get(name string) (string, bool) {
	value, set := e.variables[name]
	e.spent += len(value)
	if e.spent > maxExpansion {
		return "", set
	}
	return value, set
}

func (e *environment) Keys() []string { return slices.Collect(maps.Keys(e.variables)) }

// Labels returns the labels that a Dockerfile sets, but for those that depend on a build's arguments.
func Labels(instructions []Instruction) map[string]string {
	labels := map[string]string{}
	for _, in := range instructions {
		if in.Verb != "LABEL" {
			continue
		}
		lexer := shell.NewLex(in.escape)
		for _, pair := range in.Pairs() {
			name, _ := in.Expand(pair.Name, nil)
			value, unset, err := lexer.ProcessWord(pair.Value, &environment{})
			if err == nil && len(unset) == 0 {
				labels[name] = value
			}
		}
	}
	return labels
}
