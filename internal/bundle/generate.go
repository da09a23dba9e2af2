package bundle

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Kinds are those that a bundle may hold beside its CSV.
var Kinds = []string{
	CRDKind, "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "ServiceAccount", "Service", "Secret", "ConfigMap",
	"PrometheusRule", "ServiceMonitor", "PodMonitor", "PodDisruptionBudget", "PriorityClass", "VerticalPodAutoscaler", "NetworkPolicy",
	"ConsoleYAMLSample", "ConsoleQuickStart", "ConsoleCLIDownload", "ConsoleLink", "ConsolePlugin",
}

// Options are the choices that manifests do not hold.
type Options struct {
	Package string
	// Channels are alpha, if none are given.
	Channels       []string
	DefaultChannel string
	// Layout names the plugins that scaffolded the project.
	Layout []string
	// ExtraServiceAccounts have their roles folded into the CSV, like those of the Deployments.
	ExtraServiceAccounts []string
	// KeptAccounts stay files, with their roles. Any other account of the input that is bound to a role of the input is folded too.
	KeptAccounts []string
	// Source is where the objects came from, for errors about them as a whole.
	Source finding.Position
}

func (o Options) annotations() map[string]string {
	annotations := map[string]string{
		MediaTypeKey: MediaType, ManifestsKey: "manifests/", MetadataKey: "metadata/", PackageKey: o.Package,
		ChannelsKey: cmp.Or(strings.Join(o.Channels, ","), "alpha"),
		builderKey:  "slipway", metricsTypeKey: "metrics+v1", layoutKey: cmp.Or(strings.Join(o.Layout, ","), "unknown"),
	}
	if o.DefaultChannel != "" {
		annotations[DefaultChannelKey] = o.DefaultChannel
	}
	return annotations
}

// distinct leaves out exact repeats, as when two directories of the input hold one file.
func distinct(objects []manifest.Object) (kept []manifest.Object) {
	for _, o := range objects {
		if !slices.ContainsFunc(kept, func(k manifest.Object) bool { return k.String() == o.String() && reflect.DeepEqual(k.Object, o.Object) }) {
			kept = append(kept, o)
		}
	}
	return kept
}

// Generate makes a bundle from a project's objects as operator-sdk does, and names each object that it leaves out.
func Generate(objects []manifest.Object, o Options) (*Bundle, []finding.Finding, error) {
	b := &Bundle{inputs: distinct(objects), Annotations: o.annotations()}
	g := &generator{Bundle: b, absorbed: map[string]bool{}}
	if err := g.separateSamples(); err != nil {
		return nil, nil, err
	}
	if len(manifest.OfKind(g.inputs, "Deployment")) == 0 {
		return nil, nil, finding.Reject(finding.Manifest, o.Source, "the manifests hold no Deployment, so there is no operator to install", "add the manager to the kustomization's resources")
	}
	for _, step := range []func() error{
		g.startFromBase, g.addDeployments, g.addOwnedAPIs, g.addWebhooks, g.addScorecard,
		func() error { return g.addPermissions(o) },
	} {
		if err := step(); err != nil {
			return nil, nil, err
		}
	}
	g.addFiles()
	return b, g.notes, nil
}

type generator struct {
	*Bundle
	// crds are those of the inputs.
	crds []apiextensionsv1.CustomResourceDefinition
	// absorbed holds the objects that have gone into the CSV, by key.
	absorbed map[string]bool
	notes    []finding.Finding
}

func key(kind, name string) string { return kind + "/" + name }

// separateSamples comes first, since an operator's own kind may be called Deployment or Role.
func (g *generator) separateSamples() (err error) {
	g.crds, err = (&Bundle{Objects: g.inputs}).CRDs()
	kinds := map[schema.GroupKind]bool{}
	for _, crd := range g.crds {
		kinds[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = true
	}
	var others []manifest.Object
	for _, o := range g.inputs {
		if kinds[o.GroupVersionKind().GroupKind()] {
			g.samples = append(g.samples, o)
		} else {
			others = append(others, o)
		}
	}
	g.inputs = others
	return err
}

func (g *generator) startFromBase() (err error) {
	g.CSV = &v1alpha1.ClusterServiceVersion{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.ClusterServiceVersionAPIVersion, Kind: csvKind},
		ObjectMeta: metav1.ObjectMeta{Name: g.Package() + ".v0.0.0"},
	}
	if bases := manifest.OfKind(g.inputs, csvKind); len(bases) > 0 {
		base := bases[max(0, slices.IndexFunc(bases, func(o manifest.Object) bool { return strings.HasPrefix(o.GetName(), g.Package()+".") }))]
		g.csvSource, g.absorbed[key(csvKind, base.GetName())] = base.Source, true
		if g.CSV, err = decodeCSV(base); err != nil {
			return err
		}
	}
	metav1.SetMetaDataAnnotation(&g.CSV.ObjectMeta, CSVBuilderKey, g.Annotations[builderKey])
	metav1.SetMetaDataAnnotation(&g.CSV.ObjectMeta, CSVLayoutKey, g.Annotations[layoutKey])
	spec := &g.CSV.Spec
	spec.DisplayName = cmp.Or(spec.DisplayName, g.Package())
	spec.InstallStrategy = v1alpha1.NamedInstallStrategy{StrategyName: v1alpha1.InstallStrategyNameDeployment}
	if len(spec.InstallModes) == 0 {
		g.derivedModes = true
		spec.InstallModes = []v1alpha1.InstallMode{
			{Type: v1alpha1.InstallModeTypeOwnNamespace}, {Type: v1alpha1.InstallModeTypeSingleNamespace},
			{Type: v1alpha1.InstallModeTypeMultiNamespace}, {Type: v1alpha1.InstallModeTypeAllNamespaces, Supported: true},
		}
		g.notes = append(g.notes, finding.New(finding.Info, finding.Project, "no base ClusterServiceVersion gives install modes: derived one that supports AllNamespaces"))
	}
	return nil
}

func (g *generator) addDeployments() error {
	deployments, err := manifest.DecodeKind[appsv1.Deployment](g.inputs, "Deployment")
	if err != nil {
		return err
	}
	strategy := &g.CSV.Spec.InstallStrategy.StrategySpec
	for _, d := range deployments {
		for _, c := range d.Spec.Template.Spec.Containers {
			if i := slices.IndexFunc(c.Env, func(e corev1.EnvVar) bool { return e.Name == WatchVariable }); i >= 0 {
				c.Env[i] = corev1.EnvVar{Name: WatchVariable, ValueFrom: &corev1.EnvVarSource{
					FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['olm.targetNamespaces']"},
				}}
			}
		}
		strategy.DeploymentSpecs = append(strategy.DeploymentSpecs, v1alpha1.StrategyDeploymentSpec{Name: d.Name, Spec: d.Spec, Label: d.Labels})
		g.absorbed[key("Deployment", d.Name)] = true
	}
	g.addRelatedImages()
	return nil
}

// addOwnedAPIs lists each served version of each CRD, keeping the base's descriptions, and collects their samples.
func (g *generator) addOwnedAPIs() error {
	described := g.CSV.Spec.CustomResourceDefinitions.Owned
	var owned []v1alpha1.CRDDescription
	for _, crd := range g.crds {
		for _, version := range crd.Spec.Versions {
			d := v1alpha1.CRDDescription{Name: crd.Name, Version: version.Name, Kind: crd.Spec.Names.Kind}
			if i := slices.IndexFunc(described, func(o v1alpha1.CRDDescription) bool { return o.Name == d.Name && o.Version == d.Version }); i >= 0 {
				d = described[i]
			}
			if version.Served {
				owned = append(owned, d)
			}
		}
	}
	g.CSV.Spec.CustomResourceDefinitions.Owned = owned

	examples := []any{}
	for _, o := range g.samples {
		examples = append(examples, o.Object)
	}
	text, err := json.MarshalIndent(examples, "", "  ")
	metav1.SetMetaDataAnnotation(&g.CSV.ObjectMeta, examplesKey, string(text))
	return err
}

func (g *generator) addScorecard() error {
	for _, o := range manifest.OfKind(g.inputs, "Configuration") {
		if o.GroupVersionKind().Group != "scorecard.operatorframework.io" {
			continue
		}
		if g.scorecard != nil {
			return finding.Reject(finding.Manifest, o.Source.At(), "this is a second scorecard configuration", "merge the two")
		}
		g.scorecard, g.Annotations[testMediaTypeKey], g.Annotations[TestConfigKey] = &v1alpha3.Configuration{}, "scorecard+v1", "tests/scorecard/"
		g.absorbed[key(o.GetKind(), o.GetName())] = true
		if err := o.Decode(g.scorecard); err != nil {
			return err
		}
	}
	return nil
}

func (g *generator) addFiles() {
	for _, o := range g.inputs {
		switch gvk := o.GroupVersionKind(); {
		case g.absorbed[key(gvk.Kind, o.GetName())]:
		case slices.Contains(Kinds, gvk.Kind):
			g.Objects = append(g.Objects, asFile(o))
		default:
			severity, why, fix := finding.Warning, "a bundle cannot hold it", "have the operator create it, or leave it out of config/manifests"
			if gvk.Group == "cert-manager.io" {
				severity, why, fix = finding.Info, "OLM issues the webhook certificates", ""
			} else if gvk.Kind == "Namespace" {
				severity, why, fix = finding.Info, "OLM installs into a namespace of the user's choice", ""
			}
			g.notes = append(g.notes, finding.New(severity, finding.Dropped, "dropped %s: %s", o, why).At(o.Source.At()).WithFix("%s", fix))
		}
	}
}

// asFile returns an object for whichever namespace OLM installs to. It has the empty fields that
// operator-sdk writes for the kinds it knows, so that changing between the two makes no diff.
func asFile(o manifest.Object) manifest.Object {
	o = o.Copy()
	o.SetNamespace("")
	switch kind := o.GetKind(); {
	case kind == CRDKind && o.Object["status"] == nil:
		o.Object["status"] = map[string]any{"acceptedNames": map[string]any{"kind": "", "plural": ""}, "conditions": nil, "storedVersions": nil}
	case kind == "Service":
		o.Object["status"] = map[string]any{"loadBalancer": map[string]any{}}
	case kind != CRDKind && kind != "ServiceAccount" && o.GroupVersionKind().Group != rbacv1.GroupName:
		return o
	}
	_ = unstructured.SetNestedField(o.Object, nil, "metadata", "creationTimestamp") // metadata is a mapping
	return o
}
