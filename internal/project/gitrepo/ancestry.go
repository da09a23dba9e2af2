package gitrepo

import "github.com/go-git/go-git/v5/plumbing"

// walk visits a commit and its ancestors, nearest first, for as long as visit returns true. A shallow clone has only some of them.
func (r *Repo) walk(commit string, visit func(commit string) bool) {
	seen := map[string]bool{commit: true}
	for due := []string{commit}; len(due) > 0 && visit(due[0]); due = due[1:] {
		for _, parent := range r.parentsOf(due[0]) {
			if !seen[parent] {
				seen[parent] = true
				due = append(due, parent)
			}
		}
	}
}

func (r *Repo) parentsOf(commit string) []string {
	parents, isKnown := r.parents[commit]
	if isKnown {
		return parents
	}
	if c, err := r.git.CommitObject(plumbing.NewHash(commit)); err == nil {
		for _, hash := range c.ParentHashes {
			parents = append(parents, hash.String())
		}
	}
	r.parents[commit] = parents
	return parents
}

// Contains reports whether a commit is another, or descends from it.
func (r *Repo) Contains(commit, ancestor string) (isFound bool) {
	r.walk(commit, func(c string) bool {
		isFound = c == ancestor
		return !isFound
	})
	return isFound
}

// Ancestors returns a commit and all that it descends from.
func (r *Repo) Ancestors(commit string) map[string]bool {
	all := map[string]bool{}
	r.walk(commit, func(c string) bool {
		all[c] = true
		return true
	})
	return all
}
