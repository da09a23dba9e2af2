package project

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

// FindField returns where the Go types of a kind declare a field, such as spec.ports[].name. If the
// path leads into another package's types, it is the last field on the way that the project declares.
func (p *Project) FindField(kind, version, path string) (pos finding.Position) {
	declaration := p.find("type "+kind+" struct", func(file string) bool { return filepath.Base(filepath.Dir(file)) == version })
	if declaration.File == "" {
		return pos
	}
	files, structs := token.NewFileSet(), map[string]*ast.StructType{}
	dir := filepath.Dir(declaration.File)
	names, _ := fs.Glob(os.DirFS(dir), "*.go") // the pattern is valid
	for _, name := range names {
		file, err := parser.ParseFile(files, filepath.Join(dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			continue
		}
		ast.Inspect(file, func(n ast.Node) bool {
			if spec, ok := n.(*ast.TypeSpec); ok {
				structs[spec.Name.Name], _ = spec.Type.(*ast.StructType)
			}
			return true
		})
	}
	for step := range strings.SplitSeq(path, ".") {
		if step, _, _ = strings.Cut(step, "["); step == "*" {
			continue
		}
		field := fieldNamed(structs, kind, step, 0)
		if field == nil {
			break
		}
		at := files.Position(field.Pos())
		pos, kind = finding.Position{File: at.Filename, Line: at.Line}, elementOf(field.Type)
	}
	return pos
}

// maxInline bounds the search through inlined structs, which may embed each other by pointer.
const maxInline = 8

func fieldNamed(structs map[string]*ast.StructType, in, name string, depth int) *ast.Field {
	if structs[in] == nil || depth > maxInline {
		return nil
	}
	for _, field := range structs[in].Fields.List {
		var tag string
		if field.Tag != nil {
			tag, _ = strconv.Unquote(field.Tag.Value)
		}
		switch key, _, _ := strings.Cut(reflect.StructTag(tag).Get("json"), ","); {
		case key == name:
			return field
		case key == "" && len(field.Names) == 0:
			if inner := fieldNamed(structs, elementOf(field.Type), name, depth+1); inner != nil {
				return inner
			}
		}
	}
	return nil
}

// elementOf names the type below any pointers, slices and maps, if it is of the same package.
func elementOf(t ast.Expr) string {
	switch t := t.(type) {
	case *ast.Ident:
		return t.Name
	case *ast.StarExpr:
		return elementOf(t.X)
	case *ast.ArrayType:
		return elementOf(t.Elt)
	case *ast.MapType:
		return elementOf(t.Value)
	}
	return ""
}
