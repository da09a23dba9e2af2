package codegen

import (
	"fmt"
	"go/version"
	"path/filepath"
	"runtime"

	"golang.org/x/mod/modfile"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

const rebuildFix = "build slipway again with the project's Go"

// newerGo warns of a project whose Go is newer than the parser and type checker in this program.
func newerGo(p *project.Project) []finding.Finding {
	path := filepath.Join(p.ModuleDir, "go.mod")
	text, _ := manifest.ReadText(path) // the go command reports what is wrong with it
	mod, err := modfile.ParseLax(path, text, nil)
	own := version.Lang(runtime.Version())
	if err != nil || mod.Go == nil || own == "" || version.Compare(version.Lang("go"+mod.Go.Version), own) <= 0 {
		return nil
	}
	return []finding.Finding{finding.New(finding.Warning, finding.Generate, "the project needs Go %s, but this slipway was built with %s and may misread newer syntax", mod.Go.Version, runtime.Version()).
		At(finding.Position{File: path, Line: mod.Go.Syntax.Start.Line}).WithFix(rebuildFix)}
}

// toolPanic explains a panic of controller-tools, whose usual cause is Go that is newer than itself.
func toolPanic(problem any) error {
	err := fmt.Errorf("controller-tools %s, built with %s, failed: %v", Version, runtime.Version(), problem)
	return finding.WithFix(err, "if the project uses a newer Go, %s", rebuildFix)
}
