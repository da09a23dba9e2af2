package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/hcl/printer"
	hcljson "github.com/hashicorp/hcl/json/parser"
	"go.yaml.in/yaml/v2"
)

func (f format) forWriting(name string) format {
	if f == formatFromExtension {
		return formatOf(name)
	}
	return f
}

// unparse is std.stringify, whose JSON is compact.
func unparse(data []byte, f format) ([]byte, error) {
	switch f {
	case formatFromExtension, formatRaw:
		return nil, refuse("a value cannot be turned into this format", "choose Format.JSON, YAML, JSONStream, YAMLStream or HCL")
	case formatJSON:
		value, err := decodeValue(data)
		if err != nil {
			return nil, err
		}
		return json.Marshal(value)
	}
	return encode(data, f, 2)
}

func decodeValue(data []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return value, decoder.Decode(&value)
}

// encode writes JSON in a format, with sorted keys but for HCL. With no format, a string is written bare.
func encode(data []byte, f format, indent int) ([]byte, error) {
	if f == formatHCL {
		return encodeHCL(data, indent)
	}
	value, err := decodeValue(data)
	if err != nil {
		return nil, err
	}
	if text, ok := value.(string); ok && f == formatFromExtension {
		return []byte(text + "\n"), nil
	}
	switch f {
	case formatFromExtension, formatJSON:
		out, err := json.MarshalIndent(value, "", strings.Repeat(" ", indent))
		return append(out, '\n'), err
	case formatYAML:
		return yaml.Marshal(value)
	case formatJSONStream:
		return encodeStream(value, appendJSONLine)
	case formatYAMLStream:
		return encodeStream(value, appendYAMLDocument)
	}
	return nil, refuse(fmt.Sprintf("there is no format %d", f), "choose a member of Format")
}

func encodeStream(value any, add func(stream []byte, document any) ([]byte, error)) (stream []byte, err error) {
	documents, ok := value.([]any)
	if !ok {
		return nil, refuse("a stream is written from an array", "put the value in [ ], or choose Format.YAML or Format.JSON")
	}
	for _, document := range documents {
		if stream, err = add(stream, document); err != nil {
			return nil, err
		}
	}
	return stream, nil
}

func appendJSONLine(stream []byte, document any) ([]byte, error) {
	line, err := json.Marshal(document)
	return append(append(stream, line...), '\n'), err
}

func appendYAMLDocument(stream []byte, document any) ([]byte, error) {
	separator := "--- " // jk puts a scalar on this line
	switch document.(type) {
	case map[string]any, []any:
		separator = "---\n"
	}
	if len(stream) > 0 {
		stream = append(stream, separator...)
	}
	text, err := yaml.Marshal(document)
	return append(stream, text...), err
}

func encodeHCL(data []byte, indent int) ([]byte, error) {
	tree, err := hcljson.Parse(data)
	if err != nil {
		return nil, refuse("this value cannot be written as HCL: "+err.Error(), "write an object, or choose Format.JSON")
	}
	var out bytes.Buffer
	err = (&printer.Config{SpacesWidth: indent}).Fprint(&out, tree)
	return append(out.Bytes(), '\n'), err
}
