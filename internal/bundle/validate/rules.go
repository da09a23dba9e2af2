package validate

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

// format checks the layout and the metadata, as operator-sdk does beside the validators.
func (c *checker) format() {
	c.add(c.Doubts...)
	for name := range c.source.Files {
		if strings.HasPrefix(name, "manifests/") && !bundle.IsContent(name) {
			what := "in a subdirectory"
			if path.Dir(name) == "manifests" {
				what = "a hidden file"
			}
			c.report(finding.Error, finding.Position{File: c.source.Path(name)}, "delete it, or move it", "this is %s, which manifests/ may not have", what)
		}
	}
	for key, want := range map[string]string{bundle.MediaTypeKey: bundle.MediaType, bundle.ManifestsKey: "manifests/", bundle.MetadataKey: "metadata/"} {
		if got := c.Annotations[key]; strings.TrimSuffix(got, "/") != strings.TrimSuffix(want, "/") {
			c.report(finding.Error, c.AnnotationPosition(key), "set it to "+want, "the annotation %s is %q", key, got)
		}
	}
	if len(c.Channels()) == 0 {
		c.report(finding.Error, c.AnnotationPosition(bundle.ChannelsKey), "set "+bundle.ChannelsKey, "the bundle names no channel")
	}
	if channel, set := c.Annotations[bundle.DefaultChannelKey]; set && channel == "" {
		c.report(finding.Error, c.AnnotationPosition(bundle.DefaultChannelKey), "name a channel, or remove the annotation", "the default channel is empty")
	}
	for i, d := range c.Dependencies {
		if fix := dependencyFault(d); fix != "" {
			c.report(finding.Error, c.DependencyPosition(i), fix, "this %s dependency is malformed: %s", d.Type, d.Value)
		}
	}
}

// objects checks the kinds and the metadata of the manifests.
func (c *checker) objects() {
	for _, o := range c.Objects {
		if !slices.Contains(bundle.Kinds, o.GetKind()) {
			c.report(finding.Error, o.Source.At("kind"), "have the operator create it, and delete this file", "a bundle cannot hold a %s", o.GetKind())
		}
		anyName := func(string, bool) []string { return nil }
		for _, err := range apivalidation.ValidateObjectMetaAccessor(o, o.GetNamespace() != "", anyName, field.NewPath("metadata")) {
			c.report(finding.Error, o.Source.At(strings.Split(err.Field, ".")...), "correct it: the API server would refuse it", "%s: %v", o, err)
		}
	}
}

func dependencyFault(d bundle.Property) (fix string) {
	one := []bundle.Property{d}
	switch d.Type {
	case catalog.GVKProperty:
		if gvk := catalog.Values[catalog.GVK](one, d.Type); gvk == nil || gvk[0].Group == "" || gvk[0].Version == "" || gvk[0].Kind == "" {
			return "give its value a group, a version and a kind"
		}
	case catalog.PackageProperty:
		p := append(catalog.Values[catalog.PackageVersion](one, d.Type), catalog.PackageVersion{})[0]
		if _, err := catalog.ParseRange(p.Version); err != nil || p.PackageName == "" {
			return "give its value a packageName, and as version a range such as \">=1.0.0\", in quotes, with three numbers and no v"
		}
	case "olm.label", catalog.ConstraintProperty:
		if values := catalog.Values[map[string]any](one, d.Type); values == nil || len(values[0]) == 0 {
			return "give it a value"
		}
	default:
		return "use one of the types olm.package, olm.gvk, olm.label and olm.constraint"
	}
	return ""
}

// installation checks what OLM will make of the bundle. An error is something that it is sure to fail on.
func (c *checker) installation() {
	c.deployments()
	c.edges()
	if text, isSet := c.Annotations[bundle.OpenShiftKey]; isSet {
		if _, err := bundle.ParseOpenShiftRange(text); err != nil {
			c.report(finding.Error, c.AnnotationPosition(bundle.OpenShiftKey), "write v4.16 for that and all later versions, =v4.16 for that alone, or v4.16-v4.20", "%s %q %v", bundle.OpenShiftKey, text, err)
		}
	}
	for i, w := range c.CSV.Spec.WebhookDefinitions {
		if !slices.ContainsFunc(c.Deployments(), func(d v1alpha1.StrategyDeploymentSpec) bool { return d.Name == w.DeploymentName }) {
			c.report(finding.Error, c.Position("spec", "webhookdefinitions", strconv.Itoa(i), "deploymentName"), "have the selector of the webhook's Service match the manager's pods",
				"webhook %s is served by Deployment %q, which the bundle does not have", w.GenerateName, w.DeploymentName)
		}
	}
	for _, o := range manifest.OfKind(c.Objects, "PodMonitor") {
		c.report(finding.Warning, o.Source.At("kind"), "use a ServiceMonitor", "OLM v0 cannot install a PodMonitor, though a bundle may hold one")
	}
	for _, o := range slices.Concat(manifest.OfKind(c.Objects, "RoleBinding"), manifest.OfKind(c.Objects, "ClusterRoleBinding")) {
		var binding rbacv1.RoleBinding
		c.add(finding.From(o.Decode(&binding))...)
		for i, s := range binding.Subjects {
			if s.Kind == rbacv1.ServiceAccountKind && s.Namespace != "" && c.creates(s.Name) {
				c.report(finding.Warning, o.Source.At("subjects", strconv.Itoa(i), "namespace"), "bind "+s.Name+" alone, to a role that is in config/, and list it in manifests.extraServiceAccounts",
					"%s reaches account %s only if the operator is installed in namespace %s", o, s.Name, s.Namespace)
				c.orInBundle("give the account those rules under permissions or clusterPermissions in the ClusterServiceVersion")
			}
		}
	}
}

func (c *checker) creates(account string) bool {
	return slices.Contains(c.Accounts(), account) ||
		slices.ContainsFunc(manifest.OfKind(c.Objects, rbacv1.ServiceAccountKind), func(o manifest.Object) bool { return o.GetName() == account })
}

func (c *checker) deployments() {
	if len(c.Deployments()) == 0 && len(c.Dependencies) == 0 {
		c.report(finding.Warning, c.Position("spec", "install"), "generate the bundle again, from manifests that hold the manager", "the bundle has no Deployment, so it installs no operator")
		c.orInBundle("list it under spec.install.spec.deployments")
	}
	for _, d := range c.Deployments() {
		for i, container := range d.Spec.Template.Spec.Containers {
			if container.Image == "" || project.IsPlaceholder(container.Image) {
				c.report(finding.Warning, c.DeploymentPosition(d.Name, "spec", "template", "spec", "containers", strconv.Itoa(i), "image"),
					"generate the bundle with --image", "the image of container %s is %q, which no cluster can pull", container.Name, container.Image)
				c.orInBundle("name an image that is published")
			}
		}
	}
}

func (c *checker) edges() {
	e := c.Edges()
	if e.Replaces == e.Name && e.Name != "" {
		c.report(finding.Warning, c.Position("spec", "replaces"), "name the previous release, or none", "the ClusterServiceVersion replaces itself")
	}
	if _, err := catalog.ParseRange(e.SkipRange); err != nil && e.SkipRange != "" {
		c.report(finding.Warning, c.Position("metadata", "annotations", v1alpha1.SkipRangeAnnotationKey), "write a range such as >=1.0.0 <1.2.0", "olm.skipRange %q is not a range of versions", e.SkipRange)
	}
}

// architectures compares the processors that the CSV's labels promise with those of its containers' images.
func (c *checker) architectures(of func(string) ([]string, error)) {
	var promised []string
	for _, key := range slices.Sorted(maps.Keys(c.CSV.Labels)) {
		if name, ok := strings.CutPrefix(key, "operatorframework.io/arch."); ok && c.CSV.Labels[key] == "supported" {
			promised = append(promised, name)
		}
	}
	if promised == nil {
		promised = []string{"amd64"}
	}
	at := c.Position("metadata", "labels")
	for _, container := range c.Containers() {
		built, err := of(container.Image)
		if err != nil {
			c.add(finding.New(finding.Warning, finding.Listing, "could not check the processors of %s", container.Image).WithEvidence(err.Error()).At(at).WithFix("push the image first"))
			continue
		}
		if lacking := slices.DeleteFunc(slices.Clone(promised), func(a string) bool { return slices.Contains(built, a) }); len(lacking) > 0 {
			c.add(finding.New(finding.Error, finding.Listing, "%s is not built for %s", container.Image, strings.Join(lacking, ", ")).At(at).
				WithFix("build it with --platform, or correct the labels operatorframework.io/arch.*"))
		}
	}
}
