// Package resolve chooses the bundles that OLM installs in a namespace. It is a pure function of
// the namespace's catalogs, operators and Subscriptions, which are solved together.
package resolve

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/catalog"
)

// Key names a CatalogSource.
type Key struct{ Namespace, Name string }

// Source is a catalog that the namespace can see.
type Source struct {
	Key
	Priority int
	Content  *Index
}

// Installed is a CSV of the namespace. One that no Subscription names must stay.
type Installed struct {
	Name       string
	Version    semver.Version
	Properties []catalog.Property
}

// Subscription asks for a package.
type Subscription struct {
	Name    string
	Source  Key
	Package string
	// Channel is empty for any, the default first.
	Channel string
	// StartingCSV counts only while nothing is installed.
	StartingCSV, InstalledCSV string
}

// Namespace is all that a resolution depends on.
type Namespace struct {
	Name          string
	Sources       []Source
	Installed     []Installed
	Subscriptions []Subscription
}

// Choice is a bundle to install.
type Choice struct {
	catalog.Bundle
	Source  Key
	Channel string
	// Replaces is the CSV that it upgrades, or else what its channel says.
	Replaces string
}

// Unsatisfiable is a set of demands that cannot all be met, and could without any one of them.
type Unsatisfiable []string

func (u Unsatisfiable) Error() string { return "constraints not satisfiable: " + strings.Join(u, ", ") }

// Resolve returns the bundles to install next: at most one hop for each Subscription, and their
// dependencies. An error that is not Unsatisfiable means that a catalog is malformed.
func Resolve(ns Namespace) (choices []Choice, err error) {
	p := &problem{Namespace: ns, byID: map[string]*candidate{}}
	for _, csv := range ns.Installed {
		c := p.add(&candidate{id: "@existing/" + ns.Name + "//" + csv.Name, installed: true, operator: describe(csv.Name, csv.Version, csv.Properties)})
		if !slices.ContainsFunc(ns.Subscriptions, func(s Subscription) bool { return s.InstalledCSV == csv.Name }) {
			p.demand(nil, []*candidate{c}, "clusterserviceversion %s exists and is not referenced by a subscription", csv.Name)
		}
	}
	for _, s := range slices.SortedFunc(slices.Values(ns.Subscriptions), func(a, b Subscription) int { return strings.Compare(a.Name, b.Name) }) {
		if err := p.subscribe(s); err != nil {
			return nil, err
		}
	}
	for i := 0; i < len(p.candidates); i++ { //nolint:intrange // the list grows
		if err := p.require(p.candidates[i]); err != nil {
			return nil, err
		}
	}
	p.addInvariants()
	chosen, err := p.solve()
	for _, c := range chosen {
		if !c.installed {
			choices = append(choices, c.Choice)
		}
	}
	return choices, err
}

// candidate is an installed CSV, or a bundle in one channel of one catalog.
type candidate struct {
	*operator
	Choice
	id        string
	installed bool
}

// rule is one constraint. A demand needs one of its candidates, the first preferred, whenever its
// subject is chosen, and always if it has none. A limit allows at most so many of them.
type rule struct {
	text       string
	candidates []*candidate
	subject    *candidate
	isLimit    bool
	most       int
}

type problem struct {
	Namespace
	candidates []*candidate
	byID       map[string]*candidate
	rules      []rule
}

func (p *problem) add(c *candidate) *candidate {
	if p.byID[c.id] == nil {
		p.byID[c.id], p.candidates = c, append(p.candidates, c)
	}
	return p.byID[c.id]
}

func (p *problem) offer(source Source, ch *channel, e catalog.Entry) *candidate {
	b := ch.bundles[e.Name]
	return p.add(&candidate{
		id: strings.Join([]string{source.Name, source.Namespace, ch.Name, e.Name}, "/"), operator: b.operator,
		Choice: Choice{Bundle: b.Bundle, Source: source.Key, Channel: ch.Name, Replaces: e.Replaces},
	})
}

func (p *problem) demand(subject *candidate, options []*candidate, format string, args ...any) {
	p.rules = append(p.rules, rule{text: fmt.Sprintf(format, args...), subject: subject, candidates: options})
}

func (p *problem) limit(most int, among []*candidate, format string, args ...any) {
	if len(among) > most {
		p.rules = append(p.rules, rule{text: fmt.Sprintf(format, args...), candidates: among, isLimit: true, most: most})
	}
}

// subscribe demands the best entry that a Subscription can move to, or else what it has.
func (p *problem) subscribe(s Subscription) error {
	var source Source
	if i := slices.IndexFunc(p.Sources, func(o Source) bool { return o.Key == s.Source }); i >= 0 {
		source = p.Sources[i]
	}
	current := p.byID["@existing/"+p.Name+"//"+s.InstalledCSV]
	if current != nil {
		s.StartingCSV = ""
	}
	channels, missing := source.Content.subscribed(s)
	if missing != "" {
		p.demand(nil, nil, "no operators found %s referenced by subscription %s", missing, s.Name)
		return nil
	}
	var options []*candidate
	for _, ch := range channels {
		order, err := ch.order()
		if s.StartingCSV != "" { // it need not be on the way to the head
			order, err = slices.DeleteFunc(slices.Clone(ch.Entries), func(e catalog.Entry) bool { return e.Name != s.StartingCSV }), nil
		}
		if err != nil {
			return err
		}
		for _, e := range order {
			if current != nil && !e.Upgrades(current.name, current.version) {
				continue
			}
			c := p.offer(source, ch, e)
			if options = append(options, c); current != nil {
				c.Replaces = current.name
				p.limit(1, []*candidate{c, current}, "%s conflicts with %s", c.id, current.id)
			}
		}
	}
	if current != nil {
		options = append(options, current)
	}
	p.demand(nil, options, "subscription %s requires %s", s.Name, list(options, "or"))
	return nil
}

// require demands a provider for each of a candidate's dependencies: an installed one for
// choice, then by catalog, channel and place in the channel.
func (p *problem) require(c *candidate) error {
	needs, err := c.needs()
	if err != nil {
		return fmt.Errorf("bundle %s: %w", c.name, err)
	}
	for _, need := range needs {
		options := slices.DeleteFunc(slices.Clone(p.candidates[:len(p.Installed)]), func(o *candidate) bool { return !need.metBy(o.operator) })
		for _, source := range p.preferred(c.Source) {
			for _, ch := range source.Content.channels {
				if !slices.ContainsFunc(ch.Entries, func(e catalog.Entry) bool { return need.metBy(ch.bundles[e.Name].operator) }) {
					continue
				}
				order, err := ch.order()
				if err != nil {
					return err
				}
				for _, e := range order {
					if need.metBy(ch.bundles[e.Name].operator) {
						options = append(options, p.offer(source, ch, e))
					}
				}
			}
		}
		p.demand(c, options, "bundle %s requires an operator %s", c.name, need.text)
	}
	return nil
}

// preferred returns the catalogs in the order in which a bundle of one of them looks for providers.
func (p *problem) preferred(own Key) []Source {
	return slices.SortedFunc(slices.Values(p.Sources), func(a, b Source) int {
		return cmp.Or(first(a.Key == own, b.Key == own), cmp.Compare(b.Priority, a.Priority), first(a.Namespace == p.Name, b.Namespace == p.Name), strings.Compare(a.Name, b.Name))
	})
}

// first orders what is true before what is false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// addInvariants allows one bundle of each package, one provider of each API, and nothing withdrawn.
func (p *problem) addInvariants() {
	var claims []string
	claimants := map[string][]*candidate{}
	claim := func(c *candidate, what string) {
		if claimants[what] == nil {
			claims = append(claims, what)
		}
		if !slices.Contains(claimants[what], c) {
			claimants[what] = append(claimants[what], c)
		}
	}
	for _, c := range p.candidates {
		if c.withdrawn {
			p.limit(0, []*candidate{c}, "bundle %s is deprecated", c.id)
		}
		if c.pkg != "" {
			claim(c, "originate from package "+c.pkg)
		}
		for _, api := range c.apis {
			claim(c, fmt.Sprintf("provide %s (%s/%s)", api.Kind, api.Group, api.Version))
		}
	}
	for _, what := range claims {
		p.limit(1, claimants[what], "%s %s", list(claimants[what], "and"), what)
	}
}

func list(candidates []*candidate, conjunction string) string {
	var ids []string
	for _, c := range candidates {
		ids = append(ids, c.id)
	}
	if last := len(ids) - 1; last > 0 {
		return strings.Join(ids[:last], ", ") + " " + conjunction + " " + ids[last]
	}
	return strings.Join(ids, "")
}
