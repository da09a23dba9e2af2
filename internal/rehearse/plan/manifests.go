package plan

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/build"
	"github.com/slipway-dev/slipway/internal/project/recipe"
	"github.com/slipway-dev/slipway/internal/project/versions"
)

const (
	defaultDir     = project.DefaultKustomization
	deploymentKind = "Deployment"
)

// plainManifests is a release as users apply it with kubectl, or as its chart renders.
type plainManifests struct {
	// path is the file, the kustomization or the chart that the objects come from.
	path    string
	objects []manifest.Object
}

// loadManifests reads what the project would have users apply. installer, if set, is the text that its installer is about to get.
func (r *Release) loadManifests(ctx context.Context, installer []byte) (err error) {
	p := r.Project
	r.manifests = &plainManifests{path: cmp.Or(p.Installer(), p.Path(defaultDir))}
	deployed := p.Deployed()
	switch {
	case installer != nil:
		r.manifests.objects, err = manifest.ParseObjects(r.manifests.path, manifest.Normalize(installer))
	case p.Installer() != "":
		r.manifests.objects, err = p.ReadObjects(ctx, []string{r.manifests.path})
	case len(deployed) > 0:
		r.manifests.path = p.Path(deployed[len(deployed)-1])
		if r.manifests.objects, err = p.ReadApplied(ctx, deployed); err == nil {
			r.manifests.objects, r.notes, err = pipeline.Shape(ctx, p, r.manifests.objects)
		}
	case r.isEarlier:
		return errNotShipped
	default:
		return finding.Reject(finding.Project, finding.Position{File: p.Dir}, "the project has neither "+project.InstallerFile+" nor "+defaultDir,
			"name the file or the kustomization that users apply as manifests.installer in slipway.yaml")
	}
	if err != nil {
		return err
	}
	return r.deriveBundle()
}

// loadGivenManifests reads a release that is known only by a file or a kustomization. It is tried under a project's settings.
func (r *Release) loadGivenManifests(ctx context.Context, settings *project.Project, o Options) error {
	file, err := filepath.Abs(r.Source)
	if err != nil {
		return err
	}
	r.manifests = &plainManifests{path: file}
	if r.manifests.objects, err = settings.ReadObjects(ctx, []string{file}); err != nil {
		return err
	}
	deployments := r.manifests.ownDeployments()
	if len(deployments) == 0 {
		return finding.Reject(finding.Manifest, finding.Position{File: file}, "these manifests have no Deployment", "name the file that users apply to get the whole operator")
	}
	name := cmp.Or(settings.Name, strings.TrimSuffix(deployments[0].GetName(), "-controller-manager"))
	r.published = &published{remote: o.opener("").Remote, optional: o.isWithoutSource()}
	r.Working = build.Working{Project: &project.Project{Dir: settings.Dir, Name: name, Config: settings.Config}, Manager: &recipe.Recipe{}}
	if err := r.deriveBundle(); err != nil {
		return err
	}
	// Only the tag of an image says which version they are.
	r.Version = versions.Declared{}.Highest()
	for _, c := range slices.Backward(r.shipped.Containers()) {
		if version, err := project.ParseVersion(c.Image[strings.LastIndex(c.Image, ":")+1:]); err == nil && !strings.Contains(c.Image, "kube-rbac-proxy") {
			r.Version = version
		}
	}
	return nil
}

// isManifests reports whether an argument of --from is a file of plain manifests, by its form alone.
func isManifests(source string) bool {
	return manifest.HasExtension(source) && manifest.Exists(source) && !isDirectory(source)
}

// deriveBundle makes a bundle of the plain manifests. It is never installed: it describes the same operator to the code that reads permissions and webhooks.
func (r *Release) deriveBundle() (err error) {
	r.rendered = &project.Rendered{Dir: r.manifests.path, Objects: r.manifests.objects}
	r.shipped, _, err = bundle.Generate(r.rendered.Objects, r.bundleOptions(r.Project.Name))
	return err
}

// isDeployment is true only for Kubernetes' own kind, since an operator's may have that name too.
func isDeployment(o manifest.Object) bool {
	return o.GroupVersionKind().GroupKind() == schema.GroupKind{Group: appsv1.GroupName, Kind: deploymentKind}
}

func (m *plainManifests) ownDeployments() []manifest.Object {
	return slices.DeleteFunc(slices.Clone(m.objects), func(o manifest.Object) bool { return !isDeployment(o) })
}

func (m *plainManifests) webhooksAt() finding.Position {
	for _, o := range m.objects {
		if strings.HasSuffix(o.GetKind(), "WebhookConfiguration") {
			return o.Source.At("webhooks")
		}
	}
	return finding.Position{File: m.path}
}

// writtenNamespace is the one that plain manifests put the operator in, if they name any.
func (r *Release) writtenNamespace() string {
	for _, d := range r.deployments {
		if d.Namespace != "" {
			return d.Namespace
		}
	}
	if r.Chart != nil {
		return r.Chart.Options.Namespace
	}
	return ""
}

// replaceImage has every container and variable that names an image name another.
func (r *Release) replaceImage(from, to string) {
	r.Bundle = r.Bundle.WithImage(from, to)
	if r.manifests == nil || from == "" {
		return
	}
	for _, c := range r.Containers() {
		if c.Image == from {
			c.Image = to
		}
		for i := range c.Env {
			if c.Env[i].Value == from {
				c.Env[i].Value = to
			}
		}
	}
}

// ManifestsToApply returns a copy of the release's plain manifests, with its images and the user's settings.
func (r *Release) ManifestsToApply() ([]manifest.Object, error) { return r.Adapt(r.manifests.objects) }

// Form names what the release is installed from, as the subject of a sentence.
func (r *Release) Form() string {
	switch {
	case r.Chart != nil:
		return "the chart"
	case r.manifests != nil:
		return "the installer"
	}
	return "the bundle"
}

// managerRules is where plain manifests have the role that gives the manager most.
func (r *Release) managerRules() (at finding.Position) {
	bindings, _ := manifest.DecodeKind[rbacv1.RoleBinding](r.manifests.objects, "ClusterRoleBinding") // the bundle was made of them
	namespaced, _ := manifest.DecodeKind[rbacv1.RoleBinding](r.manifests.objects, "RoleBinding")
	most := 0
	for _, b := range append(bindings, namespaced...) {
		if !slices.ContainsFunc(b.Subjects, func(s rbacv1.Subject) bool { return s.Name == r.ManagerAccount() }) {
			continue
		}
		for _, o := range manifest.OfKind(r.manifests.objects, b.RoleRef.Kind) {
			if rules, _ := o.Object["rules"].([]any); o.GetName() == b.RoleRef.Name && len(rules) > most {
				at, most = o.Source.At("rules"), len(rules)
			}
		}
	}
	return at
}
