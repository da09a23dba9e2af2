package engine

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"
)

// HostName is the name of a program's parameter.
const HostName = "__host"

// markPositions changes a tree so that goja knows the two places that it otherwise forgets: a loop
// that names nothing, such as while (true) {}, and the throw of a value that is not an Error.
func markPositions(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface:
		markPositions(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			markPositions(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			markPositions(v.Field(i))
		}
	case reflect.Pointer:
		if v.IsNil() {
			return
		}
		switch v.Interface().(type) {
		case *ast.Identifier, *ast.VariableDeclaration, *file.File: // a declaration repeats what is in the body
		default:
			markPositions(v.Elem())
			mark(v.Interface())
		}
	}
}

func mark(node any) {
	host := func(at file.Idx) *ast.Identifier { return &ast.Identifier{Name: HostName, Idx: at} }
	marked := func(body ast.Statement, at file.Idx) ast.Statement {
		return &ast.BlockStatement{LeftBrace: at, List: []ast.Statement{&ast.ExpressionStatement{Expression: host(at)}, body}, RightBrace: at}
	}
	switch n := node.(type) {
	case *ast.ForStatement:
		n.Body = marked(n.Body, n.For)
	case *ast.WhileStatement:
		n.Body = marked(n.Body, n.Test.Idx0())
	case *ast.DoWhileStatement:
		n.Body = marked(n.Body, n.Test.Idx0())
	case *ast.ThrowStatement:
		callee := &ast.DotExpression{Left: host(n.Throw), Identifier: ast.Identifier{Name: "throwing", Idx: n.Throw}}
		n.Argument = &ast.CallExpression{Callee: callee, LeftParenthesis: n.Throw, ArgumentList: []ast.Expression{n.Argument}, RightParenthesis: n.Throw}
	}
}

// throw is the last value that a script threw, and where it did so first.
type throw struct {
	value goja.Value
	calls []goja.StackFrame
}

func (h *host) throwing(call goja.FunctionCall) goja.Value {
	if value := call.Argument(0); !h.lastThrow.is(value) {
		h.lastThrow = throw{value, h.vm.CaptureCallStack(2*maxFrames, nil)}
	}
	return call.Argument(0)
}

func (t throw) is(value goja.Value) bool { return t.value != nil && t.value.SameAs(value) }

// stackOf returns the stack at which a value was thrown, or "".
func (t throw) stackOf(value goja.Value) string {
	var stack strings.Builder
	for i := 0; i < len(t.calls) && t.is(value); i++ {
		fmt.Fprintln(&stack, t.calls[i].Position())
	}
	return stack.String()
}
