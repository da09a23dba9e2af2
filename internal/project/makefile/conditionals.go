package makefile

import (
	"regexp"
	"slices"
	"strings"
)

// branch is the state of one open conditional.
type branch int

const (
	taken   branch = iota
	pending        // a later else may still be taken
	done
)

// conditionals are those that are open, outermost first.
type conditionals []branch

func (c *conditionals) active() bool { return len(*c) == 0 || (*c)[len(*c)-1] == taken }

// follow reports whether a line is a conditional directive, and acts on it.
func (c *conditionals) follow(m *Makefile, word, rest string) bool {
	test := func(word, rest string) branch {
		if word == "" || m.holds(word, rest) {
			return taken
		}
		return pending
	}
	switch last := len(*c) - 1; {
	case slices.Contains([]string{"ifeq", "ifneq", "ifdef", "ifndef"}, word):
		state := done
		if c.active() {
			state = test(word, rest)
		}
		*c = append(*c, state)
	case last < 0:
		return false
	case word == "else" && (*c)[last] == pending:
		(*c)[last] = test(cutWord(rest))
	case word == "else":
		(*c)[last] = done
	case word == "endif":
		*c = (*c)[:last]
	default:
		return false
	}
	return true
}

func (m *Makefile) holds(directive, argument string) bool {
	if strings.HasSuffix(directive, "def") {
		return (m.Variable(argument) != "") == (directive == "ifdef")
	}
	left, right, ok := sides(argument)
	equal := ok && strings.TrimSpace(m.Expand(left)) == strings.TrimSpace(m.Expand(right))
	return equal == (directive == "ifeq")
}

var quotedSides = regexp.MustCompile(`^["'](.*)["']\s+["'](.*)["']$`)

// sides splits (a,b) or "a" "b".
func sides(argument string) (left, right string, ok bool) {
	if m := quotedSides.FindStringSubmatch(argument); m != nil {
		return m[1], m[2], true
	}
	open := 0
	for i, c := range argument {
		switch {
		case c == '(':
			open++
		case c == ')':
			open--
		case c == ',' && open == 1:
			return argument[1:i], strings.TrimSuffix(argument[i+1:], ")"), true
		}
	}
	return "", "", false
}
