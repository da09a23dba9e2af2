package base

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
)

// apis is the syntax of a project's API packages. Descriptors need no more, so nothing is compiled.
type apis struct {
	files    *token.FileSet
	packages map[string]*apiPackage // by import path
}

type apiPackage struct {
	name, group, version string
	types                map[string]declared
}

// declared is a type, with the comments between it and the declaration before it.
type declared struct {
	*ast.TypeSpec
	comments
	file *ast.File
	pkg  *apiPackage
}

type comments struct {
	doc     string
	markers []*ast.Comment
}

func parseAPIs(p *project.Project, dir string) (apis, error) {
	a := apis{token.NewFileSet(), map[string]*apiPackage{}}
	root := p.Path(dir)
	return a, filepath.WalkDir(root, func(file string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && file != root && ignoredByGo(d.Name()):
			return filepath.SkipDir
		case d.IsDir() || !mayDeclareAPI(d.Name()):
			return nil
		}
		syntax, err := parser.ParseFile(a.files, file, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return finding.Reject(finding.Compile, finding.Position{File: file}, err.Error(), "correct the Go source")
		}
		if syntax.Name.Name == "main" { // a generator, kept out of the package by a build constraint
			return nil
		}
		importPath := path.Join(p.Module, filepath.ToSlash(strings.TrimPrefix(filepath.Dir(file), p.ModuleDir)))
		if a.packages[importPath] == nil {
			a.packages[importPath] = &apiPackage{name: syntax.Name.Name, version: syntax.Name.Name, types: map[string]declared{}}
		}
		a.packages[importPath].add(syntax)
		return nil
	})
}

// ignoredByGo reports whether the go command passes over a file or directory, such as an editor's lock.
func ignoredByGo(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || name == "testdata"
}

func mayDeclareAPI(name string) bool {
	return strings.HasSuffix(name, ".go") && !ignoredByGo(name) && !strings.HasSuffix(name, "_test.go") && !strings.HasPrefix(name, "zz_generated")
}

func (p *apiPackage) add(file *ast.File) {
	for _, m := range between(file, file.FileStart, file.FileEnd, nil).markers {
		if group, ok := strings.CutPrefix(markerText(m), "+groupName="); ok {
			p.group = strings.Trim(group, `"`)
		} else if version, ok := strings.CutPrefix(markerText(m), "+versionName="); ok {
			p.version = strings.Trim(version, `"`)
		}
	}
	after := file.Name.End()
	for _, decl := range file.Decls {
		if general, ok := decl.(*ast.GenDecl); ok {
			for _, spec := range general.Specs {
				if t, ok := spec.(*ast.TypeSpec); ok {
					p.types[t.Name.Name] = declared{t, between(file, after, t.Pos(), cmp.Or(t.Doc, general.Doc)), file, p}
				}
				after = spec.End()
			}
		}
		after = decl.End()
	}
}

func markerText(c *ast.Comment) string { return strings.TrimSpace(strings.TrimPrefix(c.Text, "//")) }

// between returns the markers in a range of a file, and the prose of doc as controller-gen reads it.
func between(file *ast.File, from, to token.Pos, doc *ast.CommentGroup) (c comments) {
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if from <= comment.Pos() && comment.End() <= to && strings.HasPrefix(markerText(comment), "+") {
				c.markers = append(c.markers, comment)
			}
		}
	}
	var prose []string
	for line := range strings.SplitSeq(doc.Text(), "\n") {
		if strings.HasPrefix(line, "---") {
			break
		}
		if !strings.HasPrefix(strings.TrimSpace(line), "+") && !strings.HasPrefix(line, "TODO") {
			prose = append(prose, line)
		}
	}
	c.doc = strings.TrimSpace(strings.Join(prose, "\n"))
	return c
}

// resolve returns the struct of the API packages that a field's type is or holds.
func (a apis) resolve(in declared, expr ast.Expr) (declared, bool) {
	var found declared
	switch e := expr.(type) {
	case *ast.StarExpr:
		return a.resolve(in, e.X)
	case *ast.ArrayType:
		return a.resolve(in, e.Elt)
	case *ast.MapType:
		return a.resolve(in, e.Value)
	case *ast.Ident:
		found = in.pkg.types[e.Name]
	case *ast.SelectorExpr:
		for _, spec := range in.file.Imports {
			importPath, _ := strconv.Unquote(spec.Path.Value)
			pkg, qualifier := a.packages[importPath], e.X.(*ast.Ident).Name
			if pkg != nil && (spec.Name == nil && pkg.name == qualifier || spec.Name != nil && spec.Name.Name == qualifier) {
				found = pkg.types[e.Sel.Name]
			}
		}
	}
	if found.TypeSpec == nil {
		return found, false
	}
	_, isStruct := found.Type.(*ast.StructType)
	return found, isStruct
}
