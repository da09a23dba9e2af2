package mco

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

var ignitionVersion = regexp.MustCompile(`^(2\.2|3\.[0-5])\.0$`)

func (p *pass) hasConfig(name string) bool {
	return slices.ContainsFunc(p.configs, func(c unstructured.Unstructured) bool { return c.GetName() == name })
}

// render is the render loop: it merges the pool's MachineConfigs into one, and makes that its target.
func (p *pass) render(ctx context.Context, pool *pool) error {
	spec, next, err := p.merged(pool)
	if err != nil {
		pool.renderFailure = fmt.Sprintf("Failed to render configuration for pool %s: %v", pool.name(), err)
	}
	if err != nil || pool.object.GetDeletionTimestamp() != nil {
		return nil
	}
	if !p.hasConfig(next.Name) {
		rendered := unstructured.Unstructured{Object: map[string]any{"spec": spec}}
		rendered.SetGroupVersionKind(configKind)
		rendered.SetName(next.Name)
		rendered.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(pool.object, poolKind)})
		if err := p.Create(ctx, &rendered); err != nil {
			return err
		}
		p.configs = append(p.configs, rendered)
	}
	if reflect.DeepEqual(next, pool.Spec.Configuration) {
		return nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&next)
	if err := cmp.Or(err, unstructured.SetNestedMap(pool.object.Object, fields, "spec", "configuration")); err != nil {
		return err
	}
	if err := p.Update(ctx, pool.object); err != nil {
		return err
	}
	pool.Spec.Configuration = next
	return nil
}

// merged takes the configs in the order of their names, so that a later one wins.
func (p *pass) merged(pool *pool) (spec any, c configuration, err error) {
	for _, config := range p.configs {
		if !selects(pool.Spec.MachineConfigSelector, &config) {
			continue
		}
		ignition, _, _ := unstructured.NestedMap(config.Object, "spec", "config")
		if version, _, _ := unstructured.NestedString(ignition, "ignition", "version"); len(ignition) > 0 && !ignitionVersion.MatchString(version) {
			return nil, c, fmt.Errorf("MachineConfig %s has the unknown Ignition version %q", config.GetName(), version)
		}
		spec = merge(spec, config.Object["spec"])
		c.Source = append(c.Source, corev1.ObjectReference{APIVersion: groupVersion.String(), Kind: configKind.Kind, Name: config.GetName()})
	}
	if len(c.Source) == 0 {
		return nil, c, errors.New("no MachineConfigs found matching the selector")
	}
	data, err := json.Marshal(spec)
	c.Name = fmt.Sprintf("rendered-%s-%x", pool.name(), md5.Sum(data))
	return spec, c, err
}

// merge lays one value over another, and leaves out what is empty. Units, drop-ins and users are matched by name, and files by path.
func merge(under, over any) any {
	switch over := over.(type) {
	case map[string]any:
		old, _ := under.(map[string]any)
		all := map[string]any{}
		maps.Copy(all, old)
		for key, value := range over {
			if value = merge(old[key], value); value != nil {
				all[key] = value
			}
		}
		if len(all) > 0 {
			return all
		}
	case []any:
		old, _ := under.([]any)
		all := slices.Clone(old)
		for _, item := range over {
			if i := slices.IndexFunc(all, func(other any) bool { return keyOf(item) != "" && keyOf(item) == keyOf(other) }); i >= 0 {
				all[i] = merge(all[i], item)
			} else if item = merge(nil, item); item != nil {
				all = append(all, item)
			}
		}
		if len(all) > 0 {
			return all
		}
	default:
		if over != nil && over != "" {
			return over
		}
	}
	return under
}

func keyOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	path, _ := fields["path"].(string)
	return name + path
}
