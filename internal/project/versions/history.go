package versions

import (
	"errors"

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
	return h.versionOf(DeclaredBy(p, csv))
}
