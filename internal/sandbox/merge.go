package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/atomicfile"
)

// MergeInto adds the sandbox to a kubeconfig and makes it the current context. Comments stay.
func (s *Handle) MergeInto(path string) error {
	own, err := yaml.ReadFile(s.Kubeconfig())
	if err != nil {
		return err
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		text, err = []byte("apiVersion: v1\nkind: Config\n"), nil
	}
	if err != nil {
		return err
	}
	config, err := yaml.Parse(string(text))
	if err == nil {
		err = merge(config, own, s.Context())
	}
	if err != nil {
		return fmt.Errorf("adding the cluster to %s: %w", path, err)
	}
	merged, err := config.String()
	if err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(merged), 0o600)
}

func merge(config, own *yaml.RNode, name string) error {
	for _, list := range []string{"clusters", "users", "contexts"} {
		if field := config.Field(list); field != nil && field.Value.IsNilOrEmpty() {
			field.Value.SetYNode(&yaml.Node{Kind: yaml.SequenceNode})
		}
		entry := yaml.ElementSetter{Element: own.Field(list).Value.Content()[0], Keys: []string{"name"}, Values: []string{name}}
		if err := config.PipeE(yaml.LookupCreate(yaml.SequenceNode, list), entry); err != nil {
			return err
		}
	}
	return config.PipeE(yaml.SetField("current-context", yaml.NewStringRNode(name)))
}
