package engine

import (
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dop251/goja"
	"github.com/xeipuuv/gojsonschema"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// host is all that a script can reach. The built-in module std/internal/host.ts declares it.
// A script can call it without those modules, so every rule is kept here.
type host struct {
	job
	parent    *parent
	vm        *goja.Runtime
	stringify goja.Callable
	// waiting is set while the script waits for its standard input.
	waiting atomic.Bool

	roots    map[string]*os.Root
	written  map[string][]byte
	parents  map[string]bool // the directories above what is written
	schemas  map[string]*gojsonschema.Schema
	integers integers
	output   int64
	// refusals are the findings behind the errors that the host has thrown.
	refusals  map[*goja.Object]finding.Finding
	lastThrow throw
	verdict   []finding.Finding
	// unfinished counts the work that the built-in modules have begun, and must end.
	unfinished int
}

func newHost(j job, p *parent) *host {
	return &host{
		job: j, parent: p, vm: goja.New(), roots: map[string]*os.Root{}, written: map[string][]byte{}, parents: map[string]bool{},
		schemas: map[string]*gojsonschema.Schema{}, integers: newIntegers(), refusals: map[*goja.Object]finding.Finding{},
	}
}

// install sets the globals, and returns the host as a script sees it.
func (h *host) install() goja.Value {
	h.stringify, _ = goja.AssertFunction(h.vm.Get("JSON").ToObject(h.vm).Get("stringify"))
	console := h.vm.NewObject()
	for _, name := range []string{"log", "info", "warn", "error", "debug"} {
		_ = console.Set(name, h.log)
	}
	_ = h.vm.Set("console", console)
	_ = h.vm.Set("global", h.vm.NewObject())
	return h.vm.ToValue(map[string]any{
		"log":    h.log,
		"params": func() string { return string(h.integers.remember(h.Params)) },
		"inputs": func() []string { return slices.Clone(h.Inputs) },
		"readBytes": func(name, module string) goja.ArrayBuffer {
			return h.vm.NewArrayBuffer(slices.Clone(h.must(h.read(name, module))))
		},
		"readText": func(name, module string) string { return string(manifest.DecodeText(h.must(h.read(name, module)))) },
		"readValue": func(name, module string, f format) goja.Value {
			return h.parse(h.label(name, module), h.must(h.read(name, module)), f.forReading(name))
		},
		"readInput": h.readInput,
		"parse":     func(text string, f format) goja.Value { return h.parse("", []byte(text), f) },
		"unparse":   func(value string, f format) string { return string(h.must(unparse(h.integers.restore(value), f))) },
		"write": func(value, name string, f format, indent int, mode overwrite) {
			data := []byte(value)
			if f != formatRaw {
				data = h.must(encode(h.integers.restore(value), f.forWriting(name), min(max(indent, 0), 16)))
			}
			h.check(h.write(name, data, mode))
		},
		"printJSON":      func(value string) { h.check(h.write("", append(h.integers.restore(value), '\n'), overwriteAlways)) },
		"info":           func(name, module string) string { return string(h.must(h.info(name, module))) },
		"list":           func(name, module string) string { return string(h.must(h.list(name, module))) },
		"validate":       func(value, schema string) string { return string(h.must(h.validateWith(value, schema))) },
		"validateByFile": func(value, name, module string) string { return string(h.must(h.validateByFile(value, name, module))) },
		"validateObject": func(object string) string { return string(h.must(h.validateObject(object))) },
		"reject": func(file, message, fix string) {
			h.verdict = append(h.verdict, h.place(problem(message, fix).At(finding.Position{File: file}), ""))
		},
		"throwing": h.throwing,
		"working":  func(change int) { h.unfinished += change },
	})
}

// check throws an error at the script.
func (h *host) check(err error) {
	if err == nil {
		return
	}
	f := problem(err.Error(), uncaught)
	if findings := finding.From(err); findings != nil {
		f = findings[0]
	}
	message := f.Message
	if f.Position.File != "" {
		message = f.Position.String() + ": " + message
	}
	thrown, err := h.vm.New(h.vm.Get("Error"), h.vm.ToValue(message))
	if err != nil {
		panic(err)
	}
	h.refusals[thrown] = f
	panic(thrown)
}

func (h *host) must(data []byte, err error) []byte {
	h.check(err)
	return data
}

func (h *host) parse(file string, data []byte, f format) goja.Value {
	value := h.must(decode(file, manifest.Normalize(data), f))
	if secrets := redact.SecretValues(value); secrets != nil { // the script may quote them in a message
		h.parent.tell(event{Secrets: secrets})
	}
	return toValue(h.vm, h.integers.remember(value))
}

// readInput returns the format and the documents of one of the Inputs.
func (h *host) readInput(name string) *goja.Object {
	if !slices.Contains(h.Inputs, name) {
		h.check(refuse(name+" is not on the command line", "read it with std.read"))
	}
	var data []byte
	if name == "-" {
		name, data = stdinName, h.must(h.stdin())
	} else {
		file, err := os.ReadFile(name)
		data = h.must(file, manifest.Unreadable(name, err))
		h.noteRead(name, data)
	}
	f := streamFormat(name, data)
	return h.vm.NewArray(int(f), h.parse(name, data, f))
}

func (h *host) stdin() ([]byte, error) {
	h.waiting.Store(true)
	defer h.waiting.Store(false)
	return io.ReadAll(os.Stdin)
}

// spend counts output, which the parent may be keeping in its own memory. It reports false past the limit.
func (h *host) spend(size int) bool {
	if h.output += int64(size); h.output > h.Memory/4 {
		h.vm.Interrupt(h.tooWordy())
		return false
	}
	return true
}

func (h *host) print(data []byte) {
	if h.spend(len(data)) {
		h.parent.tell(event{Stdout: data})
	}
}

func (h *host) log(values ...goja.Value) {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = h.show(value)
	}
	if line := strings.Join(words, " ") + "\n"; h.spend(len(line)) {
		h.parent.tell(event{Stderr: []byte(line)})
	}
}

// show returns an object as compact JSON, and an error or any other value as text.
func (h *host) show(value goja.Value) string {
	if object, ok := value.(*goja.Object); ok && object.ClassName() != "Error" {
		if text, err := h.stringify(goja.Undefined(), value); err == nil {
			return text.String()
		}
	}
	return value.String()
}
