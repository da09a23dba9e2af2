package gitrepo_test

import (
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/project/gitrepo"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// emptyHome keeps the user's own git settings out of a test.
func emptyHome(t *testing.T) testenv.Dir {
	home := testenv.Files(t, "")
	t.Setenv("HOME", home.Path)
	t.Setenv("XDG_CONFIG_HOME", "")
	return home
}

func TestEachSourceOfPatternsCounts(t *testing.T) {
	emptyHome(t).Add("-- .gitconfig --\n[core]\nexcludesfile = ~/ignored\n-- ignored --\n*.user\n")
	dir := testenv.Files(t, "-- tracked.env --\n")
	dir.Commit()
	dir.Add("-- .gitignore --\n# Secrets.\r\n*.env\r\n-- sub/.gitignore --\n!public.env\n-- .git/info/exclude --\n*.local\n")
	var ignores gitrepo.Ignores
	for file, want := range map[string]string{
		"sub/a.env": ".gitignore:2", "a.local": "exclude:1", "a.user": "ignored:1",
		"tracked.env": "", "sub/public.env": "", "a.yaml": "", "../outside.env": "",
	} {
		got := ""
		if pattern, ignored := ignores.Why(filepath.Join(dir.Path, file)); ignored {
			got = filepath.Base(pattern.At.String())
		}
		if got != want {
			t.Errorf("%s is ignored by %q, want %q", file, got, want)
		}
	}
}

func TestFilesAreIgnoredAsByGit(t *testing.T) {
	testenv.NeedPeer(t, "git")
	emptyHome(t)
	files := []string{"a.env", "b.txt", "a/a.env", "a/b.txt", "a/b/a.env", "a/b/b.txt", "b/a/a.env", "b/b.txt"}
	globs := []string{"*", "*/", "*.env", "/*.env", "a", "a/", "/b", "b/", "a/*", "a/b", "a/*.txt", "**/a.env", "a/**", "a/**/b.txt", "**/b", "[ab].txt"}
	dir := testenv.Files(t, "")
	dir.Commit()
	for _, file := range files {
		dir.Write(file, "")
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		for _, name := range []string{".gitignore", "a/.gitignore"} {
			text := ""
			for range random.IntN(4) {
				text += []string{"", "!"}[random.IntN(2)] + globs[random.IntN(len(globs))] + "\n"
			}
			dir.Write(name, text)
		}
		// Its exit code says only whether it printed anything.
		output, _ := exec.Command("git", append([]string{"-C", dir.Path, "check-ignore"}, files...)...).Output()
		var ignores gitrepo.Ignores
		got := slices.DeleteFunc(slices.Clone(files), func(file string) bool {
			_, ignored := ignores.Why(filepath.Join(dir.Path, file))
			return !ignored
		})
		if want := strings.Fields(string(output)); !slices.Equal(got, want) {
			t.Fatalf("with %q, and %q in a/: got %v, want %v", dir.Read(".gitignore"), dir.Read("a/.gitignore"), got, want)
		}
	}
}
