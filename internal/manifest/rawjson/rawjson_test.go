package rawjson_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/manifest/rawjson"
)

type sample struct {
	Name   string            `json:"name"`
	On     bool              `json:"on"`
	Port   int32             `json:"port"`
	Labels map[string]string `json:"labels"`
	Items  []struct {
		Value json.RawMessage `json:"value"`
	} `json:"items"`
}

func rebuild(c *rawjson.Cursor) (value any) {
	switch c.Peek() {
	case '{':
		object := map[string]any{}
		for key := range c.Members() {
			object[strings.ToValidUTF8(rawjson.Text(key), "")] = rebuild(c)
		}
		return object
	case '[':
		list := []any{}
		for range c.Elements() {
			list = append(list, rebuild(c))
		}
		return list
	}
	_ = json.Unmarshal(c.Value(), &value)
	return value
}

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"name": "a\\", "on": true, "labels": {"a\"": "\u00e9"}, "items": [{"value": [1, -0.5e+3, {}]}, null]}`,
		`{"Name": 1}`, `{"port": 1.5}`, `{"a": [1,]}`, `{"a": "b`, `{"a": 01}`, "{\"a\": \"eight or more\x01\"}", `[[], {}, ""]  x`, `{"a": "\x"}`, `{"a" 1}`, `[tru]`,
	} {
		f.Add([]byte(seed))
	}
	shape := rawjson.ShapeOf[sample]()
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) == 0 || data[0] != '{' && data[0] != '[' {
			return
		}
		var want json.RawMessage
		wantErr := json.NewDecoder(bytes.NewReader(data)).Decode(&want)
		end, err := rawjson.End(data, 10000)
		if (err == nil) != (wantErr == nil) || end != len(want) {
			t.Fatalf("got %d, %v; want %d, %v", end, err, len(want), wantErr)
		}
		if err != nil {
			return
		}
		if _, err := rawjson.End(data[:end-1], 10000); !errors.Is(err, rawjson.ErrTruncated) {
			t.Errorf("without its last byte: %v", err)
		}
		var decoded any
		if json.Unmarshal(want, &decoded) == nil && bytes.Equal(bytes.ToValidUTF8(want, nil), want) && !reflect.DeepEqual(rebuild(rawjson.Walk(want)), decoded) {
			t.Errorf("the cursor read %v", rebuild(rawjson.Walk(want)))
		}
		if err := json.Unmarshal(want, &sample{}); err != nil && shape.Fits(want) {
			t.Errorf("it fits, but %v", err)
		}
	})
}

func TestOrdinaryValuesFit(t *testing.T) {
	if !rawjson.ShapeOf[sample]().Fits([]byte(`{"name": "a", "on": false, "labels": {"b": "c"}, "items": [{"value": 1}], "port": null}`)) {
		t.Error("it does not fit")
	}
}

func TestDepthIsLimited(t *testing.T) {
	if _, err := rawjson.End([]byte("[[[]]]"), 2); !errors.Is(err, rawjson.ErrTooDeep) {
		t.Errorf("got %v", err)
	}
}
