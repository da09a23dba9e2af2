package node

import (
	"context"
	"errors"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/internal/sandbox/registry"
)

// ErrImagePull is why a container waits whose image is not to be had, and may not be simulated.
const ErrImagePull = "ErrImagePull"

// pullError is why a container's image cannot be had.
type pullError struct {
	task *task
	error
}

// imageName is the container's image as the pod has it now.
func (t *task) imageName() string {
	spec := t.worker.current().Spec
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		if c.Name == t.spec.Name {
			return c.Image
		}
	}
	return t.spec.Image
}

// pull finds the container's image, at the digest that PinAnnotation gives it, if any. It leaves none for a container that is to be simulated.
func (t *task) pull(ctx context.Context) error {
	w, name := t.worker, t.imageName()
	var img v1.Image
	var err error
	if w.pod.Annotations[SimulatedAnnotation] != "true" {
		img, err = w.pull(ctx, name)
	} else if w.pod.Annotations[NeedsImageAnnotation] == "true" {
		_, err = w.pull(ctx, name)
	}
	mayLack := w.pod.Annotations[NeedsImageAnnotation] != "true" && w.node.MaySimulate(name)
	if err != nil && (!mayLack || !errors.Is(err, registry.ErrNotFound)) {
		return pullError{t, err}
	}
	t.lacking, t.whyAbsent = lackingProgram(img, t.spec), err
	if t.lacking != "" && mayLack {
		img = nil
	}
	t.image = img
	w.update(func() { t.status.Image = name })
	return nil
}

func (w *worker) pull(ctx context.Context, name string) (v1.Image, error) {
	if pinned := w.pod.Annotations[PinAnnotation]; strings.HasPrefix(pinned, name+"@") {
		name = pinned
	}
	return w.node.Pull(ctx, name)
}

// Labelled returns an image with one more label, such as PartialLabel.
func Labelled(img v1.Image, label, value string) (v1.Image, error) {
	file, err := img.ConfigFile()
	if err != nil {
		return nil, err
	}
	config := *file.Config.DeepCopy()
	config.Labels = labels.Merge(config.Labels, labels.Set{label: value})
	return mutate.Config(img, config)
}
