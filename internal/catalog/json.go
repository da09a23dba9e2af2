package catalog

import (
	"bytes"
	"encoding/json"
)

// Canonical returns valid JSON as opm passes it on: with no spaces, and its keys sorted.
func Canonical(value []byte) json.RawMessage {
	var decoded any
	if json.Unmarshal(value, &decoded) != nil {
		return bytes.Clone(value)
	}
	return Compact(decoded)
}

// Compact returns the JSON of a value that is sure to have one, with no spaces and no escapes for HTML.
func Compact(value any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(text.Bytes())
}
