package builtin

import (
	"cmp"
	"errors"
	"fmt"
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
	// isLiteral has only count where a field says it, and not where it is the origin or the default.
	isLiteral bool
	from      map[string]bool
	count     int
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
	current := krm.Text(krm.Field(mapping, key))
	if m.isLiteral && current != m.only {
		return
	}
	if m.moves(current, origin) || current == "" && m.to == "default" {
		krm.Set(mapping, key, m.to)
	}
}

func (m *mover) result(what, nothing string) krm.Result {
	if m.count == 0 {
		return krm.Info("%s", nothing)
	}
	return krm.Info("%snamespace %v updated to %q, %d value(s) changed", what, slices.Sorted(maps.Keys(m.from)), m.to, m.count)
}

func moverOf(config *yaml.Node) (mover, error) {
	want, err := settings(config, []string{"SetNamespace"})
	if err != nil {
		return mover{}, err
	}
	if krm.Text(krm.Field(config, "metadata", "name")) == contextName {
		want["namespace"] = cmp.Or(want["namespace"], want["name"])
	}
	if want["namespace"] == "" {
		return mover{}, errors.New("its config has no namespace")
	}
	return mover{to: want["namespace"], only: want["namespaceMatcher"], from: map[string]bool{}}, nil
}

func forCluster(items []krm.Item) []krm.Item {
	return slices.DeleteFunc(slices.Clone(items), krm.Item.IsLocal)
}

// originOf returns an item's namespace and name in the package that this one came from, as kpt has recorded them.
func originOf(item krm.Item) (namespace, name string) {
	parts := append(strings.Split(item.Annotation("internal.kpt.dev/upstream-identifier"), "|"), "", "", "")
	return parts[2], parts[3]
}

func isNamespace(item krm.Item) bool { return item.GetKind() == "Namespace" && item.Group() == "" }

// setNamespace refuses to merge what were several namespaces in the package that this one came from.
func setNamespace(list *krm.List) error {
	m, err := moverOf(list.Config)
	if err != nil {
		return err
	}
	origins := map[string]bool{}
	for _, item := range forCluster(list.Items) {
		if namespace, name := originOf(item); name != "" && isNamespaced(item) {
			origins[namespace] = true
		}
	}
	if len(origins) > 1 && m.only == "" {
		return fmt.Errorf("the objects came from the namespaces %v, which it does not merge: name the one to change as namespaceMatcher", slices.Sorted(maps.Keys(origins)))
	}
	m.move(list)
	return nil
}

// setEveryNamespace is v0.4.0 and v0.4.1. They have no namespaceMatcher, and refuse only to make two objects one.
func setEveryNamespace(list *krm.List) error {
	m, err := moverOf(list.Config)
	if err != nil {
		return err
	}
	m.only = ""
	m.move(list)
	seen := map[identity]bool{}
	for _, item := range forCluster(list.Items) {
		if seen[identityOf(item)] {
			return fmt.Errorf("there would be two of %s: rename one, or leave it out with a selector", item)
		}
		seen[identityOf(item)] = true
	}
	return nil
}

// setOnlyNamespace is v0.3.4. It changes one namespace: that of the Namespace object, the matcher's, or the only one that is named.
func setOnlyNamespace(list *krm.List) error {
	m, err := moverOf(list.Config)
	if err != nil {
		return err
	}
	var objects, named []string
	for _, item := range forCluster(list.Items) {
		if isNamespace(item) {
			objects = append(objects, item.GetName())
		}
		for _, holder := range append(referencesOf(item), krm.Field(item.YNode(), "metadata")) {
			if namespace := krm.Text(krm.Field(holder, "namespace")); namespace != "" && !slices.Contains(named, namespace) {
				named = append(named, namespace)
			}
		}
	}
	switch {
	case m.only != "" && len(objects) > 0:
		return errors.New("namespaceMatcher does not go with a Namespace object: remove one of them")
	case m.only != "":
	case len(objects) > 1:
		return fmt.Errorf("there are the Namespace objects %v, and it changes only one", objects)
	case len(objects) == 1:
		m.only = objects[0]
	case len(named) != 1:
		return fmt.Errorf("the objects must be in one namespace, and are in %v: name the one to change as namespaceMatcher", named)
	default:
		m.only = named[0]
	}
	m.isLiteral = true
	m.move(list)
	return nil
}

func referencesOf(item krm.Item) []*yaml.Node {
	if path, ok := references[item.GetKind()]; ok {
		return at(item.YNode(), path)
	}
	return nil
}

func (m *mover) move(list *krm.List) {
	items, present := forCluster(list.Items), map[string]bool{}
	for _, item := range items {
		namespace, name := originOf(item)
		if isNamespace(item) {
			m.set(krm.Ensure(item.YNode(), "metadata"), "name", name)
		} else if isNamespaced(item) {
			present[strings.Join([]string{item.Group(), "namespaces", cmp.Or(item.GetNamespace(), "default"), item.GetKind(), item.GetName()}, "/")] = true
			m.set(krm.Ensure(item.YNode(), "metadata"), "namespace", namespace)
		}
		for _, reference := range referencesOf(item) {
			if krm.Field(reference, "namespace") != nil {
				m.set(reference, "namespace", "")
			}
		}
	}
	links := mover{to: m.to, only: m.only, from: map[string]bool{}}
	for _, item := range items {
		editDependencies(item, func(steps []string) {
			if present[strings.Join(steps, "/")] && links.moves(steps[2], "") {
				steps[2] = links.to
			}
		})
	}
	list.Results = append(list.Results,
		m.result("", `all matching namespaces are already "`+m.to+`". no value changed`),
		links.result("`depends-on` annotation ", "all `depends-on` annotations are up-to-date. no `namespace` changed"))
}

// editDependencies lets edit change each object that an item depends on: GROUP/namespaces/NAMESPACE/KIND/NAME, or GROUP/KIND/NAME.
func editDependencies(item krm.Item, edit func(steps []string)) {
	written := item.Annotation(dependsOn)
	targets := strings.Split(written, ",")
	for i, target := range targets {
		bare := strings.TrimSpace(target)
		steps := strings.Split(bare, "/")
		edit(steps)
		targets[i] = strings.Replace(target, bare, strings.Join(steps, "/"), 1)
	}
	if edited := strings.Join(targets, ","); edited != written {
		krm.Set(krm.Field(item.YNode(), "metadata", "annotations"), dependsOn, edited)
	}
}

// isNamespaced takes an object of an unknown kind for namespaced if it has a namespace.
func isNamespaced(item krm.Item) bool {
	if namespaced, known := openapi.IsNamespaceScoped(yaml.TypeMeta{APIVersion: item.GetApiVersion(), Kind: item.GetKind()}); known {
		return namespaced
	}
	return item.GetNamespace() != ""
}
