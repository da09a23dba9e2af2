package plan

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/project"
)

// assertionCost is the API server's limit on one CEL rule.
const assertionCost = 1_000_000

// Assertion is one of slipway.yaml's, ready to evaluate.
type Assertion struct {
	project.Assertion
	At finding.Position
	// Program is nil for a command.
	Program     cel.Program
	UsesOldSelf bool
}

// RunsAt reports whether the assertion is meant for some time.
func (a Assertion) RunsAt(when project.When) bool {
	switch {
	case a.When != "":
		return a.When == when
	case a.UsesOldSelf:
		return when == project.AfterUpgrade
	}
	return when != project.BeforeUpgrade
}

func (a Assertion) String() string { return a.CEL + strings.Join(a.Command, " ") }

// ReadAssertions compiles the new release's. If they will run, a command among them has to be allowed.
func (p *Plan) ReadAssertions(ctx context.Context, willRun bool) (all []Assertion, err error) {
	config := p.Newest().Project.Config
	for i, declared := range config.Assertions {
		a := Assertion{Assertion: declared, At: config.Source.At("assertions", strconv.Itoa(i))}
		if a.CEL != "" {
			at := config.Source.At("assertions", strconv.Itoa(i), "cel")
			if a.Program, a.UsesOldSelf, err = compileCEL(a.CEL); err != nil {
				return nil, finding.Reject(finding.Config, at, err.Error(),
					"write a CEL expression about self that is true or false, such as self.status.readyReplicas > 0")
			}
			if a.UsesOldSelf && !a.RunsAt(project.AfterUpgrade) {
				return nil, finding.Reject(finding.Config, at, "there is no oldSelf when: "+string(a.When), "write when: after-upgrade, or leave it out")
			}
		} else if willRun && !pipeline.AllowsExec(ctx) {
			return nil, finding.Reject(finding.Config, a.At, "this assertion runs "+a.Command[0]+", which has not been allowed", "pass --allow-exec if you trust it")
		}
		all = append(all, a)
	}
	return all, nil
}

func compileCEL(expression string) (program cel.Program, usesOldSelf bool, err error) {
	env, err := cel.NewEnv(cel.Variable("self", cel.DynType), cel.Variable("oldSelf", cel.DynType), ext.Strings(), cel.OptionalTypes())
	if err != nil {
		return nil, false, err
	}
	tree, issues := env.Compile(expression)
	if issues.Err() != nil {
		return nil, false, fmt.Errorf("the expression does not compile: %s", issues.Errors()[0].Message)
	}
	if t := tree.OutputType(); t != cel.BoolType && t != cel.DynType {
		return nil, false, fmt.Errorf("the expression is of type %s", t)
	}
	for _, reference := range tree.NativeRep().ReferenceMap() {
		usesOldSelf = usesOldSelf || reference.Name == "oldSelf"
	}
	program, err = env.Program(tree, cel.CostLimit(assertionCost))
	return program, usesOldSelf, err
}
