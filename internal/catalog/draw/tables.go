package draw

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/slipway-dev/slipway/internal/catalog"
)

var oneLine = strings.NewReplacer("\t", " ", "\n", " ")

func row(table io.Writer, cells ...string) {
	for i, cell := range cells {
		cells[i] = oneLine.Replace(cell)
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
}

// A Table lists something of one package of a valid catalog, or with no name of all, in opm's columns.
type Table func(c catalog.Catalog, pkg string) (string, error)

func tabulate(c catalog.Catalog, pkg string, header []string, rows func(io.Writer, *catalog.Catalog)) (string, error) {
	parts, err := packages(c, pkg)
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 4, 2, ' ', 0)
	row(table, header...)
	for _, part := range parts {
		rows(table, part)
	}
	_ = table.Flush() // to memory
	return out.String(), err
}

// Packages is the Table of packages.
func Packages(c catalog.Catalog, pkg string) (string, error) {
	return tabulate(c, pkg, []string{"NAME", "DISPLAY NAME", "DEFAULT CHANNEL"}, func(table io.Writer, part *catalog.Catalog) {
		for _, p := range part.Packages {
			ch, _ := part.Channel(p.Name, p.DefaultChannel)
			head, _ := part.Bundle(p.Name, ch.Heads()[0])
			var metadata catalog.Metadata
			if !head.Has(catalog.MetadataProperty) { // opm leaves the column empty for those, and scripts count columns
				metadata, _ = head.Metadata()
			}
			row(table, p.Name, metadata.DisplayName, p.DefaultChannel)
		}
	})
}

// Channels is the Table of channels.
func Channels(c catalog.Catalog, pkg string) (string, error) {
	return tabulate(c, pkg, []string{"PACKAGE", "CHANNEL", "HEAD"}, func(table io.Writer, part *catalog.Catalog) {
		for _, ch := range part.Channels {
			row(table, ch.Package, ch.Name, ch.Heads()[0])
		}
	})
}

// Bundles is the Table of each channel's bundles.
func Bundles(c catalog.Catalog, pkg string) (string, error) {
	return tabulate(c, pkg, []string{"PACKAGE", "CHANNEL", "BUNDLE", "REPLACES", "SKIPS", "SKIP RANGE", "IMAGE"}, func(table io.Writer, part *catalog.Catalog) {
		for _, ch := range part.Channels {
			for _, e := range slices.SortedFunc(slices.Values(ch.Entries), func(a, b catalog.Entry) int { return strings.Compare(a.Name, b.Name) }) {
				b, _ := part.Bundle(ch.Package, e.Name)
				row(table, ch.Package, ch.Name, e.Name, e.Replaces, strings.Join(e.Skips, ","), e.SkipRange, b.Image)
			}
		}
	})
}

// Changes lists differences, a line each.
func Changes(changes []catalog.Change) string {
	var out strings.Builder
	for _, c := range changes {
		mark := map[string]string{"added": "+", "removed": "-", "changed": "~", "stranded": "!"}[c.Action]
		row(&out, fmt.Sprintf("%s %s: %s %s %s: %s", mark, c.Package, c.Action, c.Kind, c.Name, c.Detail))
	}
	return out.String()
}
