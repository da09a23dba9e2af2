package pipeline

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// FromArguments returns key=value words as a ConfigMap, or nil if there are none. A first word with no = is another kind.
func FromArguments(words []string) (*yaml.Node, error) {
	kind, data := "ConfigMap", map[string]string{}
	for i, word := range words {
		if key, value, ok := strings.Cut(word, "="); ok {
			data[key] = value
		} else if kind = word; i > 0 {
			return nil, fmt.Errorf("%q after -- is not key=value", word)
		}
	}
	if len(words) == 0 {
		return nil, nil
	}
	return krm.ConfigMap(kind, data), nil
}

// WithFiles adds the text of files to a config's data. Each is PATH, for the key of its last step, or KEY=PATH.
func WithFiles(config *yaml.Node, dir string, files []string) (*yaml.Node, error) {
	for _, file := range files {
		key, name, ok := strings.Cut(file, "=")
		if !ok {
			key, name = filepath.Base(file), file
		}
		if dir != "" && (!filepath.IsLocal(name) || !krm.Inside(dir, filepath.Join(dir, name))) {
			return nil, fmt.Errorf("%s is outside the project", name)
		}
		text, err := manifest.ReadText(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		} else if !utf8.Valid(text) {
			return nil, fmt.Errorf("%s is not UTF-8 text", name)
		}
		config = cmp.Or(config, krm.ConfigMap("ConfigMap", nil))
		krm.Set(krm.Ensure(config, "data"), key, string(text))
	}
	return config, nil
}
