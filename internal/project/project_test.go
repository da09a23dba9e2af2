package project_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func load(t *testing.T, files string) *project.Project {
	t.Helper()
	p, err := project.Load(testenv.Files(t, goMod+files).Path)
	testenv.Must(t, err)
	return p
}

func TestLoad(t *testing.T) {
	const versioned = "-- bundle/2.0/manifests/a --\n-- bundle/2.0/metadata/a --\n"
	for _, c := range []struct{ name, files, want string }{
		{"PROJECT", "-- PROJECT --\n\ufeffprojectName: op\r\nresources: [{kind: A, controller: true}, {kind: B}]\r\n", "op [A] "},
		{"name from the module", "-- PROJECT --\n", "cache [] "},
		{"committed bundle", "-- bundle/manifests/a --\n", "cache [] /bundle"},
		{"bundle variants", "-- PROJECT --\n-- bundle/openshift/manifests/a --\n-- bundle/community/manifests/a --\n", "cache [] /bundle/community"},
		{"bundle that its Dockerfile copies", "-- PROJECT --\n-- bundle/1.0/manifests/a --\n" + versioned + "-- bundle.Dockerfile --\nARG V=2.0\nFROM scratch\nCOPY ./bundle/$V/manifests /manifests/", "cache [] /bundle/2.0"},
		{"bundle whose Dockerfile Make names", "-- PROJECT --\n" + versioned + "-- Makefile --\nbundle-build:\n\tdocker build -f bundle/2.0/D bundle/2.0\n-- bundle/2.0/D --\nCOPY manifests /manifests", "cache [] /bundle/2.0"},
		{"bundle that Make writes", "-- PROJECT --\n" + versioned + "-- Makefile --\nVERSION ?= 2.0\nbundle:\n\toperator-sdk generate bundle --output-dir bundle/$(VERSION)", "cache [] /bundle/2.0"},
		{"bundle that is not committed", "-- PROJECT --\n-- bundle.Dockerfile --\nCOPY bundle/manifests /manifests/", "cache [] "},
		{"bundle set aside", "-- bundle/manifests/a --\n-- slipway.yaml --\nmanifests: {kustomize: config}", "cache [] "},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := load(t, c.files)
			if got := fmt.Sprintf("%s %s %s", p.Name, p.ControlledKinds, strings.TrimPrefix(p.BundleDir(), p.Dir)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestLoadRejects(t *testing.T) {
	for _, c := range []struct{ name, files, dir, want string }{
		{"no directory", "", "absent", "no such directory"},
		{"no operator", goMod, "", "not an operator project"},
		{"no module line", "-- PROJECT --\n-- go.mod --\ngo 1.26", "", "go.mod:1: go.mod names no module"},
		{"broken PROJECT", goMod + "-- PROJECT --\nresources:\n- kind: A\n- controller: 'yes'", "", "PROJECT:3: resources.1.controller is a string, but must be true or false"},
		{"slipway.yml", goMod + "-- PROJECT --\n-- slipway.yml --\n", "", "rename it to slipway.yaml"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := project.Load(filepath.Join(testenv.Files(t, c.files).Path, c.dir))
			wantRejection(t, err, c.want)
		})
	}
}

func TestFindInSource(t *testing.T) {
	p := load(t, "-- PROJECT --\n-- .git/a.go --\nneedle\n-- a_test.go --\nneedle\n-- internal/test/a.go --\nneedle\n-- vendor/a.go --\nneedle\n-- z/a.go --\npackage z\n// needle")
	if got, want := p.FindInSource("needle").String(), p.Path("z/a.go")+":2"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOfBrokenLinksOnlyAnEditorsLockIsPassedOver(t *testing.T) {
	p := load(t, "-- PROJECT --\n-- config/samples/a.yaml --\n{apiVersion: v1, kind: Secret, metadata: {name: a}}")
	testenv.Must(t, os.Symlink("me@host.1", p.Path("config/samples/.#a.yaml")))
	samples, err := p.Samples(t.Context())
	if err != nil || fmt.Sprint(samples) != "[Secret a]" {
		t.Errorf("got %v, %v", samples, err)
	}
	testenv.Must(t, os.Symlink("gone.yaml", p.Path("config/samples/b.yaml")))
	_, err = p.Samples(t.Context())
	wantRejection(t, err, "this is a link to gone.yaml")
}
