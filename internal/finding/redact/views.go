package redact

import (
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// view is a text with some of its escapes undone. Looking for a value in each view finds it however it was escaped.
type view struct {
	text string
	// origins has the offset in the original of each byte, and of the end. It is nil for the original itself.
	origins []int
}

func (v view) origin(offset int) int {
	if v.origins == nil {
		return offset
	}
	return v.origins[offset]
}

// escaping is one way to escape characters. Each of its escapes begins with start.
type escaping struct {
	start   string
	pattern *regexp.Regexp
	decode  func(escape string) string
}

var escapings = []escaping{
	{`\`, regexp.MustCompile(`\\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|\\u[[:xdigit:]]{4}|\\U[[:xdigit:]]{8}|\\x[[:xdigit:]]{2}|\\.`), decodeBackslash},
	{"%", regexp.MustCompile(`%[[:xdigit:]]{2}`), decodePercent},
	{"&", regexp.MustCompile(`&#?\w+;`), html.UnescapeString},
	{"\x1b", regexp.MustCompile("\x1b\\[[0-9;]*m"), func(string) string { return "" }}, // colour
}

// maxEscapings is how often a value may have been escaped: as JSON in a URL in a JSON log, for example.
const maxEscapings = 3

// viewsOf returns the text itself, and each other text that undoing its escapes gives.
func viewsOf(text string) []view {
	views := []view{{text: text}}
	seen := map[string]bool{text: true}
	done := 0
	for range maxEscapings {
		latest := views[done:]
		done = len(views)
		for _, v := range latest {
			for _, e := range escapings {
				if !strings.Contains(v.text, e.start) {
					continue
				}
				if next := e.undo(v); !seen[next.text] {
					seen[next.text] = true
					views = append(views, next)
				}
			}
		}
	}
	return views
}

func (e escaping) undo(v view) view {
	var text strings.Builder
	var origins []int
	done := 0
	copyUpTo := func(end int) {
		text.WriteString(v.text[done:end])
		for ; done < end; done++ {
			origins = append(origins, v.origin(done))
		}
	}
	for _, match := range e.pattern.FindAllStringIndex(v.text, -1) {
		copyUpTo(match[0])
		decoded := e.decode(v.text[match[0]:match[1]])
		text.WriteString(decoded)
		for range len(decoded) {
			origins = append(origins, v.origin(match[0]))
		}
		done = match[1]
	}
	copyUpTo(len(v.text))
	return view{text.String(), append(origins, v.origin(len(v.text)))}
}

// decodeBackslash reads an escape of Go's or of JSON's. In any other, such as \', the character stands for itself.
func decodeBackslash(escape string) string {
	quoted := `"` + escape + `"`
	decoded, err := strconv.Unquote(quoted)
	if err == nil || json.Unmarshal([]byte(quoted), &decoded) == nil {
		return decoded
	}
	return escape[1:]
}

func decodePercent(escape string) string {
	decoded, _ := url.PathUnescape(escape) // the pattern matches only what is valid
	return decoded
}
