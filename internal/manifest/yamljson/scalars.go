package yamljson

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/manifest/rawjson"
)

// scalar reads a value that is not a block collection, inside one at column parent.
func (c *converter) scalar(parent int) bool {
	c.text = c.text[:0]
	switch rest := c.src[c.at:]; {
	case rest[0] == '"' || rest[0] == '\'':
		return c.quoted(parent)
	case rest[0] == '|':
		return c.literal(parent)
	case string(rest[:2]) == "[]" || string(rest[:2]) == "{}":
		c.out = append(c.out, rest[:2]...)
		return c.endsLine(c.at + 2)
	default:
		return startsPlain(rest) && c.plain(parent)
	}
}

func startsPlain(text []byte) bool {
	return strings.IndexByte("-?:,[]{}#&*!|>'\"%@`", text[0]) < 0 || text[0] == '-' && !isBlank(text[1])
}

// isText reports whether a scalar with no quotes is sure to be a string in YAML 1.1.
func isText(s []byte) bool {
	switch first := s[0]; {
	case first == '.', (first == '+' || first == '-') && len(s) > 1 && s[1] == '.':
		return false
	case first == '+', first == '-', '0' <= first && first <= '9':
		return bytes.Count(s, []byte(".")) > 1 || len(bytes.Trim(s, "0123456789abcdefABCDEFxXoO_+-.")) > 0
	case len(s) > len("false"):
		return true
	}
	switch string(bytes.ToLower(s)) {
	case "y", "n", "yes", "no", "on", "off", "true", "false", "null", "~", "<<":
		return false
	}
	return true
}

// fold stands for a line break that the given number of empty lines follow.
func (c *converter) fold(blanks int) {
	if blanks == 0 {
		c.text = append(c.text, ' ')
	}
	c.breaks(blanks)
}

func (c *converter) breaks(n int) {
	for range n {
		c.text = append(c.text, '\n')
	}
}

func (c *converter) plain(parent int) bool {
	for {
		end := c.lineEnd(c.at)
		line, commented := c.src[c.at:end], false
		if bytes.IndexByte(line, '#') >= 0 {
			line, _, commented = bytes.Cut(line, []byte(" #"))
		}
		if line = bytes.TrimRight(line, " "); line[len(line)-1] == ':' || bytes.Contains(line, []byte(": ")) {
			return false
		}
		c.text = append(c.text, line...)
		at, column, blanks := c.pastBlanks(end + 1)
		if commented || column <= parent || c.src[at] == '#' {
			c.seek(end + 1)
			break
		}
		c.fold(blanks)
		c.at = at
	}
	switch {
	case isText(c.text):
		c.out = appendString(c.out, c.text)
	case string(c.text) == "true" || string(c.text) == "false" || string(c.text) == "null":
		c.out = append(c.out, c.text...)
	default: // numbers have many spellings, which the library knows
		list, err := yaml.YAMLToJSON(append([]byte("- "), c.text...))
		if err != nil || bytes.IndexByte(c.text, '\n') >= 0 {
			return false
		}
		c.out = append(c.out, list[1:len(list)-1]...)
	}
	return true
}

func (c *converter) quoted(parent int) bool {
	quote := c.src[c.at]
	// kept is the length of the text without the spaces that a line break would drop.
	for i, kept := c.at+1, 0; ; {
		switch b := c.src[i]; {
		case b == '\'' && quote == b && c.src[i+1] == b:
			c.text, i = append(c.text, b), i+2
		case b == quote:
			c.out = appendString(c.out, c.text)
			return c.endsLine(i + 1)
		case b == '\n', b == '\\' && quote == '"' && c.src[i+1] == '\n':
			at, column, blanks := c.pastBlanks(c.lineEnd(i) + 1)
			if i = at; column <= parent {
				return false
			} else if b == '\\' {
				c.breaks(blanks)
			} else {
				c.text = c.text[:kept]
				c.fold(blanks)
			}
		case b == '\\' && quote == '"':
			r, size := unescape(c.src[i+1:])
			if size == 0 {
				return false
			}
			c.text, i = utf8.AppendRune(c.text, r), i+1+size
		default:
			if c.text, i = append(c.text, b), i+1; b == ' ' {
				continue
			}
		}
		kept = len(c.text)
	}
}

var escaped = []rune("\n\t\r\"\\ \u00a0\u0085\u2028\u2029")

// unescape reads what follows a backslash. size is 0 if it is unusual.
func unescape(s []byte) (r rune, size int) {
	if i := strings.IndexByte(`ntr"\ _NLP`, s[0]); i >= 0 {
		return escaped[i], 1
	}
	if i := strings.IndexByte("xuU", s[0]); i >= 0 && len(s) > 2<<i {
		if n, err := strconv.ParseUint(string(s[1:1+2<<i]), 16, 31); err == nil && utf8.ValidRune(rune(n)) {
			return rune(n), 1 + 2<<i
		}
	}
	return 0, 0
}

func (c *converter) literal(parent int) bool {
	line := c.lineEnd(c.at) + 1
	header := c.src[c.at+1 : line-1]
	first, indent, blanks := c.pastBlanks(line)
	if len(header) > 0 && '1' <= header[0] && header[0] <= '9' {
		indent, header = parent+int(header[0]-'0'), header[1:]
	} else if indent <= parent || first-indent-line != blanks { // spaces on the empty lines would count
		return false
	}
	pending := 0
	for line < len(c.src) {
		end := c.lineEnd(line)
		if spaces := c.pastSpaces(line) - line; spaces < indent && line+spaces < end {
			break
		} else if line+indent < end {
			c.breaks(pending)
			c.text, pending = append(c.text, c.src[line+indent:end]...), 0
		}
		line, pending = end+1, pending+1
	}
	switch string(header) {
	case "":
		c.breaks(min(1, len(c.text)))
	case "+":
		c.breaks(pending)
	case "-":
	default:
		return false
	}
	c.out = appendString(c.out, c.text)
	c.seek(line)
	return true
}

func appendString(out, text []byte) []byte {
	const hex = "0123456789abcdef"
	for out = append(out, '"'); ; text = text[1:] {
		n := rawjson.Plain(text)
		if out, text = append(out, text[:n]...), text[n:]; len(text) == 0 {
			return append(out, '"')
		}
		switch b := text[0]; b {
		case '"', '\\':
			out = append(out, '\\', b)
		case '\n':
			out = append(out, `\n`...)
		default:
			out = append(out, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		}
	}
}
