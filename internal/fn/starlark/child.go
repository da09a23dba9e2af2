package starlark

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/slipway-dev/slipway/internal/fn/script/limits"
)

const childName = "slipway-starlark"

// The child does its work here and not in main, so that any program that can call Run can be its child.
func init() {
	if len(os.Args) == 1 && os.Args[0] == childName {
		if childMain() != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
}

func childMain() error {
	var j job
	if err := gob.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return err
	}
	limits.Confine(limits.DefaultMemory)
	var printed printout
	done := make(chan outcome, 2)
	go func() { done <- outcome{Excess: limits.Watch(j.Timeout, limits.DefaultMemory, new(atomic.Bool))} }()
	go func() {
		output, err := j.execute(&starlark.Thread{Name: j.Name, Load: load, Print: printed.add})
		done <- outcome{Output: output, Failure: describe(err)}
	}()
	result := <-done
	printed.mu.Lock() // for good, since the script may still be running
	result.Printed = printed.text
	return gob.NewEncoder(os.Stdout).Encode(result)
}

// printout keeps the end of what a script prints.
type printout struct {
	mu   sync.Mutex
	text []byte
}

func (p *printout) add(_ *starlark.Thread, line string) {
	const most = 64 << 10
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text = fmt.Appendln(p.text, line)
	p.text = p.text[max(len(p.text)-most, 0):]
}

func (j job) execute(thread *starlark.Thread) ([]byte, error) {
	list, err := fromYAML(thread, string(j.Input))
	if err != nil {
		return nil, err
	}
	environment := starlark.NewDict(len(j.Env))
	for _, variable := range j.Env {
		name, value, _ := strings.Cut(variable, "=")
		if err := environment.SetKey(starlark.String(name), starlark.String(value)); err != nil {
			return nil, err
		}
	}
	context := starlarkstruct.FromStringDict(starlarkstruct.Default, starlark.StringDict{"resource_list": list, "environment": environment})
	if _, err := starlark.ExecFileOptions(dialect, thread, j.Name, j.Source, starlark.StringDict{"ctx": context}); err != nil {
		return nil, err
	}
	items, err := toJSON(thread, lookup(list, "items"))
	if err != nil {
		return nil, fmt.Errorf("the script has left a value in the items that YAML cannot hold: %w", err)
	}
	return fmt.Appendf(nil, `{"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": %s}`, items), nil
}

// describe puts the script's own line before an error that arose as it ran.
func describe(err error) string {
	if err == nil {
		return ""
	}
	if failure, ok := errors.AsType[*starlark.EvalError](err); ok {
		for _, frame := range slices.Backward(failure.CallStack) {
			if frame.Pos.Line > 0 {
				return fmt.Sprintf("%s: %s", frame.Pos, failure.Msg)
			}
		}
	}
	return err.Error()
}
