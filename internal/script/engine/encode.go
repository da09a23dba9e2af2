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
		return encodeStream(value, json.Marshal, "", "\n")
	case formatYAMLStream:
		return encodeStream(value, yaml.Marshal, "---\n", "")
	}
	return nil, refuse(fmt.Sprintf("there is no format %d", f), "choose a member of Format")
}

func encodeStream(value any, marshal func(any) ([]byte, error), between, after string) (out []byte, err error) {
	documents, ok := value.([]any)
	if !ok {
		return nil, refuse("a stream is written from an array", "put the value in [ ], or choose Format.YAML or Format.JSON")
	}
	for i, document := range documents {
		text, err := marshal(document)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			out = append(out, between...)
		}
		out = append(append(out, text...), after...)
	}
	return out, nil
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
