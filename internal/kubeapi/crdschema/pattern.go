package crdschema

import (
	"encoding/json"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// maxPatternStates bounds the comparison of two patterns, which can take exponential time.
const maxPatternStates = 20000

// narrowedPattern describes a pattern that refuses a value which the old schema allowed.
func narrowedPattern(old, next *Schema) []string {
	if next.Pattern == "" || next.Pattern == old.Pattern {
		return nil
	}
	change := "must now match " + next.Pattern
	pattern, err := regexp.Compile(next.Pattern)
	if err != nil {
		return []string{change}
	}
	if len(old.Enum) > 0 {
		isRefused := func(value apiextensionsv1.JSON) bool {
			var text string
			return json.Unmarshal(value.Raw, &text) == nil && !pattern.MatchString(text)
		}
		if !slices.ContainsFunc(old.Enum, isRefused) {
			return nil
		}
	} else if covers(next.Pattern, old.Pattern) {
		return nil
	}
	return []string{change}
}

// covers reports whether wide matches every string that narrow matches. It runs both automata side by
// side over all strings, and looks for one that only narrow accepts. Where it cannot tell, it says no.
func covers(wide, narrow string) bool {
	wideProgram, wideErr := compile(wide)
	narrowProgram, narrowErr := compile(narrow)
	if wideErr != nil || narrowErr != nil {
		return false
	}
	type state struct {
		wide, narrow search
		// last is the rune before, which ^ and \b look at.
		last rune
	}
	const edge = -1 // the start or the end of the string
	alphabet := representatives(wideProgram, narrowProgram)
	queue := []state{{search{program: wideProgram}, search{program: narrowProgram}, edge}}
	seen := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if s.narrow.step(s.last, edge).matched && !s.wide.step(s.last, edge).matched {
			return false
		}
		for _, r := range alphabet {
			next := state{s.wide.step(s.last, r), s.narrow.step(s.last, r), r}
			if next.wide.matched {
				continue // whatever follows, wide has matched
			}
			key := fmt.Sprint(next.wide.threads, next.narrow.threads, next.narrow.matched, syntax.EmptyOpContext(r, edge))
			if !seen[key] {
				seen[key] = true
				queue = append(queue, next)
			}
		}
		if len(seen) > maxPatternStates {
			return false
		}
	}
	return true
}

func compile(pattern string) (*syntax.Prog, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return syntax.Compile(parsed.Simplify())
}

// representatives returns a rune from each range of runes that the programs treat alike.
func representatives(programs ...*syntax.Prog) []rune {
	// Line ends and word characters matter to ., $ and \b.
	bounds := []rune{0, '\n', '0', '9', 'A', 'Z', '_', 'a', 'z'}
	for _, program := range programs {
		for _, instruction := range program.Inst {
			bounds = append(bounds, instruction.Rune...)
			if len(instruction.Rune) == 1 { // it may stand for its other cases too
				literal := instruction.Rune[0]
				for other := unicode.SimpleFold(literal); other != literal; other = unicode.SimpleFold(other) {
					bounds = append(bounds, other)
				}
			}
		}
	}
	var runes []rune
	for _, bound := range bounds {
		runes = append(runes, bound, min(bound+1, unicode.MaxRune))
	}
	slices.Sort(runes)
	return slices.Compact(runes)
}

// search is the state of a search for a pattern anywhere in a string, which is how the API server applies one.
type search struct {
	program *syntax.Prog
	// threads are the instructions that the runes so far have led to.
	threads []uint32
	matched bool
}

// step returns the state after a rune that follows last.
func (s search) step(last, r rune) search {
	if s.matched {
		return s
	}
	next := search{program: s.program}
	visited := make([]bool, len(s.program.Inst))
	pending := append(slices.Clone(s.threads), uint32(s.program.Start))
	for ; len(pending) > 0; pending = pending[1:] {
		if visited[pending[0]] {
			continue
		}
		visited[pending[0]] = true
		switch instruction := &s.program.Inst[pending[0]]; instruction.Op {
		case syntax.InstMatch:
			return search{program: s.program, matched: true}
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, instruction.Out, instruction.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, instruction.Out)
		case syntax.InstEmptyWidth:
			if instruction.MatchEmptyWidth(last, r) {
				pending = append(pending, instruction.Out)
			}
		default:
			if instruction.MatchRune(r) {
				next.threads = append(next.threads, instruction.Out)
			}
		}
	}
	slices.Sort(next.threads)
	next.threads = slices.Compact(next.threads)
	return next
}
