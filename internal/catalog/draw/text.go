// Package draw shows a catalog to people: its upgrade graphs, and tables of what it holds.
package draw

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/resolve"
	"github.com/slipway-dev/slipway/internal/finding"
)

// Options choose what to draw.
type Options struct {
	Package string
	// From leaves out other packages than this bundle's, and lower versions.
	From string
	// V0 has Mermaid mark the edges that OLM v0 never follows.
	V0 bool
}

// view is a channel to draw.
type view struct {
	*catalog.Graph
	content *catalog.Catalog
	// shown are the entries to draw, highest first.
	shown    []catalog.Entry
	stranded []string
	partial  bool
}

func views(c catalog.Catalog, o Options) (all []view, err error) {
	var from catalog.Bundle
	if o.From != "" {
		i := slices.IndexFunc(c.Bundles, func(b catalog.Bundle) bool { return b.Name == o.From })
		if i < 0 {
			return nil, finding.Reject(finding.Catalog, finding.Position{}, fmt.Sprintf("unknown minimum edge name: %q", o.From), "name a bundle, as `slipway catalog list bundles` does")
		}
		from = c.Bundles[i]
	}
	parts, err := packages(c, cmp.Or(o.Package, from.Package))
	for _, part := range parts {
		for _, ch := range part.Channels {
			v := view{Graph: part.Graph(ch), content: part, partial: o.From != ""}
			v.shown, v.stranded = slices.DeleteFunc(v.Ascending(), func(e catalog.Entry) bool { return v.partial && v.Versions[e.Name].LT(from.Version()) }), v.Stranded()
			if slices.Reverse(v.shown); len(v.shown) > 0 {
				all = append(all, v)
			}
		}
	}
	return all, err
}

// packages returns the named package or all, in order and with their channels in order.
func packages(c catalog.Catalog, only string) (all []*catalog.Catalog, err error) {
	names, parts := c.ByPackage()
	if only != "" && parts[only] == nil {
		return nil, finding.Reject(finding.Catalog, finding.Position{}, fmt.Sprintf("package %q not found", only), "name one that `slipway catalog list packages` shows")
	}
	for _, name := range names {
		if only == "" || only == name {
			slices.SortFunc(parts[name].Channels, func(a, b catalog.Channel) int { return strings.Compare(a.Name, b.Name) })
			all = append(all, parts[name])
		}
	}
	return all, nil
}

func (v view) deprecated(schema, name string) bool {
	_, is := v.content.Deprecation(v.Package, catalog.Reference{Schema: schema, Name: name})
	return is
}

// Text lists each channel's versions, highest first, with the upgrade that OLM makes from each.
func Text(c catalog.Catalog, o Options) (string, error) {
	all, err := views(c, o)
	var out strings.Builder
	cutOffs := c.CutOffs()
	source := resolve.Source{Key: resolve.Key{Namespace: "this", Name: "catalog"}, Content: resolve.NewIndex(c)}
	for i, v := range all {
		if i > 0 {
			out.WriteString("\n")
		}
		p, _ := v.content.Package(v.Package)
		fmt.Fprintf(&out, "%s, channel %s%s%s\n", v.Package, v.Name, when(p.DefaultChannel == v.Name, " (default)"),
			when(v.deprecated(catalog.ChannelSchema, v.Name) || v.deprecated(catalog.PackageSchema, ""), " (deprecated)"))
		table := tabwriter.NewWriter(&out, 0, 4, 2, ' ', 0)
		for _, e := range v.shown {
			mark, step := v.step(e.Name)
			row(table, "  "+mark+" "+e.Name, step+when(v.deprecated(catalog.BundleSchema, e.Name), ", deprecated")+v.obstacle(source, e.Name))
		}
		_ = table.Flush() // to memory
		for _, cut := range cutOffs {
			if f := cut.Finding(); cut.Channel.Package == v.Package && cut.Channel.Name == v.Name {
				fmt.Fprintf(&out, "  ! %s; %s\n", f.Message, f.Fix)
			}
		}
	}
	return out.String(), err
}

func (v view) step(name string) (mark, text string) {
	next, ok := v.Next(name)
	to, _ := v.Entry(next)
	switch text = "→ " + next; {
	case name == v.Head:
		return "●", "head"
	case !ok:
		return "✗", "stranded: no upgrade leads from here to " + cmp.Or(v.Head, "a head")
	case to.Replaces == name:
		text += " (replaces)"
	case slices.Contains(to.Skips, name):
		text += " (skips)"
	default:
		text += " (skipRange " + to.SkipRange + ")"
	}
	switch {
	case slices.Contains(v.stranded, name):
		return "✗", text + ", stranded there"
	case v.IsSkipped(name):
		return "○", text
	}
	return "●", text
}

// obstacle says why OLM could not install an entry from this catalog alone. Another may supply what it lacks.
func (v view) obstacle(source resolve.Source, name string) string {
	_, err := resolve.Resolve(resolve.Namespace{
		Sources: []resolve.Source{source}, Subscriptions: []resolve.Subscription{{Source: source.Key, Package: v.Package, Channel: v.Name, StartingCSV: name}},
	})
	if clash, _ := errors.AsType[resolve.Unsatisfiable](err); len(clash) > 1 { // the first is the Subscription itself
		return "; not installable from this catalog alone: " + strings.Join(clash[1:], ", ")
	}
	return ""
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
