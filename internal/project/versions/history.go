package versions

import (
	"errors"
	"slices"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/gitrepo"
	"github.com/slipway-dev/slipway/internal/project/makefile"
)

// History is what git knows of a project's releases. The zero value is that of a project in no repository.
type History struct {
	Tags
	Repo *gitrepo.Repo
	// Head is the commit that is checked out. A new repository has none.
	Head string
}

// Read returns a project's history.
func Read(p *project.Project) (History, error) {
	repo, err := gitrepo.Open(p.Dir)
	if errors.Is(err, gitrepo.ErrNone) {
		return History{}, nil
	} else if err != nil {
		return History{}, err
	}
	tags, err := repo.Tags()
	if err != nil {
		return History{}, err
	}
	head, _ := repo.Resolve("HEAD")
	return History{Tags: newTags(tags, p.Config.TagPrefix, repo.Subdir, repo.HasProject), Repo: repo, Head: head}, nil
}

// DeclaredBy returns the version in a project's Makefile, beside that of its CSV.
func DeclaredBy(p *project.Project, csv semver.Version) Declared {
	inMakefile, _ := project.ParseVersion(makefile.Load(p.Dir, nil, nil).Variable("VERSION")) // mostly a placeholder
	return Declared{Makefile: inMakefile, CSV: csv}
}

// Choose returns the version of the files on disk. given is the user's, if any, and csv that of the project's bundle.
func (h History) Choose(p *project.Project, given *semver.Version, csv semver.Version) semver.Version {
	if given != nil {
		return *given
	}
	if configured, err := project.ParseVersion(p.Config.Version); err == nil {
		return configured
	}
	atHead, tagged := h.Highest(func(t Tag) bool { return t.Commit == h.Head })
	if tagged && !h.Repo.Modified(h.Head) {
		return atHead.Version
	}
	return h.behindHead().versionOf(DeclaredBy(p, csv))
}

// behindHead returns the tags of the releases that the files on disk follow. It leaves out those that were made from HEAD later,
// and on a maintenance branch those of newer lines. A project that tags only on its release branches keeps them all.
func (h History) behindHead() Tags {
	tags := h.Tags
	newest, isReleased := tags.Highest(Tag.Stable)
	if !isReleased || h.Head == "" || h.Repo.Contains(h.Head, newest.Commit) {
		return tags
	}
	tags = slices.DeleteFunc(slices.Clone(tags), func(t Tag) bool { return t.Commit != h.Head && h.Repo.Contains(t.Commit, h.Head) })
	ours := h.Repo.Ancestors(h.Head)
	newest, _ = tags.Highest(Tag.Stable)
	own, hasOwn := tags.Highest(func(t Tag) bool { return t.Stable() && ours[t.Commit] })
	if !hasOwn {
		return tags
	}
	released := h.Repo.Ancestors(own.Commit)
	for commit := range h.Repo.Ancestors(newest.Commit) {
		if ours[commit] && !released[commit] { // the newest release has work that this branch did after its own last one
			return tags
		}
	}
	return slices.DeleteFunc(tags, func(t Tag) bool {
		return t.Version.GT(own.Version) && (t.Version.Major != own.Version.Major || t.Version.Minor != own.Version.Minor)
	})
}
