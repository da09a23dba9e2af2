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

const (
	maxDepth = 16
	// maxSteps bounds one expansion, which variables that name each other twice would blow up.
	maxSteps = 10_000
)

// Makefile is the variables and rules of a Makefile and of the files that it includes.
type Makefile struct {
	dir       string
	overrides map[string]string
	shell     func(command string) string
	variables map[string]string
	rules     map[string]*rule
	read      map[string]bool
}

type rule struct {
	prerequisites string
	variables     map[string]string
	recipe        []string
}

// Load reads dir/Makefile; without one the result is empty. overrides act as on Make's command
// line, and shell, which may be nil, answers for $(shell ...).
func Load(dir string, overrides map[string]string, shell func(command string) string) *Makefile {
	m := &Makefile{
		dir: dir, overrides: overrides, shell: shell,
		variables: map[string]string{}, rules: map[string]*rule{}, read: map[string]bool{},
	}
	m.include(filepath.Join(dir, "Makefile"))
	return m
}

var (
	assignment   = regexp.MustCompile(`^(?:export\s+|override\s+)?([\w.-]+)\s*(\?=|::?=|\+=|!=|=)\s*(.*)$`)
	ruleHeader   = regexp.MustCompile(`^([^:=]+)::?\s*(.*)$`)
	comparison   = regexp.MustCompile(`^\((.*),(.*)\)$`)
	comment      = regexp.MustCompile(`(^|[^\\])#.*`)
	continuation = regexp.MustCompile(`\s*\\\n\s*`)
)

func (m *Makefile) include(path string) {
	if m.read[path] {
		return
	}
	m.read[path] = true
	text, _ := manifest.ReadText(path) // Make's own rules may generate an included file
	var current []*rule
	var conditions []bool
	defining := false
	for line := range strings.SplitSeq(continuation.ReplaceAllString(string(text), " "), "\n") {
		active := !slices.Contains(conditions, false)
		if strings.HasPrefix(line, "\t") && current != nil {
			for _, r := range current {
				if active && !defining {
					r.recipe = append(r.recipe, strings.TrimLeft(line, "\t @-+"))
				}
			}
			continue
		}
		line = strings.TrimSpace(comment.ReplaceAllString(line, "$1"))
		word, rest, _ := strings.Cut(line, " ")
		switch last := len(conditions) - 1; {
		case word == "define" || word == "endef":
			defining = word == "define"
		case defining || line == "":
		case word == "ifeq" || word == "ifneq" || word == "ifdef" || word == "ifndef":
			conditions = append(conditions, m.holds(word, strings.TrimSpace(rest)))
		case word == "else" && last >= 0:
			conditions[last] = !conditions[last]
		case word == "endif" && last >= 0:
			conditions = conditions[:last]
		case !active:
		case word == "include" || word == "-include":
			for pattern := range strings.FieldsSeq(m.Expand(rest)) {
				paths, _ := filepath.Glob(filepath.Join(m.dir, pattern))
				for _, p := range paths {
					m.include(p)
				}
			}
		case assign(m.variables, line):
			current = nil
		default:
			current = m.addRules(line)
		}
	}
}

func (m *Makefile) holds(directive, argument string) bool {
	if strings.HasSuffix(directive, "def") {
		return (m.Variable(argument) != "") == (directive == "ifdef")
	}
	sides := comparison.FindStringSubmatch(argument)
	equal := sides != nil && strings.TrimSpace(m.Expand(sides[1])) == strings.TrimSpace(m.Expand(sides[2]))
	return equal == (directive == "ifeq")
}

func assign(variables map[string]string, line string) bool {
	parts := assignment.FindStringSubmatch(line)
	if parts == nil {
		return false
	}
	name, value := parts[1], parts[3]
	before, set := variables[name]
	switch parts[2] {
	case "?=":
		if set {
			value = before
		}
	case "+=":
		value = strings.TrimSpace(before + " " + value)
	case "!=":
		value = "$(shell " + value + ")"
	default:
		if len(before) < 1<<12 { // X := $(X) more
			value = strings.NewReplacer("$("+name+")", before, "${"+name+"}", before).Replace(value)
		}
	}
	variables[name] = value
	return true
}

func (m *Makefile) addRules(line string) (rules []*rule) {
	header := ruleHeader.FindStringSubmatch(line)
	if header == nil {
		return nil
	}
	for target := range strings.FieldsSeq(m.Expand(header[1])) {
		r := m.rules[target]
		if r == nil {
			r = &rule{variables: map[string]string{}}
			m.rules[target] = r
		}
		if !assign(r.variables, header[2]) {
			r.prerequisites += " " + header[2]
		}
		rules = append(rules, r)
	}
	return rules
}

// Variable returns a variable's value, or "" if it is not set.
func (m *Makefile) Variable(name string) string {
	return strings.TrimSpace(m.Expand("$(" + name + ")"))
}

// Expand replaces the variables in text.
func (m *Makefile) Expand(text string) string { return (&expansion{Makefile: m}).expand(text, 0) }

// Commands returns the shell commands of a target, after those of its prerequisites.
func (m *Makefile) Commands(target string) []string { return m.commands(target, map[string]bool{}) }

func (m *Makefile) commands(target string, seen map[string]bool) (commands []string) {
	r := m.rules[target]
	if r == nil || seen[target] {
		return nil
	}
	seen[target] = true
	for prerequisite := range strings.FieldsSeq(m.Expand(r.prerequisites)) {
		commands = append(commands, m.commands(prerequisite, seen)...)
	}
	for _, line := range r.recipe {
		commands = append(commands, (&expansion{Makefile: m, local: r.variables}).expand(line, 0))
	}
	return commands
}
