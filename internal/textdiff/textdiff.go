// Package textdiff shows how a text would change.
package textdiff

import (
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
)

// Unified returns a unified diff, or "" if the texts are equal.
func Unified(from, to, before, after string) string {
	diff, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{ // it writes to memory
		FromFile: from, ToFile: to, A: slices.Collect(strings.Lines(before)), B: slices.Collect(strings.Lines(after)), Context: 3,
	})
	return diff
}
