package engine

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/xeipuuv/gojsonschema"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// schemaLoader gives the library a schema, and confines its $refs to the files that the script
// may read. The library's own loaders would follow them to any file, and over the network.
type schemaLoader struct {
	gojsonschema.JSONLoader
	files schemaFiles
	// source is the schema's URL, unless it was given as a value.
	source string
}

type schemaFiles struct {
	host   *host
	module string
	// absolute says that URLs hold paths in a mount, and not from the module's directory.
	absolute bool
}

func (f schemaFiles) New(source string) gojsonschema.JSONLoader {
	return schemaLoader{gojsonschema.NewReferenceLoader(source), f, source}
}

func (l schemaLoader) LoaderFactory() gojsonschema.JSONLoaderFactory { return l.files }

func (l schemaLoader) LoadJSON() (any, error) {
	if l.source == "" {
		return l.JSONLoader.LoadJSON()
	}
	u, err := url.Parse(l.source)
	if err != nil || u.Scheme != "file" || u.Host != "" {
		return nil, refuse("the schema refers to "+l.source+", and scripts have no network", "save that schema beside this one, and refer to it by a relative path")
	}
	name := u.Path
	if !l.files.absolute {
		name = path.Clean(strings.TrimPrefix(name, "/"))
	}
	data, err := l.files.host.read(name, l.files.module)
	if err == nil {
		data, err = decode(l.files.host.label(name, l.files.module), manifest.Normalize(data), formatFromExtension.forReading(name))
	}
	if err != nil {
		return nil, err
	}
	return decodeValue(data)
}

func (h *host) validateWith(value, schema string) ([]byte, error) {
	return h.validate(value, schema, schemaLoader{JSONLoader: gojsonschema.NewStringLoader(schema), files: schemaFiles{host: h}})
}

func (h *host) validateByFile(value, name, module string) ([]byte, error) {
	if _, _, err := h.locate(name, module); err != nil {
		return nil, err
	}
	source := (&url.URL{Scheme: "file", Path: path.Join("/", name)}).String()
	return h.validate(value, module+"\x00"+name, schemaFiles{h, module, path.IsAbs(name)}.New(source))
}

// validate returns the problems as JSON. It compiles a schema once for each key.
func (h *host) validate(value, key string, loader gojsonschema.JSONLoader) (_ []byte, err error) {
	if h.schemas[key] == nil {
		if h.schemas[key], err = gojsonschema.NewSchema(loader); err != nil {
			return nil, err
		}
	}
	result, err := h.schemas[key].Validate(gojsonschema.NewStringLoader(value))
	if err != nil {
		return nil, err
	}
	problems := []Problem{}
	for _, e := range result.Errors() {
		problems = append(problems, Problem{e.Field(), e.Description()})
	}
	slices.SortFunc(problems, func(a, b Problem) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message)) })
	return json.Marshal(problems)
}

// validateObject returns the problems of a Kubernetes object as JSON, or null if its kind is unknown.
func (h *host) validateObject(object string) ([]byte, error) {
	h.parent.tell(event{Validate: append(h.integers.restore(object), '\n')})
	switch a := <-h.parent.answers; {
	case !a.Available:
		return nil, refuse("Kubernetes' schemas are part of slipway, and are not in a function's image", "run the script with slipway, or give a schema to @jkcfg/std/schema")
	case !a.Known:
		return []byte("null"), nil
	default:
		return json.Marshal(append([]Problem{}, a.Problems...))
	}
}
