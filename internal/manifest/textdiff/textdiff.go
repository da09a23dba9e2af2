// Package textdiff shows how a text would change.
package textdiff

import (
	"fmt"
	"slices"
	"strings"
)

const contextLines = 3

// Unified returns a unified diff, or "" if the texts are equal.
func Unified(from, to, before, after string) string {
	if before == after {
		return ""
	}
	return unified(from, to, side{real: lines(before)}, side{real: lines(after)})
}

// Abridged cuts the lines that nobody would read to their end, such as a CRD in base64.
func Abridged(diff string) string {
	const longest, kept = 1000, 100
	var b strings.Builder
	for line := range strings.Lines(diff) {
		if len(line) > longest {
			start := strings.ToValidUTF8(line[:kept], "")
			line = fmt.Sprintf("%s… (%d more bytes)\n", start, len(line)-len(start)-1)
		}
		b.WriteString(line)
	}
	return b.String()
}

// lines marks a last line that has no end, as diff does. Otherwise the diff's next line would run on from it.
func lines(text string) []string {
	all := slices.Collect(strings.Lines(text))
	if text != "" && !strings.HasSuffix(text, "\n") {
		all[len(all)-1] += "\n\\ No newline at end of file\n"
	}
	return all
}
