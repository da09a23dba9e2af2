package project

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/project/makefile"
)

// Placeholder is the image in a scaffold's manifests.
const Placeholder = "controller:latest"

// DefaultImage is the name of the manager's image where the user gives none: build.name, or the Makefile's IMG.
func (p *Project) DefaultImage() string {
	ref := cmp.Or(p.Config.Build.Name, makefile.Load(p.Dir, nil, nil).Variable("IMG"))
	if _, err := name.NewTag(ref); err != nil {
		return Placeholder
	}
	return ref
}

// IsPlaceholder reports whether an image is the scaffold's, at any tag.
func IsPlaceholder(image string) bool { return sameRepository(image, Placeholder) }

// FindManager returns the container that runs the project's own image, or nil. configured is
// build.name, and declared the image that a ClusterServiceVersion calls its own.
func FindManager(containers []*corev1.Container, configured, declared, projectName string) *corev1.Container {
	clues := []func(*corev1.Container) bool{
		func(c *corev1.Container) bool { return IsPlaceholder(c.Image) },
		func(c *corev1.Container) bool { return c.Image == declared },
		func(c *corev1.Container) bool { return c.Name == "manager" },
		func(c *corev1.Container) bool { return len(c.Command) > 0 && path.Base(c.Command[0]) == "manager" },
		func(c *corev1.Container) bool { return strings.Contains(c.Image, projectName) },
		func(*corev1.Container) bool { return len(containers) == 1 },
	}
	if configured != "" {
		clues = []func(*corev1.Container) bool{func(c *corev1.Container) bool { return sameRepository(c.Image, configured) }}
	}
	for _, clue := range clues {
		if i := slices.IndexFunc(containers, clue); i >= 0 {
			return containers[i]
		}
	}
	return nil
}

func sameRepository(a, b string) bool {
	first, err1 := name.ParseReference(a)
	second, err2 := name.ParseReference(b)
	return err1 == nil && err2 == nil && first.Context().Name() == second.Context().Name()
}
