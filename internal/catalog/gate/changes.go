package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/internal/catalog/community"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// changes are those of the files on disk, against the commit at which their branch left another.
// They come from git itself, since only its index tells quickly which of 80,000 files are untouched.
type changes struct {
	// dir is as the user has named it, and begins every path here.
	dir  string
	base string
	// depth is how far below dir the packages are: 0 for a package itself, 1 for operators/, and 2 for a repository.
	depth int
	// added has the paths that have changed. It is true for those that the base lacks.
	added map[string]bool
	// old has the base's files in each directory of a package that has changed, by that directory.
	old map[string][]string
}

func (c *changes) git(ctx context.Context, arguments ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"--literal-pathspecs", "-C", c.dir}, arguments...)...)
	output, err := cmd.Output()
	if failure, hasRun := errors.AsType[*exec.ExitError](err); hasRun {
		return nil, fmt.Errorf("git %s: %s", arguments[0], bytes.TrimSpace(failure.Stderr))
	}
	return output, err
}

func (c *changes) list(ctx context.Context, arguments ...string) ([]string, error) {
	output, err := c.git(ctx, arguments...)
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 }), err
}

func changesSince(ctx context.Context, dir, ref string) (*changes, error) {
	c := &changes{dir: filepath.Clean(dir), added: map[string]bool{}, old: map[string][]string{}}
	base, err := c.git(ctx, "merge-base", "--end-of-options", ref, "HEAD")
	if errors.Is(err, exec.ErrNotFound) {
		return nil, finding.WithFix(errors.New("--since needs git"), "install it, or check all of the directory")
	} else if err != nil {
		return nil, finding.Invalid{finding.New(finding.Error, finding.Version, "--since %s: git knows no commit that it shares with HEAD", ref).At(finding.Position{File: dir}).
			WithEvidence(err.Error()).WithFix("name a branch or a commit that the clone has; give actions/checkout `fetch-depth: 0`")}
	}
	c.base = strings.TrimSpace(string(base))
	switch {
	case community.IsPackage(c.dir):
		c.depth = 0
	case manifest.Exists(filepath.Join(c.dir, community.OperatorsDir)):
		c.depth = 2
	default:
		c.depth = 1
	}

	var changed, untracked []string
	var both errgroup.Group
	both.Go(func() (err error) {
		changed, err = c.list(ctx, "diff", "-z", "--name-status", "--no-renames", "--relative", c.base, "--", ".")
		return err
	})
	both.Go(func() (err error) {
		untracked, err = c.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
		return err
	})
	if err := both.Wait(); err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(changed, 2) {
		c.added[filepath.Join(c.dir, pair[1])] = pair[0] == "A"
	}
	for _, file := range untracked {
		c.added[filepath.Join(c.dir, file)] = true
	}
	return c, c.listOld(ctx)
}

// placeOf returns the directory of the package that a path is in, and the one below that, if it is in any.
func (c *changes) placeOf(path string) (pkg, below string) {
	relative, _ := filepath.Rel(c.dir, path) // it is below
	steps := strings.Split(relative, string(filepath.Separator))
	if len(steps) <= c.depth || c.depth == 2 && steps[0] != community.OperatorsDir {
		return "", ""
	}
	pkg = filepath.Join(c.dir, filepath.Join(steps[:c.depth]...))
	if len(steps) > c.depth+1 {
		below = filepath.Join(pkg, steps[c.depth])
	}
	return pkg, below
}

func (c *changes) listOld(ctx context.Context) error {
	arguments := []string{"ls-tree", "-z", "-r", "--name-only", c.base, "--"}
	for path := range c.added {
		if _, below := c.placeOf(path); below != "" && c.old[below] == nil {
			relative, _ := filepath.Rel(c.dir, below)
			c.old[below], arguments = []string{}, append(arguments, relative)
		}
	}
	if len(c.old) == 0 {
		return nil
	}
	files, err := c.list(ctx, arguments...)
	for _, file := range files {
		path := filepath.Join(c.dir, file)
		_, below := c.placeOf(path)
		c.old[below] = append(c.old[below], path)
	}
	return err
}

// packages returns the directories of those that have changed, and still exist.
func (c *changes) packages() []string {
	dirs := map[string]bool{}
	for path := range c.added {
		if pkg, _ := c.placeOf(path); pkg != "" && !dirs[pkg] && community.HasPackage(pkg) {
			dirs[pkg] = true
		}
	}
	return slices.Sorted(maps.Keys(dirs))
}

func (c *changes) touches(dir string) bool { return c.old[dir] != nil }

func (c *changes) isNew(dir string) bool { return c.touches(dir) && len(c.old[dir]) == 0 }

// editedManifests names those that have changed in a bundle which the base has.
func (c *changes) editedManifests(dir string) (names []string) {
	for path := range c.added {
		if filepath.Dir(path) == filepath.Join(dir, "manifests") && !c.isNew(dir) {
			names = append(names, "manifests/"+filepath.Base(path))
		}
	}
	slices.Sort(names)
	return names
}

// earlier returns a package as the base has it.
func (c *changes) earlier(ctx context.Context, p *community.Package) (*community.Package, error) {
	old := maps.Clone(c.old)
	maps.DeleteFunc(old, func(dir string, _ []string) bool { return filepath.Dir(dir) != filepath.Clean(p.Dir) })
	return p.Earlier(old, func(path string) ([]byte, error) {
		switch isAdded, hasChanged := c.added[path]; {
		case isAdded:
			return nil, fs.ErrNotExist
		case hasChanged:
			relative, _ := filepath.Rel(c.dir, path)
			return c.git(ctx, "cat-file", "blob", c.base+":./"+filepath.ToSlash(relative))
		}
		return manifest.ReadBytes(path)
	})
}
