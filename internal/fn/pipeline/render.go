package pipeline

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
)

// Render runs the pipelines of a package's Kptfiles: a sub-package's before its parent's, unless the root asks otherwise.
func (r *Run) Render(ctx context.Context, p *krm.Package) (items []krm.Item, err error) {
	root, err := rootKptfile(p.Dir, p.Items)
	if err != nil {
		return nil, err
	}
	var packages []kptPackage
	configs := map[string]bool{}
	for _, item := range p.Items {
		if !isKptfile(item) {
			continue
		}
		r.Reporter.Note(item.Source.CurlyQuotes()...)
		pkg, err := readKptfile(item)
		if err != nil {
			return nil, err
		}
		for _, s := range pkg.steps {
			if err := r.check(s); err != nil {
				return nil, err
			}
			configs[path.Join(pkg.dir, s.configPath)] = true
		}
		packages = append(packages, pkg)
	}
	for _, item := range p.Items {
		if key, _ := declaration(item); key != "" && !configs[item.Path] {
			r.Reporter.Note(finding.New(finding.Warning, finding.Function, "the function that %s declares is in no Kptfile, and did not run", item).
				At(item.At("metadata", "annotations", key)).WithFix("list it in the pipeline, or run `slipway fn run`"))
		}
	}
	slices.SortFunc(packages, childrenFirst)
	if root.Annotation("kpt.dev/bfs-rendering") == "true" {
		slices.SortStableFunc(packages, func(a, b kptPackage) int { return depth(a.dir) - depth(b.dir) })
	}
	items = p.Items
	for _, pkg := range packages {
		if items, err = below(pkg.dir, items, func(own []krm.Item) ([]krm.Item, error) { return r.render(ctx, pkg, own) }); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func childrenFirst(a, b kptPackage) int {
	switch {
	case isBelow(b.dir, a.dir):
		return -1
	case isBelow(a.dir, b.dir):
		return 1
	}
	return slices.Compare(strings.Split(a.dir, "/"), strings.Split(b.dir, "/"))
}

func depth(dir string) int {
	if dir == "." {
		return 0
	}
	return strings.Count(dir, "/") + 1
}

// render runs one pipeline. Its functions see paths that start from its own directory, and may give none that leaves it.
func (r *Run) render(ctx context.Context, pkg kptPackage, items []krm.Item) (_ []krm.Item, err error) {
	for i := range items {
		items[i].Path = strings.TrimPrefix(items[i].Path, pkg.dir+"/")
	}
	for _, s := range pkg.steps {
		// An earlier function may have changed this one's config.
		if i := slices.IndexFunc(items, func(item krm.Item) bool { return item.Path == path.Clean(s.configPath) }); i >= 0 {
			s.Config = items[i].YNode()
		}
		if pkg.dir != "." {
			s.Name = pkg.dir + ": " + s.title()
		}
		if items, err = r.Apply(ctx, s, items); err != nil {
			return nil, err
		}
		for i := range items {
			items[i].Path = strings.TrimPrefix(items[i].Path, "/") // to kpt, that is the package's own directory
		}
		if i := slices.IndexFunc(items, func(item krm.Item) bool { return !filepath.IsLocal(item.Path) }); i >= 0 {
			return nil, finding.Reject(finding.Function, s.Pos, fmt.Sprintf("%s would write %s to %s, which is outside its package", s.title(), items[i], items[i].Path),
				"have it give a path inside the package")
		}
	}
	for i := range items {
		items[i].Path = path.Join(pkg.dir, items[i].Path)
	}
	return items, nil
}
