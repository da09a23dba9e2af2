package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/manifest/rawjson"
)

// decoder turns JSON objects into a catalog's values.
type decoder struct {
	content Catalog
	// finish must replace the values of a bundle's properties, which still point into the object.
	finish    func(d *decoder, b *Bundle, object []byte)
	inspector inspector
	// head is the object at hand without its properties, which are nearly all of it.
	head   []byte
	values map[string]json.RawMessage
}

// share returns a copy of a value, the same one each time: a package's bundles mostly provide the same APIs.
func (d *decoder) share(value []byte) json.RawMessage {
	if d.values[string(value)] == nil {
		if d.values == nil || len(d.values) > 1000 {
			d.values = map[string]json.RawMessage{}
		}
		d.values[string(value)] = bytes.Clone(value)
	}
	return d.values[string(value)]
}

func (d *decoder) add(origin Origin, object []byte) error {
	schema, properties, err := d.split(origin, object)
	if err != nil {
		return err
	}
	c, decode := &d.content, func(into any) error { return decodeAt(origin, d.head, into) }
	switch schema {
	case PackageSchema:
		c.Packages = append(c.Packages, Package{Origin: origin, Properties: canonicalize(properties)})
		return decode(&c.Packages[len(c.Packages)-1])
	case ChannelSchema:
		c.Channels = append(c.Channels, Channel{Origin: origin, Properties: canonicalize(properties)})
		return decode(&c.Channels[len(c.Channels)-1])
	case DeprecationsSchema:
		c.Deprecations = append(c.Deprecations, Deprecations{Origin: origin})
		return decode(&c.Deprecations[len(c.Deprecations)-1])
	case BundleSchema:
		c.Bundles = append(c.Bundles, Bundle{Origin: origin, Properties: properties})
		if err := decode(&c.Bundles[len(c.Bundles)-1]); err != nil {
			return err
		}
		d.finish(d, &c.Bundles[len(c.Bundles)-1], object)
		return nil
	}
	other := Other{JSON: Canonical(object)}
	if err := decode(&other); err != nil {
		return err
	}
	if c.Others = append(c.Others, other); other.Schema == "" {
		return notAnObject(origin, "this object has no schema")
	}
	return nil
}

func notAnObject(origin Origin, message string) error {
	if origin.File != "" && !manifest.HasExtension(origin.File) {
		return finding.Reject(finding.Catalog, origin.At(), message, strayFix(origin))
	}
	return finding.Reject(finding.Catalog, origin.At(), message, "give each object a schema, such as olm.channel; or, if this file is not part of the catalog, list it in "+IgnoreFile)
}

// headerKeys hold strings in an object of any schema.
var headerKeys = []string{"schema", "package", "name"}

// split fills head, and returns the properties apart from it if they are well-formed.
func (d *decoder) split(origin Origin, object []byte) (schema string, properties []Property, err error) {
	c := rawjson.Walk(object)
	if c.Peek() != '{' {
		return "", nil, notAnObject(origin, "this is a list or plain text, where a catalog holds objects")
	}
	d.head = append(d.head[:0], '{')
	var keys []string
	for quoted := range c.Members() {
		key, start := rawjson.Text(quoted), c.Offset()
		if i := slices.IndexFunc(keys, func(k string) bool { return k != key && strings.EqualFold(k, key) }); i >= 0 {
			return "", nil, finding.Reject(finding.Catalog, origin.At(key), fmt.Sprintf("the keys %q and %q differ only in case", keys[i], key), "keep one of them")
		}
		if len(keys) < 100 { // no real object has more
			keys = append(keys, key)
		}
		if key == "properties" && c.Peek() == '[' {
			var ok bool
			if properties, ok = readProperties(c); ok {
				continue
			}
		} else if value := c.Value(); value[0] != '"' && slices.ContainsFunc(headerKeys, func(k string) bool { return strings.EqualFold(k, key) }) {
			return "", nil, finding.Reject(finding.Catalog, origin.At(key), fmt.Sprintf("%s is %.40s, but must be a string", key, value), "put the value in quotes, or remove the key")
		} else if strings.EqualFold(key, "schema") {
			schema = rawjson.Text(value)
		}
		if len(d.head) > 1 {
			d.head = append(d.head, ',')
		}
		d.head = append(append(append(d.head, quoted...), ':'), object[start:c.Offset()]...)
	}
	d.head = append(d.head, '}')
	return schema, properties, nil
}

func readProperties(c *rawjson.Cursor) (properties []Property, ok bool) {
	ok = true
	for range c.Elements() {
		if ok = ok && c.Peek() == '{'; !ok {
			continue
		}
		var p Property
		for key := range c.Members() {
			switch {
			case string(key) == `"type"` && c.Peek() == '"':
				p.Type = rawjson.Text(c.Value())
			case string(key) == `"value"`:
				p.Value = c.Value()
			default:
				ok = false
			}
		}
		properties = append(properties, p)
	}
	if !ok {
		return nil, false
	}
	return properties, true
}

func canonicalize(properties []Property) []Property {
	for i, p := range properties {
		properties[i].Value = Canonical(p.Value)
	}
	return properties
}

// decodeAt decodes JSON that is the part of an object at path, and places a mistake in the object's file.
func decodeAt(origin Origin, data []byte, into any, path ...string) error {
	field, message, fix := manifest.Unmarshal(data, into)
	if message == "" {
		return nil
	}
	return finding.Reject(finding.Catalog, origin.At(append(path, field...)...), message, fix)
}
