package author

import (
	"embed"
	"path/filepath"

	"golang.org/x/tools/txtar"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Kinds are the functions that Init can scaffold.
var Kinds = []string{"transformer", "generator", "validator"}

//go:embed templates
var templates embed.FS

// Init returns the files of a new function, with its tests, by their paths in dir.
func Init(dir, kind string) (map[string][]byte, error) {
	template, err := templates.ReadFile("templates/" + kind + ".txtar")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, f := range append(txtar.Parse(template).Files, txtar.File{Name: ".krmignore", Data: []byte("testdata/\n")}) {
		name := filepath.Join(dir, f.Name)
		if manifest.Exists(name) {
			return nil, finding.Reject(finding.Scaffold, finding.Position{File: name}, "this file exists", "name a new directory")
		}
		files[name] = f.Data
	}
	return files, nil
}
