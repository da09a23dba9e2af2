package yamledit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/slipway-dev/slipway/internal/manifest/rawjson"
)

// spliceJSON changes a document that is JSON, which must stay JSON.
func (e edit) spliceJSON(text []byte) []byte {
	if !json.Valid(text) {
		return nil
	}
	c, rest := rawjson.Walk(text), e.path
	for len(rest) > 0 {
		inner := *c
		if !enter(&inner, rest[0]) {
			break
		}
		c, rest = &inner, rest[1:]
	}
	start, old := c.Offset(), c.Value()
	end, unit := c.Offset(), indentOfLine(text, bytes.IndexByte(text, '\n')+1)
	write := func(value any, prefix string) []byte {
		var out bytes.Buffer
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		if bytes.Contains(bytes.TrimSpace(text), []byte("\n")) {
			encoder.SetIndent(prefix, cmp.Or(unit, "  "))
		}
		_ = encoder.Encode(value) // apply has marshalled it before
		return bytes.TrimSpace(out.Bytes())
	}
	added := write(e.nested(rest), indentOfLine(text, start))
	content := bytes.TrimRight(old[:len(old)-1], " \t\n")
	if grows := e.appends || len(rest) > 0; grows && old[0] == added[0] && len(content) > 1 {
		// What is inside the new value's brackets goes after the last item inside the old one's.
		last := start + len(content)
		return slices.Concat(text[:last], []byte(","), bytes.TrimRight(added[1:len(added)-1], " \t\n"), text[last:])
	}
	return slices.Concat(text[:start], added, text[end:])
}

// enter moves to the member or element that a step names.
func enter(c *rawjson.Cursor, step string) bool {
	switch c.Peek() {
	case '{':
		for key := range c.Members() {
			if rawjson.Text(key) == step {
				return true
			}
		}
	case '[':
		for i := range c.Elements() {
			if strconv.Itoa(i) == step {
				return true
			}
		}
	}
	return false
}

func indentOfLine(text []byte, at int) string {
	line := text[bytes.LastIndexByte(text[:at], '\n')+1:]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}
