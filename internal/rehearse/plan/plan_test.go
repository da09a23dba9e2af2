package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	goSource = "-- go.mod --\nmodule example.com/op\n-- main.go --\npackage main\n"
	operator = goSource + `-- config/default/kustomization.yaml --
resources: [manager.yaml, csv.yaml]
-- config/default/manager.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: op}
spec: {template: {spec: {containers: [{name: proxy, image: proxy}, {name: manager, image: "example.com/op:dev", env: [{name: A, value: a}]}]}}}
` + csvFile
	csvFile = "-- config/default/csv.yaml --\napiVersion: operators.coreos.com/v1alpha1\nkind: ClusterServiceVersion\nmetadata: {name: op.v0.0.0}\n"
)

// plan commits the operator once for each tag, adds the files, and loads the result.
func plan(t *testing.T, tags, files, version string, from ...string) (*Plan, error) {
	t.Helper()
	dir := testenv.Files(t, operator)
	for tag := range strings.FieldsSeq(tags) {
		dir.Write("CHANGES", tag)
		dir.Commit(tag)
	}
	dir.Add(files)
	o := Options{Dir: dir.Path, From: from, Scratch: t.TempDir()}
	if version != "" {
		o.Version = new(semver.MustParse(version))
	}
	p := &Plan{}
	return p, p.Load(t.Context(), o)
}

func TestWhichReleasesArePlanned(t *testing.T) {
	const edit = "-- CHANGES --\n"
	for _, c := range []struct{ name, tags, files, version, from, want string }{
		{name: "no history", want: "[v0.0.0 v0.0.1] same source"},
		{name: "version of a snapshot", version: "0.0.0-dev", want: "[v0.0.0-0 v0.0.0-dev] same source"},
		{name: "at a tag", tags: "v1.0.0 v1.1.0-rc1 v1.1.0", want: "[v1.0.0 v1.1.0]"},
		{name: "edited since the tag", tags: "v1.0.0 v1.1.0", files: edit, want: "[v1.1.0 v1.1.1]"},
		{name: "Makefile's version", tags: "v1.0.0", files: edit + "-- Makefile --\nVERSION ?= 2.0.0", want: "[v1.0.0 v2.0.0]"},
		{name: "configured version", tags: "v1.0.0 v2.0.0", files: "-- slipway.yaml --\nversion: v1.5.0", want: "[v1.0.0 v1.5.0]"},
		{name: "CSV's edge", tags: "v1.0.0 v1.1.0", files: csvFile + "spec: {version: 2.0.0, replaces: op.v1.0.0}", want: "[v1.0.0 v2.0.0]"},
		{name: "edge of a release that is out", tags: "v1.0.0 v1.1.0", files: csvFile + "spec: {version: 1.1.0, replaces: op.v1.0.0}", want: "[v1.1.0 v1.1.1]"},
		{name: "from the same commit", tags: "v1.0.0", from: "HEAD", want: "[v1.0.0 v1.0.1]"},
		{name: "chain", tags: "v1.0.0 wip v2.0.0", from: "v1.0.0 wip", want: "[v1.0.0 v1.0.1 v2.0.0]"},
		{name: "chain backwards", tags: "v1.0.0 v2.0.0", from: "v2.0.0 v1.0.0", want: "v1.0.0 is v1.0.0, which is lower than v2.0.0"},
		{name: "version too low", tags: "v1.0.0", version: "0.5.0", from: "v1.0.0", want: "the new release is v0.5.0, which is lower"},
		{name: "unknown ref", tags: "v1.0.0", from: "v9", want: "--from v9: there is no such directory or git ref"},
		{name: "no repository", from: "v9", want: "in no git repository"},
		{name: "other package", tags: "v1.0.0", files: edit + "-- PROJECT --\nprojectName: renamed", want: "OLM would never upgrade to package renamed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p, err := plan(t, c.tags, c.files, c.version, strings.Fields(c.from)...)
			if !strings.HasPrefix(c.want, "[") {
				if finding.From(err) == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %v, want %s", err, c.want)
				}
				return
			}
			testenv.Must(t, err)
			if got := fmt.Sprint(p.Releases) + map[bool]string{true: " same source"}[p.SameSource]; got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestEachReleaseGetsItsImageSettingsAndCatalog(t *testing.T) {
	p, err := plan(t, "v1.0.0", csvFile+"spec: {customresourcedefinitions: {required: [{name: bs.example.com, version: v1, kind: B}]}}\n"+
		"-- slipway.yaml --\ninstall: {env: {A: b}, args: [--fast]}\nreleases: {1.0.0: {build: {tags: [old]}}}", "")
	testenv.Must(t, err)
	publications, err := p.Publications()
	testenv.Must(t, err)
	for i, want := range []string{
		"proxy slipway.invalid/operators/op:v1.0.0 b [--fast] [old] [] [{op.v1.0.0  [] }]\n",
		"proxy slipway.invalid/operators/op:v1.0.1 b [--fast] [] [API example.com/v1 B] [{op.v1.0.0  [] } {op.v1.0.1 op.v1.0.0 [] }]\n",
	} {
		r := p.Releases[i]
		content, containers := catalogOf(t, publications[r]), r.Bundle.Containers()
		manager := containers[1]
		if got := fmt.Sprintln(containers[0].Image, manager.Image, manager.Env[0].Value, manager.Args, r.Manager.Binaries[0].Tags, unsupplied(t, p, r), content.Channels[0].Entries); got != want {
			t.Errorf("got  %swant %s", got, want)
		}
	}
	if got := p.Describe(p.Releases[0].Project.Path("main.go")); got != "v1.0.0:main.go" {
		t.Errorf("a file of the old release is described as %s", got)
	}
}

func TestCorpusProjectsCanBePublished(t *testing.T) {
	root := testenv.Corpus(t, "projects")
	entries, err := os.ReadDir(root)
	testenv.Must(t, err)
	for _, e := range entries {
		t.Run(e.Name(), func(t *testing.T) {
			t.Parallel()
			dir := testenv.Copy(t, filepath.Join(root, e.Name()))
			dir.Add(goSource)
			var p Plan
			testenv.Must(t, p.Load(t.Context(), Options{Dir: dir.Path, Scratch: t.TempDir()}))
			_, err := p.Publications()
			testenv.Must(t, err)
			if len(p.Newest().ManagerContainers()) == 0 {
				t.Error("found no container for the manager")
			}
			if stale, err := p.Newest().CompareWithConfig(t.Context()); err != nil || len(stale) > 0 {
				t.Errorf("the bundle is what config/ gives, but got %#v, %v", stale, err)
			}
		})
	}
}

func TestSettingsForAVersionApplyToADirectory(t *testing.T) {
	old := testenv.Files(t, operator+"-- Makefile --\nVERSION ?= 0.9.0\n-- legacy/main.go --\npackage main\n")
	for key, want := range map[string]string{"v0.9.0": "./legacy", "0.9.0": "./legacy", "v0.8.0": "."} {
		p, err := plan(t, "", "-- slipway.yaml --\nreleases: {"+key+": {build: {main: legacy}}}", "1.0.0", old.Path)
		testenv.Must(t, err)
		if got := p.Releases[0].Manager.Binaries[0].Main[0]; got != want {
			t.Errorf("with %s: the main package is %s, want %s", key, got, want)
		}
	}
}

func TestTheManagersOwnSubcommandIsNearest(t *testing.T) {
	p, err := plan(t, "", "-- slipway.yaml --\ninstall: {args: [operator]}", "")
	testenv.Must(t, err)
	r := p.Newest()
	for file, want := range map[string]int{"cmd/operator/run.go": 2, "main.go": 1, "pkg/setup.go": 0, "cmd/agent/run.go": -1} {
		if got := r.Nearness(r.Project.Path(file)); got != want {
			t.Errorf("%s: got %d, want %d", file, got, want)
		}
	}
}

func unsupplied(t *testing.T, p *Plan, r *Release) (texts []string) {
	t.Helper()
	needs, err := p.Unsupplied(r)
	testenv.Must(t, err)
	for _, need := range needs {
		texts = append(texts, need.Text)
	}
	return texts
}

var anyVersion = rapid.Map(rapid.StringMatching(`[0-2]\.[0-2]\.[0-2](-(1|dev|rc\.2|rc\.10))?`), semver.MustParse)

func TestAnyChainIsMadeToAscend(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		versions := rapid.SliceOfN(anyVersion, 2, 5).Draw(t, "versions")
		var p Plan
		for _, v := range versions {
			p.Releases = append(p.Releases, &Release{Version: v})
		}
		if err := p.makeAscending(false); err != nil {
			t.Fatal(err)
		}
		for i, r := range p.Releases[1:] {
			if before := p.Releases[i].Version; !r.Version.GT(before) || versions[i+1].GT(before) && !r.Version.EQ(versions[i+1]) {
				t.Fatalf("%s became %s", versions, p.Releases)
			}
		}
	})
}
