package dockerfile_test

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project/dockerfile"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestLabels(t *testing.T) {
	instructions, err := dockerfile.Parse("", []byte("FROM scratch\nLABEL a=1 \"b c\"=\"say \\\"hi\\\"\" \\\n d='$5' e=$BUILD\nLABEL older form\n"))
	testenv.Must(t, err)
	want := map[string]string{"a": "1", "b c": `say "hi"`, "d": "$5", "older": "form"}
	if got := dockerfile.Labels(instructions); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatDockerRefusesHasItsLine(t *testing.T) {
	_, err := dockerfile.Parse("Dockerfile", []byte("FROM scratch\n\nRUN <<EOF\nnever ends\n"))
	if finding.From(err) == nil || !strings.HasPrefix(err.Error(), "Dockerfile:3: error") {
		t.Errorf("got %v", err)
	}
}

func TestIgnore(t *testing.T) {
	dir := testenv.Files(t, "-- .dockerignore --\n\ufeff# why\r\n**/*.env\r\nnotes\r\n!notes/kept.md\r\n-- build/D.dockerignore --\nassets\n")
	ignore, err := dockerfile.ReadIgnore(filepath.Join(dir.Path, "Dockerfile"), dir.Path)
	testenv.Must(t, err)
	for name, want := range map[string]bool{"assets/prod.env": true, "assets/a.yaml": false, "notes/a.md": true, "notes/kept.md": false, ".": false} {
		if ignore.Excludes(name) != want {
			t.Errorf("Excludes(%q) is not %t", name, want)
		}
	}
	own, err := dockerfile.ReadIgnore(filepath.Join(dir.Path, "build/D"), dir.Path)
	testenv.Must(t, err)
	if !own.ExcludesAll("assets") || own.Excludes("prod.env") {
		t.Error("a Dockerfile's own ignore file does not take the directory's place")
	}
}
