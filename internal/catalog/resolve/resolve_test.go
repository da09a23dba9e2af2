package resolve_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/resolve"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

// release is version n.0.0 of a package, named like a2.
type release struct {
	name  string
	extra []catalog.Property
}

func rel(name string, extra ...catalog.Property) release { return release{name, extra} }

func (r release) installed() resolve.Installed {
	version := r.name[1:] + ".0.0"
	return resolve.Installed{Name: r.name, Version: semver.MustParse(version), Properties: append(slices.Clone(r.extra),
		catalog.NewProperty(catalog.PackageProperty, catalog.PackageVersion{PackageName: r.name[:1], Version: version}))}
}

// catalogOf has one channel for each package, in which a release replaces the one listed before it.
func catalogOf(releases ...release) (c catalog.Catalog) {
	last := map[string]string{}
	for _, r := range releases {
		pkg := r.name[:1]
		c, last[pkg] = c.WithBundle(catalog.Bundle{Package: pkg, Name: r.name, Properties: r.installed().Properties}, "stable", last[pkg]), r.name
	}
	return c
}

func source(name string, releases ...release) resolve.Source {
	return resolve.Source{Key: resolve.Key{Namespace: "ns", Name: name}, Content: resolve.NewIndex(catalogOf(releases...))}
}

func sub(pkg, installed string) resolve.Subscription {
	return resolve.Subscription{Name: pkg, Package: pkg, Source: resolve.Key{Namespace: "ns", Name: "main"}, InstalledCSV: installed}
}

func provides(kind string) catalog.Property {
	return catalog.NewProperty(catalog.GVKProperty, catalog.GVK{Group: "g", Version: "v1", Kind: kind})
}

func needsAPI(kind string) catalog.Property {
	return catalog.Property{Type: catalog.RequiredGVKProperty, Value: provides(kind).Value}
}

func needs(pkg, versions string) catalog.Property {
	return catalog.NewProperty(catalog.RequiredPackageProperty, catalog.RequiredPackage{PackageName: pkg, VersionRange: versions})
}

func raw(kind, value string) catalog.Property {
	return catalog.Property{Type: kind, Value: json.RawMessage(value)}
}

func TestResolve(t *testing.T) {
	sources := func(all ...resolve.Source) []resolve.Source { return all }
	main := func(releases ...release) []resolve.Source { return sources(source("main", releases...)) }
	with := func(s resolve.Source, namespace string, priority int) resolve.Source {
		s.Namespace, s.Priority = namespace, priority
		return s
	}
	wantsX, hasX := rel("a1", needsAPI("X")), rel("b1", provides("X"))
	const isB, isX = `{"package": {"packageName": "b", "versionRange": ">0.0.0"}}`, `{"gvk": {"group": "g", "version": "v1", "kind": "X"}}`
	for name, c := range map[string]struct {
		sources   []resolve.Source
		installed []release
		change    func(*resolve.Subscription)
		want      string
	}{
		"the head":                 {sources: main(rel("a1"), rel("a2")), want: "main/a2"},
		"startingCSV":              {sources: main(rel("a1"), rel("a2")), change: func(s *resolve.Subscription) { s.StartingCSV = "a1" }, want: "main/a1"},
		"one hop":                  {sources: main(rel("a1"), rel("a2"), rel("a3")), installed: []release{rel("a1")}, want: "main/a2"},
		"below an impossible head": {sources: main(rel("a1"), rel("a2", needsAPI("X"))), want: "main/a1"},
		"an impossible upgrade":    {sources: main(rel("a1"), rel("a2", needsAPI("X"))), installed: []release{rel("a1")}},
		"a withdrawn head":         {sources: main(rel("a1"), rel("a2", raw("olm.deprecated", "{}"))), want: "main/a1"},
		"a range":                  {sources: main(rel("a1", needs("b", "<3.0.0")), rel("b1"), rel("b2"), rel("b3")), want: "main/a1 main/b2"},
		"a label":                  {sources: main(rel("a1", raw("olm.label.required", `{"label": "l"}`)), rel("b1"), rel("c1", raw("olm.label", `{"label": "l"}`))), want: "main/a1 main/c1"},
		"what is installed":        {sources: main(wantsX, hasX), installed: []release{rel("c1", provides("X"))}, want: "main/a1"},
		"its own catalog":          {sources: append(main(wantsX, hasX), with(source("high", hasX), "ns", 9)), want: "main/a1 main/b1"},
		"priority":                 {sources: append(main(wantsX), source("low", hasX), with(source("top", hasX), "olm", 9)), want: "main/a1 top/b1"},
		"local before global":      {sources: append(main(wantsX), with(source("global", hasX), "olm", 0), source("local", hasX)), want: "main/a1 local/b1"},
		"all of":                   {sources: main(rel("a1", raw("olm.constraint", `{"all": {"constraints": [`+isB+`,`+isX+`]}}`)), hasX, rel("b2")), want: "main/a1 main/b1"},
		"none of":                  {sources: main(rel("a1", raw("olm.constraint", `{"all": {"constraints": [`+isX+`, {"not": {"constraints": [`+isB+`]}}]}}`)), hasX, rel("c1", provides("X"))), want: "main/a1 main/c1"},
		"any of":                   {sources: main(rel("a1", raw("olm.constraint", `{"any": {"constraints": [`+isB+`,`+isX+`]}}`)), rel("c1", provides("X"))), want: "main/a1 main/c1"},
		"CEL":                      {sources: main(rel("a1", raw("olm.constraint", `{"cel": {"rule": "properties.exists(p, p.type == 'certified')"}}`)), rel("b1"), rel("c1", raw("certified", "true"))), want: "main/a1 main/c1"},

		"no catalog":    {want: "unsatisfiable: no operators found from catalog main in namespace ns referenced by subscription a"},
		"no package":    {sources: main(rel("b1")), want: "unsatisfiable: no operators found in package a in the catalog referenced by subscription a"},
		"no channel":    {sources: main(rel("a1")), change: func(s *resolve.Subscription) { s.Channel = "fast" }, want: "unsatisfiable: no operators found in channel fast of package a in the catalog referenced by subscription a"},
		"no provider":   {sources: main(wantsX), want: "unsatisfiable: subscription a requires main/ns/stable/a1; bundle a1 requires an operator providing an API with group: g, version: v1, kind: X"},
		"an orphan":     {sources: main(rel("a1", provides("X"))), installed: []release{rel("a1", provides("X"))}, change: func(s *resolve.Subscription) { s.InstalledCSV = "" }, want: "unsatisfiable: clusterserviceversion a1 exists and is not referenced by a subscription; subscription a requires main/ns/stable/a1; @existing/ns//a1 and main/ns/stable/a1 originate from package a"},
		"an empty rule": {sources: main(rel("a1", raw("olm.constraint", "{}"))), want: "bundle a1: property olm.constraint: the constraint is empty"},
	} {
		ns := resolve.Namespace{Name: "ns", Sources: c.sources, Subscriptions: []resolve.Subscription{sub("a", "")}}
		for _, r := range c.installed {
			if ns.Installed = append(ns.Installed, r.installed()); r.name[0] == 'a' {
				ns.Subscriptions[0].InstalledCSV = r.name
			}
		}
		if c.change != nil {
			c.change(&ns.Subscriptions[0])
		}
		choices, err := resolve.Resolve(ns)
		var got []string
		for _, choice := range choices {
			got = append(got, choice.Source.Name+"/"+choice.Name)
		}
		if clash, ok := errors.AsType[resolve.Unsatisfiable](err); ok {
			got = append(got, "unsatisfiable:", strings.Join(clash, "; "))
		} else if err != nil {
			got = append(got, fmt.Sprint(err))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, strings.Join(got, " "), c.want)
		}
	}
}
