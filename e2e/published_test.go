package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

// versionOf returns smallBundle at another version, in a directory of that name.
func versionOf(version string) string {
	return strings.NewReplacer("-- bundle/", "-- "+version+"/", "1.0.0", version).Replace(smallBundle)
}

func TestNoPushOfACatalogRemovesWhatIsPublished(t *testing.T) {
	t.Parallel()
	ref := newFaultyRegistry(t).host + "/catalog:latest"
	u := newUser(t, testenv.Files(t, versionOf("1.0.0")+versionOf("1.1.0")).Path)
	u.run(0, "catalog add 1.0.0 --image example.com/a:1.0.0")
	behind := newUser(t, testenv.Copy(t, u.dir).Path)
	build := "catalog build --no-server --image " + ref
	u.run(0, build+" --push")
	u.run(0, "catalog add 1.1.0 --image example.com/a:1.1.0")
	u.run(0, build+" --push")
	published := digestOf(t, ref)

	behind.run(0, build)
	for _, command := range []string{build + " --push", "catalog push " + ref, "image push " + ref, "bundle push " + ref} {
		behind.run(1, command).says("a.v1.1.0, which this catalog lacks")
	}
	if digestOf(t, ref) != published {
		t.Error("the published catalog has changed")
	}
	behind.run(0, build+" --push --force")
	if digestOf(t, ref) == published {
		t.Error("--force pushed nothing")
	}
}

func TestAQuestionAboutAnImageGoesToItsRegistry(t *testing.T) {
	t.Parallel()
	host := newFaultyRegistry(t).host
	catalogImage, bundleImage := host+"/catalog:latest", host+"/bundle:1"
	u := newUser(t, testenv.Files(t, versionOf("1.0.0")+versionOf("1.1.0")).Path)
	u.run(0, "catalog add 1.0.0 --image example.com/a:1.0.0")
	u.run(0, "catalog build --no-server --push --image "+catalogImage)
	u.run(0, "bundle build 1.1.0 --image "+bundleImage)
	added := u.run(0, "catalog add "+bundleImage)
	u.run(0, "catalog build --no-server --image "+catalogImage)

	u.run(1, "catalog diff --exit-code "+catalogImage+" catalog").prints("a.v1.1.0")
	u.run(0, "catalog migrate "+catalogImage+" migrated")
	u.run(1, "catalog diff --exit-code migrated catalog")
	for _, command := range []string{"bundle validate ", "scorecard "} {
		u.run(1, command+bundleImage).says("the registry has no such image", "--local")
	}

	const fromStore = "from the local image store"
	added.says(fromStore)
	u.run(0, "catalog diff --local --exit-code "+catalogImage+" catalog").says(fromStore)
	u.run(0, "catalog render "+bundleImage).says(fromStore)
	u.run(0, "catalog build --no-server --image no-registry:1")
	u.run(0, "catalog validate no-registry:1").says(fromStore)
}

func TestTheMostSpecificLoginWins(t *testing.T) {
	t.Parallel()
	r := newFaultyRegistry(t)
	u := newUser(t, testenv.Files(t, smallBundle).Path)
	entry := func(scope, user string) string {
		return fmt.Sprintf(`%q: {"auth": %q}`, r.host+scope, base64.StdEncoding.EncodeToString([]byte(user+":secret")))
	}
	entries := []string{entry("/acme", "acme"), entry("/other", "other"), entry("/acme/team", "team")}
	logIn(u, ".config/containers/auth.json", `{"auths": {`+strings.Join(entries, ",")+`}}`)

	var sent string
	r.fault = func(w http.ResponseWriter, request *http.Request) bool {
		sent, _, _ = request.BasicAuth()
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	}
	want := func(repository, user string) {
		t.Helper()
		u.run(3, "catalog render "+r.host+"/"+repository+":1")
		r.mu.Lock()
		defer r.mu.Unlock()
		if sent != user {
			t.Errorf("a pull of %s sent the login %q, want %q", repository, sent, user)
		}
	}
	want("acme/a", "acme")
	want("acme/team/deep/a", "team")
	want("acme-labs/a", "")
	logIn(u, ".docker/config.json", `{"auths": {`+entry("", "host")+`}}`)
	want("other/a", "other")
	want("acme-labs/a", "host")
}

func TestArchivesNameDockerHubAsContainerdDoes(t *testing.T) {
	t.Parallel()
	project := testenv.Files(t, tinyProject)
	u := newUser(t, project.Path)
	u.run(0, "image build --image tiny:1 --output tiny.tar")
	archive := project.Read("tiny.tar")
	if strings.Contains(archive, "index.docker.io") || !strings.Contains(archive, `"io.containerd.image.name":"docker.io/library/tiny:1"`) {
		t.Error("the archive does not name the image docker.io/library/tiny:1")
	}
	other := newUser(t, project.Path)
	other.run(0, "image load tiny.tar")
	other.run(0, "image build --base tiny:1 --image on-top:1")
}

func TestCatalogAddsAtOnceLoseNoBundle(t *testing.T) {
	t.Parallel()
	versions := []string{"1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0", "6.0.0"}
	project := testenv.Files(t, "")
	for _, version := range versions {
		project.Add(versionOf(version))
	}
	u := newUser(t, project.Path)
	var all sync.WaitGroup
	for _, version := range versions {
		cmd := u.command(fmt.Sprintf("catalog add %s --image example.com/a:%[1]s --channel v%[1]s", version))
		all.Go(func() {
			if printed, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("adding %s: %v\n%s", version, err, printed)
			}
		})
	}
	all.Wait()
	u.run(0, "catalog list bundles catalog").prints(versions...)
}

func TestAHugeStrayFileInACatalogIsNotReadWhole(t *testing.T) {
	t.Parallel()
	const size = 1 << 30
	project := testenv.Files(t, smallBundle+"-- catalog/disk.img --\n")
	must(t, os.Truncate(filepath.Join(project.Path, "catalog/disk.img"), size))
	u := newUser(t, project.Path)
	for _, command := range []string{"add bundle", "build --image a:1", "convert-template basic catalog/disk.img"} {
		cmd := u.command("catalog " + command)
		printed, _ := cmd.CombinedOutput()
		wantIn(t, string(printed), "disk.img", "larger than the limit", ".indexignore")
		peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
		if peak >= size {
			t.Errorf("catalog %s took %d MiB of memory", command, peak>>20)
		}
	}
}

func TestAReleaseNeedsItsOperandImagesPushed(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	project, host := testenv.Example(t), newFaultyRegistry(t).host
	project.Replace("slipway.yaml", "name: example.com/reverse-words", "name: "+host+"/app:1")
	u := newUser(t, project.Path)
	release := "release 0.0.1 --skip-rehearsal --image " + host + "/operator"
	u.fails(1, release, host+"/app:1, which was never pushed")
	u.run(0, "image build --push --image "+host+"/app:1")
	u.run(0, release)
}
