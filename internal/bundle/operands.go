package bundle

import (
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// OperandImages returns the images that the CSV's containers are told of, by a variable or a flag that has "image" in its name.
func (b *Bundle) OperandImages() (images []string) {
	add := func(key, value string) {
		if _, err := name.ParseReference(value); err == nil && HasTagOrDigest(value) && strings.Contains(strings.ToLower(key), "image") {
			images = append(images, value)
		}
	}
	for _, c := range b.Containers() {
		for _, variable := range c.Env {
			add(variable.Name, variable.Value)
		}
		for i, argument := range c.Args {
			if flag, value, hasValue := strings.Cut(argument, "="); hasValue {
				add(flag, value)
			} else if i > 0 && strings.HasPrefix(c.Args[i-1], "-") && !strings.Contains(c.Args[i-1], "=") {
				add(c.Args[i-1], argument)
			}
		}
	}
	return images
}

// WithRelatedImages returns the bundle with some further images among its relatedImages, each named after its repository.
func (b *Bundle) WithRelatedImages(images []string) *Bundle {
	if len(images) == 0 {
		return b
	}
	next := b.Clone()
	for _, image := range images {
		next.relate(strings.NewReplacer("_", "-", ".", "-").Replace(path.Base(Repository(image))), "operand", image)
	}
	return next
}
