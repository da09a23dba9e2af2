package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/validate"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	succeeded     = "CSV Succeeded"
	unsatisfiable = "ResolutionFailed/ConstraintsNotSatisfiable: .*"
	cannotMount   = "CSV Installing/InstallWaiting: .*MountVolume.*"
	planFails     = "InstallPlan Failed/InstallComponentFailed: .*"
)

// corpusStops are the installs (DIR) and upgrades (DIR to VERSION) that do not succeed, each with a pattern for the state that it ends in.
var corpusStops = map[string]string{
	// They ship kinds of the Prometheus operator, and are tried again on a cluster that has those.
	"cluster-logging/6.7.0":       planFails + "(PrometheusRule|ServiceMonitor)",
	"external-dns-operator/1.3.8": planFails + "ServiceMonitor",
	"jaeger-operator/1.30.0":      planFails + "ServiceMonitor",

	// Their pods mount what only OpenShift supplies.
	"external-dns-operator/1.3.8 with Prometheus": cannotMount + `secret "external-dns-operator-metrics" not found`,
	"node-observability-operator/0.3.0":           cannotMount + `configmap "openshift-service-ca.crt" not found`,

	// They depend on what the corpus does not have.
	"node-healthcheck-operator/0.0.1":   unsatisfiable + "SelfNodeRemediation",
	"odf-dependencies/4.22.0":           unsatisfiable + "(4|5).22.0",
	"service-telemetry-operator/1.4.2":  unsatisfiable + "SmartGateway",
	"service-telemetry-operator/1.99.0": unsatisfiable + "(smart-gateway|amq7-interconnect)-operator",
}

// TestCorpusUnderOLM installs each valid bundle of the corpus, and upgrades it to the next version there.
// No operator's image is at hand, so their pods are simulated.
func TestCorpusUnderOLM(t *testing.T) {
	testenv.Long(t)
	operators := corpusOperators(t)
	box, err := sandbox.Start(t.Context(), sandbox.Options{Kube: testenv.Kube(t)})
	must(t, err)
	t.Cleanup(func() { must(t, box.Stop()) })
	c, err := client.New(box.Config(), client.Options{Scheme: olm.Scheme()})
	must(t, err)
	r := &corpusRun{Client: c, operators: operators, patience: 4 * time.Minute, push: func(t *testing.T, repository string, img v1.Image) string {
		tag, err := name.NewTag("example.com/" + repository)
		must(t, err)
		must(t, box.Push(t.Context(), tag, img))
		return tag.String()
	}}
	r.publish(t)
	r.all(t, "", func(corpusBundle) bool { return true })
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		must(t, c.Create(t.Context(), monitoringCRD(kind)))
	}
	r.all(t, " with Prometheus", func(b corpusBundle) bool { return manifest.OfKind(b.Objects, "ServiceMonitor") != nil })
	for step := range corpusStops {
		if _, tried := r.tried.Load(step); !tried && !t.Failed() {
			t.Errorf("%s is expected to stop, but was not tried", step)
		}
	}
}

type corpusBundle struct {
	*bundle.Bundle
	dir string
}

// corpusOperators returns each operator's valid bundles, oldest first.
func corpusOperators(t *testing.T) (operators [][]corpusBundle) {
	root := testenv.Corpus(t, "bundles")
	entries, err := os.ReadDir(root)
	must(t, err)
	for _, operator := range entries {
		versions, err := os.ReadDir(filepath.Join(root, operator.Name()))
		must(t, err)
		var bundles []corpusBundle
		for _, version := range versions {
			dir := operator.Name() + "/" + version.Name()
			source, err := bundle.Read(filepath.Join(root, dir))
			must(t, err)
			if faults := finding.From(finding.Errors(validate.Bundle(source, validate.Options{}))); faults != nil {
				t.Logf("%s is not valid: %s", dir, faults[0].Message)
				continue
			}
			b, err := source.Bundle()
			must(t, err)
			for _, c := range b.Containers() {
				if strings.HasPrefix(c.Image, "<<") { // left for a build to fill in, and no catalog can list it
					b = b.WithImage(c.Image, "example.com/operator:1")
				}
			}
			bundles = append(bundles, corpusBundle{b, dir})
		}
		slices.SortStableFunc(bundles, func(a, b corpusBundle) int { return a.CSV.Spec.Version.Compare(b.CSV.Spec.Version.Version) })
		if bundles != nil {
			operators = append(operators, bundles)
		}
	}
	return operators
}

func monitoringCRD(kind string) *apiextensionsv1.CustomResourceDefinition {
	const group = "monitoring.coreos.com"
	plural := strings.ToLower(kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group}, Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Name: "v1", Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{
			OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
		}}},
	}}
}

type corpusRun struct {
	client.Client
	operators [][]corpusBundle
	// push returns the reference by which the cluster pulls an image.
	push     func(t *testing.T, repository string, img v1.Image) string
	entries  map[string]catalog.Bundle
	patience time.Duration
	tried    sync.Map
}

// all tries the operators side by side, and the versions of each in turn, since they share CRDs. A stop only waits,
// but too many installs at once would use up the minute that OLM gives a plan.
func (r *corpusRun) all(t *testing.T, suffix string, chosen func(corpusBundle) bool) {
	var group sync.WaitGroup
	installing := make(chan struct{}, 3)
	for _, bundles := range r.operators {
		group.Go(func() {
			for i, b := range bundles {
				hop := bundles[i:min(i+2, len(bundles))]
				if !chosen(b) {
					continue
				}
				r.tried.Store(b.dir+suffix, true) // even if -run leaves it out
				t.Run(b.dir+suffix, func(t *testing.T) {
					if corpusStops[b.dir+suffix] == "" {
						installing <- struct{}{}
						defer func() { <-installing }()
					}
					r.try(t, b.dir+suffix, hop)
				})
			}
		})
	}
	group.Wait()
}

// try installs the first bundle and, if that succeeds, upgrades to the second. Channel N has the first N+1 of them.
func (r *corpusRun) try(t *testing.T, step string, hop []corpusBundle) {
	hop = slices.CompactFunc(slices.Clone(hop), func(a, b corpusBundle) bool { return a.CSV.Name == b.CSV.Name })
	o := olm.Operator{Client: r, OwnCatalogOnly: true, Package: hop[0].Package(), Namespace: regexp.MustCompile(`\W`).ReplaceAllString(strings.ToLower(step), "-")}
	must(t, r.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.Namespace}}))
	defer r.remove(t, o, hop)
	must(t, o.Publish(t.Context(), r.catalog(t, o.Namespace, hop)))
	targets := []string{o.Namespace}
	if slices.Contains(hop[0].CSV.Spec.InstallModes, v1alpha1.InstallMode{Type: v1alpha1.InstallModeTypeAllNamespaces, Supported: true}) {
		targets = nil
	}
	must(t, o.Subscribe(t.Context(), "0", targets))
	if r.await(t, o, step, hop[0].CSV.Name) && len(hop) > 1 {
		sub := &v1alpha1.Subscription{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Package}}
		must(t, r.Patch(t.Context(), sub, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"channel": "1"}}`))))
		r.await(t, o, step+" to "+filepath.Base(hop[1].dir), hop[1].CSV.Name)
	}
}

// catalog publishes the bundles of a hop, and for their dependencies those of every other package.
func (r *corpusRun) catalog(t *testing.T, repository string, hop []corpusBundle) string {
	var c catalog.Catalog
	for i, b := range hop {
		for channel := i; channel < len(hop); channel++ {
			c = c.WithBundle(r.entries[b.dir], fmt.Sprint(channel), []string{"", hop[0].CSV.Name}[i])
		}
	}
	for _, b := range slices.Concat(r.operators...) {
		if _, listed := c.Bundle(b.Package(), b.CSV.Name); !listed && b.Package() != hop[0].Package() {
			c = c.WithBundle(r.entries[b.dir], filepath.Base(b.dir), "")
		}
	}
	must(t, finding.Errors(c.Validate()))
	img, err := oci.Bare(c)
	must(t, err)
	return r.push(t, "catalogs/"+repository, img)
}

// publish pushes every bundle, and describes it without its manifests, which OLM takes from the image.
func (r *corpusRun) publish(t *testing.T) {
	r.entries = map[string]catalog.Bundle{}
	for _, b := range slices.Concat(r.operators...) {
		img, err := b.Image()
		must(t, err)
		entry, err := render.Bundle(b.Bundle, r.push(t, b.dir, img))
		must(t, err)
		entry.Properties = slices.DeleteFunc(entry.Properties, catalog.Property.IsBulky)
		r.entries[b.dir] = entry
	}
}

// await waits for a step to end as it should, and reports whether that is in success.
func (r *corpusRun) await(t *testing.T, o olm.Operator, step, csv string) bool {
	r.tried.Store(step, true)
	want, stops := corpusStops[step]
	if !stops {
		want = succeeded
	}
	ends := regexp.MustCompile("^" + want)
	for deadline := time.Now().Add(r.patience); ; time.Sleep(500 * time.Millisecond) {
		state := r.state(t, o, csv)
		if ends.MatchString(state) {
			t.Logf("%s: %s", step, state)
			return !stops
		}
		if state == succeeded || strings.HasPrefix(state, "InstallPlan Failed") || time.Now().After(deadline) {
			t.Fatalf("%s: got %s\nwant %s", step, state, want)
		}
	}
}

// state says how far a CSV has come, by the first object that holds it up.
func (r *corpusRun) state(t *testing.T, o olm.Operator, name string) string {
	get := func(name string, into client.Object) bool {
		err := r.Get(t.Context(), client.ObjectKey{Namespace: o.Namespace, Name: name}, into)
		must(t, client.IgnoreNotFound(err))
		return err == nil
	}
	sub, plan, csv := &v1alpha1.Subscription{}, &v1alpha1.InstallPlan{}, &v1alpha1.ClusterServiceVersion{}
	if get(o.Package, sub); sub.Status.CurrentCSV != name || sub.Status.InstallPlanRef == nil {
		c := sub.Status.GetCondition(v1alpha1.SubscriptionResolutionFailed)
		if c.Status == corev1.ConditionTrue {
			return fmt.Sprintf("%s/%s: %s", c.Type, c.Reason, c.Message)
		}
		return fmt.Sprintf("no InstallPlan: %+v", sub.Status.Conditions)
	}
	if get(sub.Status.InstallPlanRef.Name, plan); plan.Status.Phase != v1alpha1.InstallPlanPhaseComplete {
		c := plan.Status.GetCondition(v1alpha1.InstallPlanInstalled)
		return fmt.Sprintf("InstallPlan %s/%s: %s", plan.Status.Phase, c.Reason, cmp.Or(c.Message, plan.Status.Message))
	}
	if get(name, csv); csv.Status.Phase != v1alpha1.CSVPhaseSucceeded {
		var events corev1.EventList
		must(t, r.List(t.Context(), &events, client.InNamespace(o.Namespace), client.MatchingFields{"reason": "FailedMount"}))
		for _, e := range events.Items {
			csv.Status.Message += "; " + e.Message
		}
		return fmt.Sprintf("CSV %s/%s: %s", csv.Status.Phase, csv.Status.Reason, csv.Status.Message)
	}
	if old := csv.Spec.Replaces; old != "" && get(old, &v1alpha1.ClusterServiceVersion{}) {
		return "CSV " + old + " remains"
	}
	return succeeded
}

// remove clears the way for another version of the operator.
func (r *corpusRun) remove(t *testing.T, o olm.Operator, hop []corpusBundle) {
	ctx, cancel := context.WithTimeout(t.Context(), r.patience)
	defer cancel()
	objects := []client.Object{&v1alpha1.Subscription{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Package}}}
	for _, b := range hop {
		objects = append(objects, &v1alpha1.ClusterServiceVersion{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: b.CSV.Name}})
	}
	for _, b := range hop {
		for _, crd := range manifest.OfKind(b.Objects, bundle.CRDKind) {
			objects = append(objects, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: crd.GetName()}})
		}
	}
	for _, object := range objects {
		for err := r.Delete(ctx, object); !apierrors.IsNotFound(err); err = r.Delete(ctx, object) {
			must(t, err)
			time.Sleep(100 * time.Millisecond)
		}
	}
	must(t, o.Uninstall(ctx))
}
