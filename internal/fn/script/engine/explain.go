package engine

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
	"github.com/go-sourcemap/sourcemap"

	"github.com/slipway-dev/slipway/internal/finding"
)

const (
	bundleName = "bundle.js"
	maxFrames  = 8
	uncaught   = "correct the script or its input, or catch the error"
)

func problem(message, fix string) finding.Finding {
	return finding.Finding{Rule: finding.Script, Severity: finding.Error, Message: message, Fix: fix}
}

func refuse(message, fix string) error { return finding.Invalid{problem(message, fix)} }

var tooDeep = problem("the script's calls or values nest too deep", "look for recursion that never ends")

func (j job) tooSlow() finding.Finding {
	return problem(fmt.Sprintf("the script ran past its time limit of %s", j.Timeout), "look for a loop that never ends, or raise --timeout")
}

func (j job) tooLarge() finding.Finding {
	return problem(fmt.Sprintf("the script needs more than its memory limit of %d MiB", j.Memory>>20), "look for a value that grows without end, or raise --memory")
}

func (j job) tooWordy() finding.Finding {
	return problem(fmt.Sprintf("the script's output is past its limit of %d MiB", j.Memory/4>>20), "look for a loop that never ends, or raise --memory")
}

// stopped explains an error that a script cannot catch.
func (j job) stopped(err error) finding.Finding {
	if interrupt, ok := errors.AsType[*goja.InterruptedError](err); ok {
		reason, _ := interrupt.Value().(finding.Finding)
		return j.place(reason, interrupt.String())
	}
	if overflow, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		return j.place(tooDeep, overflow.String())
	}
	const fix = "write this another way: the engine does not support it"
	if list, ok := errors.AsType[parser.ErrorList](err); ok {
		return j.place(problem(list[0].Message, fix), list[0].Error())
	}
	if syntax, ok := errors.AsType[*goja.CompilerSyntaxError](err); ok {
		return j.place(problem(syntax.Message, fix), err.Error())
	}
	return j.place(problem("the script stopped the engine: "+err.Error(), "look for a value that is far too large"), "")
}

// thrown explains a value that the script threw and did not catch.
func (h *host) thrown(value goja.Value) finding.Finding {
	object, isObject := value.(*goja.Object)
	if !isObject || object.Get("stack") == nil {
		return h.place(problem("the script threw "+h.show(value), uncaught), h.lastThrow.stackOf(value))
	}
	f, ours := h.refusals[object]
	if !ours {
		f = problem(value.String(), uncaught)
	}
	return h.place(f, object.Get("stack").String())
}

var frame = regexp.MustCompile(regexp.QuoteMeta(bundleName) + `:(?: Line )?(\d+):(\d+)`)

// place puts a finding that has no position at the innermost call of a stack that is in the user's
// own files. The other calls are its evidence.
func (j job) place(f finding.Finding, stack string) finding.Finding {
	calls := j.originals(stack)
	if f.Position.File == "" {
		f.Position = finding.Position{File: j.sourceFile(ScriptSpace + ":" + j.Program.Name)}
		if len(calls) > 0 {
			own := slices.IndexFunc(calls, func(p finding.Position) bool { return !strings.Contains(p.File, "node_modules/") })
			if f.Position = calls[max(own, 0)]; own <= 0 {
				calls = calls[1:]
			}
		}
	}
	lines := []string{f.Evidence}
	for _, call := range calls[:min(len(calls), maxFrames)] {
		lines = append(lines, "at "+call.String())
	}
	return f.WithEvidence(lines...)
}

// originals returns the places in a stack, each once, without those in the built-in modules.
func (j job) originals(stack string) (calls []finding.Position) {
	consumer, err := sourcemap.Parse("", []byte(j.Program.SourceMap))
	if err != nil {
		return nil
	}
	for _, m := range frame.FindAllStringSubmatch(stack, -1) {
		line, _ := strconv.Atoi(m[1])
		column, _ := strconv.Atoi(m[2])
		source, _, line, column, ok := consumer.Source(line, column-1)
		pos := finding.Position{File: j.sourceFile(source), Line: line, Column: column + 1}
		if ok && pos.File != "" && !slices.Contains(calls, pos) {
			calls = append(calls, pos)
		}
	}
	return calls
}

// sourceFile returns the file that a name in the source map stands for, or "" for a built-in module.
func (j job) sourceFile(source string) string {
	space, name, _ := strings.Cut(source, ":")
	switch {
	case space == BuiltinSpace || name == "":
		return ""
	case strings.HasPrefix(name, "<"):
		return name
	}
	return finding.Relative(filepath.Join(cmp.Or(j.spaceDir(space), "."), name))
}

func (j job) spaceDir(space string) string {
	if space == ScriptSpace {
		return j.ScriptDir
	}
	if i, err := strconv.Atoi(strings.TrimPrefix(space, LibrarySpace)); err == nil && i >= 0 && i < len(j.Libraries) {
		return j.Libraries[i]
	}
	return ""
}
