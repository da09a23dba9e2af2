package generate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/edit"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/makefile"
)

// inherit takes the package and the channels from the committed bundle.
func (j *job) inherit() {
	if was := j.committed; was != nil {
		if j.Package = cmp.Or(j.Package, was.Package()); j.Channels == nil {
			j.Channels = was.Channels()
		}
		if channel := was.Annotations[bundle.DefaultChannelKey]; slices.Contains(j.Channels, channel) || slices.Equal(j.Channels, was.Channels()) {
			j.DefaultChannel = cmp.Or(j.DefaultChannel, channel)
		}
	}
	j.Package = cmp.Or(j.Package, j.project.Name)
}

// chooseVersion takes the first version that anything states, unless the user gave one.
func (j *job) chooseVersion() {
	if j.Version != nil {
		return
	}
	candidates := []string{j.project.Config.Version}
	if j.committed != nil {
		candidates = append(candidates, j.committed.CSV.Spec.Version.String())
	}
	candidates = append(candidates, makefile.Load(j.project.Dir, nil, nil).Variable("VERSION"), j.Generated.CSV.Spec.Version.String())
	for _, text := range candidates {
		if version, err := project.ParseVersion(text); err == nil && version.NE(semver.Version{}) {
			j.Version, j.Generated = &version, j.Generated.Named(version)
			return
		}
	}
	first := semver.Version{Patch: 1}
	j.Version, j.Generated = &first, j.Generated.Named(first)
	j.note(finding.New(finding.Info, finding.Version, "nothing states the bundle's version, so it is %s", first).WithFix("give another with --version"))
}

func (j *job) sameVersion() bool {
	return j.committed != nil && j.committed.CSV.Name == j.Generated.CSV.Name
}

// isNewRelease reports whether another version or image is asked for than the committed bundle may have.
func (j *job) isNewRelease() bool { return j.Image != "" || !j.sameVersion() }

// setImage stands for `kustomize edit set image`, and changes no file of config/.
func (j *job) setImage() error {
	manager, image := j.manager(j.Generated), j.Image
	if manager == nil {
		if image == "" {
			return nil
		}
		return finding.Reject(finding.Project, j.Generated.DeploymentPosition(j.Generated.Deployments()[0].Name),
			"cannot tell which container is the manager, to give it the image", "set build.name in slipway.yaml to its image, as the manifests write it")
	}
	if image == "" {
		image = j.deriveImage(manager.Image)
		if image == "" || project.IsPlaceholder(image) {
			image = manager.Image
		}
	}
	declared := j.declaredImage(manager.Image, image)
	j.Generated = j.Generated.WithImage(manager.Image, image)
	if declared != "" {
		metav1.SetMetaDataAnnotation(&j.Generated.CSV.ObjectMeta, bundle.ImageKey, declared)
	}
	return nil
}

// deriveImage returns the image for a manager that config/ gives the image configured, or "" to keep that.
func (j *job) deriveImage(configured string) (image string) {
	var was *corev1.Container
	if j.committed != nil {
		was = j.manager(j.committed)
	}
	if was != nil && j.sameVersion() && (project.IsPlaceholder(configured) || strings.Contains(was.Image, "@")) {
		image = was.Image
	}
	if image == "" && project.IsPlaceholder(configured) {
		image = j.project.DefaultImage()
	}
	if was != nil && project.IsPlaceholder(image) {
		image = retag(was.Image, j.committed.CSV.Spec.Version.Version, *j.Version)
	}
	return image
}

// declaredImage returns the CSV's containerImage, for a manager that config/ gives the image configured and that gets image.
func (j *job) declaredImage(configured, image string) string {
	inBase := j.Generated.CSV.Annotations[bundle.ImageKey]
	var committed, committedManager string
	if j.committed != nil {
		committed = j.committed.CSV.Annotations[bundle.ImageKey]
		if manager := j.manager(j.committed); manager != nil {
			committedManager = manager.Image
		}
	}
	switch {
	case project.IsPlaceholder(image):
		return inBase // there is no image to name
	case j.sameVersion() && image == committedManager && committed == inBase && j.Image == "":
		return inBase // as operator-sdk leaves it
	case committed != "" && committed == committedManager && !isRepository(inBase):
		return image // the project keeps the two in step, as many do with sed
	case j.sameVersion() && committed == image:
		return image
	case isRepository(inBase):
		return inBase // it stands for every release
	case inBase != "" && (!strings.Contains(inBase, "/") || project.IsPlaceholder(inBase)):
		return image // a placeholder, such as REPLACE_IMAGE
	case image == configured:
		return inBase
	}
	return image
}

// isRepository reports whether an image is named with no tag and no digest.
func isRepository(image string) bool {
	return strings.Contains(image, "/") && !bundle.HasTagOrDigest(image)
}

// retag returns the image of one version as the next would have it.
func retag(image string, from, to semver.Version) string {
	repository := bundle.Repository(image)
	if strings.Contains(image, "@") {
		return repository + ":v" + bundle.Tag(to)
	}
	return repository + strings.Replace(image[len(repository):], bundle.Tag(from), bundle.Tag(to), 1)
}

// relateOperands lists the operands' images for a release. Otherwise it keeps those that the committed bundle lists.
func (j *job) relateOperands() {
	images := j.Generated.OperandImages()
	for _, extra := range j.project.Config.Images {
		if bundle.HasTagOrDigest(extra.Name) {
			images = append(images, extra.Name)
		}
	}
	j.Generated = j.Generated.WithRelatedImages(slices.DeleteFunc(images, func(image string) bool {
		isListed := j.committed != nil && slices.ContainsFunc(j.committed.CSV.Spec.RelatedImages, func(r v1alpha1.RelatedImage) bool { return r.Image == image })
		return !j.RelatesOperands && !isListed
	}))
}

// deriveEdges has the CSV declare the edges that it will have in the project's catalog, for catalogs that are built from CSVs.
func (j *job) deriveEdges() error {
	var content catalog.Catalog
	var err error
	if dir := j.project.Path(cmp.Or(j.Catalog, j.project.CatalogDir())); j.Content != nil {
		content = *j.Content
	} else if j.project.Has(dir) {
		content, err = catalog.Outline(catalog.Directory(dir), nil)
	}
	channels := edit.Channels(content, j.Package, j.Generated.Channels())
	if j.committed != nil {
		for _, channel := range content.Channels {
			if entry, listed := channel.Entry(j.committed.CSV.Name); listed {
				j.published = append(j.published, entry)
			}
		}
	}
	declared := j.Generated.Edges()
	entries := make([]catalog.Entry, len(channels))
	for i, channel := range channels {
		if err == nil {
			entries[i], err = edit.Join(content, j.Package, channel, *j.Version, j.Edges, declared)
		}
	}
	if found := finding.From(err); found != nil {
		j.note(finding.New(finding.Info, finding.Graph, "took no upgrade edges from the catalog: %s", found[0].Message).At(found[0].Position))
		return nil
	} else if err != nil {
		return err
	}
	// Every channel takes what the CSV skips, so it gets only what they agree on.
	entry := entries[max(0, slices.Index(channels, j.DefaultChannel))]
	if slices.ContainsFunc(entries, func(e catalog.Entry) bool {
		return e.SkipRange != entry.SkipRange || !slices.Equal(e.Skips, entry.Skips)
	}) {
		entry.SkipRange, entry.Skips = cmp.Or(j.Edges.SkipRange, declared.SkipRange), declared.Skips
	}
	j.Generated = j.Generated.WithEdges(entry)
	return nil
}
