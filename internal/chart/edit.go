package chart

import (
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/manifest/yamledit"
)

// This file makes a chart that of a release: it gets the version, and defaults to the release's image.

// Released returns the chart of a release. written is the manager's image as the chart renders it now.
func (c *Chart) Released(version, written string, image name.Tag) (*Chart, error) {
	next := c.clone().Stamped(version, image.TagStr())
	if err := next.set(MetadataFile, version, "version"); err != nil {
		return nil, err
	}
	if err := next.set(MetadataFile, image.TagStr(), "appVersion"); err != nil {
		return nil, err
	}
	loaded, err := c.Load()
	if err != nil {
		return nil, err
	}
	for _, change := range imageValues(loaded.Values, written, image) {
		if err := next.set(ValuesFile, change.value, change.path...); err != nil {
			return nil, err
		}
	}
	return next, nil
}

func (c *Chart) set(file, value string, field ...string) error {
	document, err := c.document(file)
	if err != nil {
		return err
	}
	text, err := yamledit.Set(manifest.Normalize(c.files[file]), value, field...)
	if err != nil {
		return finding.Reject(finding.Chart, document.At(field...), "cannot set "+strings.Join(field, ".")+": "+err.Error(), "write it as a plain key with a plain value")
	}
	c.files[file] = manifest.SavedLike(c.files[file], text)
	return nil
}

type valueChange struct {
	path  []string
	value string
}

// imageValues finds the values that make up an image, since no two charts name them alike, and returns what they are for another.
// It knows an image in one value, a repository with a tag beside it, and those two with a registry beside them.
func imageValues(defaults map[string]any, written string, image name.Tag) (changes []valueChange) {
	texts := map[string]string{}
	var paths [][]string
	eachValue(defaults, nil, func(path []string, value any) {
		if text, isText := value.(string); isText {
			texts[strings.Join(path, "\n")] = text
			paths = append(paths, path)
		}
	})
	beside := func(field []string, key string) ([]string, string, bool) {
		other := append(slices.Clone(field[:len(field)-1]), key)
		text, exists := texts[strings.Join(other, "\n")]
		return other, text, exists
	}
	was, is := repositoryOf(written), repositoryOf(image.String())
	for _, field := range paths {
		text := texts[strings.Join(field, "\n")]
		registryField, registry, _ := beside(field, "registry")
		switch {
		case text == written && text != was:
			changes = append(changes, valueChange{field, image.String()})
			continue
		case text == was:
			changes = append(changes, valueChange{field, is})
		case text != "" && registry != "" && path.Join(registry, text) == was:
			host, repository, _ := strings.Cut(is, "/")
			changes = append(changes, valueChange{registryField, host}, valueChange{field, repository})
		default:
			continue
		}
		if tagField, tag, _ := beside(field, "tag"); tag != "" { // an empty one stands for the appVersion
			changes = append(changes, valueChange{tagField, image.TagStr()})
		}
	}
	return changes
}

func repositoryOf(image string) string {
	image, _, _ = strings.Cut(image, "@")
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		return image[:colon]
	}
	return image
}

// Changes returns the files in which a chart differs from the one that it was made from, by their paths on disk.
func (c *Chart) Changes(original *Chart) map[string][]byte {
	changes := map[string][]byte{}
	for _, name := range []string{MetadataFile, ValuesFile} {
		if !slices.Equal(c.files[name], original.files[name]) {
			changes[c.Path(name)] = c.files[name]
		}
	}
	return changes
}
