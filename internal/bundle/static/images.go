package static

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
)

// retired are registries, or parts of them, that no longer serve images.
var retired = []string{"gcr.io/kubebuilder/", "registry.svc.ci.openshift.org/"}

// Image is one that a bundle names, and what names it.
type Image struct {
	Name, User string
	At         finding.Position
}

// Images returns the images of a release's containers, of their RELATED_IMAGE_ variables and of its relatedImages, each once.
func (r *Release) Images() (all []Image) {
	add := func(name, user string, at finding.Position) {
		if name != "" && !slices.ContainsFunc(all, func(i Image) bool { return i.Name == name }) {
			all = append(all, Image{name, user, at})
		}
	}
	for _, d := range r.Deployments() {
		at := r.DeploymentPosition(d.Name, "spec", "template", "spec", "containers")
		for _, c := range slices.Concat(d.Spec.Template.Spec.InitContainers, d.Spec.Template.Spec.Containers) {
			add(c.Image, "container "+c.Name+" runs", at)
			for _, e := range c.Env {
				if strings.HasPrefix(e.Name, bundle.RelatedImagePrefix) {
					add(e.Value, "variable "+e.Name+" names", at)
				}
			}
		}
	}
	for _, related := range r.CSV.Spec.RelatedImages {
		add(related.Image, "relatedImages has", r.Position("spec", "relatedImages"))
	}
	return all
}

// Object is the image as a finding names it.
func (i Image) Object() finding.Object { return finding.Object{Kind: "Image", Name: i.Name} }

// Retired returns the warning for an image from a registry that has closed.
func (i Image) Retired() (f finding.Finding, isRetired bool) {
	f = finding.New(finding.Warning, finding.Image, "%s %s, from a registry that has been retired", i.User, i.Name).
		About(i.Object()).At(i.At).WithFix("take the image from its maintainers' registry, or protect metrics with controller-runtime's own filter")
	return f, slices.ContainsFunc(retired, func(prefix string) bool { return strings.HasPrefix(i.Name, prefix) })
}

func (r *Release) retiredImages() (found []finding.Finding) {
	for _, image := range r.Images() {
		if f, isRetired := image.Retired(); isRetired {
			found = append(found, f)
		}
	}
	return found
}

// OldImages finds a manager whose image is still tagged with the version of the release before.
// A sidecar has versions of its own, so its tag says nothing.
func (r *Release) OldImages(previous *Release) (found []finding.Finding) {
	was, is := previous.CSV.Spec.Version.Version, r.CSV.Spec.Version.Version
	if was.Major == is.Major && was.Minor == is.Minor && was.Patch == is.Patch {
		return nil
	}
	manager := project.FindManager(r.Containers(), "", r.CSV.Annotations[bundle.ImageKey], r.Package())
	if manager == nil {
		return nil
	}
	for _, image := range r.Images() {
		tag := image.Name[strings.LastIndex(image.Name, ":")+1:]
		if image.Name == manager.Image && strings.TrimPrefix(tag, "v") == was.String() {
			found = append(found, finding.New(finding.Warning, finding.Image, "the bundle is of version %s, but %s %s, the image of %s", is, image.User, image.Name, previous.Name).
				About(image.Object()).At(image.At).WithFix("generate the bundle again, with --image set to this release's").OrInBundle("name this release's image"))
		}
	}
	return found
}
