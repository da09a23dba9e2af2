// Package gitrepo reads tags and old trees from a project's git repository, without touching
// the work tree. Only a partial clone needs git itself.
package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// ErrNone means that a directory is in no git repository.
var ErrNone = errors.New("not in a git repository")

// Repo is the repository around a project.
type Repo struct {
	// Subdir is the project's path in the repository, with slashes; "." at its root.
	Subdir string

	root string
	git  *git.Repository
	// parents has those of each commit that has been walked.
	parents map[string][]string
}

// Open finds the repository that holds dir.
func Open(dir string) (*Repo, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	repo, err := git.PlainOpenWithOptions(dir, &git.PlainOpenOptions{DetectDotGit: true, EnableDotGitCommonDir: true})
	if errors.Is(err, git.ErrRepositoryNotExists) {
		return nil, ErrNone
	}
	if err != nil {
		return nil, fmt.Errorf("opening the git repository of %s: %w", dir, err)
	}
	worktree, err := repo.Worktree()
	if err != nil {
		return nil, err
	}
	if storage, onDisk := repo.Storer.(*filesystem.Storage); onDisk {
		// A clone that was made with --reference, as on many CI agents, has its objects elsewhere.
		repo.Storer = filesystem.NewStorageWithOptions(storage.Filesystem(), cache.NewObjectLRUDefault(), filesystem.Options{AlternatesFS: osfs.New("/")})
	}
	root := worktree.Filesystem.Root()
	subdir, err := filepath.Rel(root, dir)
	return &Repo{Subdir: filepath.ToSlash(subdir), root: root, git: repo, parents: map[string][]string{}}, err
}

// Resolve returns the commit that a tag, branch, hash or expression such as HEAD~2 names.
func (r *Repo) Resolve(ref string) (commit string, err error) {
	// go-git parses these and then ignores them, which would give another commit than git does.
	if ref == "" || strings.Contains(ref, "@{") || strings.Contains(ref, ":") {
		return "", fmt.Errorf("unsupported git revision %q", ref)
	}
	hash, err := r.git.ResolveRevision(plumbing.Revision(ref))
	if err != nil {
		return "", err
	}
	return hash.String(), nil
}

// Tags returns the commit of each tag.
func (r *Repo) Tags() (map[string]string, error) {
	refs, err := r.git.Tags()
	if err != nil {
		return nil, fmt.Errorf("listing git tags: %w", err)
	}
	tags := map[string]string{}
	return tags, refs.ForEach(func(ref *plumbing.Reference) error {
		if commit, err := r.Resolve(ref.Name().String()); err == nil {
			tags[ref.Name().Short()] = commit
		}
		return nil
	})
}

func (r *Repo) tree(commit, subdir string) (*object.Tree, error) {
	c, err := r.git.CommitObject(plumbing.NewHash(commit))
	if err != nil {
		return nil, err
	}
	tree, err := c.Tree()
	if err != nil || subdir == "." {
		return tree, err
	}
	return tree.Tree(subdir)
}

// HasProject reports whether the project's directory exists in a commit.
func (r *Repo) HasProject(commit string) bool {
	_, err := r.tree(commit, r.Subdir)
	return err == nil || r.isPartial() && errors.Is(err, plumbing.ErrObjectNotFound)
}

// Modified reports whether any file that the project has in a commit differs on disk.
func (r *Repo) Modified(commit string) bool {
	tree, err := r.tree(commit, r.Subdir)
	if err != nil {
		return true
	}
	walker := object.NewTreeWalker(tree, true, nil)
	defer walker.Close()
	for {
		name, entry, err := walker.Next()
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
		if entry.Mode != filemode.Regular && entry.Mode != filemode.Executable {
			continue
		}
		data, err := os.ReadFile(filepath.Join(r.root, r.Subdir, name))
		if err != nil {
			return true
		}
		// A checkout on Windows may have changed the line ends.
		if plumbing.ComputeHash(plumbing.BlobObject, data) != entry.Hash &&
			plumbing.ComputeHash(plumbing.BlobObject, []byte(strings.ReplaceAll(string(data), "\r\n", "\n"))) != entry.Hash {
			return true
		}
	}
}

// Export writes a commit's whole tree to dir, since a project may use modules beside it.
// It returns the project's directory there.
func (r *Repo) Export(ctx context.Context, commit, dir string) (string, error) {
	if r.isPartial() {
		return filepath.Join(dir, r.Subdir), r.exportWithGit(ctx, commit, dir)
	}
	tree, err := r.tree(commit, ".")
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return "", fmt.Errorf("exporting commit %s: %w", commit, err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if err := tree.Files().ForEach(func(f *object.File) error { return export(root, f) }); err != nil {
		return "", fmt.Errorf("exporting commit %s: %w", commit, err)
	}
	return filepath.Join(dir, r.Subdir), nil
}

func export(root *os.Root, f *object.File) error {
	content, err := f.Contents()
	if err != nil {
		return err
	}
	if err := root.MkdirAll(path.Dir(f.Name), 0o755); err != nil {
		return err
	}
	mode, err := f.Mode.ToOSFileMode()
	if err != nil {
		return err
	}
	if f.Mode == filemode.Symlink {
		return root.Symlink(content, f.Name)
	}
	return root.WriteFile(f.Name, []byte(content), mode.Perm())
}
