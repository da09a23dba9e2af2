package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/hcl/printer"
	hcljson "github.com/hashicorp/hcl/json/parser"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest/rawjson"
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
	err = decoder.Decode(&value)
	return value, err
}

// encode writes JSON in a format, with sorted keys but for HCL. With no format, a string is written bare.
func encode(data []byte, f format, indent int) ([]byte, error) {
	if !json.Valid(data) {
		return nil, finding.Invalid{tooDeep} // nothing else is wrong with what JSON.stringify gives
	}
	switch f {
	case formatFromExtension, formatJSON:
		value, err := decodeValue(data)
		if text, ok := value.(string); err != nil || ok && f == formatFromExtension {
			return []byte(text + "\n"), err
		}
		out, err := json.MarshalIndent(value, "", strings.Repeat(" ", indent))
		return append(out, '\n'), err
	case formatYAML:
		return encodeYAML(data)
	case formatJSONStream:
		return encodeStream(data, appendJSONLine)
	case formatYAMLStream:
		return encodeStream(data, appendYAMLDocument)
	case formatHCL:
		return encodeHCL(data, indent)
	}
	return nil, refuse(fmt.Sprintf("there is no format %d", f), "choose a member of Format")
}

func encodeStream(valid []byte, add func(stream, document []byte) ([]byte, error)) (stream []byte, err error) {
	c := rawjson.Walk(valid)
	if c.Peek() != '[' {
		return nil, refuse("a stream is written from an array", "put the value in [ ], or choose Format.YAML or Format.JSON")
	}
	for range c.Elements() {
		if stream, err = add(stream, c.Value()); err != nil {
			return nil, err
		}
	}
	return stream, nil
}

func appendJSONLine(stream, document []byte) ([]byte, error) {
	line, err := unparse(document, formatJSON)
	return append(append(stream, line...), '\n'), err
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
