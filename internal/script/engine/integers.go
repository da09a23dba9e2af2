package engine

import (
	"bytes"
	"iter"
	"strconv"
)

// integers lets an int64 pass through a script unharmed, though JavaScript rounds it: the limits in
// many CRDs are such. It maps the digits that JavaScript prints to those that were read.
type integers map[string]string

// safeDigits is the length up to which every integer is exact in JavaScript.
const safeDigits = 15

func (known integers) remember(valid []byte) {
	for start, end := range longIntegers(valid) {
		exact := string(valid[start:end])
		number, _ := strconv.ParseFloat(exact, 64)
		rounded := strconv.FormatFloat(number, 'f', -1, 64)
		if other, seen := known[rounded]; seen && other != exact {
			exact = rounded // it could be either
		}
		known[rounded] = exact
	}
}

func (known integers) restore(value string) []byte {
	valid := []byte(value)
	if len(known) == 0 {
		return valid
	}
	var out []byte
	done := 0
	for start, end := range longIntegers(valid) {
		if exact, ok := known[value[start:end]]; ok {
			out, done = append(append(out, valid[done:start]...), exact...), end
		}
	}
	return append(out, valid[done:]...)
}

// longIntegers yields where each integer of more than safeDigits characters lies in JSON.
func longIntegers(valid []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for i, quoted := 0, false; i < len(valid); i++ {
			switch c := valid[i]; {
			case c == '\\':
				i++
			case c == '"':
				quoted = !quoted
			case !quoted && (c == '-' || '0' <= c && c <= '9'):
				end := len(valid) - len(bytes.TrimLeft(valid[i:], "+-.0123456789eE"))
				if end-i > safeDigits && !bytes.ContainsAny(valid[i:end], ".eE") && !yield(i, end) {
					return
				}
				i = end - 1
			}
		}
	}
}
