package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// fetchTimeout bounds the wait for a partial clone's remote.
const fetchTimeout = 5 * time.Minute

// isPartial reports whether the repository was cloned with --filter, and so lacks objects that its remote has promised.
func (r *Repo) isPartial() bool {
	config, err := r.git.Config()
	if err != nil {
		return false
	}
	for _, remote := range config.Raw.Section("remote").Subsections {
		if remote.Option("promisor") == "true" {
			return true
		}
	}
	return config.Raw.Section("extensions").HasOption("partialclone")
}

// exportWithGit has git write the commit's files, since only git can fetch the missing ones, with the user's own credentials.
func (r *Repo) exportWithGit(ctx context.Context, commit, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, fmt.Errorf("its remote did not answer in %s", fetchTimeout))
	defer cancel()
	// With an index and a work tree of its own, this changes neither of the user's.
	index := dir + ".index"
	defer os.Remove(index)
	cmd := exec.CommandContext(ctx, "git", "-c", "core.sparseCheckout=false", "-c", "core.fsmonitor=false", "--work-tree", dir,
		"read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
	cmd.Dir = r.root
	cmd.Env = append(os.Environ(), "GIT_INDEX_FILE="+index, "GIT_TERMINAL_PROMPT=0")
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("the repository is a partial clone, and git could not fetch the files of commit %s: %w\n%s", commit, errors.Join(context.Cause(ctx), err), strings.TrimSpace(string(output)))
	}
	return nil
}
