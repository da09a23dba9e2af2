package extensions_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/olm/extension"
	"github.com/slipway-dev/slipway/internal/olm/why"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sim/certmanager"
	"github.com/slipway-dev/slipway/internal/sim/olmv1/extensions"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// patience is reached only by a test that fails.
const patience = 90 * time.Second

var must = testenv.Must

func TestMain(m *testing.M) {
	if code, ok := sandbox.Main(extensions.AddOn, certmanager.AddOn); ok {
		os.Exit(code)
	}
	ctrllog.SetLogger(logr.Discard())
	m.Run()
}

// tenant is one scenario's operator. Its package, namespace, API group, catalogs and extension have its name, which $ stands for in a text.
type tenant struct {
	*testing.T
	client.Client
	box    *sandbox.Sandbox
	reader *why.Reader
	name   string
	// content is what its next catalog will have.
	content catalog.Catalog
	pushes  int
}

// inSandbox runs scenarios side by side. They mostly wait, so not as parallel tests, of which there is one for each processor.
func inSandbox(t *testing.T, scenarios map[string]func(*tenant)) {
	box, err := sandbox.Start(t.Context(), sandbox.Options{Kube: testenv.Kube(t), With: []string{certmanager.AddOn.Name}})
	must(t, err)
	defer func() { must(t, box.Stop()) }()
	var running sync.WaitGroup
	var count atomic.Int32
	slots := make(chan struct{}, 8)
	for title, play := range scenarios {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(title, func(t *testing.T) {
				o := &tenant{T: t, box: box, name: fmt.Sprint("app", count.Add(1))}
				var err error
				o.reader, err = why.NewReader(box.Config(), o.name)
				must(t, err)
				o.Client = o.reader.Client
				must(t, o.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.name}}))
				play(o)
			})
		})
	}
	running.Wait()
}

func (o *tenant) fill(text string) string { return strings.ReplaceAll(text, "$", o.name) }

const (
	csvTemplate = `apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: $.vVERSION}
spec:
  version: VERSION
  displayName: App
  installModes: [{type: AllNamespaces, supported: true}]
  customresourcedefinitions: {owned: [{name: widgets.$.example.com, kind: Widget, version: v1}]}
  webhookdefinitions: []
  install:
    strategy: deployment
    spec:
      permissions: [{serviceAccountName: manager, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}]
      deployments:
      - name: manager
        spec:
          selector: {matchLabels: {app: manager}}
          template:
            metadata: {labels: {app: manager}}
            spec: {serviceAccountName: manager, containers: [{name: manager, image: 'example.com/manager:VERSION'}]}
`
	crdTemplate = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$.example.com}
spec:
  group: $.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}]
`
	configTemplate = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {version: 'VERSION'}}\n"
)

func (o *tenant) push(repository string, img v1.Image) string {
	o.pushes++
	ref, err := name.NewTag(fmt.Sprintf("example.com/%s/%s:%d", o.name, repository, o.pushes))
	must(o, err)
	must(o, o.box.Push(o.Context(), ref, img))
	return ref.String()
}

// release adds a bundle to the content, in a channel and with an edge from a version. Each pair of edits replaces a text in its files.
func (o *tenant) release(version, channel, from string, edits ...string) {
	source := bundle.Source{Name: "bundle", Files: map[string][]byte{}}
	for file, text := range map[string]string{
		"manifests/csv.yaml": csvTemplate, "manifests/crd.yaml": crdTemplate, "manifests/config.yaml": configTemplate,
		bundle.AnnotationsFile: fmt.Sprintf("annotations: {%s: $, %s: %s, %s: %s}", bundle.PackageKey, bundle.ChannelsKey, channel, bundle.MediaTypeKey, bundle.MediaType),
	} {
		if text = strings.NewReplacer(edits...).Replace(text); text != "" {
			source.Files[file] = []byte(o.fill(strings.ReplaceAll(text, "VERSION", version)))
		}
	}
	b, faults := source.Parse()
	if len(faults) > 0 {
		o.Fatal(faults)
	}
	img, err := b.Image()
	must(o, err)
	entry, err := render.Bundle(b, o.push("bundle", img))
	must(o, err)
	if from != "" {
		from = o.name + ".v" + from
	}
	o.content = o.content.WithBundle(entry, channel, from)
}

// chain releases some versions in one channel, each with an edge from the one before.
func (o *tenant) chain(versions ...string) {
	from := ""
	for _, version := range versions {
		o.release(version, "stable", from)
		from = version
	}
}

// publish serves the content as a catalog, whose name ends in a suffix.
func (o *tenant) publish(suffix string, edits ...func(*extension.CatalogSpec)) {
	img, err := oci.Bare(o.content)
	must(o, err)
	c := extension.NewCatalog(o.name+suffix, o.push("catalog", img))
	c.Labels = map[string]string{"tenant": o.name}
	for _, edit := range edits {
		edit(&c.Spec)
	}
	must(o, extension.Apply(o.Context(), o, c))
}

func (o *tenant) extension(edits ...func(*extension.Spec)) *extension.ClusterExtension {
	e := extension.New(o.name, o.name, o.name)
	e.Spec.Source.Catalog.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"tenant": o.name}}
	for _, edit := range edits {
		edit(&e.Spec)
	}
	return e
}

// extend creates the extension, or changes it.
func (o *tenant) extend(edits ...func(*extension.Spec)) {
	o.Helper()
	must(o, extension.Apply(o.Context(), o, o.extension(edits...)))
}

// install has version 1.0.0 installed, from a catalog with only that.
func (o *tenant) install(edits ...string) {
	o.Helper()
	o.release("1.0.0", "stable", "", edits...)
	o.publish("")
	o.extend()
	o.has("1.0.0")
}

// eventually waits until a function returns no complaint.
func (o *tenant) eventually(complain func() string) {
	o.Helper()
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		if complaint := complain(); complaint == "" {
			return
		} else if time.Since(began) > patience {
			o.Fatal(complaint)
		}
	}
}

// shows waits until the extension's status has all of some texts. It is written as Type=Status/Reason: message, and version=V.
func (o *tenant) shows(texts ...string) {
	o.Helper()
	o.eventually(func() string {
		e, err := extension.Get[extension.ClusterExtension](o.Context(), o, o.name)
		must(o, err)
		status := "version=" + e.InstalledBundle().Version + "\n"
		for _, c := range e.Status.Conditions {
			if c.ObservedGeneration == e.Generation {
				status += fmt.Sprintf(" %s=%s/%s: %s\n", c.Type, c.Status, c.Reason, c.Message)
			}
		}
		for _, text := range texts {
			if !strings.Contains(status, o.fill(text)) {
				return fmt.Sprintf("want %q in:\n%s", o.fill(text), status)
			}
		}
		return ""
	})
}

func (o *tenant) has(version string) {
	o.Helper()
	o.shows("version="+version+"\n", "Installed=True/Succeeded", "Progressing=True/Succeeded")
}

// retries waits for a failure, and checks what `olm why` makes of it.
func (o *tenant) retries(cause why.Cause, texts ...string) {
	o.Helper()
	o.shows(append(texts, "Progressing=True/Retrying")...)
	o.isExplained(why.Stuck, cause)
}

func (o *tenant) isExplained(state why.State, cause why.Cause) {
	o.Helper()
	o.eventually(func() string {
		all, err := o.reader.ExplainAll(o.Context(), o.name)
		if must(o, err); len(all) != 1 || all[0].State != state || all[0].Cause != cause || state == why.Stuck && all[0].Fix == "" {
			return fmt.Sprintf("want %s for %q: %+v", state, cause, all)
		}
		return ""
	})
}

// object returns one that is written in YAML, in the tenant's namespace.
func (o *tenant) object(text string) *unstructured.Unstructured {
	objects, err := manifest.ParseObjects("object", []byte(o.fill(text)))
	must(o, err)
	objects[0].SetNamespace(o.name)
	return objects[0].Unstructured
}

// exists waits until an object does, with all of some texts in its JSON.
func (o *tenant) exists(object string, texts ...string) (live *unstructured.Unstructured) {
	o.Helper()
	o.eventually(func() string {
		live = o.object(object)
		if err := o.Get(o.Context(), client.ObjectKeyFromObject(live), live); err != nil {
			return err.Error()
		}
		data, _ := live.MarshalJSON()
		for _, text := range texts {
			if !strings.Contains(string(data), o.fill(text)) {
				return fmt.Sprintf("want %s in %s", o.fill(text), data)
			}
		}
		return ""
	})
	return live
}

func (o *tenant) isGone(object string) {
	o.Helper()
	o.eventually(func() string {
		live := o.object(object)
		if err := o.Get(o.Context(), client.ObjectKeyFromObject(live), live); !apierrors.IsNotFound(err) {
			return fmt.Sprint(object, " is still there: ", err)
		}
		return ""
	})
}
