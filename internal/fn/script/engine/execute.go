package engine

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/slipway-dev/slipway/internal/finding"
)

// maxCalls is about as deep as V8 lets calls nest.
const maxCalls = 10000

func failed(f finding.Finding) outcome { return outcome{Findings: []finding.Finding{f}} }

// execute runs the program, and every promise that it settles.
func (h *host) execute() (result outcome) {
	defer func() {
		// goja panics on some sizes that no machine has, and when it is stopped while an error is being read.
		switch r := recover().(type) {
		case nil:
		case error:
			result = failed(h.stopped(r))
		default:
			result = failed(h.stopped(fmt.Errorf("%v", r)))
		}
	}()
	// A comment that names a source map must not make the parser read that file.
	h.vm.SetParserOptions(parser.WithDisableSourceMaps)
	h.vm.SetMaxCallStackSize(maxCalls)
	unhandled, count := map[*goja.Promise]int{}, 0
	h.vm.SetPromiseRejectionTracker(func(p *goja.Promise, operation goja.PromiseRejectionOperation) {
		if count++; operation == goja.PromiseRejectionReject {
			unhandled[p] = count
		} else {
			delete(unhandled, p)
		}
	})
	main, err := h.start()
	if err != nil {
		return failed(h.stopped(err))
	}
	var first *goja.Promise
	for p, order := range unhandled {
		if first == nil || order < unhandled[first] {
			first = p
		}
	}
	switch {
	case first != nil:
		return failed(h.thrown(first.Result()))
	case main.State() == goja.PromiseStatePending || h.unfinished > 0:
		return failed(h.place(problem("the script awaits a promise that nothing settles", "resolve or reject every promise that it makes"), ""))
	}
	return outcome{Finished: true, Findings: h.verdict, Files: h.written}
}

func (h *host) start() (*goja.Promise, error) {
	tree, err := parser.ParseFile(nil, bundleName, h.Program.Code, 0, parser.WithDisableSourceMaps)
	if err != nil {
		return nil, err
	}
	markPositions(reflect.ValueOf(tree))
	compiled, err := goja.CompileAST(tree, true)
	if err != nil {
		return nil, err
	}
	value, err := h.vm.RunProgram(compiled)
	if err != nil {
		return nil, err
	}
	if call, ok := goja.AssertFunction(value); ok {
		if value, err = call(goja.Undefined(), h.install()); err != nil {
			return nil, err
		}
		if main, ok := value.Export().(*goja.Promise); ok {
			return main, nil
		}
	}
	return nil, errors.New("the program is not an async function")
}
