package makefile

import "strings"

type expansion struct {
	*Makefile
	local map[string]string
	steps int
}

func (e *expansion) expand(text string, depth int) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found || after == "" {
			return out.String()
		}
		if e.steps++; depth > maxDepth || e.steps > maxSteps {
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
		default: // $@ and its kin
			out.WriteString(Unknown)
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
	if strings.ContainsAny(name, " :") || strings.Contains(name, Unknown) {
		return Unknown
	}
	if value, ok := e.overrides[name]; ok {
		return value
	}
	for _, variables := range []map[string]string{e.local, e.variables} {
		if value, ok := variables[name]; ok {
			return e.expand(value, depth+1)
		}
	}
	return map[string]string{"MAKE": "make", "CURDIR": ".", "PWD": "."}[name]
}
