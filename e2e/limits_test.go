package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	staticlayer "github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func aliasBomb() string {
	text := "a0: &a0 " + strings.Repeat("x", 1000) + "\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	return text
}

// The caps are the kernel's, on processor time and on memory, so a busy machine does not trip them.
func TestInputPastALimitIsRefusedWithinCaps(t *testing.T) {
	t.Parallel()
	const object = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	excesses := map[string]string{
		"size":    object + "a: " + strings.Repeat("x", manifest.MaxFileSize) + "\n",
		"depth":   object + "a: " + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + "\n",
		"abyss":   object + "a: " + strings.Repeat("[", 1e6) + strings.Repeat("]", 1e6) + "\n",
		"aliases": object + aliasBomb(),
	}
	for _, c := range []struct{ file, command string }{
		{"PROJECT", "rehearse --static"},
		{"slipway.yaml", "rehearse --static"},
		{"config/manager/manager.yaml", "rehearse --static"},
		{"config/default/kustomization.yaml", "rehearse --static"},
		{"in/manifests/a.yaml", "bundle validate in"},
		{"in/metadata/annotations.yaml", "bundle validate in"},
		{"catalog/a.yaml", "catalog validate catalog"},
		{"template.yaml", "catalog render-template basic template.yaml"},
		{"package/Kptfile", "fn render package"},
		{"package/a.yaml", "fn source package"},
		{"stdin", "generate bundle --version 1.0.0"},
		{"report.json", "report merge report.json"},
	} {
		t.Run(c.file, func(t *testing.T) {
			project := testenv.Example(t)
			project.Add("-- in/manifests/.keep --\n-- in/metadata/annotations.yaml --\nannotations: {}\n")
			u := newUser(t, project.Path)
			for excess, text := range excesses {
				project.Write(c.file, text)
				cmd := exec.Command("/bin/sh", "-c", "ulimit -t 20; ulimit -d 1000000; slipway "+c.command)
				if cmd.Dir, cmd.Env = u.dir, u.env; c.file == "stdin" {
					cmd.Stdin = strings.NewReader(text)
				}
				output, _ := cmd.CombinedOutput()
				if cmd.ProcessState.ExitCode() != 1 || !bytes.Contains(output, []byte("limit")) || !bytes.Contains(output, []byte(filepath.Base(c.file))) {
					t.Errorf("%s: %s\n%.500s", excess, cmd.ProcessState, output)
				}
			}
		})
	}
}

// A container's mount points are made while the machine's files are still attached to it.
func TestAnImagesLinksCannotMakeMountPointsOutside(t *testing.T) {
	t.Parallel()
	u, outside := newUser(t, t.TempDir()), t.TempDir()
	for i, target := range []string{outside, "/.node" + outside, "../../../../../../../../../.." + outside} {
		var layer bytes.Buffer
		w := tar.NewWriter(&layer)
		must(t, w.WriteHeader(&tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: target}))
		must(t, w.Close())
		img, err := mutate.AppendLayers(empty.Image, staticlayer.NewLayer(layer.Bytes(), types.OCIUncompressedLayer))
		must(t, err)
		img, err = mutate.Config(img, v1.Config{Entrypoint: []string{"/absent"}})
		must(t, err)
		tag, err := name.NewTag(fmt.Sprint("example.com/links:", i))
		must(t, err)
		images := store.Store{Dir: filepath.Join(u.cache, "images")}
		must(t, os.MkdirAll(images.Dir, 0o700))
		must(t, images.Put(t.Context(), tag, img))
		output, _ := u.command("fn source --mount type=bind,src=.,dst=/link/made --image " + tag.String()).CombinedOutput()
		if made, _ := os.ReadDir(outside); len(made) > 0 || !bytes.Contains(output, []byte("/link/made")) && !bytes.Contains(output, []byte("/absent")) {
			t.Errorf("a link to %s made %v\n%s", target, made, output)
		}
	}
}
