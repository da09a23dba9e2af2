package recipe

import (
	"io"
	"maps"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway-dev/slipway/internal/makefile"
)

// A script that is longer is not read, and a value that is longer is unknown: variables that
// repeat each other would otherwise grow without end.
const (
	maxScript = 64 << 10
	maxValue  = 16 << 10
	// maxExpansion is the most that the variables of one script may add up to.
	maxExpansion = 1 << 20
)

// Calls returns the words of each simple command in a script. A subshell's are between "(" and ")".
func Calls(script string) [][]string { return Release{}.calls(script, nil) }

// calls is Calls with the variables of env, and with the release as the answer to what the script asks git.
func (r Release) calls(script string, env map[string]string) (calls [][]string) {
	if len(script) > maxScript {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	env = maps.Collect(maps.All(env))
	expanded := 0
	config := &expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			value := env[name]
			if expanded += len(value); len(value) > maxValue || expanded > maxExpansion && value != "" {
				return makefile.Unknown
			}
			return value
		}),
		CmdSubst: func(out io.Writer, command *syntax.CmdSubst) error {
			var text strings.Builder
			for _, statement := range command.Stmts {
				_ = syntax.NewPrinter().Print(&text, statement)
			}
			_, err := io.WriteString(out, r.shell(text.String()))
			return err
		},
	}
	assign := func(assignments []*syntax.Assign) {
		for _, a := range assignments {
			if a.Name != nil && a.Value != nil {
				env[a.Name.Value], _ = expand.Literal(config, a.Value)
			}
		}
	}
	var visit func(syntax.Node) bool
	visit = func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Subshell:
			calls = append(calls, []string{"("})
			for _, statement := range node.Stmts {
				syntax.Walk(statement, visit)
			}
			calls = append(calls, []string{")"})
			return false
		case *syntax.DeclClause:
			assign(node.Args)
			return false
		case *syntax.CallExpr:
			if len(node.Args) == 0 {
				assign(node.Assigns)
			} else if !hasProcessSubstitution(node) {
				if words, err := expand.Fields(config, node.Args...); err == nil && len(words) > 0 {
					calls = append(calls, words)
				}
			}
			return false
		}
		return true
	}
	syntax.Walk(file, visit)
	return calls
}

func hasProcessSubstitution(node syntax.Node) (found bool) {
	syntax.Walk(node, func(node syntax.Node) bool {
		_, is := node.(*syntax.ProcSubst)
		found = found || is
		return !found
	})
	return found
}
