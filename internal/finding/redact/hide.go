package redact

import (
	"iter"
	"slices"
	"strings"
)

// cut is where a long text was shortened.
const cut = "…"

// span is a part of a text, by its offsets.
type span struct{ start, end int }

// hide finds every secret before it changes the text, so that values which overlap leave nothing of each other.
func hide(text string, forms []form) string {
	var found []span
	for _, v := range viewsOf(text) {
		spans := findCredentials(v.text)
		cuts := slices.Collect(occurrences(v.text, cut))
		for _, f := range forms {
			spans = append(spans, f.find(v.text)...)
			spans = append(spans, f.findFragments(v.text, cuts)...)
		}
		for _, s := range spans {
			found = append(found, span{v.origin(s.start), v.origin(s.end)})
		}
	}
	if found == nil {
		return text
	}
	// A mask that is there already joins what overlaps it, so hiding twice changes nothing.
	found = slices.AppendSeq(found, occurrences(text, Mask))
	slices.SortFunc(found, func(a, b span) int { return a.start - b.start })

	var out strings.Builder
	done := 0
	for _, s := range found {
		if s.start >= done {
			out.WriteString(text[done:s.start])
			out.WriteString(Mask)
		}
		done = max(done, s.end)
	}
	out.WriteString(text[done:])
	return out.String()
}

// occurrences yields each place where text has part.
func occurrences(text, part string) iter.Seq[span] {
	return func(yield func(span) bool) {
		for from := 0; ; {
			i := strings.Index(text[from:], part)
			if i < 0 || !yield(span{from + i, from + i + len(part)}) {
				return
			}
			from += i + 1
		}
	}
}

func (f form) find(text string) (found []span) {
	for s := range occurrences(text, f.text) {
		switch f.place {
		case wholeWord:
			if isAt(text, s.start-1, wordCharacters) || isAt(text, s.end, wordCharacters) {
				continue
			}
		case inBase64:
			for isAt(text, s.start-1, base64Characters) && !isAt(text, s.start-2, `\`) { // the n of \n stays
				s.start--
			}
			for isAt(text, s.end, base64Characters+"=") {
				s.end++
			}
		}
		found = append(found, s)
	}
	return found
}

const (
	alphanumerics    = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	wordCharacters   = alphanumerics + "-"
	base64Characters = alphanumerics + "+/"
)

func isAt(text string, i int, characters string) bool {
	return 0 <= i && i < len(text) && strings.IndexByte(characters, text[i]) >= 0
}

// findFragments finds the start of a value before a cut, and its end after one.
func (f form) findFragments(text string, cuts []span) (found []span) {
	for _, c := range cuts {
		before := strings.TrimSuffix(text[:c.start], " ")
		for n := min(len(f.text), len(before)); n >= fragment; n-- {
			if strings.HasSuffix(before, f.text[:n]) {
				found = append(found, span{len(before) - n, len(before)})
				break
			}
		}
		after := strings.TrimPrefix(text[c.end:], " ")
		start := len(text) - len(after)
		for n := min(len(f.text), len(after)); n >= fragment; n-- {
			if strings.HasPrefix(after, f.text[len(f.text)-n:]) {
				found = append(found, span{start, start + n})
				break
			}
		}
	}
	return found
}
