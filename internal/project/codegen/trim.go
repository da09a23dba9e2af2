package codegen

import (
	"go/ast"
	"slices"

	"golang.org/x/tools/go/packages"
	"k8s.io/apimachinery/pkg/api/validation"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/yaml"
)

// trimOversized takes the descriptions of imported types out of each CRD that `kubectl apply`
// would refuse: it copies the whole object into an annotation, and those have a limit.
func trimOversized(files map[string][]byte, roots []*loader.Package, again func() (map[string][]byte, error)) error {
	var oversized []string
	for path, content := range files {
		if len(content) < validation.TotalAnnotationSizeLimitB/2 {
			continue
		}
		if asJSON, err := yaml.YAMLToJSON(content); err == nil && len(asJSON) > validation.TotalAnnotationSizeLimitB-4096 { // room for kustomize's additions
			oversized = append(oversized, path)
		}
	}
	if len(oversized) == 0 {
		return nil
	}
	// The markers in these comments have been collected already, and so still count.
	own := unwrap(roots)
	packages.Visit(own, nil, func(pkg *packages.Package) {
		if !slices.Contains(own, pkg) {
			for _, file := range pkg.Syntax {
				ast.Inspect(file, dropDoc)
			}
		}
	})
	trimmed, err := again()
	for _, path := range oversized {
		files[path] = trimmed[path]
	}
	return err
}

func dropDoc(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.Field:
		node.Doc = nil
	case *ast.TypeSpec:
		node.Doc = nil
	case *ast.GenDecl:
		node.Doc = nil
	}
	return true
}
