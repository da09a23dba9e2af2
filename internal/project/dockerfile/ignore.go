package dockerfile

import (
	"bytes"
	"path"
	"path/filepath"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Ignore says which files of a directory a container build never sees. A nil one ignores nothing.
type Ignore struct {
	matcher *patternmatcher.PatternMatcher
}

// ReadIgnore reads the ignore file that counts for a Dockerfile, when the build's context is dir. It returns nil if there is none.
func ReadIgnore(dockerfile, dir string) (*Ignore, error) {
	// Docker takes the Dockerfile's own before the directory's. The last name is Podman's.
	for _, file := range []string{dockerfile + ".dockerignore", filepath.Join(dir, ".dockerignore"), filepath.Join(dir, ".containerignore")} {
		text, err := manifest.ReadText(file)
		if manifest.IsMissing(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		patterns, err := ignorefile.ReadAll(bytes.NewReader(text))
		if err != nil {
			return nil, err
		}
		matcher, err := patternmatcher.New(patterns)
		if err != nil {
			return nil, finding.Reject(finding.Build, finding.Position{File: file}, "a pattern is not valid: "+err.Error(), "correct it until `docker build` takes it")
		}
		return &Ignore{matcher}, nil
	}
	return nil, nil
}

// Excludes reports whether a path, relative to the context, is left out. A file below a directory that is left out may still be let in.
func (i *Ignore) Excludes(name string) bool {
	name = path.Clean(name)
	if i == nil || name == "." {
		return false
	}
	excluded, err := i.matcher.MatchesOrParentMatches(name)
	return excluded || err != nil // what cannot be decided is not published
}

// ExcludesAll reports whether a path is left out with all that is below it.
func (i *Ignore) ExcludesAll(name string) bool {
	return i.Excludes(name) && !i.matcher.Exclusions()
}
