package release

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnImageIsNamedByItsOwnTagOrTheDefaults(t *testing.T) {
	const refused = "cannot push to"
	for text, want := range map[string]string{
		"example.com/op":        "[example.com/op:v1 example.com/op:latest]",
		"localhost:5000/op":     "[localhost:5000/op:v1 localhost:5000/op:latest]",
		"example.com/op:stable": "[example.com/op:stable]",
		"example.com/Op":        refused,
		"example.com/op@v1":     refused,
		"example.com/op@sha256:" + strings.Repeat("0", 64): refused,
	} {
		var image Image
		err := image.named(text, "v1", "latest")
		if got := fmt.Sprint(image.Tags, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
