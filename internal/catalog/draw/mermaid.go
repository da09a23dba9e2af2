package draw

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/internal/catalog"
)

var (
	notInID    = lazily(`[^A-Za-z0-9.+-]|--|-\.|\.-`)
	notInLabel = lazily(`[^\pL\pN ._+=!|,:/@-]`)
	notInRange = lazily(`[^\w .+<>=!|*()-]`)
)

// lazily keeps the compiling of Unicode's classes out of every command's start.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// id and label keep any name from being read as Mermaid's syntax, or as HTML.
func id(parts ...string) string {
	return notInID().ReplaceAllStringFunc(strings.Join(parts, "-"), func(s string) string { return fmt.Sprintf("_%x_", s) })
}

func label(text string, unsafe func() *regexp.Regexp) string {
	return `"` + unsafe().ReplaceAllStringFunc(text, func(s string) string { return fmt.Sprintf("#%d;", []rune(s)[0]) }) + `"`
}

type mermaid struct {
	*bufio.Writer
	v0      bool
	links   int
	unused  []string
	styles  []string
	classes map[string][]string
}

// Mermaid draws every edge of each channel, with the nodes and classes that opm gives them, and a class for stranded versions.
func Mermaid(w io.Writer, c catalog.Catalog, o Options) error {
	all, err := views(c, o)
	if err != nil {
		return err
	}
	m := mermaid{Writer: bufio.NewWriterSize(w, 1<<16), v0: o.V0, classes: map[string][]string{}}
	fmt.Fprint(m, "graph LR\n  classDef deprecated fill:#E8960F\n  classDef skipped stroke:#FF0000,stroke-width:4px\n"+
		"  classDef deprecatedskipped fill:#E8960F,stroke:#FF0000,stroke-width:4px\n")
	for i, v := range all {
		if i == 0 || all[i-1].Package != v.Package {
			fmt.Fprintf(m, "  %%%% package %s\n  subgraph %[1]s\n", label(v.Package, notInLabel))
			if v.deprecated(catalog.PackageSchema, "") {
				m.styles = append(m.styles, "style "+id(v.Package)+" fill:#989695\n")
			}
		}
		if m.channel(v); i == len(all)-1 || all[i+1].Package != v.Package {
			fmt.Fprint(m, "  end\n")
		}
	}
	fmt.Fprint(m, strings.Join(m.styles, ""))
	if m.classes["stranded"] != nil {
		fmt.Fprint(m, "classDef stranded fill:#FFB3B3,stroke-dasharray:5\n")
	}
	for _, class := range slices.Sorted(maps.Keys(m.classes)) {
		fmt.Fprintf(m, "class %s %s\n", strings.Join(slices.Sorted(slices.Values(m.classes[class])), ","), class)
	}
	if m.unused != nil {
		fmt.Fprintf(m, "linkStyle %s stroke:#FF0000,stroke-width:3px,stroke-dasharray:5;\n", strings.Join(m.unused, ","))
	}
	return m.Flush()
}

func (m *mermaid) channel(v view) {
	fmt.Fprintf(m, "    %%%% channel %s\n    subgraph %s[%[1]s]\n", label(v.Name, notInLabel), id(v.Package, v.Name))
	if v.deprecated(catalog.ChannelSchema, v.Name) {
		m.styles = append(m.styles, "style "+id(v.Package, v.Name)+" fill:#DCD0FF\n")
	}
	// Open skip ranges give an edge for each pair of versions, so each node's text is made once.
	nodes, shown := map[string]string{}, map[string]bool{}
	node := func(name string) string {
		if nodes[name] == "" {
			nodes[name] = id(v.Package, v.Name, name) + "[" + label(name, notInLabel) + "]"
		}
		return nodes[name]
	}
	for _, e := range v.shown {
		shown[e.Name] = true
	}
	for _, e := range v.shown {
		skipped := m.v0 && v.IsSkipped(e.Name)
		link := func(from, kind string) {
			if v.partial && !shown[from] {
				return
			}
			fmt.Fprintf(m, "      %s-- %s --> %s\n", node(from), kind, node(e.Name))
			if m.links++; skipped {
				m.unused = append(m.unused, strconv.Itoa(m.links-1))
			}
		}
		fmt.Fprintf(m, "      %s\n", node(e.Name))
		for _, class := range []string{when(v.deprecated(catalog.BundleSchema, e.Name), "deprecated") + when(skipped, "skipped"), when(slices.Contains(v.stranded, e.Name), "stranded")} {
			if class != "" {
				m.classes[class] = append(m.classes[class], id(v.Package, v.Name, e.Name))
			}
		}
		for _, name := range e.Skips {
			link(name, "skip")
		}
		if holds, err := catalog.ParseRange(e.SkipRange); err == nil {
			kind := label("skipRange("+e.SkipRange+")", notInRange)
			for _, other := range v.Entries {
				if holds(v.Versions[other.Name]) {
					link(other.Name, kind)
				}
			}
		}
		if e.Replaces != "" {
			link(e.Replaces, "replace")
		}
	}
	fmt.Fprint(m, "    end\n")
}
