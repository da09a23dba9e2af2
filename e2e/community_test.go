package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/internal/catalog/community"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// communityBundle is the directory of one version of package demo, as an archive. more goes into its CSV's spec.
func communityBundle(dir, version, channels, label, more string) string {
	return fmt.Sprintf(`-- %[1]s/metadata/annotations.yaml --
annotations:
  operators.operatorframework.io.bundle.mediatype.v1: registry+v1
  operators.operatorframework.io.bundle.manifests.v1: manifests/
  operators.operatorframework.io.bundle.metadata.v1: metadata/
  operators.operatorframework.io.bundle.package.v1: demo
  operators.operatorframework.io.bundle.channels.v1: %[3]s
-- %[1]s/manifests/demo.clusterserviceversion.yaml --
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: demo.v%[2]s
  annotations: {capabilities: Basic Install}
spec:
  version: %[2]s
  %[5]s
  displayName: Demo
  installModes: [{type: AllNamespaces, supported: true}]
  install:
    strategy: deployment
    spec:
      deployments:
      - name: demo
        spec:
          selector: {matchLabels: {app: %[4]s}}
          template:
            metadata: {labels: {app: %[4]s}}
            spec: {containers: [{name: manager, image: "registry.invalid/demo:v%[2]s"}]}
`, dir, version, channels, label, more)
}

func published(version, label, more string) string {
	return communityBundle("operators/demo/"+version, version, "stable", label, more)
}

func TestTheGateOfACommunityRepository(t *testing.T) {
	t.Parallel()
	repo := testenv.Files(t, "-- operators/demo/ci.yaml --\nupdateGraph: replaces-mode\n"+
		published("1.0.0", "first", "")+published("1.1.0", "demo", "replaces: demo.v1.0.0"))
	repo.Commit()
	u := newUser(t, repo.Path)
	u.give("git")
	u.run(1, "catalog check").prints("operators/demo/1.1.0/manifests/demo.clusterserviceversion.yaml:", "the upgrade from demo.v1.0.0 never completes",
		"2 bundles and 1 upgrade", "nothing was run", "FAIL: 0 of 1 package passed")
	u.run(0, "catalog check --write-baseline baseline.yaml").prints("accepts: 1")
	u.run(0, "catalog check --baseline baseline.yaml").prints("1 that the baseline accepts")
	u.run(0, "catalog check --since HEAD").prints("0 bundles")

	for name, c := range map[string]struct {
		change func(testenv.Dir)
		code   int
		prints []string
	}{
		"the next version": {func(d testenv.Dir) { d.Add(published("1.2.0", "demo", "replaces: demo.v1.1.0")) }, 0, []string{"1 bundle and 1 upgrade: 0 errors"}},
		"no edge":          {func(d testenv.Dir) { d.Add(published("1.2.0", "demo", "")) }, 1, []string{"no upgrade leads to the head from demo.v1.1.0"}},
		"no edge, by semver": {func(d testenv.Dir) {
			d.Add(published("1.2.0", "other", "") + "-- operators/demo/ci.yaml --\nupdateGraph: semver-mode\n")
		}, 1, []string{"the upgrade from demo.v1.1.0 never completes"}},
		"a skip of a version that differs": {func(d testenv.Dir) {
			d.Add(published("1.2.0", "demo", "replaces: demo.v1.1.0\n  skips: [demo.v1.0.0]"))
		}, 1, []string{"from demo.v1.0.0 never completes"}},
		"another version's directory": {func(d testenv.Dir) {
			d.Add(communityBundle("operators/demo/1.3.0", "1.2.0", "stable", "demo", "replaces: demo.v1.1.0"))
		}, 1, []string{"the directory 1.3.0 holds version 1.2.0"}},
		"an edit of what is published": {func(d testenv.Dir) {
			d.Replace("operators/demo/1.0.0/manifests/demo.clusterserviceversion.yaml", "displayName: Demo", "displayName: Other")
		}, 1, []string{"demo.v1.0.0 is submitted again"}},
		"a head that is taken away": {func(d testenv.Dir) { must(t, os.RemoveAll(filepath.Join(d.Path, "operators/demo/1.1.0"))) }, 1, []string{"no upgrade leads to the head from demo.v1.1.0"}},
		"no version of OpenShift": {func(d testenv.Dir) {
			d.Add(communityBundle("operators/demo/1.2.0", "1.2.0", "stable\n  com.redhat.openshift.versions: banana", "demo", "replaces: demo.v1.1.0"))
		}, 1, []string{`annotations.yaml:7`, `"banana" is no range`}},
		"an edge that only newer catalogs have": {func(d testenv.Dir) {
			d.Add(communityBundle("operators/demo/1.2.0", "1.2.0", "stable\n  com.redhat.openshift.versions: v4.18", "demo", "replaces: demo.v1.1.0"))
			d.Add(published("1.3.0", "demo", "replaces: demo.v1.2.0"))
		}, 1, []string{"no upgrade leads to the head from demo.v1.1.0", "in the catalog of OpenShift v4.6"}},
		"an edge that only older catalogs have": {func(d testenv.Dir) {
			d.Add(communityBundle("operators/demo/1.2.0", "1.2.0", "stable\n  com.redhat.openshift.versions: v4.6-v4.12", "demo", "replaces: demo.v1.1.0"))
			d.Add(published("1.3.0", "demo", "replaces: demo.v1.2.0"))
		}, 0, []string{"warning: in channel stable, no upgrade leads to the head from demo.v1.1.0", "an older version of OpenShift has an upgrade"}},
		"a ci.yaml with a slip": {func(d testenv.Dir) { d.Write("operators/demo/ci.yaml", "\ufeff---\r\nupdateGraph: semvar-mode\r\n") }, 1, []string{"ci.yaml:2", `"semvar-mode"`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			branch := testenv.Copy(t, repo.Path)
			c.change(branch)
			u := newUser(t, branch.Path)
			u.give("git")
			u.run(c.code, "catalog check --since HEAD --baseline baseline.yaml").prints(c.prints...)
			u.run(c.code, "catalog check operators/demo --since HEAD --format sarif").prints(`"version": "2.1.0"`)
		})
	}
}

func TestARemovedAPICountsOnlyWhereItIsGone(t *testing.T) {
	t.Parallel()
	for versions, code := range map[string]int{"v4.6-v4.11": 0, "=v4.8": 0, "v4.6-v4.12": 1, "v4.6": 1} {
		repo := testenv.Files(t, communityBundle("operators/demo/1.0.0", "1.0.0", "stable\n  com.redhat.openshift.versions: \""+versions+"\"", "demo", "")+
			"-- operators/demo/1.0.0/manifests/budget.yaml --\n{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: demo}, spec: {maxUnavailable: 1}}\n")
		u := newUser(t, repo.Path)
		u.run(code, "catalog check")
		u.run(code, "rehearse --static --bundle operators/demo/1.0.0")
		if code == 0 {
			u.run(3, "rehearse --bundle operators/demo/1.0.0").prints("no sandbox can install the bundle")
		}
	}
}

func TestAPackageDirectoryIsACatalog(t *testing.T) {
	t.Parallel()
	repo := testenv.Files(t, "-- operators/demo/ci.yaml --\nupdateGraph: semver-mode\n"+published("1.0.0", "demo", "")+published("1.1.0", "demo", "")+
		communityBundle("next", "1.2.0", "stable", "other", ""))
	u := newUser(t, repo.Path)
	u.run(0, "catalog graph operators/demo").prints("→ demo.v1.1.0 (replaces)")
	u.run(0, "catalog validate operators/demo")
	u.run(0, "catalog render operators/demo").prints(`"replaces": "demo.v1.0.0"`, "olm.bundle.object")
	u.run(1, "rehearse --static --bundle next --from operators/demo").prints("the upgrade from v1.1.0 never completes")
	u.fails(1, "catalog add next --catalog operators/demo", "there is no catalog to edit")
}

func TestSubmitting(t *testing.T) {
	t.Parallel()
	repo := testenv.Files(t, "-- operators/README.md --\n-- catalogs/v4.17/README.md --\n-- catalogs/v4.18/README.md --\n"+
		communityBundle("first", "1.0.0", "stable\n  com.redhat.openshift.versions: v4.18", "demo", "")+communityBundle("second", "1.1.0", "stable", "other", ""))
	u := newUser(t, repo.Path)
	u.fails(1, "bundle submit first first", "no community repository")
	u.run(0, "bundle submit . first --reviewer someone").prints("operators/demo/1.0.0/manifests/demo.clusterserviceversion.yaml", "operators/demo/ci.yaml", "1.0.0/release-config.yaml")
	wantIn(t, repo.Read("operators/demo/ci.yaml"), "enabled: true", "- catalog_names:\n    - v4.18\n", "- someone")
	u.run(0, "bundle submit . first").says("has this version already")
	u.run(0, "catalog check")

	u.run(0, "bundle submit . second")
	wantIn(t, repo.Read("operators/demo/1.1.0/release-config.yaml"), "replaces: demo.v1.0.0", "template_name: basic.yaml")
	u.run(1, "catalog check").prints("the upgrade from demo.v1.0.0 never completes")
	repo.Replace("second/manifests/demo.clusterserviceversion.yaml", "displayName: Demo", "displayName: Other")
	u.fails(1, "bundle submit . second", "has this version already, with other content")
}

func TestAddEditsABasicTemplate(t *testing.T) {
	t.Parallel()
	const template = `schema: olm.template.basic
entries:
# The package.
- {schema: olm.package, name: demo, defaultChannel: stable}
- schema: olm.channel
  package: demo
  name: stable
  entries:
  - name: demo.v1.0.0
  - name: demo.v1.1.0
    replaces: demo.v1.0.0
- {schema: olm.bundle, image: "registry.invalid/demo-bundle:1.0.0"}
- {schema: olm.bundle, image: "registry.invalid/demo-bundle:1.1.0"}
`
	dir := testenv.Files(t, "-- catalog/basic.yaml --\n"+template+communityBundle("next", "1.2.0", "stable", "demo", "replaces: demo.v1.0.0"))
	u := newUser(t, dir.Path)
	u.fails(1, "catalog add next", "names each bundle by its image")
	for range 2 {
		u.run(0, "catalog add next --image registry.invalid/demo-bundle:1.2.0")
	}
	want := strings.Replace(template, "    replaces: demo.v1.0.0\n", "    replaces: demo.v1.0.0\n  - name: demo.v1.2.0\n    replaces: demo.v1.1.0\n", 1) +
		"- image: registry.invalid/demo-bundle:1.2.0\n  schema: olm.bundle\n"
	if entries, _ := os.ReadDir(filepath.Join(dir.Path, "catalog")); dir.Read("catalog/basic.yaml") != want || len(entries) != 1 {
		t.Errorf("got %v, with\n%s", entries, dir.Read("catalog/basic.yaml"))
	}
	dir.Write("catalog/basic.yaml", template)
	u.run(0, "catalog add next --image registry.invalid/demo-bundle:1.2.0").says("the ClusterServiceVersion replaces demo.v1.0.0, but in channel stable it replaces demo.v1.1.0")
}

func TestAPatchThatIsCutOffIsLinked(t *testing.T) {
	t.Parallel()
	dir := testenv.Files(t, communityBundle("0.1.0", "0.1.0", "stable-0.1", "demo", "")+communityBundle("0.1.1", "0.1.1", "stable-0.1", "demo", "")+
		communityBundle("0.2.0", "0.2.0", "stable-0.2", "demo", "replaces: demo.v0.1.0")+communityBundle("0.1.2", "0.1.2", "stable-0.1", "demo", ""))
	u := newUser(t, dir.Path)
	add := func(version string) output {
		return u.run(0, "catalog add "+version+" --image registry.invalid/demo:"+version)
	}
	for _, version := range []string{"0.1.0", "0.2.0", "0.1.1"} {
		add(version)
	}
	const cutOff, link = "users of demo.v0.1.1 cannot move on to channel stable-0.2", "catalog link demo.v0.1.1 demo.v0.2.0"
	u.run(0, "catalog validate").says(cutOff, link)
	u.run(0, "catalog graph").prints(cutOff, link)
	u.run(2, "catalog link 0.1.1 ''").says("TO is empty")
	u.run(0, link+" --skip-rehearsal").says("the upgrade from demo.v0.1.1 to demo.v0.2.0 was not rehearsed")
	if said := u.run(0, "catalog validate").stderr; said != "" {
		t.Error(said)
	}

	u.fails(1, "catalog remove 0.1.1 --skip-rehearsal", "is the head of channel stable-0.1")
	u.run(0, "catalog withdraw 0.1.1 --skip-rehearsal").says("stay on it until the next release")
	u.fails(1, "catalog promote 0.1.1 --channel fast", "is withdrawn")
	add("0.1.2").says("replaces demo.v0.1.0, skips demo.v0.1.1")
	u.run(0, "catalog remove 0.1.1 --skip-rehearsal")
	if text := dir.Read("catalog/demo/catalog.yaml"); strings.Contains(text, "name: demo.v0.1.1") || strings.Contains(text, "withdrawn") || strings.Contains(text, "---\n---") {
		t.Error(text)
	}
}

func TestTheGateTakesEdgesThroughOLM(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	// No file shows that the API server refuses a container with two ports of one name.
	refused := strings.Replace(published("1.3.0", "demo", "replaces: demo.v1.2.0"), "{name: manager,", "{name: manager, ports: [{name: a, containerPort: 1}, {name: a, containerPort: 2}],", 1)
	repo := testenv.Files(t, published("1.0.0", "demo", "")+published("1.1.0", "demo", "replaces: demo.v1.0.0")+published("1.2.0", "demo", "replaces: demo.v1.1.0")+refused)
	u := newUser(t, repo.Path)
	u.run(0, "catalog check")
	u.run(1, "catalog check --run").prints("from demo.v1.2.0: ", "took 3 upgrades through OLM", "simulated").says("✓ demo.v1.0.0 → demo.v1.1.0", "✓ demo.v1.1.0 → demo.v1.2.0")

	for _, shard := range []string{"1", "2"} {
		repo.Write(shard+".json", u.run(0, "catalog check --format json --shard "+shard+"/2").stdout)
	}
	u.run(0, "report merge 1.json 2.json").prints("PASS: 1 of 1 package passed")
	u.run(3, "report merge 2.json").prints("there is no result for demo")
}

// BenchmarkGate times the check of OpenShift's community repository beside operator-sdk, which gets every 100th bundle, and that of one submission beside its validation.
func BenchmarkGate(b *testing.B) {
	root, program := testenv.Community(b), builtSlipway(b)
	bundles, _ := filepath.Glob(filepath.Join(root, "operators/*/*/manifests"))
	run := func(name string, args ...string) (time.Duration, float64) {
		cmd := exec.Command(name, args...)
		cmd.Dir = root
		took := timed(func() { _ = cmd.Run() }) // many have faults
		return took, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1000
	}
	b.Run("whole", func(b *testing.B) {
		totals := map[string]time.Duration{}
		for b.Loop() {
			took, peak := run(program, "catalog", "check")
			totals["check"] += took
			b.ReportMetric(peak, "MB")
			if _, err := exec.LookPath("operator-sdk"); err == nil {
				for i := 50; i < len(bundles); i += 100 {
					took, _ := run("operator-sdk", "bundle", "validate", filepath.Dir(bundles[i]))
					totals["peer"] += 100 * took
				}
			}
		}
		reportMeans(b, totals)
	})
	b.Run("submission", func(b *testing.B) {
		totals := map[string]time.Duration{}
		for _, pkg := range []string{"kube-green", "grafana-operator", "strimzi-kafka-operator", "ack-s3-controller"} {
			clone := testenv.Files(b, "")
			must(b, os.CopyFS(filepath.Join(clone.Path, "operators", pkg), os.DirFS(filepath.Join(root, "operators", pkg))))
			p, err := community.Open(filepath.Join(clone.Path, "operators", pkg))
			must(b, err)
			newest, aside := p.Versions[len(p.Versions)-1].Dir, filepath.Join(b.TempDir(), "newest")
			must(b, os.Rename(newest, aside))
			clone.Commit()
			must(b, os.Rename(aside, newest))
			for range 5 {
				took, _ := run(program, "catalog", "check", clone.Path, "--since", "HEAD")
				totals["check"] += took / 20
				took, _ = run(program, "bundle", "validate", newest)
				totals["validate"] += took / 20
			}
		}
		reportMeans(b, totals, "check/validate")
	})
}
