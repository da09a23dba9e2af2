package engine

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
)

// integers lets an integer of any size pass through a script unharmed, though JavaScript rounds it: the limits
// in many CRDs are such. Each one that is read gets a float64 of its own, from which its digits are restored.
type integers struct {
	digits   map[float64]string
	standIns map[string]float64
	// latest holds the last stand-in for the integers that round to a number. It keeps a run of IDs quick.
	latest map[float64]float64
}

func newIntegers() integers {
	return integers{digits: map[float64]string{}, standIns: map[string]float64{}, latest: map[float64]float64{}}
}

// safeDigits is the length up to which every integer is exact in JavaScript.
const safeDigits = 15

// remember returns JSON with each long integer replaced by its stand-in.
func (known integers) remember(valid []byte) []byte {
	return replaceNumbers(valid, func(number []byte) []byte {
		if !isLongInteger(number) {
			return nil
		}
		rounded, err := strconv.ParseFloat(string(number), 64)
		if err != nil {
			return nil // it is infinite in JavaScript
		}
		return strconv.AppendFloat(nil, known.standIn(string(number), rounded), 'f', -1, 64)
	})
}

// standIn returns the rounded number, or the next one that is free if another integer has taken that.
func (known integers) standIn(digits string, rounded float64) float64 {
	if number, ok := known.standIns[digits]; ok {
		return number
	}
	number, ok := known.latest[rounded]
	if !ok {
		number = rounded
	}
	for known.digits[number] != "" && math.Abs(number) < math.MaxFloat64 {
		number = math.Nextafter(number, math.Copysign(math.MaxFloat64, number))
	}
	known.digits[number] = digits
	known.standIns[digits] = number
	known.latest[rounded] = number
	return number
}

// restore reverses remember, for JSON that a script has made.
func (known integers) restore(value string) []byte {
	if len(known.digits) == 0 {
		return []byte(value)
	}
	return replaceNumbers([]byte(value), func(text []byte) []byte {
		number, _ := strconv.ParseFloat(string(text), 64)
		if digits, ok := known.digits[number]; ok {
			return []byte(digits)
		}
		return nil
	})
}

var integer = regexp.MustCompile(`^-?[1-9][0-9]*$`)

func isLongInteger(number []byte) bool { return len(number) > safeDigits && integer.Match(number) }

// replaceNumbers returns JSON in which each number is what replace makes of it, unless that is nil.
func replaceNumbers(valid []byte, replace func(number []byte) []byte) []byte {
	var out []byte
	done, quoted := 0, false
	for i := 0; i < len(valid); i++ {
		switch c := valid[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '-' || '0' <= c && c <= '9'):
			end := len(valid) - len(bytes.TrimLeft(valid[i:], "+-.0123456789eE"))
			if with := replace(valid[i:end]); with != nil {
				out = append(append(out, valid[done:i]...), with...)
				done = end
			}
			i = end - 1
		}
	}
	if done == 0 {
		return valid
	}
	return append(out, valid[done:]...)
}
