package chart

import (
	"strings"
	"testing"
)

func FuzzAlignLines(f *testing.F) {
	f.Add("a: {{ .x }}\n{{- if .y }}\nb: c\n{{- end }}\n", "a: 1\nb: c\n")
	f.Add("", "\n\n")
	f.Fuzz(func(t *testing.T, template, output string) {
		lineOf, last := alignLines(template, output), 1
		for line := range strings.Count(output, "\n") + 3 {
			got := lineOf(line)
			if got < last || got > strings.Count(template, "\n")+1 {
				t.Fatalf("line %d comes from %d, and the one before it from %d", line, got, last)
			}
			last = got
		}
	})
}
