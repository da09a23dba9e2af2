package plan

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/gitrepo"
)

// Via is a way in which an operator ships, and so is installed.
type Via string

// The ways.
const (
	OLM       Via = "olm"
	Manifests Via = "manifests"
)

const (
	// installerFile is what kubebuilder's `make build-installer` writes, for users to apply.
	installerFile  = "dist/install.yaml"
	defaultDir     = "config/default"
	deploymentKind = "Deployment"
)

// plainManifests is a release as users apply it with kubectl.
type plainManifests struct {
	// path is the file or the kustomization that the objects come from.
	path    string
	objects []manifest.Object
}

// loadManifests reads what the project would have users apply. The bundle that it derives is never
// installed: it describes the same operator to the code that reads permissions, webhooks and samples.
func (r *Release) loadManifests(ctx context.Context) error {
	p := r.Project
	source := defaultDir
	// A file that git ignores is left from some earlier build, and is not what the project ships.
	if _, ignored := new(gitrepo.Ignores).Why(p.Path(installerFile)); p.Has(installerFile) && !ignored {
		source = installerFile
	} else if !p.IsKustomization(defaultDir) {
		return finding.Reject(finding.Project, finding.Position{File: p.Dir}, "the project has neither "+installerFile+" nor "+defaultDir,
			"add a kustomization in "+defaultDir+" that lists the CRDs, the roles and the manager")
	}
	objects, err := p.ReadObjects(ctx, []string{source})
	if err == nil && source == defaultDir {
		objects, r.notes, err = pipeline.Shape(ctx, p, objects)
	}
	if err != nil {
		return err
	}
	samples, err := p.Samples(ctx)
	if err != nil {
		return err
	}
	r.manifests = &plainManifests{path: p.Path(source), objects: objects}
	r.rendered = &project.Rendered{Dir: r.manifests.path, Objects: slices.Concat(objects, samples)}
	r.shipped, _, err = bundle.Generate(r.rendered.Objects, r.bundleOptions(p.Name))
	return err
}

// ownDeployments returns those of the objects that are Kubernetes' Deployments, since an operator's own kind may have that name.
func (m *plainManifests) ownDeployments() []manifest.Object {
	return slices.DeleteFunc(manifest.OfKind(m.objects, deploymentKind), func(o manifest.Object) bool {
		return o.GroupVersionKind().Group != appsv1.GroupName
	})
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
	if len(r.deployments) == 0 {
		return ""
	}
	return r.deployments[0].Namespace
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
func (r *Release) ManifestsToApply() (objects []manifest.Object, err error) {
	changed := r.deployments
	for _, o := range r.manifests.objects {
		o = o.Copy()
		if o.GetKind() == deploymentKind && o.GroupVersionKind().Group == appsv1.GroupName {
			if o.Object["spec"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&changed[0].Spec); err != nil {
				return nil, err
			}
			changed = changed[1:]
		}
		objects = append(objects, o)
	}
	return objects, nil
}
