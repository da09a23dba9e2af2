package recipe

import (
	"io"
	"maps"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway-dev/slipway/internal/project/makefile"
)

// A script that is longer is not read, and a value that is longer is unknown: variables that
// repeat each other would otherwise grow without end.
const (
	maxScript = 64 << 10
	maxValue  = 16 << 10
	// maxExpansion is the most that the variables of one script may add up to.
	maxExpansion = 1 << 20
)

// call is one simple command of a script.
type call struct {
	words []string
	// exported are the variables that the script has put into its environment.
	exported map[string]string
}

// Calls returns the words of each simple command in a script. A subshell's are between "(" and ")".
func Calls(script string) (all [][]string) {
	for _, c := range (Release{}).calls(script, nil, nil) {
		all = append(all, c.words)
	}
	return all
}

// calls is Calls with variables and positional parameters, and with the release as the answer to what the script asks git.
func (r Release) calls(script string, variables map[string]string, parameters []string) (calls []call) {
	if len(script) > maxScript {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	env := &shellEnvironment{variables: maps.Collect(maps.All(variables)), parameters: parameters}
	config := &expand.Config{
		Env: env,
		CmdSubst: func(out io.Writer, command *syntax.CmdSubst) error {
			var text strings.Builder
			for _, statement := range command.Stmts {
				_ = syntax.NewPrinter().Print(&text, statement)
			}
			_, err := io.WriteString(out, r.shell(text.String()))
			return err
		},
	}
	assign := func(to map[string]string, assignments []*syntax.Assign) {
		for _, a := range assignments {
			if a.Name != nil && a.Value != nil {
				to[a.Name.Value], _ = expand.Literal(config, a.Value)
			}
		}
	}
	var exported []string
	var visit func(syntax.Node) bool
	visit = func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Subshell:
			calls = append(calls, call{words: []string{"("}})
			for _, statement := range node.Stmts {
				syntax.Walk(statement, visit)
			}
			calls = append(calls, call{words: []string{")"}})
			return false
		case *syntax.DeclClause:
			assign(env.variables, node.Args)
			for _, a := range node.Args {
				if a.Name != nil && node.Variant.Value == "export" {
					exported = append(exported, a.Name.Value)
				}
			}
			return false
		case *syntax.CallExpr:
			if len(node.Args) == 0 {
				assign(env.variables, node.Assigns)
				return false
			}
			if hasProcessSubstitution(node) {
				return false
			}
			words, err := expand.Fields(config, node.Args...)
			if err != nil || len(words) == 0 {
				return false
			}
			c := call{words: words, exported: map[string]string{}}
			for _, name := range exported {
				c.exported[name] = env.variables[name]
			}
			assign(c.exported, node.Assigns)
			calls = append(calls, c)
			return false
		}
		return true
	}
	syntax.Walk(file, visit)
	return calls
}

// shellEnvironment answers for a script's variables, within the limits on their size.
type shellEnvironment struct {
	variables  map[string]string
	parameters []string
	expanded   int
}

func (e *shellEnvironment) Get(name string) expand.Variable {
	if name == "@" || name == "*" {
		return expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, e.parameters...)}
	}
	value := e.variables[name]
	if n, err := strconv.Atoi(name); err == nil && n > 0 && n <= len(e.parameters) {
		value = e.parameters[n-1]
	}
	if value == "" {
		return expand.Variable{}
	}
	e.expanded += len(value)
	if len(value) > maxValue || e.expanded > maxExpansion {
		value = makefile.Unknown
	}
	return expand.Variable{Set: true, Exported: true, Kind: expand.String, Str: value}
}

func (e *shellEnvironment) Each(func(string, expand.Variable) bool) {}

func hasProcessSubstitution(node syntax.Node) (found bool) {
	syntax.Walk(node, func(node syntax.Node) bool {
		_, is := node.(*syntax.ProcSubst)
		found = found || is
		return !found
	})
	return found
}
