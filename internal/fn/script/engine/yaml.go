package engine

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"

	"github.com/slipway-dev/slipway/internal/manifest/rawjson"
)

// The library writes the key << bare, which makes it a merge. It quotes this stand-in.
var (
	hideMerges = strings.NewReplacer(`{"<<":`, `{"<<\u0000\u0007":`, `,"<<":`, `,"<<\u0000\u0007":`)
	showMerges = strings.NewReplacer(`"<<\0\a":`, `"<<":`)
)

// marshalYAML turns valid JSON into a document.
func marshalYAML(valid []byte) ([]byte, error) {
	marked := replaceNumbers(valid, markHuge)
	value, err := decodeValue([]byte(hideMerges.Replace(string(marked))))
	if err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(value)
	text = unmark(text, markedInYAML)
	return []byte(showMerges.Replace(string(text))), err
}

// encodeYAML is marshalYAML, but writes the items of a ResourceList one by one: the library's memory
// grows by a hundred times the size of a document.
func encodeYAML(valid []byte) ([]byte, error) {
	c := rawjson.Walk(valid)
	if c.Peek() != '{' {
		return marshalYAML(valid)
	}
	var items []byte
	for key := range c.Members() {
		if string(key) != `"items"` || c.Peek() != '[' {
			continue
		}
		start := c.Offset()
		for range c.Elements() {
			item, err := marshalYAML(slices.Concat([]byte("["), c.Value(), []byte("]")))
			if err != nil {
				return nil, err
			}
			items = append(items, item...)
		}
		if len(items) > 0 {
			rest, err := marshalYAML(slices.Concat(valid[:start], []byte("[]"), valid[c.Offset():]))
			before, after, _ := bytes.Cut(append([]byte("\n"), rest...), []byte("\nitems: []\n"))
			return slices.Concat(before, []byte("\nitems:\n"), items, after)[1:], err
		}
	}
	return marshalYAML(valid)
}

func appendYAMLDocument(stream, document []byte) ([]byte, error) {
	separator := "--- " // jk puts a scalar on this line
	if document[0] == '{' || document[0] == '[' {
		separator = "---\n"
	}
	if len(stream) > 0 {
		stream = append(stream, separator...)
	}
	text, err := encodeYAML(document)
	return append(stream, text...), err
}
