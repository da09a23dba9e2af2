package gitrepo

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/slipway-dev/slipway/internal/finding"
)

// Pattern is a line of a .gitignore, or of another file of that kind.
type Pattern struct {
	Text string
	At   finding.Position
	// Dir is the directory that it is relative to.
	Dir string
}

// Patterns are in rising order of precedence.
type Patterns []Pattern

// Ignores tells which files git ignores. The zero value is ready for use.
type Ignores struct {
	// trees holds the work trees that have been seen, by their roots.
	trees map[string]*workTree
}

type workTree struct {
	root string
	// repo is nil if it cannot be opened. Its .gitignore files still count.
	repo *Repo
	// excludes are the user's and the repository's own patterns.
	excludes Patterns
}

// Why returns the pattern by which git ignores a file. It ignores none that it tracks, and none outside
// a work tree. A pattern that matches one of the files in despite is passed over.
func (i *Ignores) Why(file string, despite ...string) (Pattern, bool) {
	file = Real(file)
	tree := i.treeOf(filepath.Dir(file))
	if tree == nil {
		return Pattern{}, false
	}
	patterns := slices.Concat(tree.excludes, tree.patternsOf(filepath.Dir(file)))
	for _, other := range despite {
		other = Real(other)
		patterns = slices.DeleteFunc(patterns, func(p Pattern) bool {
			_, matches := Patterns{p}.Match(other)
			return matches
		})
	}
	pattern, matches := patterns.Match(file)
	return pattern, matches && !tree.tracks(file)
}

// Real returns a file's absolute path, with the links among its directories resolved. The file need not exist.
func Real(file string) string {
	file, _ = filepath.Abs(file)
	parent := filepath.Dir(file)
	if parent == file {
		return file
	}
	dir, err := filepath.EvalSymlinks(parent)
	if err != nil {
		dir = Real(parent)
	}
	return filepath.Join(dir, filepath.Base(file))
}

// Match returns the pattern that excludes a file, given by its absolute path. As in git, nothing
// brings back a file whose directory is excluded.
func (patterns Patterns) Match(file string) (Pattern, bool) {
	return patterns.match(file, false)
}

func (patterns Patterns) match(path string, isDir bool) (Pattern, bool) {
	if parent := filepath.Dir(path); parent != path {
		if p, excluded := patterns.match(parent, true); excluded {
			return p, true
		}
	}
	for _, p := range slices.Backward(patterns) {
		if result := p.match(path, isDir); result != gitignore.NoMatch {
			return p, result == gitignore.Exclude
		}
	}
	return Pattern{}, false
}

// match is about the path itself. go-git's patterns also match all that is below a directory
// that they match, which would let `!*/` bring back every file.
func (p Pattern) match(path string, isDir bool) gitignore.MatchResult {
	name, err := filepath.Rel(p.Dir, path)
	if err != nil || name == "." || !filepath.IsLocal(name) {
		return gitignore.NoMatch
	}
	steps := strings.Split(filepath.ToSlash(name), "/")
	text := p.Text
	if strings.HasSuffix(text, "/**") {
		text += "/*" // all that is inside a directory, which go-git would take for the directory too
	}
	glob := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), "!"), "/")
	endsAlike, _ := filepath.Match(filepath.Base(glob), filepath.Base(path))
	switch depth := strings.Count(strings.TrimPrefix(glob, "/"), "/") + 1; {
	case !strings.Contains(glob, "/"):
		steps = steps[len(steps)-1:]
	case !strings.Contains(glob, "**") && depth != len(steps):
		return gitignore.NoMatch
	case !endsAlike:
		return gitignore.NoMatch // the pattern's last step must be the path's
	}
	return gitignore.ParsePattern(text, nil).Match(steps, isDir)
}

// treeOf returns the nearest work tree around a directory, which may be a submodule's, or nil.
func (i *Ignores) treeOf(dir string) *workTree {
	if _, err := os.Stat(filepath.Join(dir, ".git")); err != nil {
		if dir == filepath.Dir(dir) {
			return nil
		}
		return i.treeOf(filepath.Dir(dir))
	}
	if i.trees == nil {
		i.trees = map[string]*workTree{}
	}
	if i.trees[dir] == nil {
		tree := &workTree{root: dir}
		tree.repo, _ = Open(dir)
		tree.excludes = slices.Concat(readPatterns(tree.excludesFile(), dir), tree.infoExclude())
		i.trees[dir] = tree
	}
	return i.trees[dir]
}

// excludesFile is where the user keeps the patterns for all repositories.
func (t *workTree) excludesFile() string {
	home, _ := os.UserHomeDir()
	file := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "ignore")
	if global, err := config.LoadConfig(config.GlobalScope); err == nil {
		file = cmp.Or(global.Raw.Section("core").Option("excludesFile"), file)
	}
	if t.repo != nil {
		if local, err := t.repo.git.Config(); err == nil {
			file = cmp.Or(local.Raw.Section("core").Option("excludesFile"), file)
		}
	}
	if rest, inHome := strings.CutPrefix(file, "~/"); inHome {
		return filepath.Join(home, rest)
	}
	return file
}

// infoExclude reads through go-git, which knows where a linked work tree has that file.
func (t *workTree) infoExclude() Patterns {
	if t.repo == nil {
		return nil
	}
	storage, onDisk := t.repo.git.Storer.(*filesystem.Storage)
	if !onDisk {
		return nil
	}
	name := filepath.Join("info", "exclude")
	file, err := storage.Filesystem().Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(file)
	return parsePatterns(string(text), filepath.Join(t.root, ".git", name), t.root)
}

// patternsOf returns those of each .gitignore from the root down to a directory.
func (t *workTree) patternsOf(dir string) Patterns {
	own := readPatterns(filepath.Join(dir, ".gitignore"), dir)
	if dir == t.root {
		return own
	}
	return append(t.patternsOf(filepath.Dir(dir)), own...)
}

func readPatterns(file, dir string) Patterns {
	text, _ := os.ReadFile(file) // most directories have none
	return parsePatterns(string(text), file, dir)
}

func parsePatterns(text, file, dir string) (patterns Patterns) {
	const byteOrderMark = "\ufeff"
	for i, line := range strings.Split(strings.TrimPrefix(text, byteOrderMark), "\n") {
		line = strings.TrimSuffix(line, "\r")
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			patterns = append(patterns, Pattern{Text: line, At: finding.Position{File: file, Line: i + 1}, Dir: dir})
		}
	}
	return patterns
}

// tracks reports whether a file is in the index. Where go-git cannot read that, HEAD stands in for it.
func (t *workTree) tracks(file string) bool {
	name, err := filepath.Rel(t.root, file)
	if err != nil || t.repo == nil {
		return false
	}
	index, err := t.repo.git.Storer.Index()
	if err == nil {
		_, err = index.Entry(filepath.ToSlash(name))
	} else {
		_, err = t.repo.LastChange(filepath.ToSlash(name))
	}
	return err == nil
}
