package versions

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestTheVersionFollowsItsOwnBranch(t *testing.T) {
	testenv.NeedPeer(t, "git")
	for _, c := range []struct{ name, history, want string }{
		{"main", "commit, tag v1.0.0, commit, tag v1.1.0, commit", "1.1.1"},
		{"a maintenance branch", "commit, tag v1.0.0, commit, tag v1.1.0, checkout -b old v1.0.0, commit", "1.0.1"},
		{"one with a patch", "commit, tag v1.0.0, commit, commit, tag v1.1.0, checkout -b old HEAD~1, commit, tag v1.0.1, commit", "1.0.2"},
		{"tags only on release branches", "commit, tag v1.0.0, commit, branch trunk, commit, tag v1.1.0, checkout trunk, commit", "1.1.1"},
		{"an old commit", "commit, tag v1.0.0, commit, commit, tag v1.1.0, checkout HEAD~1", "1.0.1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := testenv.Files(t, "-- PROJECT --\nprojectName: demo\n")
			for i, command := range strings.Split("init, add ., "+c.history, ", ") {
				args := append([]string{"-C", dir.Path, "-c", "user.name=test", "-c", "user.email=test@example.com"}, strings.Fields(command)...)
				if command == "commit" {
					args = append(args, "--allow-empty", "-m", strings.Repeat("x", i))
				}
				if output, err := exec.Command("git", args...).CombinedOutput(); err != nil {
					t.Fatalf("git %s: %s", command, output)
				}
			}
			p := &project.Project{Dir: dir.Path}
			h, err := Read(p)
			testenv.Must(t, err)
			if got := h.Choose(p, nil, semver.Version{}); got.String() != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
