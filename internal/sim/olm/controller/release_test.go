package controller_test

import (
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const channel = "stable"

// The manager's image is never pushed, so the node simulates it.
const csvTemplate = `
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: $PACKAGE.v$N.0.0, annotations: {release: "$N"}}
spec:
  displayName: Widgets
  version: $N.0.0
  installModes: [{type: AllNamespaces, supported: true}, {type: OwnNamespace, supported: true}, {type: SingleNamespace, supported: true}]
  customresourcedefinitions:
    owned: [{name: widgets.$GROUP, version: v1, kind: Widget}]
  install:
    strategy: deployment
    spec:
      permissions:
      - {serviceAccountName: manager, rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]}
      clusterPermissions:
      - {serviceAccountName: manager, rules: [{apiGroups: [$GROUP], resources: [widgets], verbs: [list]}]}
      deployments:
      - name: $PACKAGE
        spec:
          selector: {matchLabels: {app: manager}}
          template:
            metadata: {labels: {app: manager}}
            spec:
              serviceAccountName: manager
              containers: [{name: manager, image: "example.com/manager:$N"}]
`

const crdTemplate = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$GROUP}
spec:
  group: $GROUP
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
`

// release is a bundle in the making. Version n is n.0.0, and replaces the one before it.
type release struct {
	csv v1alpha1.ClusterServiceVersion
	crd apiextensionsv1.CustomResourceDefinition
	// others are further manifests, in YAML.
	others []string
}

func (f *fixture) csv(version int) string { return fmt.Sprintf("%s.v%d.0.0", f.Package, version) }
func (f *fixture) group() string          { return f.Package + ".example.com" }
func (f *fixture) crd() string            { return "widgets." + f.group() }

func (f *fixture) release(version int) *release {
	r := &release{}
	fill := strings.NewReplacer("$PACKAGE", f.Package, "$GROUP", f.group(), "$N", fmt.Sprint(version))
	must(f.t, yaml.UnmarshalStrict([]byte(fill.Replace(csvTemplate)), &r.csv))
	must(f.t, yaml.UnmarshalStrict([]byte(fill.Replace(crdTemplate)), &r.crd))
	if version > 1 {
		r.csv.Spec.Replaces = f.csv(version - 1)
	}
	return r
}

func (r *release) deployment() *appsv1.DeploymentSpec {
	return &r.csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Spec
}

func (r *release) supportOnly(mode v1alpha1.InstallModeType) {
	r.csv.Spec.InstallModes = []v1alpha1.InstallMode{{Type: mode, Supported: true}}
}

// needSettings keeps the release's pod from starting until createSettings.
func (r *release) needSettings() {
	settings := &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}
	r.deployment().Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: settings}}
}

func (f *fixture) createSettings() { f.create(&corev1.ConfigMap{ObjectMeta: f.meta("settings")}) }

func (f *fixture) object(text string) *unstructured.Unstructured {
	f.t.Helper()
	o := &unstructured.Unstructured{}
	must(f.t, yaml.Unmarshal([]byte(text), o))
	o.SetNamespace(f.Namespace)
	return o
}

func (f *fixture) widget(size int) *unstructured.Unstructured {
	return f.object(fmt.Sprintf("{apiVersion: %s/v1, kind: Widget, metadata: {name: sample}, size: %d}", f.group(), size))
}

func (f *fixture) push(ref string, build func() (v1.Image, error)) {
	f.t.Helper()
	tag, err := name.NewTag(ref)
	must(f.t, err)
	img, err := build()
	must(f.t, err)
	must(f.t, f.box.Push(f.ctx, tag, img))
}

// list adds a release to the catalog, and returns the function that pushes its bundle.
func (f *fixture) list(r *release) (push func()) {
	f.t.Helper()
	crd, err := yaml.Marshal(r.crd)
	must(f.t, err)
	b := &bundle.Bundle{CSV: &r.csv, Annotations: map[string]string{"operators.operatorframework.io.bundle.package.v1": f.Package}}
	for _, text := range append(r.others, string(crd)) {
		o := f.object(text)
		o.SetNamespace("placeholder")
		b.Objects = append(b.Objects, manifest.Object{Unstructured: o})
	}
	ref := "example.com/bundles:" + r.csv.Name
	entry, err := render.Bundle(b, ref)
	must(f.t, err)
	f.catalog = f.catalog.WithBundle(entry, channel, r.csv.Spec.Replaces)
	return func() { f.push(ref, b.Image) }
}

// publish adds releases to the catalog and points the CatalogSource at the result, which it names.
func (f *fixture) publish(releases ...*release) string {
	f.t.Helper()
	for _, r := range releases {
		f.list(r)()
	}
	ref := fmt.Sprintf("example.com/catalogs:%s-%d", f.Package, len(f.catalog.Bundles))
	f.push(ref, func() (v1.Image, error) { return oci.Bare(f.catalog) })
	must(f.t, f.Publish(f.ctx, ref))
	return ref
}

// offer publishes a release and subscribes to it for the targets; with none, for all namespaces.
func (f *fixture) offer(r *release, targets ...string) {
	f.t.Helper()
	f.publish(r)
	must(f.t, f.Subscribe(f.ctx, channel, targets))
}

// install is offer, for a version 1 that must succeed.
func (f *fixture) install(r *release, targets ...string) {
	f.t.Helper()
	f.offer(r, targets...)
	f.awaitProgress(1, done)
}

// subscription returns a Subscription like the client's, for a test to change and create.
func (f *fixture) subscription() *v1alpha1.Subscription {
	return &v1alpha1.Subscription{ObjectMeta: f.meta(f.Package), Spec: &v1alpha1.SubscriptionSpec{
		CatalogSource: f.Package, CatalogSourceNamespace: f.Namespace, Package: f.Package, Channel: channel,
	}}
}
