package redact

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	// shortest is the least that is hidden. Anything shorter is in every text.
	shortest = 4
	// distinct is the length from which even a name or a number cannot be there by chance.
	distinct = 16
	// fragment is the least that is hidden of a value which is cut short, or is inside other text.
	fragment = 6
	// longestDumped is the longest value that is also looked for as a dump of its bytes.
	longestDumped = 256
)

// form is one way in which a secret may be written.
type form struct {
	text  string
	place placement
}

// placement says where a form counts.
type placement int

const (
	anywhere placement = iota
	// wholeWord is for a value such as postgres or 5432, which is also a part of many names.
	wholeWord
	// inBase64 is for the middle of an encoded value. All the base64 around it is hidden with it.
	inBase64
)

var nameOrNumber = regexp.MustCompile(`^([a-z-]+|[0-9.]+)$`)

// formsOf returns the forms of a value and of its parts. Escapes need none, since they are undone in the text.
func formsOf(value string) (forms []form) {
	add := func(text string, place placement) {
		if f := (form{text, place}); !slices.Contains(forms, f) {
			forms = append(forms, f)
		}
	}
	if isWorthHiding(strings.TrimSpace(value)) {
		encoded := base64.StdEncoding.EncodeToString([]byte(value))
		add(encoded, anywhere)
		for _, middle := range base64Middles(encoded) { // as in a catalog, which encodes a Secret's manifest
			add(middle, inBase64)
		}
	}
	for _, part := range partsOf(value) {
		if !isWorthHiding(part) {
			continue
		}
		place := anywhere
		if len(part) < fragment || len(part) < distinct && nameOrNumber.MatchString(part) {
			place = wholeWord
		}
		add(part, place)
		add(url.QueryEscape(part), place)
		add(strings.ReplaceAll(part, "'", "''"), place) // in YAML and SQL
		for _, middle := range base64Middles(part) {
			add(middle, inBase64)
		}
		if len(part) <= longestDumped {
			add(hex.EncodeToString([]byte(part)), anywhere)
			add(strings.Trim(fmt.Sprintf("%d", []byte(part)), "[]"), anywhere) // as Go prints a Secret's data
		}
	}
	for _, line := range longLines(value) {
		forms = append(forms, form{line, anywhere})
	}
	return forms
}

func isWorthHiding(value string) bool {
	return len(value) >= shortest && value != "true" && value != "false"
}

// longLines returns the lines of a value that has several, such as a key, if they are long enough to tell.
func longLines(value string) (lines []string) {
	if !strings.Contains(strings.TrimSpace(value), "\n") {
		return nil
	}
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		if len(line) >= distinct {
			lines = append(lines, line)
		}
	}
	return lines
}

// base64Middles returns what a value looks like inside longer text that is encoded, such as user:password.
// Base64 takes three bytes at a time, so there are three alignments. The characters at each end depend on the neighbours.
func base64Middles(value string) (middles []string) {
	for lead := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, lead), value...))
		first, end := (lead*8+5)/6, (lead+len(value))*8/6
		if end-first >= fragment {
			middles = append(middles, encoded[first:end])
		}
	}
	return middles
}
