package image_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/recipe"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const builderStage = `-- PROJECT --
-- go.mod --
module example.com/op
go 1.24
-- assets/page.html --
-- assets/prod.env --
PASSWORD=hunter2hunter2
-- main.go --
package main
func main() {}
-- Dockerfile --
FROM golang AS builder
WORKDIR /workspace
COPY . .
RUN go build -o /manager .
FROM scratch
COPY --from=builder /manager /manager
`

// follow builds a project's image by its Dockerfile.
func follow(t *testing.T, files string) (v1.Image, error) {
	t.Helper()
	p, err := project.Load(testenv.Files(t, files).Path)
	testenv.Must(t, err)
	r, _, err := recipe.Manager(p, recipe.Release{Version: "1.0.0"}, nil)
	testenv.Must(t, err)
	return (&image.Builder{Scratch: t.TempDir()}).Build(t.Context(), r)
}

func filesOf(t *testing.T, project string) map[string][]byte {
	t.Helper()
	img, err := follow(t, project)
	testenv.Must(t, err)
	files, err := image.ReadFiles(img, "/")
	testenv.Must(t, err)
	return files
}

func TestNoIgnoredFileReachesAnImage(t *testing.T) {
	const embeds = "-- main.go --\npackage main\nimport \"embed\"\n//go:embed assets\nvar assets embed.FS\nfunc main() { entries, _ := assets.ReadDir(\"assets\"); println(len(entries)) }\n"
	for name, rest := range map[string]string{
		"a directory":     "COPY assets/ /assets/\n",
		"a pattern":       "COPY assets/* /assets/\n",
		"through a stage": "COPY --from=builder /workspace/assets /assets\n",
		"embedded":        "COPY assets/page.html /assets/\n" + embeds,
	} {
		t.Run(name, func(t *testing.T) {
			for ignore, leaks := range map[string]bool{"**/*.env": false, "*.env": true} { // the second is only for the top
				files := filesOf(t, builderStage+rest+"-- .dockerignore --\n"+ignore)
				found := false
				for _, content := range files {
					found = found || bytes.Contains(content, []byte("hunter2hunter2"))
				}
				if _, hasPage := files["assets/page.html"]; found != leaks || !hasPage {
					t.Errorf("with %s: the password is there: %t; the page is: %t", ignore, found, hasPage)
				}
			}
		})
	}
}

func TestOwnersFollowTheDockerfile(t *testing.T) {
	img, err := follow(t, builderStage+`COPY --chown=app:0 assets /assets
RUN adduser -u 1001 app && mkdir -p /data && chown 1001:1001 /data && chmod g+w /data /etc/passwd
COPY --chown=app assets/page.html /
USER app
`)
	testenv.Must(t, err)
	config, err := img.ConfigFile()
	testenv.Must(t, err)
	if config.Config.User != "1001:1001" {
		t.Errorf("user = %s", config.Config.User)
	}
	want := map[string]string{"data": "1001:1001 775", "page.html": "1001:1001 644", "manager": "0:0 755", "etc/passwd": "0:0 644"}
	for archive := tar.NewReader(mutate.Extract(img)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		testenv.Must(t, err)
		if got := fmt.Sprintf("%d:%d %o", header.Uid, header.Gid, header.Mode); want[header.Name] == got {
			delete(want, header.Name)
		}
	}
	if len(want) > 0 {
		t.Errorf("the image lacks %v", want)
	}
}

func TestCallersHaveThePathsOfTheProjectsOwnBuild(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the program is built for Linux")
	}
	const caller = "COPY assets /workspace/assets\n-- main.go --\n\ufeffpackage main\nimport \"runtime\"\nfunc main() { _, file, line, _ := runtime.Caller(0); print(file, \":\", line) }\n"
	for flag, want := range map[string]string{"": "/workspace/main.go:3", "-trimpath": "example.com/op/main.go:3"} {
		manager := filepath.Join(t.TempDir(), "manager")
		testenv.Must(t, os.WriteFile(manager, filesOf(t, strings.Replace(builderStage, "go build", "go build "+flag, 1)+caller)["manager"], 0o755))
		if got, err := exec.Command(manager).CombinedOutput(); string(got) != want {
			t.Errorf("with %q: got %q, %v; want %s", flag, got, err, want)
		}
	}
	_, err := follow(t, builderStage+caller+"var broken int = \"\"\n")
	if found := finding.From(err); len(found) != 1 || strings.HasPrefix(found[0].Position.File, "/workspace") || found[0].Position.Line != 4 {
		t.Errorf("want the error in the user's own file: %v", err)
	}
}

func TestWhatTheProjectsBuildDoesMoreIsNotItsFault(t *testing.T) {
	withCgo := strings.Replace(builderStage, "RUN go build", "RUN CGO_ENABLED=1 go build", 1)
	_, err := follow(t, withCgo+"-- uses.go --\npackage main\nvar _ = fromC\n")
	if _, unfollowed := errors.AsType[*image.UnfollowedError](err); !unfollowed {
		t.Errorf("got %v", err)
	}
	if _, err := follow(t, withCgo+"-- uses.go --\npackage main\nvar _ int = \"\"\n"); finding.From(err) == nil {
		t.Errorf("a type error is the source's own: got %v", err)
	}
}
