package gitrepo

import (
	"path"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// LastChange returns the commit that gave a file of the project the content that it has in HEAD.
// In a shallow clone, that may be the first commit that the clone has.
func (r *Repo) LastChange(file string) (commit string, err error) {
	head, err := r.git.Head()
	if err != nil {
		return "", err
	}
	current, err := r.git.CommitObject(head.Hash())
	if err != nil {
		return "", err
	}
	name := path.Join(r.Subdir, file)
	content, err := blobOf(current, name)
	if err != nil {
		return "", err
	}
	for {
		parent := r.parentWith(current, name, content)
		if parent == nil {
			return current.Hash.String(), nil
		}
		current = parent
	}
}

// parentWith returns the first parent of a commit in which a file has the given content, or nil.
func (r *Repo) parentWith(c *object.Commit, name string, content plumbing.Hash) *object.Commit {
	for _, hash := range c.ParentHashes {
		parent, err := r.git.CommitObject(hash)
		if err != nil {
			continue // a shallow clone ends here
		}
		if blob, err := blobOf(parent, name); err == nil && blob == content {
			return parent
		}
	}
	return nil
}

func blobOf(c *object.Commit, name string) (plumbing.Hash, error) {
	tree, err := c.Tree()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	entry, err := tree.FindEntry(name)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	return entry.Hash, nil
}

// MayLackTags reports whether the clone was made without the repository's whole history, or without its tags.
func (r *Repo) MayLackTags() bool {
	ends, _ := r.git.Storer.Shallow() // a clone that cannot say is taken to be whole
	for _, end := range ends {
		// git also lists the repository's first commit, if the depth reaches just that far.
		if c, err := r.git.CommitObject(end); err != nil || len(c.ParentHashes) > 0 {
			return true
		}
	}
	config, err := r.git.Config()
	if err != nil {
		return false
	}
	for _, remote := range config.Raw.Section("remote").Subsections {
		if remote.Option("tagOpt") == "--no-tags" {
			return true
		}
	}
	return false
}
