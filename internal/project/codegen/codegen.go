// Package codegen runs controller-tools' generators on a project's Go source, in memory.
package codegen

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"golang.org/x/tools/go/packages"
	"sigs.k8s.io/controller-tools/pkg/crd"
	"sigs.k8s.io/controller-tools/pkg/genall"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/controller-tools/pkg/rbac"

	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// RoleName is the name of the role that RBAC markers generate, unless they name another.
const RoleName = "manager-role"

// Manifests returns the CRDs and roles that the markers of the given packages describe.
func Manifests(ctx context.Context, module gotool.Module, paths ...string) (objects []manifest.Object, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = toolPanic(problem)
		}
	}()
	var crds genall.Generator = crd.Generator{AllowDangerousTypes: new(true), IgnoreUnexportedFields: new(true), MaxDescLen: new(0)}
	var roles genall.Generator = rbac.Generator{RoleName: RoleName}
	config := &packages.Config{Context: ctx, Dir: module.Dir, Env: module.Env(), BuildFlags: module.Flags()[:1]}
	runtime, err := genall.Generators{&crds, &roles}.ForRootsWithConfig(config, paths...)
	if err != nil {
		return nil, fmt.Errorf("loading the Go packages: %w", err)
	}
	files := memory{}
	generation := runtime.GenerationContext
	generation.OutputRule = files
	keepTextTypesText(generation)
	if err := errors.Join(crds.Generate(&generation), roles.Generate(&generation)); err != nil {
		return nil, err
	}
	for _, root := range runtime.Roots {
		for _, problem := range root.Errors {
			switch {
			case problem.Kind == packages.TypeError: // only part of each package is type-checked
			case problem.Pos == "" || problem.Pos == "-":
				return nil, errors.New(problem.Msg)
			default:
				return nil, problem
			}
		}
	}

	for _, name := range slices.Sorted(maps.Keys(files)) {
		documents, err := manifest.Parse(name, files[name].Bytes())
		if err != nil {
			return nil, err
		}
		generated, err := manifest.Objects(documents)
		if err != nil {
			return nil, err
		}
		objects = append(objects, generated...)
	}
	return objects, nil
}

// memory collects the generators' output by file name.
type memory map[string]*file

type file struct{ bytes.Buffer }

func (*file) Close() error { return nil }

func (m memory) Open(_ *loader.Package, name string) (io.WriteCloser, error) {
	m[name] = &file{}
	return m[name], nil
}
