package textdiff

import (
	"slices"

	"github.com/pmezard/go-difflib/difflib"
)

// shortText is the number of lines up to which difflib is quick. Its time grows with their square.
const shortText = 1000

// Opcodes returns the steps from some lines to others. Long texts are first cut at the lines that each has once, as a patience diff does.
func Opcodes(a, b []string) (all []difflib.OpCode) {
	add := func(op difflib.OpCode) {
		if last := len(all) - 1; last >= 0 && op.Tag == 'e' && all[last].Tag == 'e' {
			all[last].I2, all[last].J2 = op.I2, op.J2
			return
		}
		all = append(all, op)
	}
	var from pair
	addUpTo := func(to pair) {
		for _, op := range difflib.NewMatcher(a[from.i:to.i], b[from.j:to.j]).GetOpCodes() {
			add(difflib.OpCode{Tag: op.Tag, I1: from.i + op.I1, I2: from.i + op.I2, J1: from.j + op.J1, J2: from.j + op.J2})
		}
	}
	if len(a)+len(b) > 2*shortText {
		for _, anchor := range anchors(a, b) {
			addUpTo(anchor)
			from = pair{anchor.i + 1, anchor.j + 1}
			add(difflib.OpCode{Tag: 'e', I1: anchor.i, I2: from.i, J1: anchor.j, J2: from.j})
		}
	}
	addUpTo(pair{len(a), len(b)})
	return all
}

// pair is a place in each of the two texts.
type pair struct{ i, j int }

// anchors returns the longest run of lines that both texts have once, and in the same order.
func anchors(a, b []string) []pair {
	inA, inB := onlyPlaces(a), onlyPlaces(b)
	type link struct {
		pair
		before *link
	}
	// ends[n] is the run of n+1 lines that ends earliest in b.
	var ends []*link
	for i, line := range a {
		j, isShared := inB[line]
		if !isShared || j < 0 || inA[line] < 0 {
			continue
		}
		n, _ := slices.BinarySearchFunc(ends, j, func(end *link, j int) int { return end.j - j })
		next := &link{pair: pair{i, j}}
		if n > 0 {
			next.before = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, nil)
		}
		ends[n] = next
	}
	if ends == nil {
		return nil
	}
	var run []pair
	for l := ends[len(ends)-1]; l != nil; l = l.before {
		run = append(run, l.pair)
	}
	slices.Reverse(run)
	return run
}

// onlyPlaces has the index of each line, or -1 for one that comes again.
func onlyPlaces(lines []string) map[string]int {
	places := map[string]int{}
	for i, line := range lines {
		if _, isRepeated := places[line]; isRepeated {
			i = -1
		}
		places[line] = i
	}
	return places
}

// hunks groups the changes that are near each other, each group with its lines of context.
func hunks(a, b []string) (all [][]difflib.OpCode) {
	var hunk []difflib.OpCode
	ops := Opcodes(a, b)
	for n, op := range ops {
		isLast, length := n == len(ops)-1, op.I2-op.I1
		if op.Tag != 'e' || hunk != nil && !isLast && length <= 2*contextLines {
			hunk = append(hunk, op)
			continue
		}
		context := min(length, contextLines)
		if hunk != nil {
			all = append(all, append(hunk, difflib.OpCode{Tag: 'e', I1: op.I1, I2: op.I1 + context, J1: op.J1, J2: op.J1 + context}))
			hunk = nil
		}
		if !isLast {
			hunk = append(hunk, difflib.OpCode{Tag: 'e', I1: op.I2 - context, I2: op.I2, J1: op.J2 - context, J2: op.J2})
		}
	}
	if hunk != nil {
		all = append(all, hunk)
	}
	return all
}
