package postedit_test

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/project/postedit"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	file = "config/crd/bases/caches.yaml"
	crd  = `spec:
  versions:
  - name: v1
    schema: {openAPIV3Schema: {properties: {spec: {required: [size], properties: {
      size: {type: integer, maximum: 5},
      port: {type: integer, maximum: 80, description: The prot.}}}}}}
`
	toSize = ".spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.size"
)

func TestOnlyWhatAnEditNamesIsKept(t *testing.T) {
	setMaximum := "$(YQ) -i '" + toSize + ".maximum = 9' " + file
	for _, c := range []struct {
		name, command string
		// from and to turn the generated file into the committed one.
		from, to string
		kept     bool
	}{
		{"yq", setMaximum, "maximum: 5", "maximum: 9", true},
		{"the same key of another field", setMaximum, "maximum: 80", "maximum: 81", false},
		{"a field that the file lacks", setMaximum, "port:", "host:", false},
		{"a field that is no longer required", setMaximum, "required: [size], ", "", false},
		{"yq on every node", "yq -i 'del(.. | .description?)' config/crd/bases/*.yaml", ", description: The prot.", "", true},
		{"sed", "sed -i.bak 's/prot/port/' $(CURDIR)/" + file, "The prot.", "The port.", true},
		{"sed, and another change to that text", "sed -i 's/prot/port/' " + file, "The prot.", "A port.", false},
		{"a key that is in many places", "sed -i 's/maximum: .*/maximum: 9/' " + file, "maximum: 80", "maximum: 81", false},
		{"a loop", "for f in config/crd/bases/*; do sed -i '/maximum/d' $$f; done", ", maximum: 5", "", true},
		{"a script", "./hack/fix.sh", ", maximum: 5", "", true},
		{"another target", "$(MAKE) fix", ", maximum: 5", "", true},
		{"an edit to another file", "sed -i '/maximum/d' config/crd/bases/others.yaml", ", maximum: 5", "", false},
		{"a copy", "sed '/maximum/d' " + file + " > chart.yaml", ", maximum: 5", "", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := testenv.Files(t, "-- hack/fix.sh --\nsed -i '/maximum/d' \"$ROOT/"+file+"\"\n")
			dir.Write(file, crd)
			dir.Write("Makefile", "manifests:\n\t$(CONTROLLER_GEN) crd paths=./...\n\t"+c.command+"\nfix:\n\thack/fix.sh\n")
			var committed, generated map[string]any
			testenv.Must(t, yaml.Unmarshal([]byte(crd), &generated))
			testenv.Must(t, yaml.Unmarshal([]byte(strings.Replace(crd, c.from, c.to, 1)), &committed))

			want := generated
			if c.kept {
				want = committed
			}
			edits := postedit.After(postedit.ControllerGen, dir.Path).Of(filepath.Join(dir.Path, file))
			if got := edits.Keep(committed, generated); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %v\nwant %v", got, want)
			}
		})
	}
}
