package image

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/project/recipe"
)

var architectures = []string{"amd64", "arm64", "arm", "ppc64le", "s390x", "riscv64", "386", "loong64"}

// ParsePlatforms reads names such as linux/arm64 and linux/arm/v7, and returns each platform once, in order.
func ParsePlatforms(names []string) (platforms []v1.Platform, err error) {
	for _, name := range names {
		p, err := v1.ParsePlatform(strings.TrimSpace(name))
		if err != nil || p.OS != "linux" || !slices.Contains(architectures, p.Architecture) {
			return nil, fmt.Errorf("%q is not a platform: write linux/ and one of %s", name, strings.Join(architectures, ", "))
		}
		platforms = append(platforms, *p)
	}
	slices.SortFunc(platforms, func(a, b v1.Platform) int { return strings.Compare(a.String(), b.String()) })
	return slices.CompactFunc(platforms, v1.Platform.Equals), nil
}

// BuildFor returns the recipe's image for one platform or for the default, and an index for several.
func (b *Builder) BuildFor(ctx context.Context, r *recipe.Recipe, platforms []v1.Platform, progress func(string)) (store.Artifact, error) {
	if len(platforms) == 0 {
		return b.Build(ctx, r)
	}
	return ForPlatforms(platforms, func(platform v1.Platform) (v1.Image, error) {
		b.Platform = platform
		progress(platform.String())
		return b.Build(ctx, r)
	})
}

// ForPlatforms returns the image that build makes for one platform or for the default, and an index for several.
func ForPlatforms(platforms []v1.Platform, build func(v1.Platform) (v1.Image, error)) (store.Artifact, error) {
	if len(platforms) == 0 {
		return build(store.DefaultPlatform())
	}
	var index v1.ImageIndex = empty.Index
	for _, platform := range platforms {
		img, err := build(platform)
		if err != nil || len(platforms) == 1 {
			return img, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, nil
}
