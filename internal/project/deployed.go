package project

import (
	"context"
	"path"
	"regexp"
	"slices"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project/makefile"
)

// DefaultKustomization is the one that a scaffold's `make deploy` applies.
const DefaultKustomization = "config/default"

// appliedDir matches the two ways in which a Makefile applies a kustomization.
var appliedDir = regexp.MustCompile(`\bbuild +([\w./-]+) *\|.*\bapply\b|\bapply\b.* -k +([\w./-]+)`)

// Deployed returns the kustomizations that `make deploy` applies, in order. Without such a target it is config/default, if the project has that.
func (p *Project) Deployed() (dirs []string) {
	for _, command := range makefile.Load(p.Dir, nil, nil).Commands("deploy") {
		for _, match := range appliedDir.FindAllStringSubmatch(command, -1) {
			if dir := path.Clean(match[1] + match[2]); p.IsKustomization(dir) && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	// The CRDs alone are what `make install` applies, and the operator then comes in some other way.
	isUsual := slices.Contains(dirs, DefaultKustomization) || !slices.ContainsFunc(dirs, func(dir string) bool { return dir != "config/crd" })
	switch {
	case isUsual && p.IsKustomization(DefaultKustomization):
		return []string{DefaultKustomization}
	case isUsual:
		return nil
	}
	return dirs
}

// ReadApplied reads what some files or kustomizations leave in a cluster when they are applied in order: the last form of each object.
func (p *Project) ReadApplied(ctx context.Context, names []string) ([]manifest.Object, error) {
	var all []manifest.Object
	for _, name := range names {
		objects, err := p.ReadObjects(ctx, []string{name})
		if err != nil {
			return nil, err
		}
		all = slices.DeleteFunc(all, func(earlier manifest.Object) bool {
			return slices.ContainsFunc(objects, func(o manifest.Object) bool {
				return o.GetKind() == earlier.GetKind() && o.GetNamespace() == earlier.GetNamespace() && o.GetName() == earlier.GetName()
			})
		})
		all = append(all, objects...)
	}
	return all, nil
}
