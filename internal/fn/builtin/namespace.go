package builtin

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
)

const dependsOn = "config.kubernetes.io/depends-on"

// references are the mappings, by kind, whose namespace names that of another object.
var references = map[string]string{
	"RoleBinding": "subjects", "ClusterRoleBinding": "subjects", "APIService": "spec/service",
	"CustomResourceDefinition": "spec/conversion/webhook/clientConfig/service",
}

// mover changes namespaces to one, and counts those that it has changed.
type mover struct {
	// only, if set, is the one namespace to change.
	to, only string
	from     map[string]bool
	count    int
}

func (m *mover) moves(current, origin string) bool {
	if current = cmp.Or(current, "default"); current == m.to || m.only != "" && m.only != current && m.only != origin {
		return false
	}
	m.from[current] = true
	m.count++
	return true
}

func (m *mover) set(mapping *yaml.Node, key, origin string) {
	if current := krm.Text(krm.Field(mapping, key)); m.moves(current, origin) || current == "" && m.to == "default" {
		krm.Set(mapping, key, m.to)
	}
}

func (m *mover) result(what, nothing string) krm.Result {
	if m.count == 0 {
		return krm.Info("%s", nothing)
	}
	return krm.Info("%snamespace %v updated to %q, %d value(s) changed", what, slices.Sorted(maps.Keys(m.from)), m.to, m.count)
}

func setNamespace(list *krm.List) error {
	want, err := settings(list.Config, []string{"SetNamespace"})
	if err != nil {
		return err
	}
	if krm.Text(krm.Field(list.Config, "metadata", "name")) == "kptfile.kpt.dev" { // a package's context
		want["namespace"] = cmp.Or(want["namespace"], want["name"])
	}
	if want["namespace"] == "" {
		return errors.New("its config has no namespace")
	}
	fields := mover{to: want["namespace"], only: want["namespaceMatcher"], from: map[string]bool{}}
	links := mover{to: fields.to, only: fields.only, from: map[string]bool{}}

	items, present := slices.DeleteFunc(slices.Clone(list.Items), krm.Item.IsLocal), map[string]bool{}
	for _, item := range items {
		// kpt records group|kind|namespace|name as they were in the package that this one came from.
		origin := append(strings.Split(item.Annotation("internal.kpt.dev/upstream-identifier"), "|"), "", "", "")
		if item.GetKind() == "Namespace" && item.Group() == "" {
			fields.set(krm.Ensure(item.YNode(), "metadata"), "name", origin[3])
		} else if isNamespaced(item) {
			present[strings.Join([]string{item.Group(), "namespaces", cmp.Or(item.GetNamespace(), "default"), item.GetKind(), item.GetName()}, "/")] = true
			fields.set(krm.Ensure(item.YNode(), "metadata"), "namespace", origin[2])
		}
		if path, ok := references[item.GetKind()]; ok {
			for _, reference := range at(item.YNode(), path) {
				if krm.Field(reference, "namespace") != nil {
					fields.set(reference, "namespace", "")
				}
			}
		}
	}
	for _, item := range items {
		targets := strings.Split(item.Annotation(dependsOn), ",")
		for i, target := range targets {
			if steps := strings.Split(target, "/"); present[strings.TrimSpace(target)] && links.moves(steps[2], "") {
				steps[2] = links.to
				targets[i] = strings.Join(steps, "/")
				krm.Set(krm.Field(item.YNode(), "metadata", "annotations"), dependsOn, strings.Join(targets, ","))
			}
		}
	}
	list.Results = append(list.Results,
		fields.result("", `all matching namespaces are already "`+fields.to+`". no value changed`),
		links.result("`depends-on` annotation ", "all `depends-on` annotations are up-to-date. no `namespace` changed"))
	return nil
}

// isNamespaced takes an object of an unknown kind for namespaced if it has a namespace.
func isNamespaced(item krm.Item) bool {
	if namespaced, known := openapi.IsNamespaceScoped(yaml.TypeMeta{APIVersion: item.GetApiVersion(), Kind: item.GetKind()}); known {
		return namespaced
	}
	return item.GetNamespace() != ""
}
