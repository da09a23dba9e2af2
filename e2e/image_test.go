package e2e

import (
	"bytes"
	"debug/elf"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	password = "open sesame"
	// tinyProject compiles in a moment, for any processor.
	tinyProject = `
-- slipway.yaml --
-- go.mod --
module example.com/tiny

go 1.26
-- cmd/main.go --
package main

func main() {}
`
)

var login = remote.WithAuth(&authn.Basic{Username: "me", Password: password})

// lockedRegistry returns the address of a registry that wants the password.
func lockedRegistry(t *testing.T) string {
	handler, err := registry.Handler(t.TempDir(), password)
	must(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func credentialHelperMain() { fmt.Printf(`{"Username": "me", "Secret": %q}`, password) }

func logIn(u *user, file, content string) {
	path := filepath.Join(u.home, file)
	must(u.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(u.t, os.WriteFile(path, []byte(content), 0o600))
}

func auths(host string) string {
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("me:"+password)))
}

func pulled(t *testing.T, printed string) *remote.Descriptor {
	ref, err := name.ParseReference(strings.TrimSpace(printed))
	must(t, err)
	found, err := remote.Get(ref, login)
	must(t, err)
	return found
}

func TestImageLogins(t *testing.T) {
	t.Parallel()
	host := lockedRegistry(t)
	ref := host + "/team/tiny:1"
	for name, setUp := range map[string]func(*user){
		"Docker": func(u *user) { logIn(u, ".docker/config.json", auths(host)) },
		"Podman, beside Docker": func(u *user) {
			logIn(u, ".docker/config.json", auths("elsewhere.example.com"))
			logIn(u, ".config/containers/auth.json", auths(host))
		},
		"a helper": func(u *user) {
			u.give("docker-credential-test")
			logIn(u, ".docker/config.json", `{"credsStore": "test"}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, testenv.Files(t, tinyProject).Path)
			u.fails(3, "image build --push --output tiny.tar --image "+ref, "the registry refused", "log in to "+host)
			u.fails(1, "image push "+ref, "not in the image store")
			built := u.run(0, "image build --image "+ref).stdout
			setUp(u)
			pulled(t, u.run(0, "image push "+ref).prints(built).stdout)
		})
	}
}

func TestImagesAreReproducibleAndValid(t *testing.T) {
	t.Parallel()
	host := lockedRegistry(t)
	first, second := testenv.Files(t, tinyProject), testenv.Files(t, tinyProject)
	u, other := newUser(t, first.Path), newUser(t, second.Path)
	logIn(u, ".docker/config.json", auths(host))
	build := "image build --output out.tar --image " + host + "/tiny:1 --platform "
	printed := u.run(0, build+"linux/amd64,linux/arm64 --push").stdout
	other.run(0, build+"linux/arm64,linux/amd64").prints(printed)
	if first.Read("out.tar") != second.Read("out.tar") {
		t.Error("the archives differ")
	}
	other.run(0, "image load out.tar").prints(printed)

	index, err := pulled(t, printed).ImageIndex()
	must(t, err)
	must(t, validate.Index(index))
	listed, err := index.IndexManifest()
	must(t, err)
	for i, machine := range []elf.Machine{elf.EM_X86_64, elf.EM_AARCH64} {
		img, err := index.Image(listed.Manifests[i].Digest)
		must(t, err)
		files := filesOf(t, img)
		program, err := elf.NewFile(bytes.NewReader(files["manager"]))
		if must(t, err); program.Machine != machine {
			t.Errorf("%s holds a program for %s", listed.Manifests[i].Platform, program.Machine)
		}
		var sbom struct{ Packages []struct{ Name string } }
		if must(t, json.Unmarshal(files[image.SBOMPath[1:]], &sbom)); fmt.Sprint(sbom.Packages) != "[{example.com/tiny} {stdlib}]" {
			t.Errorf("the SBOM lists %v", sbom.Packages)
		}
	}

	// For one platform, the file is also what `docker save` writes.
	printed = u.run(0, build+"linux/amd64").stdout
	u.run(0, "image load out.tar").prints(printed)
	img, err := tarball.ImageFromPath(filepath.Join(first.Path, "out.tar"), nil)
	must(t, err)
	must(t, validate.Image(img))
}

func filesOf(t *testing.T, img v1.Image) map[string][]byte {
	files, err := image.ReadFiles(img, "/")
	must(t, err)
	return files
}

func TestADockerfileThatDoesMore(t *testing.T) {
	t.Parallel()
	host := lockedRegistry(t)
	project := testenv.Files(t, tinyProject+`-- Dockerfile --
FROM golang AS builder
COPY . .
RUN go build -o /manager ./cmd
FROM debian:13
RUN apt-get install -y git
COPY --from=builder /manager /manager
-- charts/chart.yaml --
`)
	u := newUser(t, project.Path)
	logIn(u, ".docker/config.json", auths(host))
	u.run(0, "image build").says("Dockerfile:5: warning: the image lacks what this RUN adds", "builds on debian:13", "build.base", "slipway image load")

	base, err := image.FromFiles(map[string][]byte{"usr/bin/git": []byte("git")}, nil)
	must(t, err)
	tag, err := name.NewTag(host + "/base:1")
	must(t, errors.Join(err, remote.Write(tag, base, login), tarball.WriteToFile(filepath.Join(project.Path, "base.tar"), tag.Context().Tag("saved"), base)))
	u.run(0, "image load base.tar").prints(host + "/base:saved@sha256:")
	for _, from := range []string{"1", "saved"} { // from the registry, and from the store
		project.Write("slipway.yaml", "build: {base: '"+host+"/base:"+from+"', files: [{from: charts, to: /charts}]}\n")
		img, err := pulled(t, u.run(0, "image build --push --image "+host+"/tiny:1").stdout).Image()
		must(t, err)
		if files := filesOf(t, img); files["usr/bin/git"] == nil || files["manager"] == nil || files["charts/chart.yaml"] == nil {
			t.Errorf("on base %s, the image has %d files", from, len(files))
		}
	}
	u.fails(3, "image build --base "+host+"/absent:1", "pulling "+host+"/absent:1")
	u.fails(1, "image load Dockerfile", "not an image archive")
	u.fails(2, "image build --platform windows/amd64", "not a platform")
	u.fails(2, "image build --output go.mod", ".tar")
	u.fails(2, "image build --image UPPER", "not an image reference")
	u.fails(2, "image build --push", "names no registry")
}
