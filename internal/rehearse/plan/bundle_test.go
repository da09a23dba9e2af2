package plan

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// bundleDir writes a bundle whose manager runs an image, and whose variable OPERAND names another.
func bundleDir(t *testing.T, pkg, version, image, dependencies string) string {
	return testenv.Files(t, fmt.Sprintf(`-- metadata/annotations.yaml --
annotations: {operators.operatorframework.io.bundle.package.v1: %[1]s, operators.operatorframework.io.bundle.channels.v1: stable}
-- metadata/dependencies.yaml --
dependencies: [%[4]s]
-- manifests/csv.yaml --
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: %[1]s.v%[2]s}
spec:
  version: %[2]s
  install: {strategy: deployment, spec: {deployments: [{name: op, spec: {template: {spec: {containers: [
    {name: op, image: %[3]q, env: [{name: OPERAND, value: "registry.invalid/operand:1"}]}]}}}}]}}
`, pkg, version, image, dependencies)).Path
}

// catalogDir writes a catalog in which each package's bundles follow one another.
func catalogDir(t *testing.T, bundles ...string) string {
	var content catalog.Catalog
	heads := map[string]string{}
	for _, dir := range bundles {
		b, err := bundle.Load(dir)
		testenv.Must(t, err)
		entry, err := render.Bundle(b, "registry.invalid/bundle:1")
		testenv.Must(t, err)
		content, heads[b.Package()] = content.WithBundle(entry, "stable", heads[b.Package()]), entry.Name
	}
	var text strings.Builder
	testenv.Must(t, content.Write(&text, catalog.JSON))
	return testenv.Files(t, "-- catalog.json --\n"+text.String()).Path
}

// catalogOf reads a publication's catalog back from its image.
func catalogOf(t *testing.T, p Publication) catalog.Catalog {
	tree, err := oci.Open("", p.Images[len(p.Images)-1].Content)
	testenv.Must(t, err)
	content, err := catalog.Load(tree)
	testenv.Must(t, err)
	return content
}

// archiveOf writes an image whose label says what it was saved as.
func archiveOf(t *testing.T, ref string) string {
	img, err := image.FromFiles(map[string][]byte{"program": nil}, map[string]string{"saved-as": ref})
	testenv.Must(t, err)
	tag, err := name.NewTag(ref)
	testenv.Must(t, err)
	file := filepath.Join(t.TempDir(), "image.tar")
	testenv.Must(t, store.Export(t.Context(), file, tag, img))
	return file
}

func built(t *testing.T, o Options) *Plan {
	t.Helper()
	t.Setenv("SLIPWAY_CACHE", t.TempDir())
	o.Dir, o.Scratch = t.TempDir(), t.TempDir()
	p := &Plan{}
	testenv.Must(t, p.Load(t.Context(), o))
	builder := &image.Builder{Platform: image.Host()}
	builder.Platform.OS = "linux"
	testenv.Must(t, p.Build(t.Context(), builder, func(string) {}))
	return p
}

func TestWhichArchiveIsWhoseManager(t *testing.T) {
	const op = "registry.invalid/op"
	digest := func(digit string) string { return op + "@sha256:" + strings.Repeat(digit, 64) }
	for _, c := range []struct{ name, old, next, archives, want string }{
		{"by name", op + ":a", op + ":b", "op:b op:a", "op:a | op:b"},
		{"pinned bundles, by version", digest("1"), digest("2"), "op:v2.0.0 op:1.0.0", "op:1.0.0 | op:v2.0.0"},
		{"another tag is the new release's alone", op + ":a", op + ":b", "op:dev", "none | op:dev"},
		{"the old release's is not the new one's", op + ":a", op + ":b", "op:a", "op:a | none"},
		{"the one that no bundle names", op + ":a", "controller:latest", "operand:1 mine:dev", "none +operand:1 | mine:dev +operand:1"},
		{"an operand is no manager", op + ":a", op + ":b", "operand:2", "none +operand:2 | none +operand:2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := Options{BundleSource: bundleDir(t, "op", "2.0.0", c.next, ""), From: []string{bundleDir(t, "op", "1.0.0", c.old, "")}}
			for ref := range strings.FieldsSeq(c.archives) {
				o.Archives = append(o.Archives, archiveOf(t, "registry.invalid/"+ref))
			}
			var got []string
			for _, r := range built(t, o).Releases {
				if got = append(got, "|"); r.NoImage != "" {
					got = append(got, "none")
				}
				for _, i := range r.Images {
					config, err := i.Content.ConfigFile()
					testenv.Must(t, err)
					got = append(got, map[bool]string{true: "+"}[i.Operand]+strings.TrimPrefix(config.Config.Labels["saved-as"], "registry.invalid/"))
				}
				if named := r.Bundle.Containers()[0].Image; named != r.ManagerName() {
					t.Errorf("the bundle names %s, and not %s", named, r.ManagerName())
				}
			}
			if strings.Join(got[1:], " ") != c.want {
				t.Errorf("got %s, want %s", got[1:], c.want)
			}
		})
	}
}

func TestADestinationGetsEveryImageUnderTheRunsOwnTags(t *testing.T) {
	p := built(t, Options{
		BundleSource: bundleDir(t, "op", "2.0.0", "registry.invalid/op:v2.0.0", ""), Dependencies: []string{bundleDir(t, "db", "1.0.0", "db", "")},
		Archives: []string{archiveOf(t, "registry.invalid/op:v2.0.0"), archiveOf(t, "registry.invalid/operand:1")}, Destination: Destination{"localhost:5000/team", "run-"},
	})
	publications, err := p.Publications()
	testenv.Must(t, err)
	var names []string
	for _, i := range slices.Concat(p.Newest().Images, publications[p.Newest()].Images) {
		names = append(names, strings.Replace(i.Name.String(), "localhost:5000/team/", "/", 1))
	}
	if want := "[/op:run-v2.0.0 /op-operand:run-v2.0.0-1 /op-bundle:run-v2.0.0-dependency-0 /op-bundle:run-v2.0.0 /op-catalog:run-v2.0.0]"; fmt.Sprint(names) != want {
		t.Errorf("got %s, want %s", names, want)
	}
	moved, _ := p.Newest().Relocated("registry.invalid/operand:other")
	if got := p.Newest().Bundle.Containers()[0].Env[0].Value; got != "localhost:5000/team/op-operand:run-v2.0.0-1" || moved != got {
		t.Errorf("the operand is %s in the bundle, and %s in a pod", got, moved)
	}
}

func TestACatalogSuppliesWhatIsNeeded(t *testing.T) {
	on := func(pkg, versions string) string {
		return fmt.Sprintf("{type: olm.package, value: {packageName: %s, version: %q}}", pkg, versions)
	}
	offers := catalogDir(t,
		bundleDir(t, "db", "1.0.0", "db", on("disk", ">=1.0.0")), bundleDir(t, "db", "2.0.0", "db", on("cloud", ">=1.0.0")),
		bundleDir(t, "disk", "1.0.0", "disk", ""), bundleDir(t, "unrelated", "1.0.0", "unrelated", ""))
	for _, c := range []struct{ name, dependencies, want string }{
		{"nothing", "", "[] []"},
		{"a range, and what that needs", on("db", "<2.0.0"), "[db.v1.0.0 disk.v1.0.0] []"},
		{"the head, which needs more", on("db", ">=1.0.0"), "[db.v2.0.0] [package cloud >=1.0.0 (for db.v2.0.0)]"},
		{"no such version", on("db", ">=3.0.0"), "[] [package db >=3.0.0]"},
		{"a constraint", `{type: olm.constraint, value: {any: {constraints: [{package: {packageName: disk, versionRange: "1.0.0"}}]}}}`, "[disk.v1.0.0] []"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := built(t, Options{BundleSource: bundleDir(t, "op", "1.0.0", "registry.invalid/op:1", c.dependencies), Dependencies: []string{offers}})
			publications, err := p.Publications()
			testenv.Must(t, err)
			last := publications[p.Newest()]
			var others []string
			for _, b := range catalogOf(t, last).Bundles {
				if b.Package != "op" {
					others = append(others, b.Name)
				}
			}
			if got := fmt.Sprint(others, unsupplied(t, p, p.Newest())); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestFromACatalogIsTheHighestVersionBelow(t *testing.T) {
	at := func(version string) string { return bundleDir(t, "op", version, "registry.invalid/op:"+version, "") }
	p := built(t, Options{BundleSource: at("2.5.0"), From: []string{catalogDir(t, at("1.0.0"), at("2.0.0"), at("3.0.0"))}})
	if got := fmt.Sprint(p.Releases); got != "[v2.0.0 v2.5.0]" {
		t.Errorf("got %s", got)
	}
}

func TestCorpusBundlesCanBePublished(t *testing.T) {
	dirs, err := filepath.Glob(filepath.Join(testenv.Corpus(t, "bundles"), "*", "*"))
	testenv.Must(t, err)
	for _, dir := range dirs {
		if _, err := bundle.Load(dir); err != nil || strings.Contains(dir, "invalid-") {
			continue
		}
		t.Run(filepath.Base(filepath.Dir(dir))+"/"+filepath.Base(dir), func(t *testing.T) {
			p := built(t, Options{BundleSource: dir})
			_, err := p.Publications()
			if testenv.Must(t, err); p.Newest().NoImage == "" {
				t.Error("no image is at hand, but the release does not say so")
			}
		})
	}
}
