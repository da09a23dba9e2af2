package project_test

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/xeipuuv/gojsonschema"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding/explain"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const schemaFile = "../../docs/slipway.schema.json"

var updateSchema = flag.Bool("update-schema", false, "rewrite "+schemaFile)

func schemaOf(t reflect.Type, path string, meanings map[string]string) map[string]any {
	s := map[string]any{}
	if t == reflect.TypeFor[json.RawMessage]() {
		return s
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), path, meanings)
	case reflect.String:
		s["type"] = []string{"string", "number", "boolean"} // an unquoted value is read as its text
	case reflect.Bool:
		s["type"] = "boolean"
	case reflect.Slice:
		s["type"], s["items"] = "array", schemaOf(t.Elem(), path+"[]", meanings)
	case reflect.Map:
		s["type"], s["additionalProperties"] = "object", schemaOf(t.Elem(), path+"[]", meanings)
	case reflect.Struct:
		properties := map[string]any{}
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Anonymous && name == "" {
				inlined, _ := schemaOf(field.Type, path, meanings)["properties"].(map[string]any)
				maps.Copy(properties, inlined)
			} else if name != "-" && name != "" {
				properties[name] = schemaOf(field.Type, strings.TrimPrefix(path+"."+name, "."), meanings)
			}
		}
		s["type"], s["properties"], s["additionalProperties"] = "object", properties, false
	default:
	}
	if meanings[path] != "" {
		s["description"] = meanings[path]
	}
	var rules []string
	for _, g := range explain.Groups() {
		for _, e := range g.Rules {
			rules = append(rules, e.Rule)
		}
	}
	if choices := map[string][]string{"install.mode": project.InstallModes, "via[]": project.Ways, "install.profile": project.Profiles, "simulate[]": {project.CertManager}, "accept[].rule": rules, "assertions[].when": project.Whens}[path]; choices != nil {
		s["type"], s["enum"] = "string", choices
	}
	if path == "accept[]" {
		s["required"] = []string{"rule", "reason"}
	}
	return s
}

// The schema has the keys of Config, with their meanings from the manual.
func TestTheSchemaIsCurrent(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	testenv.Must(t, err)
	meanings, link := map[string]string{}, regexp.MustCompile(`\[([^]]+)\]\([^)]+\)`)
	for _, row := range regexp.MustCompile("(?m)^\\| `(.+?)` \\| (.+) \\|$").FindAllStringSubmatch(string(manual), -1) {
		for key := range strings.SplitSeq(row[1], "`, `") {
			meanings[key] = link.ReplaceAllString(row[2], "$1")
		}
	}
	schema := schemaOf(reflect.TypeFor[project.Config](), "", meanings)
	schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", "slipway.yaml"
	want, err := json.MarshalIndent(schema, "", " ")
	testenv.Must(t, err)
	want = append(regexp.MustCompile(`\[\s+"string",\s+"number",\s+"boolean"\s+\]`).ReplaceAll(want, []byte(`["string", "number", "boolean"]`)), '\n')
	testenv.Generated(t, *updateSchema, schemaFile, want)

	valid := map[string]bool{"instal: {}": false, "install: {mode: All}": false, "accept: [{rule: size}]": false, "prerequisites: a": false, "pipeline: {mutators: [{script: a.ts, configMap: {replicas: 2}}]}": true}
	for _, example := range regexp.MustCompile("(?s)```yaml\n(.+?)```").FindAllStringSubmatch(string(manual), -1) {
		valid[example[1]] = true
	}
	for text, ok := range valid {
		data, err := yaml.YAMLToJSON([]byte(text))
		testenv.Must(t, err)
		result, err := gojsonschema.Validate(gojsonschema.NewBytesLoader(want), gojsonschema.NewBytesLoader(data))
		if testenv.Must(t, err); result.Valid() != ok {
			t.Errorf("%s: valid is %v: %v", text, result.Valid(), result.Errors())
		}
	}
}
