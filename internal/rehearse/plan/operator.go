package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const (
	// internalKinds is the CSV's list of the CRDs that users are not meant to create objects of.
	internalKinds = "operators.operatorframework.io/internal-objects"
	// OpenShiftVersions is where a bundle names the versions of OpenShift that it is for.
	OpenShiftVersions = "com.redhat.openshift.versions"
)

// Operator is what trials and checks know of a release, in the same terms however it ships.
type Operator struct {
	CRDs    []CRD
	Samples []manifest.Object
	// Objects are those that it ships as they are.
	Objects  []manifest.Object
	Webhooks []Webhook
	// Grants are all that its accounts may do.
	Grants []permission.Need
	// ForOpenShift is set if it says that it is made for OpenShift.
	ForOpenShift bool

	// At is where it is written as a whole. The others are where its webhooks, its manager's
	// permissions and those for leader election are, if the last are apart.
	At, WebhooksAt, RulesAt, LeaderRulesAt finding.Position
}

// CRD is one of the operator's own.
type CRD struct {
	*apiextensionsv1.CustomResourceDefinition
	// Internal is set if users are not meant to create objects of it.
	Internal bool
}

// Resource names the CRD's objects in a request.
func (c CRD) Resource() schema.GroupResource {
	return schema.GroupResource{Group: c.Spec.Group, Resource: c.Spec.Names.Plural}
}

// Served returns the versions that the CRD serves.
func (c CRD) Served() (versions []string) {
	for _, v := range c.Spec.Versions {
		if v.Served {
			versions = append(versions, v.Name)
		}
	}
	return versions
}

// Stored is the version in which the CRD's objects are kept.
func (c CRD) Stored() string {
	for _, v := range c.Spec.Versions {
		if v.Storage {
			return v.Name
		}
	}
	return ""
}

// Webhook is one that a Deployment of the operator serves.
type Webhook struct {
	Name, Deployment string
	Mutates          bool
	// Converts names the CRDs of a conversion webhook. It is empty for an admission webhook.
	Converts []string
}

// Deployment is one of the operator's.
type Deployment struct {
	// Namespace is empty if it is for the installer to choose.
	Namespace, Name string
	Pod             *corev1.PodSpec
}

func (r *Release) readOperator() (Operator, error) {
	b := r.Bundle
	op := Operator{
		Objects:       b.Objects,
		ForOpenShift:  b.Annotations[OpenShiftVersions] != "",
		Webhooks:      WebhooksOf(b.CSV),
		At:            b.Position(),
		WebhooksAt:    b.Position("spec", "webhookdefinitions"),
		RulesAt:       b.RulesPosition(),
		LeaderRulesAt: b.RolePosition("leader-election-role"),
	}
	if r.manifests != nil {
		op.Objects = r.manifests.objects
		op.At = finding.Position{File: r.manifests.path}
		op.WebhooksAt = r.manifests.webhooksAt()
		op.RulesAt = cmp.Or(op.RulesAt, r.managerRules(), op.At)
	}
	if r.Chart != nil {
		op.Objects = slices.Concat(op.Objects, r.Chart.Hooks)
	}
	crds, err := b.CRDs()
	for _, crd := range crds {
		isInternal := strings.Contains(b.CSV.Annotations[internalKinds], `"`+crd.Name+`"`)
		op.CRDs = append(op.CRDs, CRD{&crd, isInternal})
	}
	strategy := b.CSV.Spec.InstallStrategy.StrategySpec
	for _, p := range slices.Concat(strategy.ClusterPermissions, strategy.Permissions) {
		op.Grants = append(op.Grants, permission.Expand(p.ServiceAccountName, p.Rules)...)
	}
	return op, err
}

// WebhooksOf returns those that a CSV defines.
func WebhooksOf(csv *v1alpha1.ClusterServiceVersion) (all []Webhook) {
	for _, w := range csv.Spec.WebhookDefinitions {
		webhook := Webhook{Name: w.GenerateName, Deployment: w.DeploymentName, Mutates: w.Type == v1alpha1.MutatingAdmissionWebhook}
		if w.Type == v1alpha1.ConversionWebhook {
			webhook.Converts = w.ConversionCRDs
		}
		all = append(all, webhook)
	}
	return all
}

// DeploymentsOf returns those that a CSV defines.
func DeploymentsOf(csv *v1alpha1.ClusterServiceVersion) (all []Deployment) {
	specs := csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs
	for i := range specs {
		all = append(all, Deployment{Name: specs[i].Name, Pod: &specs[i].Spec.Template.Spec})
	}
	return all
}

// DeploymentsIn returns those among some objects.
func DeploymentsIn(objects []manifest.Object) ([]Deployment, error) {
	typed, err := manifest.DecodeKind[appsv1.Deployment]((&plainManifests{objects: objects}).ownDeployments(), deploymentKind)
	return deploymentsOf(typed), err
}

func deploymentsOf(typed []appsv1.Deployment) (all []Deployment) {
	for i, d := range typed {
		all = append(all, Deployment{Namespace: d.Namespace, Name: d.Name, Pod: &typed[i].Spec.Template.Spec})
	}
	return all
}

// Deployments are the release's, as they will be installed. A change to their pods is installed too.
func (r *Release) Deployments() []Deployment {
	if r.manifests == nil {
		return DeploymentsOf(r.Bundle.CSV)
	}
	return deploymentsOf(r.deployments)
}

// Containers are those of the Deployments.
func (r *Release) Containers() (all []*corev1.Container) {
	if r.manifests == nil {
		return r.Bundle.Containers()
	}
	for _, d := range r.Deployments() {
		for _, containers := range [][]corev1.Container{d.Pod.Containers, d.Pod.InitContainers} {
			for i := range containers {
				all = append(all, &containers[i])
			}
		}
	}
	return all
}

// DeploymentPosition is where a field of a Deployment is written. With no name, it is of the first.
func (r *Release) DeploymentPosition(name string, path ...string) finding.Position {
	if all := r.Deployments(); name == "" && len(all) > 0 {
		name = all[0].Name
	}
	return r.Bundle.DeploymentPosition(name, path...)
}

// CRDOf returns the CRD of a kind, if that is one of the operator's.
func (op *Operator) CRDOf(kind schema.GroupKind) (CRD, bool) {
	for _, crd := range op.CRDs {
		if crd.Spec.Group == kind.Group && crd.Spec.Names.Kind == kind.Kind {
			return crd, true
		}
	}
	return CRD{}, false
}

// MayCreateCRDs reports whether an API that the operator misses may be one that it is about to install.
func (op *Operator) MayCreateCRDs() bool {
	return slices.ContainsFunc(op.Grants, func(need permission.Need) bool {
		return slices.Contains([]string{apiextensionsv1.GroupName, "*"}, need.Group) &&
			slices.Contains([]string{"customresourcedefinitions", "*"}, need.Resource) &&
			slices.Contains([]string{"create", "patch", "*"}, need.Verb)
	})
}

// ManagerAccount returns the ServiceAccount of the manager's pods.
func (r *Release) ManagerAccount() string {
	for _, d := range r.Deployments() {
		if slices.ContainsFunc(d.Pod.Containers, func(c corev1.Container) bool { return c.Image == r.ManagerImage.String() }) {
			return d.Pod.ServiceAccountName
		}
	}
	return ""
}

// Groups are the API groups of the releases' CRDs.
func (p *Plan) Groups() (groups []string) {
	for _, r := range p.Releases {
		for _, crd := range r.CRDs {
			groups = append(groups, crd.Spec.Group)
		}
	}
	return groups
}

// Ships reports whether one of the release's objects has a kind and a name.
func (op *Operator) Ships(kind, name string) bool {
	return slices.ContainsFunc(manifest.OfKind(op.Objects, kind), func(o manifest.Object) bool { return o.GetName() == name })
}

// PositionOf is where one of the release's objects is written, if it has that.
func (op *Operator) PositionOf(kind, name string) finding.Position {
	for _, o := range manifest.OfKind(op.Objects, kind) {
		if o.GetName() == name {
			return o.Source.At()
		}
	}
	return finding.Position{}
}
