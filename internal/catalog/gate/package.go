package gate

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/bundle/validate"
	"github.com/slipway-dev/slipway/internal/catalog/community"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// packageCheck is the work on one package.
type packageCheck struct {
	dir string
	// changed is nil if all of it is checked.
	changed *changes
	report  *report.Report

	*community.Package
	graphs []community.Graph
	// heads has the newest version of each channel, by name.
	heads map[string]bool
	// edges are those that are checked. broken has the versions and the edges whose files show an error, or that no sandbox can install.
	edges       []edge
	broken      map[*community.Version]bool
	brokenEdges map[edge]bool
}

// edge is an upgrade between two bundles that the directory has.
type edge struct{ from, to *community.Version }

func newPackageCheck(dir string, changed *changes) *packageCheck {
	c := &packageCheck{
		dir: dir, changed: changed, report: report.New(),
		heads: map[string]bool{}, broken: map[*community.Version]bool{}, brokenEdges: map[edge]bool{},
	}
	absolute, _ := filepath.Abs(dir) // it has been read
	c.report.Package, c.report.Static, c.report.Checked = filepath.Base(absolute), true, &report.Checked{}
	return c
}

// add records findings that are about one version, or with nil about the package.
func (c *packageCheck) add(v *community.Version, findings ...finding.Finding) {
	for _, f := range findings {
		if f.Severity == finding.Info || f.Severity == finding.Warning && v != nil && !c.isCurrent(v) {
			continue
		}
		if f.Stage == "" {
			f.Stage = report.StageProject
		}
		if v != nil {
			f.Bundle = filepath.Base(v.Dir)
		}
		c.report.Findings = append(c.report.Findings, f)
	}
}

// isCurrent reports whether a version gets warnings. For one that has been superseded, advice comes too late.
func (c *packageCheck) isCurrent(v *community.Version) bool {
	return c.changed != nil || c.heads[v.Name]
}

// refusal records an error that is about the user's files, and returns any other.
func (c *packageCheck) refusal(v *community.Version, err error) error {
	if findings := finding.From(err); findings != nil {
		c.add(v, findings...)
		return nil
	}
	return err
}

func (c *packageCheck) checkFiles(ctx context.Context) (err error) {
	if c.Package, err = community.Open(c.dir); err != nil {
		if err = c.refusal(nil, err); err != nil || c.Package == nil {
			return err
		}
	} else {
		c.WithPending = true
		for _, v := range c.Versions {
			v.IsSubmitted = c.changed != nil && c.changed.isNew(v.Dir)
		}
		if c.graphs, err = c.Graphs(); c.refusal(nil, err) != nil {
			return err
		}
	}
	for _, g := range c.graphs {
		for _, channel := range g.Channels {
			c.heads[g.Graph(channel).Head] = true
		}
	}
	earlier, err := c.earlierGraphs(ctx)
	if err != nil {
		return err
	}
	c.checkNames()
	c.checkGraphs(earlier)
	c.chooseEdges(earlier)
	return c.checkBundles(ctx)
}

// isDue reports whether a bundle is to be checked.
func (c *packageCheck) isDue(v *community.Version) bool {
	return c.changed == nil || c.changed.touches(v.Dir)
}

// chooseEdges takes those that lead into a bundle which is due, and those that are new.
func (c *packageCheck) chooseEdges(earlier []community.Graph) {
	isOld := map[edge]bool{}
	for _, e := range c.edgesOf(earlier) {
		isOld[e] = true
	}
	c.edges = slices.DeleteFunc(c.edgesOf(c.graphs), func(e edge) bool { return isOld[e] && !c.isDue(e.to) })
}

func (c *packageCheck) edgesOf(graphs []community.Graph) (all []edge) {
	byName, isKnown := map[string]*community.Version{}, map[edge]bool{}
	for _, v := range slices.Backward(c.Versions) {
		byName[v.Name] = v
	}
	for _, g := range graphs {
		for _, named := range g.Edges() {
			if e := (edge{byName[named.From], byName[named.To]}); e.from != nil && e.to != nil && !isKnown[e] {
				all, isKnown[e] = append(all, e), true
			}
		}
	}
	return all
}

// checkBundles reads each bundle once, the newest first. It keeps one only until the other end of each of its edges has been read.
func (c *packageCheck) checkBundles(ctx context.Context) error {
	touching := map[*community.Version][]edge{}
	for _, e := range c.edges {
		touching[e.from], touching[e.to] = append(touching[e.from], e), append(touching[e.to], e)
	}
	var series bundle.Series
	read := map[*community.Version]*static.Release{}
	upgrades, hasUpgrade := map[*community.Version][]finding.Finding{}, map[*community.Version]bool{}
	for _, v := range slices.Backward(c.Versions) {
		if !c.isDue(v) && touching[v] == nil {
			continue
		}
		var err error
		if read[v], err = c.checkBundle(&series, v); err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
		for _, e := range slices.Clone(touching[v]) {
			from, hasFrom := read[e.from]
			to, hasTo := read[e.to]
			if !hasFrom || !hasTo {
				continue
			}
			if from != nil && to != nil {
				c.report.Checked.Edges++
				// A skipRange may bring a hundred edges. Warnings come from the nearest.
				to.OnlyErrors = !c.isCurrent(e.to) || hasUpgrade[e.to]
				hasUpgrade[e.to] = true
				found := slices.Concat(to.After(from), to.OldImages(from))
				c.brokenEdges[e] = finding.Errors(found) != nil
				upgrades[e.to] = mergeAlike(upgrades[e.to], found, from.Name)
			}
			for _, end := range []*community.Version{e.from, e.to} {
				if touching[end] = slices.DeleteFunc(touching[end], func(other edge) bool { return other == e }); len(touching[end]) == 0 {
					delete(read, end)
				}
			}
		}
		if len(touching[v]) == 0 {
			delete(read, v)
		}
	}
	for _, v := range c.Versions {
		c.add(v, upgrades[v]...)
	}
	return nil
}

// mergeAlike adds the findings of one more edge into a bundle. A skipRange may bring a hundred that break in the same way, and the first stands for them.
func mergeAlike(known, found []finding.Finding, from string) []finding.Finding {
	earlier := len(known)
	for _, f := range found {
		i := slices.IndexFunc(known[:earlier], func(o finding.Finding) bool {
			return o.Rule == f.Rule && o.Severity == f.Severity && o.Object == f.Object && o.Position.File == f.Position.File
		})
		switch {
		case i < 0:
			known = append(known, f)
		case f.Severity == finding.Error && strings.Count(known[i].Evidence, "\n") < shownEdges:
			known[i] = known[i].WithEvidence(known[i].Evidence, "so does the upgrade from "+from)
		}
	}
	return known
}

// shownEdges bounds the lines of evidence that name further edges.
const shownEdges = 6

// checkBundle validates a bundle if it is due. It returns nil if that cannot be read.
func (c *packageCheck) checkBundle(series *bundle.Series, v *community.Version) (*static.Release, error) {
	source, err := bundle.Read(v.Dir)
	if err != nil {
		c.broken[v] = true
		return nil, c.refusal(v, err)
	}
	b, found := series.Parse(source)
	if c.isDue(v) {
		if b != nil {
			found = validate.Read(b, source, found, validate.Options{Strict: true, OnlyErrors: !c.isCurrent(v)})
		}
		c.report.Checked.Bundles++
		c.add(v, found...)
	}
	if c.broken[v] = finding.Errors(found) != nil; b == nil {
		return nil, nil
	}
	r := static.Of(b, b.CSV.Name)
	c.broken[v] = c.broken[v] || r.NeedsOldKubernetes() != ""
	return r, nil
}
