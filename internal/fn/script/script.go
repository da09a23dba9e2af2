// Package script compiles and runs jk's scripts: JavaScript or TypeScript that makes configuration.
package script

import (
	"context"

	"github.com/slipway-dev/slipway/internal/fn/script/engine"
	"github.com/slipway-dev/slipway/internal/kubeapi/kubeschema"
)

type (
	// Program is a bundled script. This and the others are the engine's, so that most callers need only this package.
	Program = engine.Program
	// Options say how to run one.
	Options = engine.Options
	// Mount is a directory that it may read.
	Mount = engine.Mount
	// Verdict is its rejection of its input.
	Verdict = engine.Verdict
)

// Run runs a program in a child process. A script that throws, or passes a limit, gives a
// finding.Invalid. One that ends well but rejects its input gives a Verdict, which wraps one.
func Run(ctx context.Context, p Program, o Options) error {
	if o.Validate == nil {
		o.Validate = validate
	}
	return engine.Run(ctx, p, o)
}

func validate(object []byte) (problems []engine.Problem, known bool) {
	found, known := kubeschema.Validate(object)
	for _, p := range found {
		problems = append(problems, engine.Problem{Path: p.Path, Message: p.Message})
	}
	return problems, known
}
