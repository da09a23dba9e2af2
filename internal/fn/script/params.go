package script

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Parameter is a file of values, or else one value at a path such as a.b.
type Parameter struct{ File, Path, Value string }

// Params merges parameters in their order: objects key by key, while the rest is replaced.
func Params(parameters []Parameter) (map[string]any, error) {
	all := map[string]any{}
	for _, p := range parameters {
		values, err := p.values()
		if err != nil {
			return nil, err
		}
		mergeInto(all, values)
	}
	return all, nil
}

func (p Parameter) values() (values map[string]any, err error) {
	if p.File == "" {
		var value any = p.Value
		for _, key := range slices.Backward(strings.Split(p.Path, ".")) {
			values = map[string]any{key: value}
			value = values
		}
		return values, nil
	}
	document, err := manifest.ReadOne(p.File)
	if err != nil {
		return nil, manifest.Unreadable(p.File, err)
	}
	if err := document.Decode(finding.Script, &map[string]json.RawMessage{}); err != nil {
		return nil, err // it is no mapping
	}
	decoder := json.NewDecoder(bytes.NewReader(document.JSON))
	decoder.UseNumber() // a float64 would round a large integer
	err = decoder.Decode(&values)
	return values, err
}

func mergeInto(base, values map[string]any) {
	for key, value := range values {
		below, isObject := base[key].(map[string]any)
		if more, ok := value.(map[string]any); ok && isObject {
			mergeInto(below, more)
		} else {
			base[key] = value
		}
	}
}
