package base_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/bundle/base"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const files = `-- go.mod --
module example.com/op
-- PROJECT --
projectName: op
resources:
- {group: cache, domain: example.com, version: v1, kind: MemoryStore}
- {group: cache, domain: example.com, version: v1, kind: Policy}
-- api/common/common.go --
package common

type Disk struct {
	// +operator-sdk:csv:customresourcedefinitions:type=spec
	SizeGB int 'json:"size"'
}
-- api/v1/types.go --
// +groupName=cache.example.com
package v1

import shared "example.com/op/api/common"

// +operator-sdk:csv:customresourcedefinitions:resources={{Service,v1},{Deployment,v1,web}},order=1
// +kubebuilder:resource:scope=Cluster,path=stores

// MemoryStore keeps things.
// +kubebuilder:object:root=true
type MemoryStore struct {
	Spec   Spec   'json:"spec"'
	Status Status 'json:"status"'
}

type Spec struct {
	shared.Disk 'json:",inline"'
	// Disks are more.
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="More, disks",order=1
	// +operator-sdk:csv:customresourcedefinitions:xDescriptors={"urn:a","urn:b"}
	Disks []shared.Disk 'json:"disks"'
	Next  *Spec         'json:"next"'
	// +operator-sdk:csv:customresourcedefinitions:type=spec
	Hidden string 'json:"-"'
}

type Status struct {
	// +operator-sdk:csv:customresourcedefinitions:type=status
	Ready bool 'json:"ready"'
	// +operator-sdk:csv:customresourcedefinitions:displayName=Lost
	Lost bool 'json:"lost"'
}

// Policy has no markers.
type Policy struct{}
-- config/manifests/bases/op.clusterserviceversion.yaml --
spec:
  customresourcedefinitions:
    owned:
    - {name: others.example.com, version: v1, kind: Other}
    - {name: policies.cache.example.com, version: v1, kind: Policy, specDescriptors: [{path: byHand}]}
  # Kept.
  keywords: [a]
`

const want = `spec:
  customresourcedefinitions:
    owned:
    - description: MemoryStore keeps things.
      displayName: Memory Store
      kind: MemoryStore
      name: stores.cache.example.com
      resources:
      - kind: Service
        name: ""
        version: v1
      - kind: Deployment
        name: web
        version: v1
      specDescriptors:
      - description: Disks are more.
        displayName: More, disks
        path: disks
        x-descriptors:
        - urn:a
        - urn:b
      - displayName: Size GB
        path: disks[0].size
      - displayName: Size GB
        path: size
      statusDescriptors:
      - displayName: Ready
        path: ready
      version: v1
    - kind: Other
      name: others.example.com
      version: v1
    - description: Policy has no markers.
      displayName: Policy
      kind: Policy
      name: policies.cache.example.com
      specDescriptors:
      - path: byHand
      version: v1
  # Kept.
  keywords: [a]
`

func TestTypesAreDescribed(t *testing.T) {
	dir := testenv.Files(t, strings.ReplaceAll(files, "'", "`"))
	p, err := project.Open(dir.Path)
	testenv.Must(t, err)
	changes, notes, err := base.Update(p, base.Options{})
	testenv.Must(t, err)
	if got := string(changes[p.Path(base.File(base.Dir, "op"))]); got != want {
		t.Errorf("got\n%s", got)
	}
	if len(notes) != 1 || !strings.Contains(notes[0].String(), "types.go:30: warning: this marker gives no descriptor") {
		t.Errorf("got %s", notes)
	}

	dir.Replace("api/v1/types.go", "{Service,v1}", "{Service}")
	if _, _, err := base.Update(p, base.Options{}); err == nil || !strings.Contains(err.Error(), "types.go:6: error") {
		t.Errorf("got %v", err)
	}
}

func TestWhatGoIgnoresIsNotDescribed(t *testing.T) {
	for name, text := range map[string]string{
		"api/v1/.#types.go":      "me@host.1",
		"api/v1/_old.go":         "package v0",
		"api/v1/testdata/bad.go": "not Go",
		"api/v1/gen.go":          "//go:build ignore\n\npackage main",
	} {
		t.Run(name, func(t *testing.T) {
			dir := testenv.Files(t, strings.ReplaceAll(files, "'", "`"))
			dir.Write(name, text)
			p, err := project.Open(dir.Path)
			testenv.Must(t, err)
			changes, _, err := base.Update(p, base.Options{})
			testenv.Must(t, err)
			if got := string(changes[p.Path(base.File(base.Dir, "op"))]); got != want {
				t.Errorf("got\n%s", got)
			}
		})
	}
}

func TestADescriptionKeepsItsWrapping(t *testing.T) {
	dir := testenv.Files(t, strings.ReplaceAll(files, "'", "`"))
	update := func() map[string][]byte {
		p, err := project.Load(dir.Path)
		testenv.Must(t, err)
		changes, _, err := base.Update(p, base.Options{})
		testenv.Must(t, err)
		return changes
	}
	for path, text := range update() {
		dir.Write(strings.TrimPrefix(path, dir.Path), string(text))
	}
	dir.Replace("api/v1/types.go", "Disks are more.", "Disks are\n\t// more.")
	if changes := update(); len(changes) > 0 {
		t.Errorf("a line break changed the base: %s", changes)
	}
	dir.Replace("api/v1/types.go", "// more.", "// fewer.")
	if len(update()) == 0 {
		t.Error("another word did not change the base")
	}
}

func TestWhatWasWrittenByHandStaysBesideMarkers(t *testing.T) {
	dir := testenv.Files(t, strings.ReplaceAll(files, "'", "`"))
	dir.Replace("api/v1/types.go", "\tNext ", "\t// Limits are few.\n\tLimits corev1.Limits `json:\"limits\"`\n\tNext ")
	dir.Write(base.File(base.Dir, "op"), `apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
spec:
  customresourcedefinitions:
    owned:
    - name: stores.cache.example.com
      version: v1
      displayName: Our Store
      specDescriptors:
      - {path: next, description: By hand.}
      - {path: limits.cpu}
      - {path: limits, description: Limits are few.}
      - {path: gone, description: Of a removed field.}
`)
	p, err := project.Load(dir.Path)
	testenv.Must(t, err)
	changes, _, err := base.Update(p, base.Options{})
	testenv.Must(t, err)
	got := string(changes[p.Path(base.File(base.Dir, "op"))])
	for text, want := range map[string]bool{
		"Our Store": true, "By hand.": true, "limits.cpu": true, "More, disks": true, "Limits are few.": false, "gone": false,
	} {
		if strings.Contains(got, text) != want {
			t.Errorf("want %q in the base: %t, but it is:\n%s", text, want, got)
		}
	}
}
