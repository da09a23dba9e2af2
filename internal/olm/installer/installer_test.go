package installer

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/operator-framework/api/crds"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/target"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

// TestMain gives sandboxes no OLM of their own.
func TestMain(m *testing.M) {
	if code, ok := sandbox.Main(); ok {
		os.Exit(code)
	}
	ctrllog.SetLogger(logr.Discard())
	m.Run()
}

type quiet struct{}

func (quiet) Do(_ string, run func(func(string)) error) error { return run(func(string) {}) }
func (quiet) Note(...finding.Finding)                         {}

func deployment(name string) string {
	return strings.ReplaceAll(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME, namespace: lifecycle}, spec: {selector: {matchLabels: {app: NAME}},
  template: {metadata: {labels: {app: NAME}}, spec: {containers: [{name: main, image: example.com/olm, args: [--namespace, catalogs]}]}}}}
`, "NAME", name)
}

// release has the shape of upstream's. Its pods are simulated, and a CRD stands for the PackageManifest API.
func release(t *testing.T) map[string]string {
	files := map[string]string{"olm.yaml": `{apiVersion: v1, kind: Namespace, metadata: {name: lifecycle}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: operators}}
---
{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: packageserver, namespace: lifecycle, labels: {olm.version: v0.46.0}},
  spec: {displayName: Package Server, install: {strategy: deployment}}}
` + deployment("olm-operator") + deployment("catalog-operator") + deployment("packageserver"), "crds.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: packagemanifests.packages.operators.coreos.com}, spec: {group: packages.operators.coreos.com, scope: Namespaced,
  names: {kind: PackageManifest, plural: packagemanifests}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
`}
	for _, crd := range []*apiextensionsv1.CustomResourceDefinition{crds.Subscription(), crds.ClusterServiceVersion()} {
		crd.TypeMeta = metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}
		text, err := yaml.Marshal(crd)
		must(t, err)
		files["crds.yaml"] += "---\n" + string(text)
	}
	return files
}

// serve publishes the release under every path that has one of the tags. It returns its URL, and what has been asked for.
func serve(t *testing.T, tags ...string) (url string, asked func() []string) {
	files := release(t)
	var mu sync.Mutex
	var paths []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		paths = append(paths, r.URL.Path)
		parts := strings.Split(r.URL.Path, "/")
		switch {
		case parts[2] == "v9.0.0":
			http.Error(w, "later", http.StatusServiceUnavailable)
		case slices.Contains(tags, parts[1]) || slices.Contains(tags, parts[2]):
			_, _ = w.Write([]byte(files[parts[3]]))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func() []string {
		mu.Lock()
		defer mu.Unlock()
		taken := paths
		paths = nil
		return taken
	}
}

func wantError(t *testing.T, err error, isFinding bool, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || isFinding != (finding.From(err) != nil) {
		t.Errorf("got %v, want %q (as a finding: %t)", err, text, isFinding)
	}
}

func TestSources(t *testing.T) {
	url, asked := serve(t, "v0.46.0", "0.16.1", "latest")
	for version, want := range map[string]string{"0.46.0": "/download/v0.46.0", "v0.46.0": "/download/v0.46.0", "v0.16.1": "/download/0.16.1", "latest": "/latest/download"} {
		objects, err := Source{Version: version, URL: url + "/"}.read(t.Context())
		if must(t, err); len(objects) != 9 || !slices.Equal(asked(), []string{want + "/crds.yaml", want + "/olm.yaml"}) {
			t.Errorf("%s: %d objects, or not from %s", version, len(objects), want)
		}
	}
	_, err := Source{Version: "1.2.3", URL: url}.read(t.Context())
	wantError(t, err, true, "v1.2.3/crds.yaml does not exist")
	_, err = Source{Version: "9.0.0", URL: url}.read(t.Context())
	wantError(t, err, false, "--manifests")

	dir, files := testenv.Files(t, "-- README.md --\nNotes: [\n"), release(t)
	dir.Write("chart/olm.yaml", "\ufeff"+strings.ReplaceAll(files["olm.yaml"], "\n", "\r\n"))
	_, err = Source{Dir: dir.Path}.read(t.Context())
	wantError(t, err, true, "there is no CustomResourceDefinition")
	dir.Write("crds.yml", files["crds.yaml"])
	objects, err := Source{Dir: dir.Path}.read(t.Context())
	if must(t, err); len(objects) != 9 {
		t.Errorf("read %d objects", len(objects))
	}
	_, err = Source{Dir: dir.Path + "/absent"}.read(t.Context())
	wantError(t, err, true, "no such directory")
}

func TestInstallAndUninstall(t *testing.T) {
	ctx := t.Context()
	box, err := sandbox.Start(context.Background(), sandbox.Options{Kube: testenv.Kube(t)})
	must(t, err)
	t.Cleanup(func() { must(t, box.Stop()) })
	cluster, err := target.Of(box.Handle)
	must(t, err)
	connected, err := deploy.Connect(ctx, cluster)
	must(t, err)
	i, err := New(connected, 5*time.Minute, quiet{})
	must(t, err)
	url, asked := serve(t, "v"+Pinned)
	source := Source{URL: url}
	patch := func(o client.Object, text string) {
		must(t, i.typed.Patch(ctx, o, client.RawPatch(types.MergePatchType, []byte(text))))
	}
	in := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "lifecycle", Name: name} }

	theirs := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "operators"}}
	must(t, i.typed.Create(ctx, theirs))
	found, changes, err := i.Uninstall(ctx, Source{URL: url, Version: Pinned}, Removal{})
	if must(t, err); found.Origin != olm.NotInstalled || changes != nil || asked() != nil {
		t.Fatalf("a bare cluster has %+v", found)
	}

	// No olm-operator runs here, so the first try ends at the package server, and the test then does its part.
	hasty := *i
	hasty.report = atStep{"Waiting for the package server", func() { hasty.timeout = time.Nanosecond }}
	_, _, err = hasty.Install(ctx, source)
	wantError(t, err, false, "ClusterServiceVersion packageserver is new")
	must(t, i.typed.Delete(ctx, &appsv1.Deployment{ObjectMeta: in("catalog-operator")}))
	must(t, i.typed.Status().Patch(ctx, &v1alpha1.ClusterServiceVersion{ObjectMeta: in("packageserver")}, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Succeeded"}}`))))
	other := testenv.Files(t, "")
	for name, text := range release(t) {
		other.Write(name, strings.ReplaceAll(text, "v0.46.0", "v0.47.0"))
	}
	_, _, err = i.Install(ctx, Source{Dir: other.Path})
	wantError(t, err, true, "has OLM v0.46.0, not v0.47.0")
	found, changed, err := i.Install(ctx, Source{URL: url, Version: Latest})
	if must(t, err); !changed || found.Origin != olm.Upstream || found.Version != "v0.46.0" || found.Namespace != "lifecycle" || found.CatalogNamespace != "catalogs" {
		t.Fatalf("the second try gave %+v", found)
	}
	if paths := asked(); len(paths) != 4 || paths[0] != "/download/v"+Pinned+"/crds.yaml" {
		t.Errorf("downloaded %s", paths)
	}
	if _, changed, err = i.Install(ctx, Source{URL: url, Version: "0.46.0"}); err != nil || changed {
		t.Errorf("installed again: %v", err)
	}
	_, _, err = i.Install(ctx, Source{URL: url, Version: "0.45.0"})
	wantError(t, err, true, "has OLM v0.46.0, not 0.45.0")

	main := &appsv1.Deployment{ObjectMeta: in("olm-operator")}
	patch(main, `{"metadata":{"labels":{"addonmanager.kubernetes.io/mode":"Reconcile"}}}`)
	if found, changed, err = i.Install(ctx, Source{URL: url, Version: "0.45.0"}); err != nil || changed || found.Origin != olm.Distribution {
		t.Errorf("an add-on is %+v: %v", found, err)
	}
	_, _, err = i.Uninstall(ctx, source, Removal{Force: true})
	wantError(t, err, true, "leaves it alone")
	patch(main, `{"metadata":{"labels":null}}`)

	operator := &v1alpha1.ClusterServiceVersion{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "app.v1"}, Spec: v1alpha1.ClusterServiceVersionSpec{DisplayName: "App"}}
	operator.Spec.InstallStrategy.StrategySpec.DeploymentSpecs = []v1alpha1.StrategyDeploymentSpec{}
	must(t, i.typed.Create(ctx, operator))
	_, _, err = i.Uninstall(ctx, source, Removal{})
	wantError(t, err, true, "default/app.v1")
	testUninstallAsksAndSpares(t, *i, source)
	_, _, err = i.Uninstall(ctx, source, Removal{Force: true})
	must(t, err)
	for _, o := range []client.Object{&corev1.Namespace{ObjectMeta: in("lifecycle")}, crds.Subscription()} {
		if err := i.typed.Get(ctx, client.ObjectKey{Name: o.GetName()}, o); !apierrors.IsNotFound(err) {
			t.Errorf("%s is left: %v", o.GetName(), err)
		}
	}
	if paths := asked(); paths != nil {
		t.Errorf("downloaded %s", paths)
	}

	if must(t, i.typed.Get(ctx, client.ObjectKeyFromObject(theirs), theirs)); theirs.DeletionTimestamp != nil {
		t.Error("a namespace that was there before OLM is being deleted")
	}

	// OpenShift, with OLM's pods out of sight as under a hosted control plane, and then in their namespace.
	files := release(t)
	for _, text := range []string{files["crds.yaml"] + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: lifecycle}}\n", files["olm.yaml"]} {
		objects, err := manifest.ParseObjects("openshift", []byte(strings.ReplaceAll(text, ": lifecycle", ": openshift-operator-lifecycle-manager")))
		must(t, err)
		_, err = connected.Apply(ctx, objects, false)
		must(t, err)
		if found, changed, err = i.Install(ctx, source); err != nil || changed || found.Manager != "OpenShift" {
			t.Errorf("OpenShift's is %+v: %v", found, err)
		}
	}
}

// testUninstallAsksAndSpares leaves the cluster as it found it.
func testUninstallAsksAndSpares(t *testing.T, i Installer, source Source) {
	ctx := t.Context()
	theirs := []client.Object{
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "lifecycle", Name: "theirs"}},
		&v1alpha1.Subscription{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "theirs"}, Spec: &v1alpha1.SubscriptionSpec{}},
	}
	for _, o := range theirs {
		must(t, i.typed.Create(ctx, o))
	}
	_, changes, err := i.Uninstall(ctx, source, Removal{Force: true, DryRun: true})
	must(t, err)
	if len(changes) == 0 || slices.ContainsFunc(changes, func(c deploy.Change) bool { return c.Object.GetKind() == "Namespace" }) {
		t.Errorf("with a Secret in OLM's namespace, these would go: %s", changes)
	}

	outside, err := deploy.Connect(ctx, &target.Cluster{Config: i.cluster.Config})
	must(t, err)
	outside.Confirm = func(_ context.Context, lost []deploy.Resource) error { return fmt.Errorf("keep %s", lost) }
	i.cluster = outside
	_, _, err = i.Uninstall(ctx, source, Removal{Force: true})
	wantError(t, err, false, "keep [Subscription default/theirs]")
	for _, o := range theirs {
		must(t, i.typed.Delete(ctx, o))
	}
}

// atStep calls a function as a step begins.
type atStep struct {
	title string
	call  func()
}

func (s atStep) Note(...finding.Finding) {}

func (s atStep) Do(title string, run func(func(string)) error) error {
	if title == s.title {
		s.call()
	}
	return run(func(string) {})
}
