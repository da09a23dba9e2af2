package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestReleaseTutorial(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	must(t, os.CopyFS(filepath.Join(root, "clone/examples/reverse-words"), os.DirFS(testenv.Example(t).Path)))
	u := newUser(t, filepath.Join(root, "clone"))
	followTutorial(t, u, readTree(t, "docs")["docs/release-tutorial.md"])

	byHand, inOne := resolved(t, u, filepath.Join(root, "by-hand")), resolved(t, u, filepath.Join(root, "in-one"))
	if wantIn(t, byHand, "reverse-words.v0.0.2", "image/svg+xml", "OPERATOR@sha256:", `"replaces":"reverse-words.v0.0.1"`); byHand != inOne {
		t.Errorf("step by step:\n%s\nwith release:\n%s", byHand, inOne)
	}
	t.Run("opm accepts both", func(t *testing.T) {
		needPeer(t, "opm", "operator-sdk")
		for _, dir := range []string{"by-hand", "in-one"} {
			peer(t, root, "opm", "validate", dir+"/catalog")
			peer(t, root, "operator-sdk", "bundle", "validate", "./"+dir+"/bundle", "--select-optional", "suite=operatorframework")
			wantOPMsOutput(t, "render", filepath.Join(root, dir, "catalog"))
			wantOPMsOutput(t, "render", filepath.Join(root, dir, "bundle"))
		}
	})
}

// resolved returns a project's catalog as text, with its manifests decoded and the operator's images by digest. A bundle's
// own digest depends on how its CSV names those, so in its place this checks that the image is what the catalog says.
func resolved(t *testing.T, u *user, project string) string {
	content, err := catalog.Load(catalog.Directory(filepath.Join(project, "catalog")))
	must(t, err)
	var text strings.Builder
	for _, object := range content.Objects() {
		b, isBundle := object.(catalog.Bundle)
		if !isBundle {
			fmt.Fprintf(&text, "%s\n", catalog.NewProperty("", object).Value)
			continue
		}
		rendered, err := catalog.Load(catalog.Files{"rendered": []byte(u.run(0, "catalog render "+b.Image).stdout)}.Tree(""))
		if must(t, err); len(catalog.Diff(rendered, catalog.Catalog{Bundles: []catalog.Bundle{b}})) > 0 {
			t.Errorf("%s is not what the catalog says", b.Image)
		}
		manifests, _ := b.Manifests()
		fmt.Fprintf(&text, "%s %s %s\n", b.Name, slices.DeleteFunc(b.Properties, catalog.Property.IsBulky), manifests)
		fmt.Fprintln(&text, strings.ReplaceAll(fmt.Sprint(b.RelatedImages), b.Image, "BUNDLE"))
	}
	return regexp.MustCompile(`127[\w.:/-]+/reverse-words[:@][\w.:]+`).ReplaceAllStringFunc(text.String(), func(image string) string {
		built, err := store.Store{Dir: filepath.Join(u.cache, "images")}.Runnable(image)
		must(t, err)
		digest, err := built.Digest()
		must(t, err)
		return "OPERATOR@" + digest.String()
	})
}

func TestRelease(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	r, project := newFaultyRegistry(t), testenv.Example(t)
	u, repo := newUser(t, project.Path), r.host+"/rw"
	u.fails(1, "release 0.0.1", "nothing says where to push")
	project.Write("slipway.yaml", project.Read("slipway.yaml")+"publish: {image: "+repo+"}\n")
	before := snapshot(t, project.Path)
	u.run(0, "release 0.0.1 --dry-run").prints("+++ catalog/reverse-words/catalog.yaml").says("Would push " + repo + "-catalog:latest@sha256:")
	if len(r.pushed()) > 0 || !maps.Equal(before, snapshot(t, project.Path)) {
		t.Error("a dry run pushed or wrote")
	}
	u.run(0, "release v0.0.1 --skip-rehearsal --skip-range '>=0.0.0 <0.0.1'").prints(repo + ":v0.0.1@sha256:")
	order := regexp.MustCompile(`sha256:\w+|/v2/|/manifests`).ReplaceAllString(strings.Join(r.pushed(), " "), "")
	if want := "rw/ rw-bundle/ rw-catalog/ rw/v0.0.1 rw-bundle/v0.0.1 rw-catalog/v0.0.1 rw-catalog/latest"; order != want {
		t.Errorf("pushed %s, want %s", order, want)
	}
	first := testenv.Copy(t, project.Path)
	published := func() string { return digestOf(t, repo+"-catalog:latest") }
	was := published()
	u.run(0, "release 0.0.1").says("published already")

	// A new field has the deep copy methods, the CRD and the operator change, none of which may be written early.
	project.Replace("api/v1alpha1/reversewordsapp_types.go", "type ReverseWordsAppSpec struct {", "type ReverseWordsAppSpec struct {\n\tWords []string `json:\"words,omitempty\"`")
	u.fails(1, "release 0.0.1", "is in the catalog already, with other content")
	project.Replace("config/manager/manager.yaml", "      app.kubernetes.io/name: reverse-words\n      control-plane", "      control-plane")
	u.fails(1, "release 0.0.2", "[selector]", "Nothing was pushed or written")
	if puts := r.pushed(); len(puts) > 0 {
		t.Errorf("pushed %s", puts)
	}
	project.Write("config/manager/manager.yaml", first.Read("config/manager/manager.yaml"))
	for _, pattern := range []string{"PUT .*-bundle/manifests/", "PUT .*-catalog/manifests/latest"} {
		r.fail(pattern, always, http.StatusForbidden)
		if u.fails(3, "release 0.0.2 --skip-rehearsal", "the registry refused"); published() != was {
			t.Errorf("the catalog moved, though %s failed", pattern)
		}
	}
	r.fail("", 0, 0)
	u.run(0, "release 0.0.2 --skip-rehearsal").says("zz_generated.deepcopy.go", "replaces reverse-words.v0.0.1, skipRange >=0.0.0 <0.0.2")
	u.run(0, "generate --check")
	u.run(0, "generate bundle --check")
	u.run(0, "catalog diff --exit-code --pull "+repo+"-catalog:latest")
	u.run(0, "release 0.0.2").says("published already") // so what was compiled from memory is what is now on disk

	u.fails(1, "release 0.0.3 --bundle-image "+repo, "two of the three images")

	// A deprecation is published by itself. It moves no version's tag, and a checkout without it cannot undo it.
	unaware := newUser(t, testenv.Copy(t, project.Path).Path)
	u.run(0, "catalog deprecate reverse-words --bundle reverse-words.v0.0.1 -m Old.")
	u.run(0, "catalog build --push")
	r.pushed()
	if u.run(0, "release 0.0.2"); strings.Contains(fmt.Sprint(r.pushed()), "catalog/manifests/v0.0.2") {
		t.Error("the catalog's tag of 0.0.2 moved")
	}
	unaware.run(0, "release 0.0.3 --dry-run").says("are behind", "added deprecation olm.bundle reverse-words.v0.0.1").prints("message: Old.")
	unaware.run(0, "catalog deprecate reverse-words --channel alpha -m Mine.")
	unaware.fails(1, "release 0.0.3", "has the deprecation olm.bundle reverse-words.v0.0.1")

	// An edit made while it runs is not overwritten.
	r.each(func(request *http.Request) {
		if request.Method == http.MethodPut {
			project.Write("catalog/reverse-words/catalog.yaml", project.Read("catalog/reverse-words/catalog.yaml")+"# Mine.\n")
		}
	})
	u.run(1, "release 0.0.3 --skip-rehearsal").says("has changed while the release ran")
	r.fail("", 0, 0)

	behind := newUser(t, first.Path)
	behind.run(0, "release 0.0.3 --dry-run").says("are behind", "replaces reverse-words.v0.0.2")
	behind.fails(1, "release 0.0.2", "is in the catalog already, with other content")

	t.Run("rehearsing from what is published", func(t *testing.T) {
		sources := []string{repo + "-catalog:latest", filepath.Join(first.Path, "bundle"), repo + "-bundle:v0.0.1", "catalog"}
		for i, from := range sources {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				got := rehearsal(t, project.Path, "--from", from)
				if got.wantClean(); got.SameSource || got.Releases[0].Version != "0.0.1" {
					t.Errorf("rehearsed %v", got.Releases)
				}
			})
		}
		const csv = "bundle/manifests/reverse-words.clusterserviceversion.yaml"
		first.Write(csv, regexp.MustCompile(`127\S+`).ReplaceAllString(first.Read(csv), "registry.invalid/rw:1"))
		untried := rehearsal(t, project.Path, "--from", filepath.Join(first.Path, "bundle"))
		untried.wantIncomplete("nothing points slipway at registry.invalid")
		wantIn(t, untried.Next, "--online")
	})
}

func TestReleaseRehearsesEachChannel(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	project, repo := testenv.Example(t), newFaultyRegistry(t).host+"/rw"
	u := newUser(t, project.Path)
	u.run(0, "generate bundle --version 0.1.0 --image "+repo+":v0.1.0")
	u.run(0, "bundle build --image "+repo+"-bundle:v0.1.0")
	u.run(0, "catalog add "+repo+"-bundle:v0.1.0")
	u.fails(1, "release 0.2.0 --image "+repo, "-bundle:v0.1.0, which was never pushed")
	must(t, os.RemoveAll(filepath.Join(project.Path, "catalog")))

	u.run(0, "release 0.2.0 --channel stable --skip-rehearsal --image "+repo)
	project.Replace("config/manager/manager.yaml", "      app.kubernetes.io/name: reverse-words\n      control-plane", "      control-plane")
	u.run(0, "release 0.3.0 --channel candidate --skip-rehearsal --image "+repo)
	u.fails(1, "release 0.4.0 --channel candidate,stable --image "+repo, "PASS: reverse-words v0.3.0", "the upgrade from v0.2.0 never completes")
}

// TestMaintenanceTutorial follows the guide, and then has a subscriber of each version that was ever published upgrade under the sandbox's OLM.
func TestMaintenanceTutorial(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	root := t.TempDir()
	must(t, os.CopyFS(filepath.Join(root, "clone/examples/reverse-words"), os.DirFS(testenv.Example(t).Path)))
	u := newUser(t, filepath.Join(root, "clone"))
	guide, _, _ := strings.Cut(readTree(t, "docs")["docs/maintenance.md"], "## Clean up")
	followSteps(t, u, guide)

	image := regexp.MustCompile(`SLIPWAY_REGISTRY='?([^'\n]+)`).FindStringSubmatch(u.run(0, "cluster env").stdout)[1] + "/acme/reverse-words-catalog:latest"
	u.run(0, "catalog list bundles "+image).prints("reverse-words.v0.1.0", "reverse-words.v0.1.1", "reverse-words.v0.2.0")
	source := testenv.Files(t, `-- source.yaml --
{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: acme, namespace: olm}, spec: {sourceType: grpc, image: "`+image+`"}}`)
	u.run(0, "kubectl apply -f "+source.Path)
	for i, version := range []string{"0.1.0", "0.1.1", "0.2.0"} {
		namespace := fmt.Sprint("subscriber-", i)
		u.run(0, "kubectl create namespace "+namespace)
		u.run(0, "olm subscribe reverse-words --channel fast --starting-csv reverse-words.v"+version+" -n "+namespace)
		u.run(0, "kubectl wait subscription/reverse-words --for=jsonpath={.status.installedCSV}=reverse-words.v0.2.0 --timeout=2m -n "+namespace)
		u.run(0, "cleanup reverse-words -n "+namespace)
	}
}

func TestReleaseRehearsesEachEdgeAndLeavesAReport(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	project, r := testenv.Example(t), newFaultyRegistry(t)
	u, image := newUser(t, project.Path), " --image "+r.host+"/rw"
	project.Replace("config/manager/manager.yaml", "        env:\n", "        env:\n        - {name: BACKUP_IMAGE, value: 'registry.invalid/tools/backup:3'}\n")
	u.run(0, "release 0.1.0 --skip-rehearsal"+image)
	wantIn(t, project.Read("bundle/manifests/reverse-words.clusterserviceversion.yaml"), "- image: registry.invalid/tools/backup:3\n    name: backup")
	u.run(0, "generate bundle --check")

	project.Replace("config/manager/manager.yaml", "      app.kubernetes.io/name: reverse-words\n      control-plane", "      control-plane")
	u.run(0, "release 0.1.1 --skip-rehearsal"+image)
	// Only the users of the version that is not skipped are hurt.
	page := filepath.Join(t.TempDir(), "report.html")
	u.run(1, "release 0.1.2 --skips 0.1.1 --format junit --html "+page+image).prints("<testsuites>", "the upgrade from v0.1.0 never completes").says("Nothing was pushed")
	html, err := os.ReadFile(page)
	must(t, err)
	wantIn(t, string(html), "the upgrade from v0.1.0 never completes")
}

func TestReleaseSaysIfItsImagesArePrivate(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	project, r := testenv.Example(t), newFaultyRegistry(t)
	r.fault = func(w http.ResponseWriter, request *http.Request) bool {
		if request.Header.Get("Authorization") != "" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	}
	u := newUser(t, project.Path)
	logins := testenv.Files(t, "-- config.json --\n"+`{"auths": {"`+r.host+`": {"username": "releaser", "password": "not-a-secret"}}}`)
	u.env = append(u.env, "DOCKER_CONFIG="+logins.Path)
	u.run(0, "release 0.1.0 --skip-rehearsal --image "+r.host+"/rw").says("a cluster without a pull secret cannot pull", r.host+"/rw-catalog")
}

func digestOf(t *testing.T, image string) string {
	t.Helper()
	digest, err := crane.Digest(image)
	must(t, err)
	return digest
}
