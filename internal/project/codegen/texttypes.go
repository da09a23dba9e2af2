package codegen

import (
	"go/types"

	"golang.org/x/tools/go/packages"
	"sigs.k8s.io/controller-tools/pkg/genall"
)

// keepTextTypesText works around a fault of controller-tools v0.23. It takes a field of any named slice or map
// for an array or an object, and then fails on one that JSON writes as a string, such as net.IP.
// Each use of such a type is made to look like a struct, for which only the type's own schema counts, as it did before.
func keepTextTypesText(generation genall.GenerationContext) {
	for _, root := range generation.Roots {
		generation.Checker.Check(root) // as the generator is about to
	}
	packages.Visit(unwrap(generation.Roots), nil, func(pkg *packages.Package) {
		if pkg.TypesInfo == nil {
			return
		}
		for expression, use := range pkg.TypesInfo.Types {
			named, isNamed := use.Type.(*types.Named)
			if !isNamed || !use.IsType() || !isCollectionWrittenAsText(named) {
				continue
			}
			name := types.NewTypeName(named.Obj().Pos(), named.Obj().Pkg(), named.Obj().Name(), nil)
			use.Type = types.NewNamed(name, types.NewStruct(nil, nil), nil)
			pkg.TypesInfo.Types[expression] = use
		}
	})
}

func isCollectionWrittenAsText(named *types.Named) bool {
	has := func(method string) bool {
		return types.NewMethodSet(types.NewPointer(named)).Lookup(nil, method) != nil
	}
	switch underlying := named.Underlying().(type) {
	case *types.Slice:
		if types.Identical(underlying.Elem(), types.Typ[types.Byte]) {
			return true
		}
	case *types.Map:
	default:
		return false
	}
	return has("MarshalText") && !has("MarshalJSON")
}
