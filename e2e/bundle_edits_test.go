package e2e

import (
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	bundleCSV = "bundle/manifests/reverse-words.clusterserviceversion.yaml"
	bundleCRD = "bundle/manifests/apps.linuxera.org_reversewordsapps.yaml"
)

// withBundle returns the example with a bundle of 1.0.0. Its generators are off, which saves loading Go packages.
func withBundle(t *testing.T) (*user, testenv.Dir) {
	project := testenv.Example(t)
	ungenerated(project)
	u := newUser(t, project.Path)
	u.run(0, "generate bundle --version 1.0.0 --image example.com/op:v1.0.0")
	return u, project
}

// asByOperatorSDK takes slipway's comments out of the bundle, and adds upstream's stamps.
func asByOperatorSDK(project testenv.Dir) {
	for _, file := range []string{bundleCSV, bundleCRD} {
		project.Write(file, regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(project.Read(file), ""))
	}
	project.Replace(bundleCSV, "builder: slipway", "builder: operator-sdk-v1.40.0\n    createdAt: \"2025-01-01T00:00:00Z\"")
}

func TestNoEditToTheBundleIsLost(t *testing.T) {
	t.Parallel()
	edits := []struct{ file, from, to, subject, belongs string }{
		{bundleCSV, "\nspec:\n", "\nspec:\n  replaces: reverse-words.v0.9.0\n", "spec.replaces", baseCSV},
		{bundleCSV, "\nspec:\n", "\nspec:\n  skips: [reverse-words.v0.9.1]\n", "spec.skips", baseCSV},
		{bundleCSV, "    capabilities:", "    olm.skipRange: <1.0.0\n    capabilities:", "the annotation olm.skipRange", baseCSV},
		{bundleCSV, "\nspec:\n", "\nspec:\n  relatedImages: [{name: app, image: example.com/app:1}]\n", "spec.relatedImages", baseCSV},
		{bundleCSV, "    owned:", "    required: [{name: a.example.com, version: v1, kind: A}]\n    owned:", "spec.customresourcedefinitions.required", baseCSV},
		{bundleCSV, "      - rules:\n", "      - rules:\n        - {apiGroups: [''], resources: [nodes], verbs: [get]}\n", "spec.install.spec.clusterPermissions", "+kubebuilder:rbac"},
		{bundleCSV, "env:\n", "env:\n                - {name: LEVEL, value: debug}\n", "spec.install.spec.deployments", managerYAML},
		{bundleCSV, "Runs a web service", "Runs a fine web service", "spec.description", baseCSV},
		{bundleCSV, "\nspec:\n", "\nspec:\n  maintainers: [{name: Ops, email: ops@example.com}]\n", "spec.maintainers", baseCSV},
		{bundleCRD, "minimum: 0", "minimum: 1", "CustomResourceDefinition reversewordsapps.apps.linuxera.org", "marker on the Go type"},
	}
	for name, prepare := range map[string]func(testenv.Dir){"slipway": func(testenv.Dir) {}, "operator-sdk": asByOperatorSDK} {
		t.Run("written by "+name, func(t *testing.T) {
			u, project := withBundle(t)
			prepare(project)
			for _, e := range edits {
				project.Replace(e.file, e.from, e.to)
			}
			project.Commit()
			before := snapshot(t, project.Path)
			out := u.run(1, "generate bundle --version 1.1.0")
			for _, e := range edits {
				if !regexp.MustCompile(`undoes an edit to ` + e.subject + ` .*\n(    .*\n)*    fix: .*` + regexp.QuoteMeta(e.belongs)).MatchString(out.stderr) {
					t.Errorf("nothing says that %s belongs in %s:\n%s", e.subject, e.belongs, out.stderr)
				}
			}
			if strings.Count(out.stderr, "error:") != len(edits) || !maps.Equal(before, snapshot(t, project.Path)) {
				t.Errorf("want one error for each edit, and no file written:\n%s", out.stderr)
			}
			u.run(0, "generate bundle --version 1.1.0 --discard-edits")
			u.run(0, "generate bundle --check")
		})
	}
}

func TestAnEditThatMovesToItsSourceStopsNothing(t *testing.T) {
	t.Parallel()
	u, project := withBundle(t)
	project.Replace(bundleCSV, "  keywords:\n  - example\n", "")
	u.fails(1, "generate bundle", `would come back: "example"`)
	project.Replace(baseCSV, "  keywords: [example]\n", "")
	u.run(0, "generate bundle")

	// The rule is written otherwise there, and comes with one more.
	project.Replace(bundleCSV, "      - rules:\n", "      - rules:\n        - {apiGroups: [''], resources: [nodes], verbs: [get]}\n")
	u.fails(1, "generate bundle", "rules: get nodes")
	grant(project, "", "nodes", "list, get")
	u.run(0, "generate bundle")
	project.Replace(role, "list, get", "list")
	u.run(0, "generate bundle")

	project.Replace(bundleCSV, "\nspec:\n", "\nspec: [\n")
	u.fails(1, "generate bundle", "invalid YAML", "--discard-edits")
}

func TestEdgesWrittenByHandStayWithTheirRelease(t *testing.T) {
	t.Parallel()
	u, project := withBundle(t)
	project.Replace(bundleCSV, "\nspec:\n", "\nspec:\n  replaces: reverse-words.v0.9.0\n")
	u.run(0, "generate bundle --check")
	for _, word := range []string{"Starts", "Runs"} {
		project.Write(baseCSV, regexp.MustCompile(`\w+ a web`).ReplaceAllString(project.Read(baseCSV), word+" a web"))
		u.run(0, "generate bundle")
		wantIn(t, project.Read(bundleCSV), word+" a web", "replaces: reverse-words.v0.9.0")
	}

	// The next release needs an edge of its own, from the base or from the catalog.
	u.fails(1, "generate bundle --version 1.1.0", "spec.replaces")
	other := testenv.Copy(t, project.Path)
	other.Replace(baseCSV, "\nspec:\n", "\nspec:\n  replaces: reverse-words.v1.0.0\n")
	newUser(t, other.Path).run(0, "generate bundle --version 1.1.0")
	u.run(0, "catalog add bundle --image example.com/bundle:1")
	u.run(0, "generate bundle --version 1.1.0")
	wantIn(t, project.Read(bundleCSV), "replaces: reverse-words.v1.0.0")
}

func TestABundleOfOperatorSDKFollowsItsSource(t *testing.T) {
	t.Parallel()
	u, project := withBundle(t)
	asByOperatorSDK(project)
	project.Commit()
	u.run(0, "generate bundle --check")

	project.Replace(baseCSV, "Runs a web service", "Starts a web service")
	project.Replace(crdYAML, "minimum: 0", "minimum: 1")
	project.Commit()
	project.Replace(role, "reversewordsapps/finalizers", "reversewordsapps/status")
	u.run(1, "generate bundle --check").prints("+  description: Starts a web service")
	u.run(0, "generate bundle --version 1.1.0")
	if csv := project.Read(bundleCSV); strings.Contains(csv, "finalizers") || !strings.Contains(csv, "image: example.com/op:v1.1.0") {
		t.Errorf("the bundle did not follow:\n%s", csv)
	}
}

func TestABundleIsCurrentWithWhatItsMakefileDoes(t *testing.T) {
	t.Parallel()
	for _, placeholder := range []string{"REPLACE_IMAGE", "example.com/op:latest", `""`} {
		u, project := withBundle(t)
		asByOperatorSDK(project)
		project.Replace(baseCSV, "  annotations:\n", "  annotations:\n    containerImage: "+placeholder+"\n")
		project.Replace(managerYAML, "controller:latest", "example.com/op:v1.0.0")
		u.run(0, "generate bundle --check")
	}

	u, project := withBundle(t)
	asByOperatorSDK(project)
	project.Replace(bundleCRD, "controller-gen.kubebuilder.io/version: ", "controller-gen.kubebuilder.io/version: before-")
	project.Write("Makefile", "bundle:\n\tkustomize build config/manifests | operator-sdk generate bundle\n"+
		"\tsed -i '/minKubeVersion/d' bundle/manifests/*.yaml\n")
	project.Replace(bundleCSV, "  minKubeVersion: 1.29.0\n", "")
	u.run(0, "generate bundle --check")
	project.Commit()
	project.Replace(baseCSV, "maturity: alpha", "maturity: beta")
	u.run(1, "generate bundle --check").prints("+  maturity: beta")
	u.run(0, "generate bundle --version 1.1.0")
	if strings.Contains(project.Read(bundleCSV), "minKubeVersion") {
		t.Error("the Makefile's edit was undone")
	}
}

func TestGivenManifestsUndoNoEditEither(t *testing.T) {
	t.Parallel()
	project := testenv.Example(t)
	u := newUser(t, project.Path)
	const command = "generate bundle --version 1.0.0 --input-dir config/manager"
	u.run(0, command)
	project.Replace(bundleCSV, "maturity: alpha", "maturity: beta")
	u.fails(1, command, "spec.maturity")

	// A Makefile that edits the bundle after each run must keep working.
	const target = "bundle:\n\toperator-sdk " + command + "\n\t"
	project.Write("Makefile", target+"sed -i 's/maturity: .*/maturity: beta/' "+bundleCSV+"\n")
	if out := u.run(0, command); strings.Contains(out.stderr, "undoes") {
		t.Errorf("the Makefile's own edit is reported:\n%s", out.stderr)
	}
	project.Replace(bundleCSV, "maturity: alpha", "maturity: beta")
	project.Write("Makefile", target+"bin/polish\n")
	u.run(0, command).says("warning: generating undoes an edit to spec.maturity")
}

func TestAnIgnoredFileStopsTheBundle(t *testing.T) {
	t.Parallel()
	u, project := withBundle(t)
	// Neither the bundle nor the base need be committed.
	project.Write(".gitignore", "*.env\n/bundle/\n/config/manifests/bases\n")
	project.Write("config/manager/public.txt", "COLOUR=red\n")
	project.Commit()
	const kustomization, build = "config/manager/kustomization.yaml", "bundle build --image example.com/bundle:1"
	project.Write(kustomization, project.Read(kustomization)+"secretGenerator: [{name: settings, envs: [public.txt]}]\n")
	u.run(0, "generate bundle")
	u.run(0, build)

	project.Write("config/manager/prod.env", "PASSWORD=hunter2\n")
	project.Replace(kustomization, "public.txt", "prod.env")
	before := snapshot(t, project.Path)
	u.fails(1, "generate bundle", "config/manager/prod.env: error: git ignores this file", ".gitignore:1: *.env", "manifests.allowIgnored")
	if !maps.Equal(before, snapshot(t, project.Path)) {
		t.Error("a file was written")
	}
	addConfig(project, "manifests: {allowIgnored: [config/manager/prod.env]}\n")
	u.run(0, "generate bundle")

	project.Write("bundle/tests/kuttl/cloud.env", "TOKEN=hunter2\n")
	u.fails(1, "generate bundle", "bundle/tests/kuttl/cloud.env: error: git ignores this file")
	u.fails(1, build, "bundle/tests/kuttl/cloud.env: error: git ignores this file")
	u.fails(1, "catalog add bundle", "bundle/tests/kuttl/cloud.env: error: git ignores this file")
	project.Replace("slipway.yaml", "prod.env]", "prod.env, bundle/tests/]")
	u.run(0, build)
}

func TestAnIgnoredFileIsFoundBehindGivenManifests(t *testing.T) {
	t.Parallel()
	project := testenv.Example(t)
	u := newUser(t, project.Path)
	project.Write(".gitignore", "*.env\n/config/crd/bases\n")
	project.Commit()
	const kustomization = "config/manager/kustomization.yaml"
	project.Write(kustomization, project.Read(kustomization)+
		"secretGenerator: [{name: settings, envs: [prod.env], options: {disableNameSuffixHash: true}}]\n")
	project.Write("config/manager/prod.env", "PASSWORD=hunter2\n")
	project.Write("rendered/manager.yaml", project.Read(managerYAML))
	u.run(0, "generate bundle --input-dir rendered")

	project.Write("rendered/secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: reverse-words-settings}}")
	if out := u.run(1, "generate bundle --input-dir rendered").says("prod.env: error"); strings.Count(out.stderr, "error:") != 1 {
		t.Errorf("a generated CRD may be ignored:\n%s", out.stderr)
	}
}

func TestAReleaseLosesNoEditAndPublishesNoIgnoredFile(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	u, project := withBundle(t)
	project.Write(".gitignore", "*.env\n")
	project.Commit()
	const release = "release 1.1.0 --dry-run --image example.com/op"
	project.Replace(bundleCSV, "maturity: alpha", "maturity: beta")
	u.fails(1, release, "undoes an edit to spec.maturity")
	project.Replace(baseCSV, "maturity: alpha", "maturity: beta")
	project.Write("bundle/tests/cloud.env", "TOKEN=hunter2\n")
	u.fails(1, release, "git ignores this file")
}
