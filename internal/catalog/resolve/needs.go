package resolve

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/constraints"

	"github.com/slipway-dev/slipway/internal/catalog"
)

// The types of property that only the resolver reads.
const (
	labelProperty = "olm.label"
	// withdrawnProperty keeps a bundle from being chosen, unlike an olm.deprecations entry.
	withdrawnProperty = "olm.deprecated"
)

type label struct {
	Label string `json:"label"`
}

// operator is what a bundle or a CSV offers and needs.
type operator struct {
	name, pkg string
	version   semver.Version
	apis      []catalog.GVK
	labels    []label
	withdrawn bool
	needs     func() ([]need, error)
	// forCEL is the input of a CEL rule.
	forCEL func() map[string]any
}

// need is a dependency. One operator must meet the whole of it, even if it is compound.
type need struct {
	text  string
	metBy func(*operator) bool
}

func describe(name string, version semver.Version, properties []catalog.Property) *operator {
	properties = slices.DeleteFunc(slices.Clone(properties), catalog.Property.IsBulky)
	b := catalog.Bundle{Properties: properties}
	return &operator{
		name: name, pkg: b.Identity().PackageName, version: version, withdrawn: b.Has(withdrawnProperty),
		apis: catalog.Values[catalog.GVK](properties, catalog.GVKProperty), labels: catalog.Values[label](properties, labelProperty),
		needs: sync.OnceValues(func() ([]need, error) { return needsOf(properties) }),
		forCEL: sync.OnceValue(func() map[string]any {
			all := make([]map[string]any, len(properties))
			for i, p := range properties {
				var value any
				_ = json.Unmarshal(p.Value, &value) // it was read as JSON
				all[i] = map[string]any{"type": p.Type, "value": value}
			}
			return map[string]any{"properties": all}
		}),
	}
}

func needsOf(properties []catalog.Property) (needs []need, err error) {
	for _, p := range properties {
		var c constraints.Constraint
		switch p.Type {
		case catalog.RequiredGVKProperty:
			err = json.Unmarshal(p.Value, &c.GVK)
		case catalog.RequiredPackageProperty:
			err = json.Unmarshal(p.Value, &c.Package)
		case catalog.ConstraintProperty:
			c, err = constraints.Parse(p.Value)
		case catalog.RequiredLabelProperty:
			var wanted label
			if err = json.Unmarshal(p.Value, &wanted); err == nil {
				needs = append(needs, need{"with label: " + wanted.Label, func(o *operator) bool { return slices.Contains(o.labels, wanted) }})
				continue
			}
		default:
			continue
		}
		var n need
		if err == nil {
			n, err = compile(c)
		}
		if err != nil {
			return nil, fmt.Errorf("property %s: %w", p.Type, err)
		}
		if c.FailureMessage != "" {
			n.text += " (" + c.FailureMessage + ")"
		}
		needs = append(needs, n)
	}
	return needs, nil
}

var celEnvironment = sync.OnceValue(constraints.NewCelEnvironment)

func compile(c constraints.Constraint) (need, error) {
	switch {
	case c.GVK != nil:
		api := catalog.GVK{Group: c.GVK.Group, Version: c.GVK.Version, Kind: c.GVK.Kind}
		return need{
			fmt.Sprintf("providing an API with group: %s, version: %s, kind: %s", api.Group, api.Version, api.Kind),
			func(o *operator) bool { return slices.Contains(o.apis, api) },
		}, nil
	case c.Package != nil:
		holds, err := catalog.ParseRange(c.Package.VersionRange)
		return need{
			fmt.Sprintf("with package: %s and with version in range: %s", c.Package.PackageName, c.Package.VersionRange),
			func(o *operator) bool { return o.pkg == c.Package.PackageName && holds(o.version) },
		}, err
	case cmp.Or(c.All, c.Any, c.Not) != nil:
		return compound(c)
	case c.Cel != nil:
		program, err := celEnvironment().Validate(c.Cel.Rule)
		return need{fmt.Sprintf("with constraint: %q", c.Cel.Rule), func(o *operator) bool {
			met, err := program.Evaluate(o.forCEL())
			return met && err == nil
		}}, err
	}
	return need{}, errors.New("the constraint is empty")
}

func compound(c constraints.Constraint) (need, error) {
	var parts []need
	var texts []string
	for _, inner := range cmp.Or(c.All, c.Any, c.Not).Constraints {
		part, err := compile(inner)
		if err != nil {
			return need{}, err
		}
		parts, texts = append(parts, part), append(texts, part.text)
	}
	some := func(o *operator, met bool) bool {
		return slices.ContainsFunc(parts, func(n need) bool { return n.metBy(o) == met })
	}
	switch {
	case c.All != nil:
		return need{"(" + strings.Join(texts, " and ") + ")", func(o *operator) bool { return !some(o, false) }}, nil
	case c.Any != nil:
		return need{"(" + strings.Join(texts, " or ") + ")", func(o *operator) bool { return some(o, true) }}, nil
	}
	return need{"not (" + strings.Join(texts, " or ") + ")", func(o *operator) bool { return !some(o, true) }}, nil
}
