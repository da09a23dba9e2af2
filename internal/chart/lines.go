package chart

import (
	"bytes"
	"strings"

	"github.com/sergi/go-diff/diffmatchpatch"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// This file finds the line of a template that a line of its output came from. Go's templates keep no
// such record, so the two texts are aligned as by a diff. A line that has no counterpart came from
// the first action after the last line that has one.

// parseRendered reads the output of a template. Its objects, and any error, have their places in the template.
func parseRendered(file string, template, output []byte) ([]manifest.Object, error) {
	output = manifest.Normalize(output)
	lineOf := alignLines(string(manifest.Normalize(template)), string(output))
	documents, err := manifest.Parse(file, output)
	faults := finding.From(err)
	for i, f := range faults {
		faults[i].Rule = finding.Chart
		faults[i].Message = "the template renders " + f.Message
		faults[i].Evidence = "rendered as: " + lineAt(output, f.Position.Line)
		faults[i].Position = finding.Position{File: file, Line: lineOf(f.Position.Line)}
	}
	if err != nil {
		return nil, err
	}
	for i, d := range documents {
		documents[i] = d.RenderedFrom(lineOf)
	}
	return manifest.Objects(documents)
}

func lineAt(text []byte, number int) string {
	lines := bytes.Split(text, []byte("\n"))
	return string(lines[max(0, min(number, len(lines))-1)])
}

// alignLines returns a function from a line of the output to one of the template. Both count from 1.
func alignLines(template, output string) func(int) int {
	written, rendered := strings.Split(template, "\n"), strings.Split(output, "\n")
	symbols := symbolTable{}
	from := make([]rune, len(written))
	for i, line := range written {
		if strings.Contains(line, "{{") {
			line = keyOf(line)
		}
		from[i] = symbols.of(line)
	}
	to := make([]rune, len(rendered))
	for i, line := range rendered {
		if _, isLiteral := symbols[line]; !isLiteral {
			line = keyOf(line)
		}
		to[i] = symbols.of(line)
	}

	origins := make([]int, 0, len(rendered))
	next, action := 0, 0
	for _, d := range diffmatchpatch.New().DiffMainRunes(from, to, false) {
		for range d.Text {
			switch d.Type {
			case diffmatchpatch.DiffEqual:
				origins = append(origins, next)
				next++
				action = next
			case diffmatchpatch.DiffDelete:
				next++
			case diffmatchpatch.DiffInsert:
				origins = append(origins, action)
			}
		}
	}
	return func(line int) int { return min(origins[max(0, min(line, len(origins))-1)]+1, len(written)) }
}

// keyOf is what a line with an action has in common with its output: the YAML key, with its indentation.
func keyOf(line string) string {
	key, _, _ := strings.Cut(line, ":")
	return key + "\x00"
}

// symbolTable gives each distinct line a rune, since the diff works on those.
type symbolTable map[string]rune

func (t symbolTable) of(line string) rune {
	const first = 0xE000 // past the surrogates, which no string can hold
	if _, isKnown := t[line]; !isKnown {
		t[line] = first + rune(len(t))
	}
	return t[line]
}
