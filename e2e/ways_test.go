package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/manifest/textdiff"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// How a rehearsal finds the ways in which a project ships, and how a project comes to ship in them.

func (r result) wantWays(want ...string) {
	r.t.Helper()
	var ways []string
	for _, way := range r.Ways {
		ways = append(ways, way.Via)
	}
	if !slices.Equal(ways, want) {
		r.t.Errorf("ways = %q, want %q\n%s", ways, want, r.text)
	}
}

func TestTheWaysAreFound(t *testing.T) {
	t.Parallel()
	without := func(names ...string) func(testenv.Dir) {
		return func(p testenv.Dir) {
			for _, name := range names {
				remove(p, name)
			}
		}
	}
	installer := func(file string) func(testenv.Dir) {
		return func(p testenv.Dir) {
			p.Write(file, newUser(t, p.Path).run(0, "kubectl kustomize config/default").stdout)
		}
	}
	inSubfolder := func(p testenv.Dir) {
		entries, err := os.ReadDir(p.Path)
		must(t, err)
		must(t, os.Mkdir(filepath.Join(p.Path, "operator"), 0o755))
		for _, entry := range entries {
			if entry.Name() != "charts" && entry.Name() != ".git" {
				must(t, os.Rename(filepath.Join(p.Path, entry.Name()), filepath.Join(p.Path, "operator", entry.Name())))
			}
		}
	}
	for name, c := range map[string]struct {
		change func(testenv.Dir)
		args   string
		want   string
	}{
		"all three":                  {change: installer("dist/install.yaml"), want: "olm helm manifests"},
		"an installer by any name":   {change: both(installer("deploy/operator.yaml"), without("charts", "config/manifests")), want: "manifests"},
		"one that git ignores":       {change: both(installer("dist/install.yaml"), func(p testenv.Dir) { p.Write(".gitignore", "dist\n") }), want: "olm helm"},
		"only config/default":        {change: without("charts", "config/manifests"), want: "manifests"},
		"and an install mode":        {change: without("charts", "config/manifests"), args: "--install-mode AllNamespaces", want: "olm"},
		"a chart and config/default": {change: without("config/manifests"), want: "helm"},
		"only a chart and go.mod":    {change: without("config", "PROJECT", "slipway.yaml"), want: "helm"},
		"go.mod in a subfolder":      {change: inSubfolder, want: "olm helm"},
		"only an operand's chart":    {change: without(chartDir), want: "olm"},
		"the flag chooses":           {args: "--via manifests,helm", want: "helm manifests"},
		"the settings choose":        {change: func(p testenv.Dir) { addConfig(p, "via: [olm-v1]\n") }, want: "olm-v1"},
		"both versions of OLM":       {args: "--olm v0,v1", want: "olm olm-v1 helm"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := withChart(t)
			ungenerated(p)
			if c.change != nil {
				c.change(p)
			}
			p.Commit()
			r := rehearsal(t, p.Path, slices.Concat(static, []string{"--from", "HEAD"}, strings.Fields(c.args))...)
			r.want(report.Pass)
			r.wantWays(strings.Fields(c.want)...)
		})
	}
}

func TestARottenScaffoldFailsNoOtherWay(t *testing.T) {
	t.Parallel()
	p := withChart(t)
	p.Write("dist/install.yaml", newUser(t, p.Path).run(0, "kubectl kustomize config/default").stdout)
	p.Write("config/samples/again.yaml", p.Read(sampleYAML))
	p.Write("config/samples/kustomization.yaml", "resources: [again.yaml, "+filepath.Base(sampleYAML)+"]\n")
	u := newUser(t, p.Path)
	u.run(0, "rehearse --static").prints("through Helm: pass\nthrough plain manifests: pass\n", "skipped: via olm: ", "config/samples/kustomization.yaml keeps config/manifests from building")
	u.run(1, "rehearse --static --via olm").prints("already registered")
	u.run(1, "rehearse --static --install-mode AllNamespaces").prints("already registered")

	// With no other way, it is all that the project has to ship.
	remove(p, "dist")
	remove(p, "chart")
	remove(p, "charts")
	u.run(1, "rehearse --static").prints("already registered")
}

func TestWhatKustomizePatchesInACRDIsNoDrift(t *testing.T) {
	t.Parallel()
	p := testenv.Example(t)
	p.Write("config/crd/kustomization.yaml", p.Read("config/crd/kustomization.yaml")+`
patches:
- target: {kind: CustomResourceDefinition}
  patch: |
    - {op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/colour, value: {type: string}}
`)
	newUser(t, p.Path).run(0, "generate installer --image example.com/operator:v1")
	rehearsal(t, p.Path, "--static", "--via", "manifests").wantClean()

	p.Replace("dist/install.yaml", "colour:", "shade:")
	rehearsal(t, p.Path, "--static", "--via", "manifests").wantFinding(finding.Warning, finding.Stale, "differs from the Go source")
}

func TestAnExampleGetsWhatItNamesFromBesideIt(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := onlyChart(t)
	ungenerated(p)
	p.Write("examples/app.yaml", regexp.MustCompile(`(?m)^spec:\n(  appVersion.*\n)?`).ReplaceAllString(p.Read(sampleYAML), "spec:\n  script: greeting\n"))
	p.Write("examples/greeting.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: greeting}}\n")
	p.Write("examples/other.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}\n")
	remove(p, "config")
	addConfig(p, "assertions: [{apiVersion: v1, kind: ConfigMap, name: greeting, cel: 'true'}, {apiVersion: v1, kind: ConfigMap, cel: \"self.metadata.name != 'other'\"}]\n")
	rehearsal(t, p.Path).want(report.Pass)
}

func TestExamplesStandInForSamples(t *testing.T) {
	t.Parallel()
	p := onlyChart(t)
	ungenerated(p)
	sample := p.Read(sampleYAML)
	remove(p, "config")
	rehearsal(t, p.Path, static...).wantFinding(finding.Warning, finding.Sample, "made-up values")

	p.Write("examples/a-misspelt.yaml", strings.Replace(sample, "replicas: 1", "replicas: one", 1))
	p.Write("examples/large.yaml", sample)
	p.Write("docs/examples/minimal.yaml", sample)
	r := rehearsal(t, p.Path, static...)
	r.wantClean()
	if f := r.wantFinding(finding.Info, finding.Sample); !strings.HasSuffix(f.Message, ": docs/examples/minimal.yaml") {
		t.Errorf("want the plainest example alone: %s", f)
	}
}

func TestSeveralWaysGiveOneReport(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := withChart(t)
	p.Commit()
	insert(p, reconciler, beforeOperands, `if app.Spec.Replicas > 0 { panic("no licence") }`)
	r := rehearsal(t, p.Path, "--from", "HEAD", "--via", "olm,olm-v1,helm,manifests")
	r.wantWays("olm", "olm-v1", "helm", "manifests")
	if f := r.wantFault(finding.Panic, "no licence"); f.Via != "olm" || !slices.Equal(f.AlsoVia, []string{"olm-v1", "helm", "manifests"}) {
		t.Errorf("via %q and %q", f.Via, f.AlsoVia)
	}
}

func TestAFaultOfOneWayIsItsAlone(t *testing.T) {
	t.Parallel()
	p := withChart(t)
	addConfig(p, "accept: [{rule: data-loss, match: helm uninstall, reason: it is for trials}]\n")
	ungenerated(p)
	dropKeep(p)
	versionInSelector(p)
	p.Commit()
	r := rehearsal(t, p.Path, "--from", "HEAD", "--static")
	if f := r.wantFault(finding.Selector); f.Via != "helm" || f.AlsoVia != nil || r.Ways[0].Verdict != report.Pass || r.Ways[1].Verdict != report.Fail {
		t.Errorf("finding = %+v, ways = %+v", f, r.Ways)
	}
	newUser(t, p.Path).run(1, "rehearse --from HEAD --static").prints("    via: helm\n", "through OLM: pass\nthrough Helm: fail\n")
}

func TestOLMv1(t *testing.T) {
	t.Parallel()
	const gadgets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.apps.linuxera.org}, spec: {group: apps.linuxera.org, scope: Namespaced,
  names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	scenarios := allLong([]scenario{{
		name: "the example",
		check: func(r result) {
			r.wantClean()
			r.wantWays("olm-v1")
		},
	}, {
		name: "webhooks get their certificate from cert-manager", before: func(p testenv.Dir) { addWebhooks(t, p) },
		check: warns(finding.Sample, "too-many is invalid", "at most 9 replicas"),
	}, {
		name: "a CRD gets stricter", before: ungenerated, change: func(p testenv.Dir) { p.Replace(crdYAML, "minimum: 0", "minimum: 1") },
		check: func(r result) {
			wantIn(r.t, r.wantFault(finding.OLMv1, crdYAML+":", "would not upgrade").Evidence, "OLM v1: ", "validating upgrade for CRD")
		},
	}, {
		name: "a CRD leaves the bundle", check: fails(finding.DataLoss, "deletes CustomResourceDefinition gadgets"),
		before: func(p testenv.Dir) { addObject(p, gadgets) },
		change: func(p testenv.Dir) { p.Replace("config/default/kustomization.yaml", "- extra.yaml\n", "") },
	}})
	for i := range scenarios {
		scenarios[i].args = []string{"--olm", "v1"}
	}
	playOrReplay(t, testenv.Example, scenarios)
}

func TestGenerateInstallerAndChart(t *testing.T) {
	t.Parallel()
	p := testenv.Example(t)
	u := newUser(t, p.Path)
	u.run(0, "generate chart --image example.com/operator:v1").prints("dist/chart/templates/manager/manager.yaml")
	wantIn(t, p.Read("dist/chart/values.yaml"), "repository: example.com/operator")
	wantIn(t, p.Read("PROJECT"), "manifests: dist/install.yaml")
	rehearsal(t, p.Path, static...).wantWays("olm", "helm")

	u.run(1, "generate installer --check").prints("+kind: Deployment")
	u.run(0, "generate installer --image example.com/operator:v1")
	u.run(0, "generate installer --check").says("Up to date")
	if built := u.run(0, "kubectl kustomize config/default").stdout; p.Read("dist/install.yaml") != strings.Replace(built, "controller:latest", "example.com/operator:v1", 1) {
		t.Errorf("the installer is not what kustomize builds:\n%s", p.Read("dist/install.yaml"))
	}
	u.run(0, "generate chart").says("No file needed to change")
	r := rehearsal(t, p.Path, static...)
	r.wantClean()
	r.wantWays("olm", "helm", "manifests")
}

func TestAReleaseOfAChartAndAnInstaller(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := withChart(t)
	remove(p, "config/manifests")
	u, registry := newUser(t, p.Path), newFaultyRegistry(t)
	u.run(0, "generate installer")
	release := "release --image " + registry.host + "/acme/operator "
	u.run(0, release+"1.0.0 --skip-rehearsal").prints(registry.host + "/acme/charts/reverse-words:1.0.0@sha256:")
	wantIn(t, p.Read(chartDir+"Chart.yaml"), "version: 1.0.0\n", "appVersion: v1.0.0\n")
	wantIn(t, p.Read(chartValues), "repository: "+registry.host+"/acme/operator\n")
	wantIn(t, p.Read("dist/install.yaml"), "image: "+registry.host+"/acme/operator@sha256:")
	if manifest.Exists(filepath.Join(p.Path, "bundle")) {
		t.Error("a project that ships no bundle has got one")
	}
	p.Commit("v1.0.0")
	u.run(0, release+"1.0.0").says("published already")

	published := "oci://" + registry.host + "/acme/charts/reverse-words"
	u.run(0, release+"1.1.0").says("helm: Installing v1.0.0 from "+published+":1.0.0", "through Helm and plain manifests")

	// With what is published, no source is needed.
	stranger := newUser(t, t.TempDir())
	stranger.run(0, "rehearse --chart "+published+" --from "+published+":1.0.0").prints("PASS: reverse-words v1.0.0 → v1.1.0")
	t.Run("Helm reads it", func(t *testing.T) {
		testenv.NeedPeer(t, "helm")
		wantIn(t, helm(t, "", "template", published, "--plain-http", "--version", "1.1.0"), "image: \""+registry.host+"/acme/operator:v1.1.0\"")
	})
}

// helm runs the real command, with a home of its own.
func helm(t *testing.T, kubeconfig string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "helm", args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("helm %s: %v\n%s", args, err, output)
	}
	return string(output)
}

// ofTheMoment matches what differs between any two installs.
var ofTheMoment = regexp.MustCompile(`(?m)^[ -]*(uid|resourceVersion|creationTimestamp|time|clusterIP|observedGeneration|lastTransitionTime|lastUpdateTime): .*\n`)

func TestTheHelmCommandLeavesTheSameObjects(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	testenv.NeedPeer(t, "helm")
	for name, change := range map[string]func(testenv.Dir){
		"written by hand": both(moveToCRDsDir, extra(hook("post-install", kubectlPod))),
		"generated": func(p testenv.Dir) {
			remove(p, "charts")
			newUser(t, p.Path).run(0, "generate chart")
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := onlyChart(t)
			change(p)
			i := prepare(t, p.Path, "--keep")
			_ = i.Run()
			r := i.result()
			r.wantClean()
			defer func() { must(t, syscall.Kill(r.Kept.PID, syscall.SIGTERM)) }()

			const namespace = "reverse-words-system"
			u := newUser(t, p.Path)
			kubectl := "kubectl --kubeconfig " + r.Kept.Kubeconfig + " -n " + namespace
			objects := func() string {
				const kinds = " deployments,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings "
				u.run(0, kubectl+" wait --for condition=Available deployments --all")
				text := u.run(0, kubectl+" get"+kinds+"-l app.kubernetes.io/managed-by=Helm -o yaml --show-managed-fields").stdout
				return ofTheMoment.ReplaceAllString(text, "") + u.run(0, kubectl+" get crds,jobs,secrets -o name").stdout
			}
			ours := objects()
			wantIn(t, ours, "manager: helm", "kind: Deployment")

			u.run(0, kubectl+" delete reversewordsapps --all -n samples")
			helm(t, r.Kept.Kubeconfig, "uninstall", "reverse-words", "-n", namespace, "--wait")
			u.run(0, kubectl+" delete crds,jobs --all")
			// A rehearsal gives the chart the release's version, as packaging does.
			metadata := r.Releases[1].Chart + "/Chart.yaml"
			p.Write(metadata, regexp.MustCompile(`(?m)^version: .*`).ReplaceAllString(p.Read(metadata), "version: "+r.Releases[1].Version))
			image := "image.repository=slipway.invalid/operators/reverse-words,image.tag=v0.0.1"
			helm(t, r.Kept.Kubeconfig, "install", "reverse-words", filepath.Join(p.Path, r.Releases[1].Chart), "-n", namespace,
				"--set", image, "--set", strings.ReplaceAll(image, "image.", "manager.image."))
			if theirs := objects(); ours != theirs {
				t.Error(textdiff.Unified("slipway", "helm", ours, theirs))
			}
		})
	}
}

func TestAClusterCanSimulateCertManager(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := testenv.Example(t)
	withCertManager(t, p)
	u := newUser(t, p.Path)
	u.run(0, "cluster up")
	u.run(1, "cluster up --cert-manager").says("running without cert-manager")
	u.run(0, "cluster down")
	u.run(0, "cluster up --cert-manager")
	u.run(0, "image build --image example.com/operator:v1")
	u.run(0, "generate installer --image example.com/operator:v1")
	u.run(0, "cluster down")
	u.run(0, "cluster up") // which has it from now on
	u.run(0, "kubectl apply --server-side -f dist/install.yaml")
	u.run(0, "kubectl wait --for condition=Available deployments --all -n reverse-words-system --timeout 2m")
	var output []byte
	err := wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		output, _ = u.command("kubectl apply -f config/samples/more.yaml").CombinedOutput()
		return strings.Contains(string(output), "at most 9 replicas"), nil
	})
	if err != nil {
		t.Errorf("the webhook never answers: %s", output)
	}
}
