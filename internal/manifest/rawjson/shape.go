package rawjson

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
)

// Shape is what a Go type demands of JSON.
type Shape struct {
	// starts holds the bytes that a value may start with, beside the n of null.
	starts string
	// fields are a struct's, by quoted key. elem is that of a list or a map. With neither, content is free.
	fields map[string]*Shape
	elem   *Shape
}

// ShapeOf returns the shape of a type, which must not contain itself.
func ShapeOf[T any]() *Shape { return shapeOf(reflect.TypeFor[T]()) }

func shapeOf(t reflect.Type) *Shape {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[json.RawMessage]():
		return &Shape{starts: `"{[tf-0123456789`}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return &Shape{}
	case kind == reflect.String:
		return &Shape{starts: `"`}
	case kind == reflect.Bool:
		return &Shape{starts: "tf"}
	case kind == reflect.Slice:
		return &Shape{starts: "[", elem: shapeOf(t.Elem())}
	case kind == reflect.Map:
		return &Shape{starts: "{", elem: shapeOf(t.Elem())}
	case kind == reflect.Struct:
		s := &Shape{starts: "{", fields: map[string]*Shape{}}
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			s.fields[`"`+cmp.Or(name, field.Name)+`"`] = shapeOf(field.Type)
		}
		return s
	}
	return &Shape{}
}

// Fits reports whether valid JSON is sure to decode into the type. It may still do so if not:
// numbers, and keys that the type does not have in that spelling, are left to a decoder.
func (s *Shape) Fits(valid []byte) bool { return len(valid) > 0 && s.fits(Walk(valid)) }

func (s *Shape) fits(c *Cursor) bool {
	switch first := c.Peek(); {
	case first == 'n':
	case strings.IndexByte(s.starts, first) < 0:
		return false
	case s.elem == nil && s.fields == nil:
	case first == '[':
		for range c.Elements() {
			if !s.elem.fits(c) {
				return false
			}
		}
	default:
		for key := range c.Members() {
			if inner := cmp.Or(s.elem, s.fields[string(key)]); inner == nil || !inner.fits(c) {
				return false
			}
		}
	}
	return true
}
