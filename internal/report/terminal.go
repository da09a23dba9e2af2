package report

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	colour = regexp.MustCompile("\x1b\\[[0-9;]*m")
	plain  = regexp.MustCompile(`^[\w./:-]+$`)
)

// Printable keeps text from an operator's log or a user's file from driving the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, colour.ReplaceAllString(text, ""))
}

// ShellQuote makes one word of a text, for a command that the user will paste or evaluate.
func ShellQuote(s string) string {
	if plain.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
