package project

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// exampleDir matches a directory in which projects show their users what to write.
var exampleDir = regexp.MustCompile(`(?i)(^|/)(examples?|samples?|manifests|deploy|docs?)/`)

// plainExample matches the name of one that needs little else.
var plainExample = regexp.MustCompile(`(?i)minimal|basic|simple|quick-?start|getting-?started|default`)

// maxExample is the size of the largest file that can be one.
const maxExample = 64 << 10

// Examples returns the files that have an object of some kind, by its name, with the plainest first. Each is a list of its objects.
func (p *Project) Examples(kinds []string) (examples [][]manifest.Object) {
	type candidate struct {
		path string
		text []byte
	}
	var found []candidate
	roots := slices.Compact([]string{p.Dir, cmp.Or(p.Root, p.Dir)})
	for _, root := range roots {
		walk(root, 5, append(slices.Clone(notShipped), "templates"), func(path string, d fs.DirEntry) error {
			if !exampleDir.MatchString(filepath.ToSlash(path[len(root):])) {
				return nil
			}
			text := exampleText(path, d)
			if slices.ContainsFunc(kinds, func(kind string) bool { return bytes.Contains(text, []byte(kind)) }) {
				found = append(found, candidate{path, text})
			}
			return nil
		})
		if len(found) > 0 {
			break
		}
	}
	rank := func(c candidate) int {
		if plainExample.MatchString(strings.TrimPrefix(c.path, p.Dir)) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(found, func(a, b candidate) int {
		return cmp.Or(rank(a)-rank(b), len(a.path)-len(b.path), len(a.text)-len(b.text))
	})
	for _, c := range found {
		if objects, err := manifest.ParseObjects(c.path, c.text); err == nil {
			examples = append(examples, objects)
		}
	}
	return examples
}

// Neighbours returns the objects of the other files in an example's directory. It passes over templates, and what cannot be read.
func Neighbours(example string) (objects []manifest.Object) {
	entries, _ := os.ReadDir(filepath.Dir(example))
	for _, entry := range entries {
		path := filepath.Join(filepath.Dir(example), entry.Name())
		if path != example {
			found, _ := manifest.ParseObjects(path, exampleText(path, entry))
			objects = append(objects, found...)
		}
	}
	return objects
}

// exampleText returns a file's text if that can be an example. It returns none of a large file, a template, or one that cannot be read.
func exampleText(path string, entry fs.DirEntry) []byte {
	info, err := entry.Info()
	if err != nil || entry.IsDir() || info.Size() > maxExample || !manifest.HasExtension(path) {
		return nil
	}
	text, err := manifest.ReadText(path)
	if err != nil || placeholder.Match(text) {
		return nil
	}
	return text
}
