// Package deploy puts a project's manifests into a cluster without OLM, and takes them out again.
package deploy

import (
	"context"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

const (
	crdKind        = "CustomResourceDefinition"
	deploymentKind = "Deployment"
	namespaceKind  = "Namespace"
	defaultDir     = "config/default"
)

// Manifests is config/default, built.
type Manifests struct {
	Objects []manifest.Object
	// Deployment and Manager are the object and the container that run the project's own image, as they were read.
	Deployment *appsv1.Deployment
	Manager    *corev1.Container
	// Notes are the warnings of the project's functions.
	Notes []finding.Finding

	deployment manifest.Object
	index      int
}

// Everything builds config/default, and runs the project's pipeline on it.
func Everything(ctx context.Context, p *project.Project) ([]manifest.Object, error) {
	objects, err := kustomized(ctx, p)
	if err == nil {
		objects, _, err = pipeline.Shape(ctx, p, objects)
	}
	return objects, err
}

func kustomized(ctx context.Context, p *project.Project) ([]manifest.Object, error) {
	if !p.Has(defaultDir) {
		return nil, finding.Reject(finding.Project, finding.Position{File: p.Dir}, "the project has no "+defaultDir, "add a kustomization there that lists the CRDs, the roles and the manager")
	}
	return p.ReadObjects(ctx, []string{defaultDir})
}

// Load is Everything, with the manager found in it.
func Load(ctx context.Context, p *project.Project) (*Manifests, error) {
	objects, err := kustomized(ctx, p)
	if err != nil {
		return nil, err
	}
	objects, notes, err := pipeline.Shape(ctx, p, objects)
	if err != nil {
		return nil, err
	}
	return withManager(p, objects, notes)
}

func withManager(p *project.Project, objects []manifest.Object, notes []finding.Finding) (*Manifests, error) {
	deployments, err := manifest.DecodeKind[appsv1.Deployment](objects, deploymentKind)
	if err != nil {
		return nil, err
	}
	var containers []*corev1.Container
	for _, d := range deployments {
		for i := range d.Spec.Template.Spec.Containers {
			containers = append(containers, &d.Spec.Template.Spec.Containers[i])
		}
	}
	m := &Manifests{Objects: objects, Notes: notes, Manager: project.FindManager(containers, p.Config.Build.Name, "", p.Name)}
	for i, d := range deployments {
		for j := range d.Spec.Template.Spec.Containers {
			if &d.Spec.Template.Spec.Containers[j] == m.Manager {
				m.Deployment, m.deployment, m.index = &deployments[i], manifest.OfKind(objects, deploymentKind)[i], j
				return m, nil
			}
		}
	}
	return nil, finding.Reject(finding.Project, finding.Position{File: p.Path(defaultDir)}, "no Deployment runs the image that the project builds",
		"set build.name in slipway.yaml to the manager's image, as the manifests write it")
}

// CRDs returns the project's CRDs, as config/default has them: only there are the names of conversion webhooks complete.
func CRDs(ctx context.Context, p *project.Project) ([]manifest.Object, error) {
	for _, dir := range []string{defaultDir, "config/crd"} {
		if p.Has(dir) {
			objects, err := p.ReadObjects(ctx, []string{dir})
			if err == nil {
				objects, _, err = pipeline.Shape(ctx, p, objects)
			}
			if crds := manifest.OfKind(objects, crdKind); err != nil || len(crds) > 0 {
				return crds, err
			}
		}
	}
	return nil, nil
}

// imagePosition is where the manager's image is written.
func (m *Manifests) imagePosition() finding.Position {
	return m.deployment.Source.At("spec", "template", "spec", "containers", strconv.Itoa(m.index), "image")
}

// setImage replaces the manager's image in every container of its Deployment that has it.
func (m *Manifests) setImage(image string) {
	for _, list := range []string{"initContainers", "containers"} {
		containers, _, _ := unstructured.NestedFieldNoCopy(m.deployment.Object, "spec", "template", "spec", list)
		for _, c := range items(containers) {
			if c["image"] == m.Manager.Image {
				c["image"] = image
			}
		}
	}
}

// items returns the objects of a list in an unstructured object. Editing those keeps an object
// free of the empty fields that a typed one gains, and that server-side apply would then own.
func items(list any) (objects []map[string]any) {
	all, _ := list.([]any)
	for _, item := range all {
		if object, ok := item.(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

// Env returns those of the manager's variables that are known without a pod, as NAME=VALUE.
func (m *Manifests) Env() (env []string) {
	for _, variable := range m.Manager.Env {
		if from := variable.ValueFrom; from == nil {
			env = append(env, variable.Name+"="+variable.Value)
		} else if from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace" {
			env = append(env, variable.Name+"="+m.Deployment.Namespace)
		}
	}
	return env
}

// Watched returns a namespace to which WATCH_NAMESPACE confines the manager, or "".
func (m *Manifests) Watched() string {
	for _, variable := range m.Env() {
		if list, ok := strings.CutPrefix(variable, "WATCH_NAMESPACE="); ok {
			first, _, _ := strings.Cut(list, ",")
			return strings.TrimSpace(first)
		}
	}
	return ""
}

// ManagerCommand returns what the manifests run, or nil if they do not load: an image needs none,
// and a CRD that they list may be about to be generated.
func ManagerCommand(ctx context.Context, p *project.Project) []string {
	objects, _ := kustomized(ctx, p)
	m, err := withManager(p, objects, nil)
	if err != nil {
		return nil
	}
	return m.Manager.Command
}

// CRDs are those among the manifests.
func (m *Manifests) CRDs() []manifest.Object { return manifest.OfKind(m.Objects, crdKind) }
