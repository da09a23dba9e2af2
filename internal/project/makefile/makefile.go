// Package makefile reads the plain parts of a Makefile. It never runs anything.
package makefile

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// Unknown stands for text that only running Make would give.
const Unknown = "@UNKNOWN@"

// Makefile is the variables and rules of a Makefile and of the files that it includes.
type Makefile struct {
	dir       string
	overrides map[string]string
	shell     func(command string) string
	variables map[string]variable
	rules     map[string]*rule
	read      map[string]bool
	spent     int
}

type variable struct {
	text string
	// expanded is set when the text was expanded where it was assigned, as := does.
	expanded bool
	// runaway is set when that expansion passed its limit, as any that uses it would.
	runaway bool
}

type rule struct {
	prerequisites []string
	variables     map[string]variable
	recipe        []string
}

// Load reads the Makefile in dir; without one the result is empty. overrides act as on Make's
// command line, and shell, which may be nil, answers for $(shell ...).
func Load(dir string, overrides map[string]string, shell func(command string) string) *Makefile {
	m := &Makefile{
		dir: dir, overrides: overrides, shell: shell,
		variables: map[string]variable{}, rules: map[string]*rule{}, read: map[string]bool{},
	}
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if m.include(filepath.Join(dir, name)) {
			break
		}
	}
	return m
}

var (
	assignment   = regexp.MustCompile(`^(?:export\s+|override\s+)*([\w.-]+)\s*(\?=|::?=|\+=|!=|=)\s*(.*)$`)
	definition   = regexp.MustCompile(`^(?:export\s+|override\s+)*define\s+([\w.-]+)`)
	ruleHeader   = regexp.MustCompile(`^([^:=]+)::?\s*(.*)$`)
	comment      = regexp.MustCompile(`(^|[^\\])#.*`)
	continuation = regexp.MustCompile(`[ \t]*\\\n[ \t]*`)
	globSyntax   = regexp.MustCompile(`[*?[\\]`)
)

// include reads a file once, and reports whether it could. Make's own rules may generate one that is absent.
func (m *Makefile) include(path string) bool {
	if m.read[path] {
		return true
	}
	m.read[path] = true
	text, err := manifest.ReadText(path)
	var current []*rule
	var open conditionals
	defining := false
	for line := range strings.SplitSeq(continuation.ReplaceAllString(string(text), " "), "\n") {
		if strings.HasPrefix(line, "\t") && current != nil {
			if open.active() {
				addCommand(current, line)
			}
			continue
		}
		line = strings.ReplaceAll(strings.TrimSpace(comment.ReplaceAllString(line, "$1")), `\#`, "#")
		word, rest := cutWord(line)
		switch defined := definition.FindStringSubmatch(line); {
		case defining:
			defining = word != "endef"
		case defined != nil:
			if defining, current = true, nil; open.active() {
				m.variables[defined[1]] = variable{text: Unknown}
			}
		case line == "", open.follow(m, word, rest), !open.active():
		case word == "include" || word == "-include" || word == "sinclude":
			m.includeAll(rest)
			current = nil
		case m.assign(m.variables, line):
			current = nil
		default:
			current = m.addRules(line)
		}
	}
	return err == nil
}

func cutWord(line string) (word, rest string) {
	if i := strings.IndexAny(line, " \t"); i >= 0 {
		return line[:i], strings.TrimSpace(line[i:])
	}
	return line, ""
}

func (m *Makefile) includeAll(patterns string) {
	for pattern := range strings.FieldsSeq(m.Expand(patterns)) {
		paths, _ := filepath.Glob(filepath.Join(globSyntax.ReplaceAllString(m.dir, `\$0`), pattern))
		for _, path := range paths {
			m.include(path)
		}
	}
}

// assign reports whether a line is an assignment, and makes it in scope.
func (m *Makefile) assign(scope map[string]variable, line string) bool {
	parts := assignment.FindStringSubmatch(line)
	if parts == nil {
		return false
	}
	e := &expansion{Makefile: m, scopes: []map[string]variable{scope}}
	name, v := parts[1], variable{text: parts[3]}
	before, set := e.lookup(name)
	switch parts[2] {
	case "=":
	case "?=":
		if set {
			return true
		}
	case "+=":
		if v.expanded = before.expanded; v.expanded {
			v.text = e.expand(v.text, 0)
		}
		if !e.afford(len(before.text)) {
			before.text = Unknown
		}
		v.text = strings.TrimSpace(before.text + " " + v.text)
	case "!=":
		v = variable{text: e.reference("shell "+e.expand(v.text, 0), 0), expanded: true}
	default:
		v = variable{text: e.expand(v.text, 0), expanded: true}
	}
	v.runaway = e.cost > maxExpansionCost
	scope[name] = v
	return true
}

func (m *Makefile) addRules(line string) (rules []*rule) {
	header := ruleHeader.FindStringSubmatch(line)
	if header == nil {
		return nil
	}
	prerequisites, command, inline := strings.Cut(header[2], ";")
	for target := range strings.FieldsSeq(m.Expand(header[1])) {
		r := m.rules[target]
		if r == nil {
			r = &rule{variables: map[string]variable{"@": {text: target, expanded: true}}}
			m.rules[target] = r
		}
		if !m.assign(r.variables, header[2]) {
			r.prerequisites = append(r.prerequisites, strings.Fields(m.Expand(prerequisites))...)
			rules = append(rules, r)
		}
	}
	if inline {
		addCommand(rules, command)
	}
	return rules
}

func addCommand(rules []*rule, line string) {
	for _, r := range rules {
		r.recipe = append(r.recipe, strings.TrimLeft(line, "\t @-+"))
	}
}

// Variable returns a variable's value, or "" if it is not set.
func (m *Makefile) Variable(name string) string {
	return strings.TrimSpace(m.Expand("$(" + name + ")"))
}

// Expand replaces the variables in text.
func (m *Makefile) Expand(text string) string { return (&expansion{Makefile: m}).expand(text, 0) }

// Commands returns the shell commands of a target, after those of its prerequisites.
func (m *Makefile) Commands(target string) []string {
	return m.commands(target, nil, map[string]bool{})
}

func (m *Makefile) commands(target string, scopes []map[string]variable, seen map[string]bool) (commands []string) {
	r := m.rules[target]
	if r == nil || seen[target] || len(scopes) > maxDepth {
		return nil
	}
	seen[target] = true
	scopes = slices.Concat([]map[string]variable{r.variables}, scopes) // a target's variables hold for its prerequisites too
	for _, prerequisite := range r.prerequisites {
		commands = append(commands, m.commands(prerequisite, scopes, seen)...)
	}
	for _, line := range r.recipe {
		commands = append(commands, (&expansion{Makefile: m, scopes: scopes}).expand(line, 0))
	}
	return commands
}
