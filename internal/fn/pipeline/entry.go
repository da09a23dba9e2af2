package pipeline

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/shlex"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/fn/runner"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// The keys of a pipeline's two lists.
const mutatorsKey, validatorsKey = "mutators", "validators"

// declared is an entry of a pipeline, and where it stands.
type declared struct {
	krm.Entry
	script    string
	validator bool
	file      manifest.Document
	path      []string
	// node is the entry as it is written.
	node *yaml.Node
}

// entries calls each for a pipeline's entries, in the order in which they run. root is the tree of the file that p was decoded from.
func entries[E any](file manifest.Document, root *yaml.Node, p krm.Pipeline[E], each func(E, declared) error) error {
	for _, list := range []struct {
		key     string
		entries []E
	}{{mutatorsKey, p.Mutators}, {validatorsKey, p.Validators}} {
		written := krm.Field(root, "pipeline", list.key)
		for n, entry := range list.entries {
			d := declared{validator: list.key == validatorsKey, file: file, path: []string{"pipeline", list.key, strconv.Itoa(n)}}
			if written != nil && n < len(written.Content) {
				d.node = written.Content[n]
			}
			if err := each(entry, d); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d declared) reject(key, message, fix string) error {
	return finding.Reject(finding.Function, d.file.At(append(slices.Clip(d.path), key)...), message, fix)
}

// step checks the entry, and reads its config.
func (d declared) step() (s Step, err error) {
	dir := filepath.Dir(d.file.Pos.File)
	s = Step{Name: d.Name, Selection: d.Selection, Validator: d.validator, Spec: runner.Spec{Image: d.Image, Script: d.script, Dir: dir, Pos: d.file.At(d.path...)}}
	if len(slices.DeleteFunc([]string{d.Image, d.script, strings.TrimSpace(d.Exec)}, func(text string) bool { return text == "" })) != 1 {
		return s, d.reject("image", "an entry must name exactly one function", "give it an image, or else a program or a script")
	}
	if d.Exec != "" {
		if s.Exec, err = SplitCommand(d.Exec); err != nil {
			return s, d.reject("exec", err.Error(), "correct the command")
		}
	}
	if d.Tag != "" && d.Image != "" {
		s.Image = WithTag(d.Image, d.Tag)
	}
	switch config := filepath.Join(dir, d.ConfigPath); {
	case d.ConfigPath != "" && d.ConfigMap != nil:
		return s, d.reject("configPath", "the entry has both configPath and configMap", "keep one of them")
	case d.ConfigMap != nil:
		data, err := d.configMap()
		if err != nil {
			return s, err
		}
		s.Config = krm.ConfigMap("ConfigMap", data)
	case d.ConfigPath == "":
	case !filepath.IsLocal(d.ConfigPath) || !krm.Inside(dir, config):
		return s, d.reject("configPath", d.ConfigPath+" is outside the package", "name a file in it, by a relative path")
	default:
		item, err := krm.ReadOne(config)
		if invalid := finding.From(err); invalid != nil && invalid[0].Position.Line == 0 {
			return s, d.reject("configPath", d.ConfigPath+": "+invalid[0].Message, invalid[0].Fix)
		} else if err != nil {
			return s, err
		}
		s.configPath = d.ConfigPath
		s.Configure(item)
	}
	return s, nil
}

// configMap returns keys and values as they are written. Decoded, on would be true, and 1.10 would be 1.1.
func (d declared) configMap() (map[string]string, error) {
	node := cmp.Or(krm.Field(d.node, "configMap"), &yaml.Node{})
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[1].Kind != yaml.ScalarNode {
			return nil, d.reject("configMap", fmt.Sprintf("%s of configMap is not a string", pair[0].Value), "put it in quotes, or move the config to a file and name that in configPath")
		}
	}
	return krm.Strings(node), nil
}

// SplitCommand cuts a command into words as a shell would, and expands nothing.
func SplitCommand(command string) ([]string, error) {
	words, err := shlex.Split(command)
	if err != nil || len(words) == 0 {
		return nil, fmt.Errorf("the command %q is empty, or has a quote that is not closed", command)
	}
	return words, nil
}

// WithTag returns an image with another tag.
func WithTag(image, tag string) string {
	image, _, _ = strings.Cut(image, "@")
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		image = image[:colon]
	}
	return image + ":" + tag
}
