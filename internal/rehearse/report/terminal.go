package report

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/slipway-dev/slipway/internal/finding/redact"
)

var (
	colour = regexp.MustCompile("\x1b\\[[0-9;]*m")
	plain  = regexp.MustCompile(`^[\w./:-]+$`)
)

// Printable keeps text from an operator's log or a user's file from driving the terminal, and hides the credentials in URLs.
// A carriage return stays only as a part of CRLF, where it cannot overwrite a line.
func Printable(text string) string {
	lines := strings.Split(redact.Credentials(colour.ReplaceAllString(text, "")), "\r\n")
	for i, line := range lines {
		lines[i] = strings.Map(replaceControl, line)
	}
	return strings.Join(lines, "\r\n")
}

func replaceControl(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\t' {
		return unicode.ReplacementChar
	}
	return r
}

// ShellQuote makes one word of a text, for a command that the user will paste or evaluate.
func ShellQuote(s string) string {
	if plain.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
