package makefile

import "strings"

// Variables that name each other would expand without end, so work has a price: a byte for each
// byte of a value, and referenceCost for each reference. Past a limit, the result is Unknown.
const (
	maxDepth         = 16
	referenceCost    = 64
	maxExpansionCost = 1 << 20
	maxMakefileCost  = 32 << 20
)

type expansion struct {
	*Makefile
	// scopes are the variables of the targets being made, innermost first.
	scopes []map[string]variable
	cost   int
}

func (e *expansion) afford(cost int) bool {
	if e.cost > maxExpansionCost {
		return false
	}
	e.cost, e.spent = e.cost+cost, e.spent+cost
	return e.cost <= maxExpansionCost && e.spent <= maxMakefileCost
}

func (e *expansion) expand(text string, depth int) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found || after == "" {
			return out.String()
		}
		if depth > maxDepth || !e.afford(referenceCost) {
			return Unknown
		}
		switch after[0] {
		case '$':
			out.WriteByte('$')
			text = after[1:]
		case '(', '{':
			end := closing(after)
			if end < 0 {
				return out.String() + Unknown
			}
			out.WriteString(e.reference(e.expand(after[1:end], depth+1), depth))
			text = after[end+1:]
		default:
			out.WriteString(e.reference(after[:1], depth))
			text = after[1:]
		}
	}
}

// closing returns the index of the bracket that closes the one at the start of text.
func closing(text string) int {
	opener, closer, open := text[0], byte(')'), 0
	if opener == '{' {
		closer = '}'
	}
	for i := range len(text) {
		switch text[i] {
		case opener:
			open++
		case closer:
			if open--; open == 0 {
				return i
			}
		}
	}
	return -1
}

func (e *expansion) reference(name string, depth int) string {
	if command, ok := strings.CutPrefix(name, "shell "); ok && e.shell != nil {
		return e.shell(command)
	}
	if strings.ContainsAny(name, " :<^*?") || strings.Contains(name, Unknown) {
		return Unknown
	}
	if value, ok := e.overrides[name]; ok {
		return value
	}
	v, ok := e.lookup(name)
	switch {
	case !ok:
		return map[string]string{"MAKE": "make", "CURDIR": ".", "PWD": "."}[name]
	case v.runaway:
		e.cost = maxExpansionCost + 1
		return Unknown
	case !e.afford(len(v.text)):
		return Unknown
	case v.expanded:
		return v.text
	}
	return e.expand(v.text, depth+1)
}

func (e *expansion) lookup(name string) (variable, bool) {
	for _, scope := range e.scopes {
		if v, ok := scope[name]; ok {
			return v, true
		}
	}
	v, ok := e.variables[name]
	return v, ok
}
