package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
)

// SecretValues returns the values of the Secrets in JSON that holds an object, a List or an array of those.
func SecretValues(document []byte) (values []string) {
	if !bytes.Contains(document, []byte(`"Secret"`)) {
		return nil
	}
	var object struct {
		Kind       string                     `json:"kind"`
		Data       map[string]json.RawMessage `json:"data"`
		StringData map[string]json.RawMessage `json:"stringData"`
		Items      []json.RawMessage          `json:"items"`
	}
	// A field of the wrong type is skipped, and the others are still read.
	if json.Unmarshal(document, &object.Items) != nil {
		_ = json.Unmarshal(document, &object)
	}
	for _, item := range object.Items {
		values = append(values, SecretValues(item)...)
	}
	if object.Kind != "Secret" {
		return values
	}
	for _, value := range object.StringData {
		values = append(values, textOf(value))
	}
	for _, value := range object.Data {
		decoded, err := base64.StdEncoding.DecodeString(textOf(value))
		if err != nil { // the user forgot to encode it
			decoded = []byte(textOf(value))
		}
		values = append(values, string(decoded))
	}
	return values
}

// textOf returns a string's content, and any other value as it is written, such as a PIN that has no quotes.
func textOf(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
