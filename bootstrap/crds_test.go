package bootstrap_test

import (
	"context"
	"encoding/base64"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/bootstrap"
	"github.com/slipway-dev/slipway/internal/host/pki"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestCRDsReadsEveryDocument(t *testing.T) {
	f := start(t)
	list := "{apiVersion: v1, kind: List, items: [" + `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"cs.NAME.example.com"},` +
		`"spec":{"group":"NAME.example.com","scope":"Cluster","names":{"kind":"C","plural":"cs"},"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}]}`
	fsys := f.files("-- crds/README.md --\nWords.\n-- crds/empty.yaml --\n-- crds/two.yaml --\n# A licence.", crd("A", "v1:a"), crd("B", "v1:b")+"-- crds/below/list.YML --\n"+list)
	must(t, bootstrap.CRD(f.config, fsys, "crds"))
	for _, kind := range []string{"A", "B", "C"} {
		f.want(kind, crd(kind), "status", "acceptedNames", "kind")
	}
}

func TestCRDsRefusesOtherFiles(t *testing.T) {
	f := start(t)
	for words, second := range map[string]string{
		"b.yaml:1: ConfigMap x: this is not a CustomResourceDefinition": settings("x", ""),
		"no cluster serves apiextensions.k8s.io/v1beta1":                strings.Replace(crd("B", "v1:b"), "/v1\n", "/v1beta1\n", 1),
		"it is also at a.yaml:1":                                        crd("A", "v1:b"),
	} {
		wantError(t, bootstrap.CRDs(t.Context(), f.config, f.files("-- a.yaml --\n"+crd("A", "v1:a")+"-- b.yaml --\n"+second), "."), nil, words)
	}
	wantError(t, bootstrap.CRDs(t.Context(), f.config, f.files("-- a.txt --\n"), "."), bootstrap.ErrAbsent, "")
	wantError(t, bootstrap.CRDs(t.Context(), f.config, f.files(), "typo"), os.ErrNotExist, "typo")
	must(t, bootstrap.CRDs(t.Context(), f.config, f.files(), "."))
	if f.writes.Load() != 0 {
		t.Error("it wrote something")
	}
}

const conversion = "  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: NAME, name: hook}}}}\n"

func TestAConversionWebhookIsNotLeftOut(t *testing.T) {
	f := start(t)
	f.apply(none, "created created created", namespace, crd("Cache", "v1:size"), cache("v1", "a", "size: 1"))
	both := crd("Cache", "v1:size", "v2:replicas") + conversion
	f.apply(none, "configured", both)
	eventually(t, func() bool { return f.field(cache("v2", "a", "")) == "absent" })

	// The object cannot be read until this Deployment serves the webhook.
	_, err := f.try(bootstrap.Options{RetryFor: -1}, both, cache("v2", "a", "replicas: 1"), deployment)
	if f.want("web", deployment, "metadata", "name"); err == nil {
		t.Error("it passed with no webhook")
	}
	f.refuses(bootstrap.Options{Migrate: true}, bootstrap.ErrStranded, "drops the conversion webhook", crd("Cache", "v2:replicas"))
}

// The second account has just what authzed's package needs.
func TestCRDsKeepsWhatOthersAdded(t *testing.T) {
	for _, verb := range []string{"patch", "update"} {
		t.Run(verb, func(t *testing.T) {
			f := start(t)
			f.apply(none, "created created",
				"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME}, rules: [{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, create, "+verb+"]}]}",
				"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NAME}, subjects: [{kind: User, name: NAME, apiGroup: rbac.authorization.k8s.io}], roleRef: {kind: ClusterRole, name: NAME, apiGroup: rbac.authorization.k8s.io}}")
			f.config.Impersonate.UserName = f.name
			eventually(t, func() bool {
				return bootstrap.CRDs(t.Context(), f.config, f.files(crd("Cache", "v1:a")+conversion), ".") == nil
			})
			ca := testCA(t)
			f.edit(crd("Cache"), `{"metadata":{"labels":{"their":"label"}},"spec":{"conversion":{"webhook":{"clientConfig":{"caBundle":"`+ca+`"}}}}}`)

			next := f.files(crd("Cache", "v1:a,b") + conversion)
			must(t, bootstrap.CRDs(t.Context(), f.config, next, "."))
			f.want("label", crd("Cache"), "metadata", "labels", "their")
			f.want(ca, crd("Cache"), "spec", "conversion", "webhook", "clientConfig", "caBundle")
			if versions := f.field(crd("Cache"), "spec", "versions"); !strings.Contains(versions, "b:map[type:integer]") {
				t.Errorf("the new field is not in %s", versions)
			}
			f.writes.Store(0)
			if must(t, bootstrap.CRDs(t.Context(), f.config, next, ".")); f.writes.Load() != 0 {
				t.Error("it wrote with nothing to change")
			}
		})
	}
}

func TestABrokenAggregatedAPIIsNoObstacle(t *testing.T) {
	f := start(t)
	const api = "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.metrics.NAME.example.com}, " +
		"spec: {group: metrics.NAME.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: NAME, name: none}}}"
	f.apply(none, "created", api)
	defer func() { must(t, f.client.Delete(context.Background(), f.object(api))) }()
	eventually(t, func() bool { return strings.Contains(f.field(api, "status"), "ServiceNotFound") })
	must(t, bootstrap.CRDs(t.Context(), f.config, f.files(crd("Cache", "v1:a")), "."))
}

func TestAClashOfNamesIsNamed(t *testing.T) {
	f := start(t)
	f.apply(none, "created created", crd("Cache", "v1:a"), crd("Other", "v1:a"))
	for _, kind := range []string{"New", "Other"} {
		_, err := f.try(none, strings.Replace(crd(kind, "v1:a"), "names: {", "names: {shortNames: [caches], ", 1))
		wantError(t, err, nil, `another CRD has its names: "caches" is already in use`)
	}
	f.apply(none, "configured", crd("Other", "v1:a"))
}

func TestACRDThatIsBeingDeletedDoesNotPass(t *testing.T) {
	f := start(t)
	definition := crd("Cache", "v1:a")
	f.apply(none, "created", definition)
	f.edit(definition, `{"metadata":{"finalizers":["example.com/hold"]}}`)
	must(t, f.client.Delete(t.Context(), f.object(definition)))
	f.refuses(none, bootstrap.ErrTerminating, "caches.NAME", definition)
}

func TestStoredObjectsAreNotStranded(t *testing.T) {
	f := start(t)
	migrate := bootstrap.Options{Migrate: true}
	f.apply(none, "created created created created", namespace, crd("Cache", "v1alpha1:size"), cache("v1alpha1", "a", "size: 1"), cache("v1alpha1", "b", "size: 2"))
	f.refuses(none, bootstrap.ErrNeedsMigration, "in version v1alpha1", crd("Early", "v1:a"), crd("Cache", "v1:size"))
	f.refuses(migrate, bootstrap.ErrStranded, "its scope is Namespaced", strings.Replace(crd("Cache", "v1alpha1:size"), "Namespaced", "Cluster", 1))
	f.refuses(migrate, bootstrap.ErrStranded, "Cache NAME/a would lose spec.size", crd("Cache", "v1:replicas"))
	f.apply(bootstrap.Options{Migrate: true, DryRun: true}, "configured", crd("Cache", "v1:size"))

	if n := f.apply(migrate, "configured", crd("Cache", "v1:size"))[0].Migrated; n != 2 {
		t.Errorf("it migrated %d objects, want 2", n)
	}
	f.want("[v1]", crd("Cache"), "status", "storedVersions")
	if versions := f.field(crd("Cache"), "spec", "versions"); strings.Contains(versions, "v1alpha1") {
		t.Errorf("the old version is still in %s", versions)
	}
	f.want("2", cache("v1", "b", ""), "spec", "size") // one left in the old version could not be read
	f.apply(none, "configured", cache("v1", "a", "size: 3"))

	f.apply(none, "configured", crd("Cache", "v1:size", "v2:size"))
	f.apply(migrate, "unchanged", crd("Cache", "v1:size", "v2:size"))
	f.want("[v2]", crd("Cache"), "status", "storedVersions")
}

func TestRealCRDsAreWrittenOnce(t *testing.T) {
	dir := testenv.Corpus(t, "crds")
	f := start(t)
	_, err := bootstrap.Apply(t.Context(), f.config, os.DirFS(dir), none)
	must(t, err)
	f.before = func(r *http.Request) { t.Errorf("it sent %s %s", r.Method, r.URL) }
	_, err = bootstrap.Apply(t.Context(), f.config, os.DirFS(dir), none)
	must(t, err)
}

func testCA(t *testing.T) string {
	ca, err := pki.NewCA("test")
	must(t, err)
	return base64.StdEncoding.EncodeToString(ca.Cert)
}
