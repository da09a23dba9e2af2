// Package redact keeps the values of Secrets out of text that is shown or stored.
package redact

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// mask stands where a value was.
const mask = "[secret]"

const (
	// shortest is the least that is hidden. Anything shorter is in every text.
	shortest = 4
	// distinct is the length from which a value is hidden inside a word too. A user name such as postgres is part of many names.
	distinct = 16
	// fragment is the least of a value that is hidden where a text was cut short.
	fragment = 6
	cut      = "…"
)

// New returns a function that hides the values: as they are, in base64, quoted, escaped for a URL, and line by line.
func New(values []string) func(string) string {
	var forms []string
	for _, value := range values {
		plain := strings.TrimSpace(value)
		if len(plain) < shortest || plain == "true" || plain == "false" {
			continue
		}
		quoted := strconv.Quote(plain)
		forms = append(forms, plain, quoted[1:len(quoted)-1], url.QueryEscape(plain), base64.StdEncoding.EncodeToString([]byte(value)))
		for line := range strings.Lines(plain) {
			if line = strings.TrimSpace(line); len(line) >= distinct {
				forms = append(forms, line)
			}
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	forms = slices.Compact(forms)
	return func(text string) string {
		for _, form := range forms {
			text = hide(text, form)
		}
		if strings.Contains(text, cut) {
			for _, form := range forms {
				text = hideFragments(text, form)
			}
		}
		return text
	}
}

func hide(text, form string) string {
	if len(form) >= distinct || !strings.Contains(text, form) {
		return strings.ReplaceAll(text, form, mask)
	}
	var out strings.Builder
	for i := 0; i < len(text); {
		if strings.HasPrefix(text[i:], form) && !inWord(text, i-1) && !inWord(text, i+len(form)) && !strings.HasPrefix(text[max(0, i-1):], mask) {
			out.WriteString(mask)
			i += len(form)
		} else {
			out.WriteByte(text[i])
			i++
		}
	}
	return out.String()
}

func inWord(text string, i int) bool {
	if i < 0 || i >= len(text) {
		return false
	}
	c := text[i]
	// The letter of an escape, such as \n, is no part of the word after it.
	return (c == '-' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z') && (i == 0 || text[i-1] != '\\')
}

// hideFragments hides the start of a value before a cut, and its end after one.
func hideFragments(text, form string) string {
	parts := strings.Split(text, cut)
	for i := range len(parts) - 1 {
		before, after := strings.TrimSuffix(parts[i], " "), strings.TrimPrefix(parts[i+1], " ")
		for n := min(len(form), len(before)); n >= fragment; n-- {
			if strings.HasSuffix(before, form[:n]) {
				parts[i] = before[:len(before)-n] + mask + parts[i][len(before):]
				break
			}
		}
		for n := min(len(form), len(after)); n >= fragment; n-- {
			if strings.HasPrefix(after, form[len(form)-n:]) {
				parts[i+1] = strings.TrimSuffix(parts[i+1], after) + mask + after[n:]
				break
			}
		}
	}
	return strings.Join(parts, cut)
}
