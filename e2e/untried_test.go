package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestAnUpgradeThatWasNotTriedIsNoPass(t *testing.T) {
	t.Parallel()
	testenv.NeedPeer(t, "git")
	clone := func(p testenv.Dir, flags ...string) string {
		dir := filepath.Join(t.TempDir(), "clone")
		output, err := exec.Command("git", slices.Concat([]string{"clone", "-q"}, flags, []string{"file://" + p.Path, dir})...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return dir
	}
	p := testenv.Example(t)
	ungenerated(p)
	p.Commit()
	rehearsal(t, clone(p, "--depth=1"), "--static").wantClean() // it has only one commit

	p.Write("README.md", "The first release.\n")
	p.Commit("v0.0.1")
	p.Replace(managerYAML, selectorLabel, "    matchLabels:\n")
	p.Commit()
	for _, flag := range []string{"--depth=1", "--no-tags"} {
		r := rehearsal(t, clone(p, flag), "--static")
		r.wantIncomplete("the upgrade was not tried")
		wantIn(t, r.Next, "git fetch --unshallow --tags", "fetch-depth: 0")
	}
	rehearsal(t, clone(p), "--static").wantFault(finding.Selector)
}

func TestOnlyTheNewBundleIsOnTrial(t *testing.T) {
	t.Parallel()
	const all, own = "{type: AllNamespaces, supported: true}", "{type: OwnNamespace, supported: true}"
	releases := func(edit func(testenv.Dir)) result {
		dir := testenv.Copy(t, t.TempDir())
		dir.Add(strings.ReplaceAll(tinyBundle("tiny", "1.0.0", all+", "+own, ""), "-- tiny/", "-- old/"))
		dir.Add(strings.ReplaceAll(tinyBundle("tiny", "1.1.0", all+", "+own, ""), "-- tiny/", "-- new/"))
		edit(dir)
		return rehearsal(t, dir.Path, "--static", "--bundle", "new", "--from", "old")
	}
	const csv, annotations = "new/manifests/csv.yaml", "new/metadata/annotations.yaml"
	releases(func(testenv.Dir) {}).want(report.Pass)
	releases(func(d testenv.Dir) {
		d.Replace(csv, "\nspec:\n", "\nspec:\n  relatedImages: [{name: helper, image: 'example.com/a b'}]\n")
	}).
		wantFault(finding.Bundle, "relatedImages")

	r := releases(func(d testenv.Dir) { d.Write("old/manifests/role.yaml", "{kind: Role, metadata: {name: a}}") })
	r.want(report.Pass)
	r.wantFinding(finding.Warning, finding.Manifest, "in the earlier release old", "no apiVersion")
	releases(func(d testenv.Dir) { d.Write("old/manifests/csv.yaml", "{") }).wantIncomplete("the earlier release old")

	dropMode := func(d testenv.Dir) { d.Replace(csv, ", "+own, "") }
	newChannel := func(d testenv.Dir) {
		dropMode(d)
		d.Replace(annotations, "stable", "stable-v2")
	}
	releases(dropMode).wantFault(finding.InstallMode, "new channel")
	r = releases(newChannel)
	r.want(report.Pass)
	r.wantFinding(finding.Info, finding.Graph, "no edge or channel joins tiny.v1.0.0")
	releases(func(d testenv.Dir) {
		newChannel(d)
		d.Replace(csv, "\nspec:\n", "\nspec:\n  replaces: tiny.v1.0.0\n")
	}).wantFault(finding.InstallMode)
}
