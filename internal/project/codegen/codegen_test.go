package codegen_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/project/codegen"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// module has its own few lines of apimachinery, so that it needs nothing from the module cache.
const module = `-- go.mod --
module example.com/op
go 1.24
require k8s.io/apimachinery v0.0.0
replace k8s.io/apimachinery => ./meta
-- meta/go.mod --
module k8s.io/apimachinery
-- meta/pkg/apis/meta/v1/meta.go --
package v1
type TypeMeta struct{}
type ObjectMeta struct{}
-- api/v1/types.go --
// +groupName=example.com
package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +kubebuilder:rbac:groups="",resources=pods,verbs=get

type Cache struct {
	metav1.TypeMeta   "json:\",inline\""
	metav1.ObjectMeta "json:\"metadata\""
	// +kubebuilder:validation:Maximum=5
	Size int "json:\"size\""
}
`

func TestManifests(t *testing.T) {
	objects, err := codegen.Manifests(t.Context(), gotool.Module{Dir: testenv.Files(t, module).Path}, "example.com/op/...")
	testenv.Must(t, err)
	if got := fmt.Sprint(objects); got != "[CustomResourceDefinition caches.example.com ClusterRole manager-role]" {
		t.Fatalf("got %s", got)
	}
	for i, want := range []string{`"size":{"maximum":5,"type":"integer"}`, `"resources":["pods"],"verbs":["get"]`} {
		if data, _ := json.Marshal(objects[i].Object); !strings.Contains(string(data), want) {
			t.Errorf("%s lacks %s", data, want)
		}
	}
}

func TestABadMarkerIsAnErrorWithItsLine(t *testing.T) {
	dir := testenv.Files(t, strings.Replace(module, "Maximum=5", "Maximum=many", 1))
	if _, err := codegen.Manifests(t.Context(), gotool.Module{Dir: dir.Path}, "example.com/op/..."); err == nil || !strings.Contains(err.Error(), "types.go:11") {
		t.Errorf("got %v", err)
	}
}

func TestCollectionsThatJSONWritesAsTextAreStrings(t *testing.T) {
	source := strings.Replace(module, "import metav1", "import \"net\"\nimport metav1", 1)
	source = strings.Replace(source, "type Cache struct {", `
type Key []byte
type Names []string
type Flags map[string]bool
func (*Flags) MarshalText() ([]byte, error) { return nil, nil }

type Cache struct {
	Peers []net.IP "json:\"peers\""
	Key   Key      "json:\"key\""
	Flags Flags    "json:\"flags\""
	// +listType=set
	Names Names "json:\"names\""`, 1)
	objects, err := codegen.Manifests(t.Context(), gotool.Module{Dir: testenv.Files(t, source).Path}, "example.com/op/...")
	testenv.Must(t, err)
	data, _ := json.Marshal(objects[0].Object)
	for _, want := range []string{
		`"peers":{"items":{"type":"string"},"type":"array"}`,
		`"key":{"format":"byte","type":"string"}`,
		`"flags":{"type":"string"}`,
		`"names":{"items":{"type":"string"},"type":"array","x-kubernetes-list-type":"set"}`,
	} {
		if !strings.Contains(string(data), want) {
			t.Errorf("%s lacks %s", data, want)
		}
	}
}
