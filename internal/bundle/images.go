package bundle

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/finding"
)

// RelatedImagePrefix starts the name of a variable that holds an image which the operator runs.
const RelatedImagePrefix = "RELATED_IMAGE_"

// HasTagOrDigest reports whether a reference names more than a repository.
func HasTagOrDigest(image string) bool {
	return strings.ContainsAny(image[strings.LastIndex(image, "/")+1:], ":@")
}

// Repository returns a reference without its tag and its digest.
func Repository(image string) string {
	if image, _, _ = strings.Cut(image, "@"); HasTagOrDigest(image) {
		return image[:strings.LastIndex(image, ":")]
	}
	return image
}

// Tag returns a version as an image's tag or an object's name can hold it, with no plus sign. It adds no leading v.
func Tag(version semver.Version) string { return strings.ReplaceAll(version.String(), "+", "-") }

// WithImage returns the bundle with one image replaced wherever the CSV names it.
func (b *Bundle) WithImage(from, to string) *Bundle {
	next := b.Clone()
	if from == "" { // every unset value would match
		return next
	}
	swap := func(s *string) {
		if *s == from {
			*s = to
		}
	}
	for _, c := range next.Containers() {
		swap(&c.Image)
		for i := range c.Env {
			swap(&c.Env[i].Value)
		}
	}
	for i := range next.CSV.Spec.RelatedImages {
		swap(&next.CSV.Spec.RelatedImages[i].Image)
	}
	if next.CSV.Annotations[ImageKey] == from {
		next.CSV.Annotations[ImageKey] = to
	}
	return next
}

// WithDigests returns the bundle with every image by its digest and among the related images, as a
// mirror for a disconnected cluster needs them. pin returns a tagged image by its digest.
func (b *Bundle) WithDigests(pin func(image string) (string, error)) (*Bundle, error) {
	next := b.Clone()
	for _, c := range next.Containers() {
		next.relate(c.Name, c.Name, c.Image)
	}
	if own := next.CSV.Annotations[ImageKey]; HasTagOrDigest(own) {
		next.relate("operator", "annotation", own)
	}
	for _, related := range next.CSV.Spec.RelatedImages {
		if !strings.Contains(related.Image, "@") {
			pinned, err := pin(related.Image)
			if err != nil {
				return nil, err
			}
			next = next.WithImage(related.Image, pinned)
		}
	}
	return next, nil
}

// relate lists an image unless it is listed, with prefix before its name if that is taken.
func (b *Bundle) relate(name, prefix, image string) {
	related := &b.CSV.Spec.RelatedImages
	if image == "" || slices.ContainsFunc(*related, func(r v1alpha1.RelatedImage) bool { return r.Image == image }) {
		return
	}
	free := name
	for n := 1; slices.ContainsFunc(*related, func(r v1alpha1.RelatedImage) bool { return r.Name == free }); n++ {
		if free = prefix + "-" + name; n > 1 {
			free += "-" + strconv.Itoa(n)
		}
	}
	*related = append(*related, v1alpha1.RelatedImage{Name: free, Image: image})
}

// addRelatedImages lists the images that variables name, and after them those that the base lists.
// A variable overrides the base's image of the same name.
func (g *generator) addRelatedImages() {
	declared := g.CSV.Spec.RelatedImages
	g.CSV.Spec.RelatedImages = nil
	discovered := map[string]bool{}
	for _, d := range g.Deployments() {
		for _, c := range slices.Concat(d.Spec.Template.Spec.Containers, d.Spec.Template.Spec.InitContainers) {
			for _, e := range c.Env {
				suffix, ok := strings.CutPrefix(e.Name, RelatedImagePrefix)
				if !ok {
					continue
				}
				if e.ValueFrom != nil {
					g.notes = append(g.notes, finding.New(finding.Warning, finding.Image, "%s has no value of its own, so its image is not among the related images", e.Name).
						At(g.DeploymentPosition(d.Name, "spec", "template", "spec", "containers", "env")).WithFix("give the image as value, in place of valueFrom"))
				}
				name := strings.ReplaceAll(strings.ToLower(suffix), "_", "-")
				g.relate(name, d.Name, e.Value)
				discovered[name] = e.Value != ""
			}
		}
	}
	for i, r := range declared {
		if !discovered[r.Name] {
			g.relate(r.Name, fmt.Sprint("base", i), r.Image)
		}
	}
}
