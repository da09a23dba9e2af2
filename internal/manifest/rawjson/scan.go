// Package rawjson looks at JSON where it lies, without copying or decoding it. Catalogs hold
// hundreds of megabytes that must be checked, of which little is needed.
//
// It only ever says that JSON is fine. What is wrong with the rest is for encoding/json to say.
package rawjson

import (
	"encoding/binary"
	"errors"
	"strings"
)

// The reasons why End finds no value.
var (
	ErrInvalid   = errors.New("invalid JSON")
	ErrTruncated = errors.New("the JSON ends early")
	ErrTooDeep   = errors.New("the JSON nests too deep")
)

// End returns where the object or array that data starts with ends, if it is valid and nests no deeper than maxDepth.
func End(data []byte, maxDepth int) (int, error) {
	s := scanner{data: data}
	switch end, ok := s.value(0, maxDepth); {
	case ok:
		return end, nil
	case s.tooDeep:
		return 0, ErrTooDeep
	case end >= len(data):
		return 0, ErrTruncated
	}
	return 0, ErrInvalid
}

// scanner's methods take the index at which something starts, and return where it ends or goes wrong.
type scanner struct {
	data    []byte
	tooDeep bool
}

// byteAt is 0, which JSON allows nowhere, past the end.
func (s *scanner) byteAt(i int) byte {
	if i < len(s.data) {
		return s.data[i]
	}
	return 0
}

func (s *scanner) value(i, depth int) (int, bool) {
	switch i = skipSpace(s.data, i); s.byteAt(i) {
	case '"':
		return s.text(i)
	case '{', '[':
		return s.container(i, depth)
	case 't':
		return s.word(i, "true")
	case 'f':
		return s.word(i, "false")
	case 'n':
		return s.word(i, "null")
	}
	return s.number(i)
}

func (s *scanner) container(i, depth int) (_ int, ok bool) {
	if s.tooDeep = depth == 0; s.tooDeep {
		return i, false
	}
	closing := s.data[i] + 2 // of both kinds of bracket
	if i = skipSpace(s.data, i+1); s.byteAt(i) == closing {
		return i + 1, true
	}
	for {
		if closing == '}' {
			if i, ok = s.text(skipSpace(s.data, i)); !ok {
				return i, false
			}
			if i = skipSpace(s.data, i); s.byteAt(i) != ':' {
				return i, false
			}
			i++
		}
		if i, ok = s.value(i, depth-1); !ok {
			return i, false
		}
		switch i = skipSpace(s.data, i); s.byteAt(i) {
		case ',':
			i++
		case closing:
			return i + 1, true
		default:
			return i, false
		}
	}
}

func (s *scanner) text(i int) (int, bool) {
	if s.byteAt(i) != '"' {
		return i, false
	}
	for i++; ; i++ {
		i += Plain(s.data[i:])
		if c := s.byteAt(i); c == '"' {
			return i + 1, true
		} else if c != '\\' {
			return i, false
		}
		switch i++; s.byteAt(i) {
		case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		case 'u':
			for range 4 {
				if i++; strings.IndexByte("0123456789abcdefABCDEF", s.byteAt(i)) < 0 {
					return i, false
				}
			}
		default:
			return i, false
		}
	}
}

func (s *scanner) word(i int, word string) (int, bool) {
	for n := range len(word) {
		if s.byteAt(i+n) != word[n] {
			return i + n, false
		}
	}
	return i + len(word), true
}

func (s *scanner) number(i int) (_ int, ok bool) {
	if s.byteAt(i) == '-' {
		i++
	}
	if s.byteAt(i) == '0' {
		i++
	} else if i, ok = s.digits(i); !ok {
		return i, false
	}
	if s.byteAt(i) == '.' {
		if i, ok = s.digits(i + 1); !ok {
			return i, false
		}
	}
	if c := s.byteAt(i); c != 'e' && c != 'E' {
		return i, true
	}
	if c := s.byteAt(i + 1); c == '+' || c == '-' {
		i++
	}
	return s.digits(i + 1)
}

func (s *scanner) digits(start int) (int, bool) {
	i := start
	for '0' <= s.byteAt(i) && s.byteAt(i) <= '9' {
		i++
	}
	return i, i > start
}

// A byte times ones is that byte in each of a word's eight.
const (
	ones     = 0x0101010101010101
	highBits = 0x80 * ones
)

// Plain returns how many bytes at the start of text stand for themselves in a JSON string.
func Plain(text []byte) int {
	i := 0
	for ; i+8 <= len(text); i += 8 {
		// Subtracting n sets the high bit of an ASCII byte that is below n.
		w := binary.LittleEndian.Uint64(text[i:])
		if ((w-' '*ones)|((w^'"'*ones)-ones)|((w^'\\'*ones)-ones))&^w&highBits != 0 {
			break
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

func skipSpace(data []byte, i int) int {
	for i < len(data) && data[i] <= ' ' {
		switch c := data[i]; {
		case i+4 <= len(data) && binary.LittleEndian.Uint32(data[i:]) == 0x20202020:
			i += 4
		case c == ' ' || c == '\n' || c == '\r' || c == '\t':
			i++
		default:
			return i
		}
	}
	return i
}
