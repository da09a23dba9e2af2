package rawjson

import (
	"bytes"
	"encoding/json"
	"iter"
)

// Cursor walks once through JSON that is known to be valid.
type Cursor struct {
	data []byte
	at   int
}

// Walk returns a cursor at the start of a valid value.
func Walk(valid []byte) *Cursor { return &Cursor{valid, skipSpace(valid, 0)} }

// Offset is where the next value starts, or the one that was just read ends.
func (c *Cursor) Offset() int { return c.at }

// Peek returns the first byte of the next value, which tells its kind.
func (c *Cursor) Peek() byte { return c.data[c.at] }

// Value passes over the next value, and returns it.
func (c *Cursor) Value() []byte {
	start := c.at
	if c.Peek() == '"' {
		c.at = c.stringEnd()
	} else {
		c.at, _ = (&scanner{data: c.data}).value(start, -1)
	}
	return c.data[start:c.at]
}

func (c *Cursor) stringEnd() int {
	for end := c.at + 1; ; {
		end += bytes.IndexByte(c.data[end:], '"') + 1
		backslashes := 0
		for c.data[end-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return end
		}
	}
}

// Members yields the key of each member of the next object, in its quotes, with the cursor at the value.
// A value that the caller leaves unread is passed over.
func (c *Cursor) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for c.next() {
			key := c.Value()
			c.at = skipSpace(c.data, skipSpace(c.data, c.at)+1)
			before := c.at
			if !yield(key) {
				return
			}
			if c.at == before {
				c.Value()
			}
		}
	}
}

// Elements is Members for an array, and yields indexes.
func (c *Cursor) Elements() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; c.next(); i++ {
			before := c.at
			if !yield(i) {
				return
			}
			if c.at == before {
				c.Value()
			}
		}
	}
}

// next passes an opening bracket or a comma, and reports whether an item follows. If not, it leaves the container.
func (c *Cursor) next() bool {
	closes := func() bool { return c.Peek() == '}' || c.Peek() == ']' }
	if c.at = skipSpace(c.data, c.at); !closes() {
		c.at = skipSpace(c.data, c.at+1)
	}
	if closes() {
		c.at++
		return false
	}
	return true
}

// Text returns what a valid JSON string says.
func Text(quoted []byte) (text string) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	_ = json.Unmarshal(quoted, &text) // it is valid
	return text
}
