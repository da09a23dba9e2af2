package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func (r result) stages() (all []string) {
	for _, s := range r.Stages[3:] {
		all = append(all, strings.Join([]string{s.Name, s.InstallMode, string(s.Status)}, " "))
	}
	return all
}

func TestBundleIsRehearsedWithoutItsSource(t *testing.T) {
	t.Parallel()
	project, dir := testenv.Example(t), t.TempDir()
	u := newUser(t, project.Path)
	for _, version := range []string{"1.0.0", "1.1.0"} {
		image := "registry.invalid/words:v" + version
		u.run(0, "generate bundle --version "+version+" --image "+image)
		u.run(0, "image build --image "+image+" --output "+filepath.Join(dir, version+".tar"))
		must(t, os.CopyFS(filepath.Join(dir, version), os.DirFS(filepath.Join(project.Path, "bundle"))))
	}
	u.run(0, "image build --image example.com/reverse-words:any --output "+filepath.Join(dir, "app.tar"))

	r := rehearsal(t, dir, "--bundle", "1.1.0", "--from", "1.0.0", "--install-mode", "OwnNamespace",
		"--image-archive", "app.tar", "--image-archive", "1.1.0.tar", "--image-archive", "1.0.0.tar")
	r.wantClean()
	releases := []report.Release{{Version: "1.0.0", Source: "1.0.0"}, {Version: "1.1.0", Source: "1.1.0"}}
	if len(r.Simulated) > 0 || !slices.Equal(r.Releases, releases) || r.OLMv1 != (report.OLMv1{Install: report.Passed, Upgrade: report.Passed}) {
		t.Errorf("want both releases and the app really run, and OLM v1 content\n%s", r.text)
	}
}

// tinyBundle returns a txtar archive of a bundle whose image is nowhere to be had.
func tinyBundle(pkg, version, modes, dependencies string) string {
	return strings.NewReplacer("PKG", pkg, "VERSION", version, "MODES", modes).Replace(`-- PKG/metadata/annotations.yaml --
annotations:
  operators.operatorframework.io.bundle.mediatype.v1: registry+v1
  operators.operatorframework.io.bundle.manifests.v1: manifests/
  operators.operatorframework.io.bundle.metadata.v1: metadata/
  operators.operatorframework.io.bundle.package.v1: PKG
  operators.operatorframework.io.bundle.channels.v1: stable
-- PKG/metadata/dependencies.yaml --
dependencies: [` + dependencies + `]
-- PKG/manifests/csv.yaml --
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: PKG.vVERSION}
spec:
  displayName: PKG
  version: VERSION
  installModes: [MODES]
  install:
    strategy: deployment
    spec:
      deployments:
      - name: PKG
        spec:
          selector: {matchLabels: {app: PKG}}
          template:
            metadata: {labels: {app: PKG}}
            spec: {containers: [{name: operator, image: "registry.invalid/PKG:VERSION"}]}
`)
}

func TestBundleWithNoImage(t *testing.T) {
	t.Parallel()
	const modes = "{type: OwnNamespace, supported: true}, {type: SingleNamespace, supported: true}"
	files := tinyBundle("db", "2.0.0", modes, "") +
		tinyBundle("app", "1.0.0", modes, `{type: olm.package, value: {packageName: db, version: ">=2.0.0"}}`) +
		tinyBundle("picky", "1.0.0", modes, `{type: olm.constraint, value: {package: {packageName: db, versionRange: ">=3.0.0"}}}`)
	run := func(t *testing.T, args ...string) result {
		t.Parallel()
		i := prepare(t, testenv.Files(t, files).Path, args...)
		i.Env = append(i.Env, "KUBECONFIG="+filepath.Join(i.tmp, "never-read"))
		_ = i.Run()
		return i.result()
	}

	t.Run("OLM's side, with a dependency", func(t *testing.T) {
		r := run(t, "--bundle", "app", "--dependency", "db")
		r.want(report.Incomplete)
		r.wantFinding(finding.Warning, finding.Simulated, "no image to run for the manager, registry.invalid/app:1.0.0")
		r.wantFinding(finding.Warning, finding.OLMv1, "AllNamespaces")
		if want := []string{
			"install OwnNamespace passed", "samples OwnNamespace skipped", "upgrade OwnNamespace passed", "uninstall OwnNamespace passed",
			"fresh-install OwnNamespace passed", "install-mode SingleNamespace passed",
		}; !slices.Equal(r.stages(), want) || fmt.Sprint(r.Simulated) != "[registry.invalid/app:1.0.0 registry.invalid/db:2.0.0]" {
			t.Errorf("want stages %q, and only the two operators simulated\n%s", want, r.text)
		}
	})
	t.Run("a dependency that nothing supplies, for OLM v1", func(t *testing.T) {
		r := run(t, "--bundle", "app", "--olm", "v1")
		r.want(report.Fail)
		r.wantFinding(finding.Error, finding.OLMv1, "declares the dependency")
		r.wantFinding(finding.Error, finding.OLMv1, "AllNamespaces")
		if r.OLMv1.Install != report.Failed || r.Stages[0].Status != report.Failed {
			t.Errorf("OLM v1's refusal is not in the report\n%s", r.text)
		}
	})
	t.Run("a constraint that OLM cannot meet", func(t *testing.T) {
		testenv.Long(t)
		r := run(t, "--bundle", "picky", "--dependency", "db")
		r.want(report.Incomplete)
		r.wantFinding(finding.Warning, finding.OptionalAPI, "OLM cannot meet a dependency")
	})
}

func TestInstallModes(t *testing.T) {
	t.Parallel()
	const split = `strings.SplitSeq(namespaces, ",")`
	// The operator's rules become those of its targets. OLM makes them cluster-wide for AllNamespaces alone.
	namespacedRules := func(p testenv.Dir) {
		p.Replace(role, "kind: ClusterRole", "kind: Role")
		p.Write("config/rbac/role_binding.yaml", strings.ReplaceAll(p.Read("config/rbac/role_binding.yaml"), "ClusterRole", "Role"))
		ungenerated(p)
	}
	play(t, testenv.Example, []scenario{{
		name: "rules for the targets only", long: true, before: namespacedRules,
		check: func(r result) {
			r.wantClean()
			if want := []string{"install-mode OwnNamespace passed", "install-mode SingleNamespace passed", "install-mode MultiNamespace passed"}; !slices.Equal(r.stages()[5:], want) {
				r.t.Errorf("stages = %q", r.stages())
			}
		},
	}, {
		name: "the same, but it watches every namespace", long: true, before: namespacedRules,
		change: func(p testenv.Dir) { p.Replace(mainGo, `os.Getenv("WATCH_NAMESPACE")`, `os.Getenv("UNSET")`) },
		check: func(r result) {
			if r.want(report.Fail); r.wantFinding(finding.Error, finding.RBAC, "in install mode OwnNamespace", "may not list").Stage != "install-mode" {
				r.t.Errorf("stages = %q", r.stages())
			}
		},
	}, {
		name: "it watches only the last of several namespaces", long: true,
		change: func(p testenv.Dir) {
			p.Replace(mainGo, split, `strings.SplitSeq(namespaces[strings.LastIndex(namespaces, ",")+1:], ",")`)
		},
		check: fails(finding.WatchScope, "in install mode MultiNamespace", "watches nothing in namespace watched"),
	}})
}
