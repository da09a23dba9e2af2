package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/atomicfile"
	"github.com/slipway-dev/slipway/internal/workdir"
)

// userKubeconfig is the file that kubectl would change, leaving aside those of sandboxes.
func userKubeconfig() (string, error) {
	cache, err := workdir.Cache()
	for _, path := range filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar)) {
		if absolute, _ := filepath.Abs(path); path != "" && !strings.HasPrefix(absolute, cache+string(filepath.Separator)) {
			return absolute, err
		}
	}
	return clientcmd.RecommendedHomeFile, err
}

// Merge adds the sandbox to the user's kubeconfig as the current context, and returns that file.
func (s *Handle) Merge() (string, error) {
	own, err := yaml.ReadFile(s.Kubeconfig())
	if err != nil {
		return "", err
	}
	if s.MergedInto, err = userKubeconfig(); err != nil {
		return "", err
	}
	if err := editKubeconfig(s.MergedInto, func(config *yaml.RNode) error { return merge(config, own, s.Context()) }); err != nil {
		return "", err
	}
	return s.MergedInto, s.save()
}

// unmerge takes out what Merge added.
func (s *Handle) unmerge() error {
	if _, err := os.Stat(s.MergedInto); err != nil {
		return nil // never merged, or gone
	}
	return editKubeconfig(s.MergedInto, func(config *yaml.RNode) (err error) {
		for _, list := range kubeconfigLists {
			err = errors.Join(err, config.PipeE(yaml.Lookup(list), yaml.ElementSetter{Keys: []string{"name"}, Values: []string{s.Context()}}))
		}
		if current, _ := config.GetString(currentContext); current == s.Context() {
			err = errors.Join(err, config.PipeE(yaml.Clear(currentContext)))
		}
		return err
	})
}

const currentContext = "current-context"

var kubeconfigLists = []string{"clusters", "users", "contexts"}

// editKubeconfig keeps the file's comments.
func editKubeconfig(path string, edit func(*yaml.RNode) error) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	config, err := yaml.Parse(string(text))
	if errors.Is(err, io.EOF) { // it has nothing, or only comments
		config, err = yaml.Parse(strings.TrimSpace(string(text)) + "\napiVersion: v1\nkind: Config\n")
	}
	if err == nil {
		err = edit(config)
	}
	if err != nil {
		return fmt.Errorf("editing %s: %w", path, err)
	}
	edited, err := config.String()
	if err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(edited), 0o600)
}

func merge(config, own *yaml.RNode, name string) error {
	for _, list := range kubeconfigLists {
		if field := config.Field(list); field != nil && field.Value.IsNilOrEmpty() {
			field.Value.SetYNode(&yaml.Node{Kind: yaml.SequenceNode})
		}
		entry := yaml.ElementSetter{Element: own.Field(list).Value.Content()[0], Keys: []string{"name"}, Values: []string{name}}
		if err := config.PipeE(yaml.LookupCreate(yaml.SequenceNode, list), entry); err != nil {
			return err
		}
	}
	return config.PipeE(yaml.SetField(currentContext, yaml.NewStringRNode(name)))
}
