package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/testenv"
)

type Item struct {
	Name  string             `json:"name"`
	Count int                `json:"count"`
	Port  intstr.IntOrString `json:"port"`
}

func TestDecodeStrictPointsAtTheValue(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"embedded field", "count: 1\nname: 1.2", "2: name is a number, but must be a string; put the value in quotes"},
		{"later list item", "list:\n- name: a\n- name: yes", "3: list.1.name is a boolean, but must be a string"},
		{"map key with dots", "map:\n  v1.0: {}\n  v1.1:\n    count: [1]", "4: map.v1.1.count is a list, but must be a whole number"},
		{"JSON", "{\n\"list\": [{},\n{\"name\": {}}]}", "3: list.1.name is a mapping, but must be a string"},
		{"type that decodes itself", "count: 1\nport: true", "2: port is a boolean"},
		{"no mapping", "- a", "1: the document is a list, but must be a mapping"},
		{"unknown key", "list:\n- name: a\n- title: b", `3: unknown key "list[1].title"; see the docs`},
		{"unknown key below dots", "map:\n  v1.0:\n    name: a\n    x: 1", `4: unknown key "map.v1.0.x"`},
		{"wrong case", "Name: a", `1: unknown key "Name"`},
		{"repeated key", "name: a\ncount: 1\nname: b", `3: key "name" is given twice`},
	} {
		t.Run(c.name, func(t *testing.T) {
			d, err := manifest.ReadOne(write(t, c.text))
			testenv.Must(t, err)
			var v struct {
				Item
				List []Item          `json:"list"`
				Map  map[string]Item `json:"map"`
			}
			if got := rejection(t, d.DecodeStrict(finding.Config, &v, "see the docs")); !strings.HasPrefix(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAt(t *testing.T) {
	d, err := manifest.ReadOne(write(t, "# note\na: &a\n  b: 1\nlist:\n- x: 1\n- z: 2\nalias: *a\n"))
	testenv.Must(t, err)
	for path, want := range map[string]string{"": "2:1", "a b": "3:3", "a absent": "2:1", "list 1": "6:3", "list z": "6:3", "list 7": "4:1", "alias b": "3:3"} {
		if got := d.At(strings.Fields(path)...).String(); !strings.HasSuffix(got, "f.yaml:"+want) {
			t.Errorf("At(%s) = %s, want %s", path, got, want)
		}
	}
}

func TestReadObjects(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: %s}}"
	objects, err := manifest.ReadObjects(write(t, fmt.Sprintf(pod+"\n---\napiVersion: v1\nkind: List\nitems: ["+pod+", "+pod+"]", "a", "b", "c")))
	if got := fmt.Sprint(objects); err != nil || got != "[Pod a Pod b Pod c]" {
		t.Fatalf("got %s, %v", got, err)
	}
	changed := objects[0].Copy()
	changed.SetName("prefix-a")
	if original, err := changed.Source.Original(); err != nil || original.GetName() != "a" || objects[0].GetName() != "a" {
		t.Errorf("a change to a copy reached %s or %s: %v", original, objects[0], err)
	}
	for text, want := range map[string]string{
		"apiVersion: v1\nKind: Pod": "1: the document has no apiVersion or no kind",
		fmt.Sprintf(pod, "2024"):    "1: metadata.name is a number, but must be a string; put the value in quotes",
	} {
		_, err := manifest.ReadObjects(write(t, text))
		if got := rejection(t, err); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
