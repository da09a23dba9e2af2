package engine

import (
	"strconv"

	"github.com/dop251/goja"

	"github.com/slipway-dev/slipway/internal/manifest/rawjson"
)

// toValue is JSON.parse for JSON that is known to be valid. goja's own takes several times as long.
func toValue(vm *goja.Runtime, valid []byte) goja.Value {
	keys := map[string]string{} // objects share them
	c := rawjson.Walk(valid)
	var next func() goja.Value
	next = func() goja.Value {
		switch c.Peek() {
		case '{':
			object := vm.NewObject()
			for quoted := range c.Members() {
				key, ok := keys[string(quoted)]
				if !ok {
					key = rawjson.Text(quoted)
					keys[string(quoted)] = key
				}
				// Neither fails on a new object. Set needs less memory, but would take this key for the prototype.
				if key == "__proto__" {
					_ = object.DefineDataProperty(key, next(), goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_TRUE)
				} else {
					_ = object.Set(key, next())
				}
			}
			return object
		case '[':
			var items []any
			for range c.Elements() {
				items = append(items, next())
			}
			return vm.NewArray(items...)
		}
		switch text := c.Value(); text[0] {
		case '"':
			return vm.ToValue(rawjson.Text(text))
		case 't', 'f':
			return vm.ToValue(text[0] == 't')
		case 'n':
			return goja.Null()
		default:
			number, _ := strconv.ParseFloat(string(text), 64) // one that is too large is infinite, as in JavaScript
			return vm.ToValue(number)
		}
	}
	return next()
}
