package bootstrap_test

import (
	"errors"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/slipway-dev/slipway/bootstrap"
)

func load(text string) ([]bootstrap.Object, error) {
	return bootstrap.Load(fstest.MapFS{"x.yaml": {Data: []byte(text)}}, ".")
}

func savedForms() map[string]string {
	plain := settings("a", "k: é")
	const asJSON = "{\n\t\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"a\"}, \"data\": {\"k\": \"é\"}\n}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	return map[string]string{
		"plain": plain, "BOM": "\ufeff" + plain, "UTF-16": utf16, "JSON": asJSON, "JSON with a BOM": "\ufeff" + asJSON,
		"CRLF":            strings.ReplaceAll("---\n"+plain+"---\n", "\n", "\r\n"),
		"empty documents": "# a\n---\n--- # b\n" + plain + "...\n---\nnull\n---",
		"a List":          `{"kind": "ConfigMapList", "items": [` + asJSON + "]}",
		"merged keys":     settings("a", "<<: {k: other}, k: é"),
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want, err := load(savedForms()["plain"])
	must(t, err)
	for name, text := range savedForms() {
		if got, err := load(text); err != nil || len(got) != 1 || !reflect.DeepEqual(got[0].Object, want[0].Object) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	bomb := "a: &a [x, x, x, x, x, x, x, x, x]\n"
	for c := 'b'; c < 'm'; c++ {
		bomb += string(c) + ": &" + string(c) + " [" + strings.Repeat("*"+string(c-1)+", ", 9) + "]\n"
	}
	for words, text := range map[string]string{
		`line 4: key "a" already set`:        "\n---\na: 1\na: 2\n",
		"x.yaml:1: this is not a Kubernetes": "Just words.",
		"larger than 32 MiB":                 strings.Repeat("#", 33<<20),
		"excessive aliasing":                 bomb,
		"max depth":                          strings.Repeat("[", 20_000),
	} {
		_, err := load(text)
		wantError(t, err, nil, words)
	}
}

func FuzzLoad(f *testing.F) {
	for _, text := range savedForms() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := load(text)
		if located, ok := errors.AsType[*bootstrap.Error](err); err != nil && (!ok || located.Object.File != "x.yaml") {
			t.Fatalf("the error names no file: %v", err)
		}
		for _, o := range objects {
			if o.DeepCopy(); o.Line < 1 {
				t.Fatalf("%s has no line", o)
			}
		}
	})
}

func TestItImportsOnlyKubernetesClientLibraries(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".").Output()
	must(t, err)
	banned := regexp.MustCompile(`(?m)^(github.com/slipway-dev/slipway/internal|sigs.k8s.io/controller-runtime|k8s.io/(kubernetes|apiserver)/).*`)
	if found := banned.FindAll(output, -1); found != nil || !strings.Contains(string(output), "k8s.io/client-go/dynamic\n") {
		t.Errorf("it imports %q", found)
	}
}
