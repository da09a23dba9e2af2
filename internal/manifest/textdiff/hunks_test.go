package textdiff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pmezard/go-difflib/difflib"
)

// edited returns some lines, of which about half come more than once, and the same with some changed, dropped, added and moved.
func edited(random *rand.Rand, length int) (before, after []string) {
	for range length {
		line := fmt.Sprintln(random.IntN(2 * length))
		before = append(before, line)
		switch random.IntN(20) {
		case 0:
		case 1:
			after = append(after, line, fmt.Sprintln(random.IntN(2*length)))
		case 2:
			after = slices.Insert(after, random.IntN(len(after)+1), line)
		default:
			after = append(after, line)
		}
	}
	return before, after
}

func TestOpcodesLeadFromOneLongTextToTheOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		before, after := edited(random, 3*shortText)
		var built []string
		next, kept := 0, 0
		for _, op := range Opcodes(before, after) {
			if op.I1 != next {
				t.Fatalf("%+v does not begin at line %d", op, next)
			}
			if next = op.I2; op.Tag == 'e' {
				built, kept = append(built, before[op.I1:op.I2]...), kept+op.I2-op.I1
			} else {
				built = append(built, after[op.J1:op.J2]...)
			}
		}
		if next != len(before) || !slices.Equal(built, after) || kept < len(before)*8/10 {
			t.Fatalf("the steps end at line %d, keep %d lines, and give the other text: %v", next, kept, slices.Equal(built, after))
		}
	}
}

func TestShortDiffsAreThoseOfDifflib(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		before, after := edited(random, 1+random.IntN(60))
		want, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{FromFile: "a", ToFile: "b", A: before, B: after, Context: contextLines})
		if got := Unified("a", "b", strings.Join(before, ""), strings.Join(after, "")); got != want {
			t.Fatalf("got:\n%swant:\n%s", got, want)
		}
	}
}
