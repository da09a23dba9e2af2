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

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/workdir"
)

// userKubeconfig is the file that kubectl would change, leaving aside those of sandboxes.
func userKubeconfig() (string, error) {
	for _, path := range filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar)) {
		if path == "" {
			continue
		}
		absolute, err := filepath.Abs(path)
		if err != nil {
			return "", err
		}
		if !isSandboxFile(absolute) {
			return absolute, nil
		}
	}
	return clientcmd.RecommendedHomeFile, nil
}

// isSandboxFile reports whether a path is in the directory of a sandbox, which may have been deleted since.
func isSandboxFile(path string) bool {
	dir := filepath.Dir(path)
	named, err := namedDir(filepath.Base(dir))
	return err == nil && dir == named || workdir.IsRun(filepath.Base(dir))
}

// Merge adds the sandbox to the user's kubeconfig as the current context, and returns that file.
func (s *Handle) Merge() (string, error) {
	own, err := yaml.ReadFile(s.Kubeconfig())
	if err != nil {
		return "", err
	}
	path, err := userKubeconfig()
	if err != nil {
		return "", err
	}
	if path != s.MergedInto {
		// Only one file is remembered, so an earlier one is put back as it was now.
		if err := s.unmerge(); err != nil {
			return "", err
		}
		s.MergedInto = path
		s.EarlierContexts = nil
	}
	err = editKubeconfig(path, func(config *yaml.RNode) error {
		if current, _ := config.GetString(currentContext); current != s.Context() {
			s.EarlierContexts = contextHistory(current)
		}
		return merge(config, own, s.Context())
	})
	if err != nil {
		return "", err
	}
	return path, s.save()
}

// contextHistory returns a context and, if that is a sandbox's, those that were current before it.
func contextHistory(current string) []string {
	if current == "" {
		return nil
	}
	history := []string{current}
	if name, ok := strings.CutPrefix(current, ContextPrefix); ok {
		if other, err := Open(name); err == nil {
			history = append(history, other.EarlierContexts...)
		}
	}
	return history
}

// unmerge takes out what Merge added. Unless the user has chosen another context since, it restores the earlier one.
func (s *Handle) unmerge() error {
	if _, err := os.Stat(s.MergedInto); err != nil {
		return nil // never merged, or gone
	}
	return editKubeconfig(s.MergedInto, func(config *yaml.RNode) (err error) {
		for _, list := range kubeconfigLists {
			err = errors.Join(err, config.PipeE(yaml.Lookup(list), yaml.ElementSetter{Keys: []string{"name"}, Values: []string{s.Context()}}))
		}
		if current, _ := config.GetString(currentContext); current == s.Context() {
			err = errors.Join(err, s.restoreContext(config))
		}
		return err
	})
}

func (s *Handle) restoreContext(config *yaml.RNode) error {
	for _, earlier := range s.EarlierContexts {
		entry, err := config.Pipe(yaml.Lookup("contexts"), yaml.MatchElement("name", earlier))
		if err != nil {
			return err
		}
		// A missing sandbox has been deleted. Any other context may be defined in another file of KUBECONFIG.
		if entry != nil || !strings.HasPrefix(earlier, ContextPrefix) {
			return config.PipeE(yaml.SetField(currentContext, yaml.NewStringRNode(earlier)))
		}
	}
	return config.PipeE(yaml.Clear(currentContext))
}

const currentContext = "current-context"

var kubeconfigLists = []string{"clusters", "users", "contexts"}

// editKubeconfig keeps the file's comments.
func editKubeconfig(path string, edit func(*yaml.RNode) error) error {
	text, err := atomicfile.ReadFile(path)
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
