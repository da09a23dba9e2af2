package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/blang/semver/v4"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/project"
)

func parseTag(what, text string) (name.Tag, error) {
	ref, err := name.NewTag(text)
	if err != nil {
		return ref, notAnImage(what, text)
	}
	return ref, nil
}

// checkImage accepts a reference with a tag or a digest, and a flag that is not given.
func checkImage(flag, text string) error {
	if _, err := name.ParseReference(text); text != "" && err != nil {
		return notAnImage(flag, text)
	}
	return nil
}

func notAnImage(what, text string) error {
	return fmt.Errorf("%s %q is not an image reference: write registry/repository:tag, in lower case", what, text)
}

// parseVersion returns nil for a flag that is not given.
func parseVersion(flag, text string) (*semver.Version, error) {
	if text == "" {
		return nil, nil
	}
	version, err := project.ParseVersion(text)
	if err != nil {
		return nil, fmt.Errorf("%s %q is not a semantic version, such as 1.2.0", flag, text)
	}
	return &version, nil
}

// commaList splits texts at their commas, and drops spaces and empty items.
func commaList(texts ...string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(texts, ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// refuseEmpty keeps an unset variable in a script from quietly choosing a default, such as another cluster.
func refuseEmpty(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}

// refuseDirectory checks a file to write before the work, and not after it.
func refuseDirectory(flag, path, example string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("--%s %s is a directory: name a file, such as %s", flag, path, example)
	}
	return nil
}

func checkTimeout(timeout time.Duration) error {
	if timeout <= 0 {
		return errors.New("--timeout must be positive, such as 5m")
	}
	return nil
}
