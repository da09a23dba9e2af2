// Package yamljson turns the plain block YAML that programs write into JSON, many times as fast as a full parser.
//
// It declines whatever else it meets (anchors, tags, flow style, tabs, any mistake), and the caller
// then asks sigs.k8s.io/yaml. Where it answers, the two agree, but for the order of keys.
package yamljson

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

const (
	maxDepth = 100
	// maxKey is below the 1024 characters that YAML allows a key on one line.
	maxKey = 1000
	// maxKeys bounds the search for repeated keys.
	maxKeys = 1000
	// done is the column at the end of the text.
	done = -1
)

// Append adds the JSON of one document to dst. It reports false, unless that is a mapping of the kind it knows.
func Append(dst, document []byte) ([]byte, bool) {
	document = bytes.TrimPrefix(document, []byte("---\n"))
	if !bytes.HasSuffix(document, []byte("\n")) || !printable(document) {
		return dst, false
	}
	c := converter{src: document, out: dst}
	if c.seek(0); c.column != 0 || !c.mapping(0) {
		return dst, false
	}
	return c.out, true
}

// printable reports whether text holds only line feeds and characters that mean nothing special to YAML.
func printable(text []byte) bool {
	const ones = 0x0101010101010101
	for i := 0; i < len(text); {
		if i+8 <= len(text) {
			if w := binary.LittleEndian.Uint64(text[i:]); (w|(w+ones)|(w-' '*ones))&(0x80*ones) == 0 {
				i += 8
				continue
			}
		}
		for i < len(text) && ' ' <= text[i] && text[i] <= '~' {
			i++
		}
		r, size := utf8.DecodeRune(text[i:])
		if r != '\n' && (r < 0xa0 || r == 0x2028 || r == 0x2029 || r == 0xfeff || 0xfffd <= r && r <= 0xffff) {
			return false
		}
		i += size
	}
	return true
}

// converter's methods report false to decline. Those that read a value leave it at the next line that has content.
type converter struct {
	src        []byte
	at, column int
	out        []byte
	// keys are those of the open mappings, and text is the scalar being read.
	keys  [][]byte
	text  []byte
	depth int
}

func (c *converter) lineEnd(i int) int { return i + bytes.IndexByte(c.src[i:], '\n') }

func (c *converter) pastSpaces(i int) int {
	for c.src[i] == ' ' {
		i++
	}
	return i
}

// pastBlanks passes the empty lines from the start of a line, and returns the next one's content and its column.
func (c *converter) pastBlanks(line int) (at, column, blanks int) {
	for ; line < len(c.src); line, blanks = at+1, blanks+1 {
		if at = c.pastSpaces(line); c.src[at] != '\n' {
			return at, at - line, blanks
		}
	}
	return line, done, blanks
}

// seek moves to the first content at or after the start of a line.
func (c *converter) seek(line int) {
	for c.at, c.column, _ = c.pastBlanks(line); c.column != done && c.src[c.at] == '#'; {
		c.at, c.column, _ = c.pastBlanks(c.lineEnd(c.at) + 1)
	}
}

// endsLine moves on, if only spaces and a comment are left of the line.
func (c *converter) endsLine(i int) bool {
	if i = c.pastSpaces(i); c.src[i] != '\n' && (c.src[i] != '#' || c.src[i-1] != ' ') {
		return false
	}
	c.seek(c.lineEnd(i) + 1)
	return true
}

func isBlank(b byte) bool { return b == ' ' || b == '\n' }

func (c *converter) atDash() bool { return c.src[c.at] == '-' && isBlank(c.src[c.at+1]) }

// node reads what starts at the cursor, inside a collection at column parent. Nothing there is a null.
func (c *converter) node(parent int) (ok bool) {
	if c.column <= parent {
		c.out = append(c.out, "null"...)
		return true
	}
	if c.depth++; c.depth > maxDepth {
		return false
	}
	if c.atDash() {
		ok = c.sequence(c.column)
	} else if _, _, isKey := c.key(); isKey {
		ok = c.mapping(c.column)
	} else {
		ok = c.scalar(parent)
	}
	c.depth--
	return ok
}

func (c *converter) sequence(column int) bool {
	for separator := byte('['); c.column == column && c.atDash(); separator = ',' {
		c.out = append(c.out, separator)
		if !c.endsLine(c.at + 1) {
			item := c.pastSpaces(c.at + 1)
			c.at, c.column = item, c.column+item-c.at
		}
		if !c.node(column) {
			return false
		}
	}
	c.out = append(c.out, ']')
	return c.column <= column
}

func (c *converter) mapping(column int) bool {
	outer := len(c.keys)
	for separator := byte('{'); c.column == column; separator = ',' {
		key, after, ok := c.key()
		if siblings := c.keys[outer:]; !ok || len(siblings) > maxKeys || slices.ContainsFunc(siblings, func(k []byte) bool { return bytes.Equal(k, key) }) {
			return false
		}
		c.keys = append(c.keys, key)
		c.out = append(appendString(append(c.out, separator), key), ':')
		switch {
		case !c.endsLine(after):
			c.at = c.pastSpaces(after)
			ok = c.scalar(column)
		case c.column == column && c.atDash():
			ok = c.sequence(column)
		default:
			ok = c.node(column)
		}
		if !ok {
			return false
		}
	}
	c.keys, c.out = c.keys[:outer], append(c.out, '}')
	return c.column < column
}

// key returns the key at the cursor, if it is simple and is text, and the index after its colon.
func (c *converter) key() (key []byte, after int, ok bool) {
	line := c.src[c.at:]
	for i := 0; i < maxKey && line[i] != '\n' && line[i] != '#'; i++ {
		if line[i] != ':' || !isBlank(line[i+1]) {
			continue
		}
		key = line[:i]
		if quote := line[0]; (quote == '"' || quote == '\'') && i > 1 && key[i-1] == quote {
			key = key[1 : i-1]
			return key, c.at + i + 1, !bytes.ContainsAny(key, `"'\`) && string(key) != "<<"
		}
		return key, c.at + i + 1, i > 0 && startsPlain(line) && key[i-1] != ' ' && isText(key) && !bytes.HasPrefix(key, []byte("---"))
	}
	return nil, 0, false
}
