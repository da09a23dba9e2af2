package starlark

import (
	"encoding/base64"
	"fmt"
	"strings"

	"go.starlark.net/lib/json"
	"go.starlark.net/lib/math"
	"go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
)

// modules are those that a script can load, by the names that the function's image has for them.
var modules = map[string]*starlarkstruct.Module{
	"encoding/json.star": json.Module,
	"math.star":          math.Module,
	"time.star":          time.Module,
	"encoding/yaml.star": {Name: "yaml", Members: starlark.StringDict{
		"loads": starlark.NewBuiltin("loads", loadYAML),
		"dumps": starlark.NewBuiltin("dumps", dumpYAML),
	}},
	"encoding/base64.star": {Name: "base64", Members: starlark.StringDict{
		"encode": starlark.NewBuiltin("encode", convertBase64),
		"decode": starlark.NewBuiltin("decode", convertBase64),
	}},
	"krmfn.star": {Name: "krmfn", Members: starlark.StringDict{
		"match_gvk":       matcher("match_gvk", "apiVersion", "kind"),
		"match_name":      matcher("match_name", "metadata.name"),
		"match_namespace": matcher("match_namespace", "metadata.namespace"),
	}},
}

func load(_ *starlark.Thread, name string) (starlark.StringDict, error) {
	module := modules[name]
	if module == nil {
		return nil, fmt.Errorf("there is no module %s", name)
	}
	return starlark.StringDict{module.Name: module}, nil
}

// matcher returns a function of an object and a string for each of some fields, which reports whether it has them all.
func matcher(name string, fields ...string) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		var object *starlark.Dict
		wanted, targets := make([]string, len(fields)), []any{&object}
		for i := range wanted {
			targets = append(targets, &wanted[i])
		}
		if err := starlark.UnpackPositionalArgs(name, args, named, len(targets), targets...); err != nil {
			return nil, err
		}
		for i, field := range fields {
			if text, _ := starlark.AsString(lookup(object, strings.Split(field, ".")...)); text != wanted[i] {
				return starlark.False, nil
			}
		}
		return starlark.True, nil
	})
}

// lookup returns the value at a path of keys, or None.
func lookup(value starlark.Value, path ...string) starlark.Value {
	for _, key := range path {
		dict, isThere := value.(*starlark.Dict)
		if isThere {
			value, isThere, _ = dict.Get(starlark.String(key)) // a string can be hashed
		}
		if !isThere {
			return starlark.None
		}
	}
	return value
}

// fromYAML reads a document as Kubernetes would.
func fromYAML(thread *starlark.Thread, text string) (starlark.Value, error) {
	tree, err := krm.Parse(text)
	if err != nil {
		return nil, err
	}
	data, err := krm.JSON(tree)
	if err != nil {
		return nil, err
	}
	return starlark.Call(thread, json.Module.Members["decode"], starlark.Tuple{starlark.String(data)}, nil)
}

func toJSON(thread *starlark.Thread, value starlark.Value) (string, error) {
	encoded, err := starlark.Call(thread, json.Module.Members["encode"], starlark.Tuple{value}, nil)
	text, _ := starlark.AsString(encoded)
	return text, err
}

func loadYAML(thread *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	var source string
	if err := starlark.UnpackArgs(b.Name(), args, named, "source", &source); err != nil {
		return nil, err
	}
	if strings.TrimSpace(source) == "" {
		return starlark.None, nil
	}
	return fromYAML(thread, source)
}

func dumpYAML(thread *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	var source starlark.Value
	if err := starlark.UnpackArgs(b.Name(), args, named, "source", &source); err != nil {
		return nil, err
	}
	data, err := toJSON(thread, source)
	if err != nil {
		return nil, err
	}
	text, err := yaml.JSONToYAML([]byte(data))
	return starlark.String(text), err
}

var base64Encodings = map[string]*base64.Encoding{
	"standard": base64.StdEncoding, "standard_raw": base64.RawStdEncoding, "url": base64.URLEncoding, "url_raw": base64.RawURLEncoding,
}

// convertBase64 is both encode and decode.
func convertBase64(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	data, name := "", "standard"
	if err := starlark.UnpackArgs(b.Name(), args, named, "data", &data, "encoding?", &name); err != nil {
		return nil, err
	}
	encoding := base64Encodings[name]
	if encoding == nil {
		return nil, fmt.Errorf("%s: there is no encoding %q", b.Name(), name)
	}
	if b.Name() == "encode" {
		return starlark.String(encoding.EncodeToString([]byte(data))), nil
	}
	decoded, err := encoding.DecodeString(data)
	return starlark.String(decoded), err
}
