// Package permission compares what an operator may do with what it does, in the terms of RBAC markers.
package permission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// Need is one thing that an account does, or may do.
type Need struct {
	Account string
	// Resource may end in a subresource. For a path that is no resource's, it is that path.
	Group, Resource, Verb string
	Namespace, Name       string
}

// IsURL reports whether it is about a path, and no resource.
func (n Need) IsURL() bool { return strings.HasPrefix(n.Resource, "/") }

func (n Need) rule() rbacv1.PolicyRule {
	if n.IsURL() {
		return rbacv1.PolicyRule{NonResourceURLs: []string{n.Resource}, Verbs: []string{n.Verb}}
	}
	rule := rbacv1.PolicyRule{APIGroups: []string{n.Group}, Resources: []string{n.Resource}, Verbs: []string{n.Verb}}
	if n.Name != "" {
		rule.ResourceNames = []string{n.Name}
	}
	return rule
}

// Allows reports whether some rules cover a need, wherever they are bound.
func Allows(rules []rbacv1.PolicyRule, n Need) bool {
	covered, _ := validation.Covers(rules, []rbacv1.PolicyRule{n.rule()})
	return covered
}

// Expand returns each single thing that some rules give an account. Wildcards stay as they are.
func Expand(account string, rules []rbacv1.PolicyRule) (all []Need) {
	for _, rule := range rules {
		for _, single := range validation.BreakdownRule(rule) {
			first := func(list []string) string { return append(list, "")[0] }
			all = append(all, Need{
				Account: account, Group: first(single.APIGroups), Resource: first(slices.Concat(single.Resources, single.NonResourceURLs)),
				Verb: first(single.Verbs), Name: first(single.ResourceNames),
			})
		}
	}
	return all
}

// Unused returns what is granted and covers nothing that was used. A cache may list or watch, as the server allows, so either uses both.
func Unused(granted, used []Need) []Need {
	return slices.DeleteFunc(slices.Clone(granted), func(g Need) bool {
		return slices.ContainsFunc(used, func(u Need) bool {
			if u.Verb == "watch" && g.Verb == "list" {
				u.Verb = g.Verb
			}
			return u.Account == g.Account && Allows([]rbacv1.PolicyRule{g.rule()}, u)
		})
	})
}

// Marker is the verbs of one account on one resource.
type Marker struct {
	Account  string   `json:"account"`
	Group    string   `json:"group"`
	Resource string   `json:"resource"`
	Verbs    []string `json:"verbs"`
}

func (m Marker) String() string {
	if strings.HasPrefix(m.Resource, "/") {
		return fmt.Sprintf("// +kubebuilder:rbac:urls=%s,verbs=%s", m.Resource, strings.Join(m.Verbs, ";"))
	}
	return fmt.Sprintf("// +kubebuilder:rbac:groups=%s,resources=%s,verbs=%s", cmp.Or(m.Group, `""`), m.Resource, strings.Join(m.Verbs, ";"))
}

// Markers gathers needs by account and resource, sorted. It never returns nil.
func Markers(needs []Need) []Marker {
	verbs := map[Need][]string{}
	for _, n := range needs {
		key := Need{Account: n.Account, Group: n.Group, Resource: n.Resource}
		verbs[key] = append(verbs[key], n.Verb)
	}
	markers := []Marker{}
	for _, key := range slices.SortedFunc(maps.Keys(verbs), func(a, b Need) int {
		return cmp.Or(strings.Compare(a.Account, b.Account), strings.Compare(a.Group, b.Group), strings.Compare(a.Resource, b.Resource))
	}) {
		markers = append(markers, Marker{key.Account, key.Group, key.Resource, slices.Compact(slices.Sorted(slices.Values(verbs[key])))})
	}
	return markers
}
