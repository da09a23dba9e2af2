package codegen

import (
	"bytes"
	"fmt"
	"go/parser"
	"go/token"
	"regexp"
	"strings"

	"sigs.k8s.io/controller-tools/pkg/genall"
	"sigs.k8s.io/controller-tools/pkg/markers"
	"sigs.k8s.io/controller-tools/pkg/rbac"

	"github.com/slipway-dev/slipway/internal/finding"
)

// noteMarkers records which RBAC markers the generator is about to see.
func (g *generation) noteMarkers(shared genall.GenerationContext) {
	for _, root := range shared.Roots {
		found, _ := markers.PackageMarkers(shared.Collector, root) // the generator reports this
		for _, rule := range found[rbac.RuleDefinition.Name] {
			g.honoured[fmt.Sprint(rule)] = true
		}
		for _, file := range root.CompiledGoFiles {
			g.scanned[file] = true
		}
	}
}

// nearMarker matches a line of a comment that is meant as an RBAC marker, well formed or not.
var nearMarker = regexp.MustCompile(`(?im)^(?://|/\*)?[ \t*]*\+?[ \t]*kubebuilder: ?rbac: ?(\w+=.*?)[ \t]*(?:\*/)?\r?$`)

// droppedMarkers warns of each RBAC marker that has no effect, which controller-gen does not.
func (g *generation) droppedMarkers() (found []finding.Finding) {
	_ = walkSource(g.project.Dir, func(path string, text []byte) {
		if !bytes.Contains(bytes.ToLower(text), []byte("rbac:")) {
			return
		}
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, path, text, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return
		}
		for _, group := range file.Comments {
			for _, comment := range group.List {
				for _, m := range nearMarker.FindAllStringSubmatch(comment.Text, -1) {
					if f, dropped := g.judgeMarker(path, comment.Text, m[1]); dropped {
						at := positions.Position(comment.Pos())
						found = append(found, f.At(finding.Position{File: path, Line: at.Line, Column: at.Column}))
					}
				}
			}
		}
	})
	return found
}

func (g *generation) judgeMarker(path, comment, arguments string) (f finding.Finding, dropped bool) {
	marker := "+kubebuilder:rbac:" + arguments
	if rule, err := rbac.RuleDefinition.Parse(marker); err == nil && g.honoured[fmt.Sprint(rule)] {
		return f, false
	}
	why, fix := "it touches a declaration, or is inside one", "move it to the top level of the file, with an empty line after it"
	switch body, isLine := strings.CutPrefix(comment, "//"); {
	case !isLine || !strings.HasPrefix(strings.TrimSpace(body), "+kubebuilder:rbac:"):
		why, fix = "it is not written as a marker", "write `// "+marker+"`"
	case !g.scanned[path]:
		why, fix = "its file is not among the generator's paths, or has a build constraint", "move it, or add its package to controller-gen's paths"
	}
	return finding.New(finding.Warning, finding.Marker, "this RBAC marker has no effect: %s", why).WithEvidence(marker).WithFix("%s", fix), true
}
