package plan

import (
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Adapt returns objects that a release's manifests or chart have come to, with the release's images and the user's settings.
// A chart renders differently in a cluster, and with other values, so it is the changes to each Deployment that are carried over.
func (r *Release) Adapt(objects []manifest.Object) (adapted []manifest.Object, err error) {
	for _, o := range objects {
		o = o.Copy()
		if i := r.counterpart(o, objects); i >= 0 {
			if o.Object, err = carryOver(r.written[i], r.deployments[i], o.Object); err != nil {
				return nil, err
			}
		}
		if r.writtenImage != "" && r.NoImage == "" && o.GetKind() != bundle.CRDKind {
			renameImage(o.Object, r.writtenImage, r.ManagerImage.String())
		}
		adapted = append(adapted, o)
	}
	return adapted, nil
}

// counterpart returns the index of the Deployment that an object is, or -1. Other values may have given that another name.
func (r *Release) counterpart(o manifest.Object, all []manifest.Object) int {
	var d appsv1.Deployment
	if !isDeployment(o) || o.Decode(&d) != nil {
		return -1
	}
	return slices.IndexFunc(r.written, func(written appsv1.Deployment) bool {
		isRenamed := !slices.ContainsFunc(all, func(other manifest.Object) bool { return isDeployment(other) && other.GetName() == written.Name })
		hasItsContainers := slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
			return slices.ContainsFunc(written.Spec.Template.Spec.Containers, func(other corev1.Container) bool { return other.Name == c.Name })
		})
		return written.Name == d.Name || isRenamed && hasItsContainers
	})
}

// carryOver makes in an object the changes that lead from one Deployment to another.
func carryOver(from, to appsv1.Deployment, object map[string]any) (map[string]any, error) {
	before, _ := json.Marshal(from) // API types always marshal
	after, _ := json.Marshal(to)
	data, err := strategicpatch.CreateTwoWayMergePatch(before, after, appsv1.Deployment{})
	if err != nil {
		return nil, err
	}
	var patch map[string]any
	if err := utiljson.Unmarshal(data, &patch); err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergeMapPatch(object, patch, appsv1.Deployment{})
}

// renameImage has every container in an object that runs one image run another, such as that of a hook.
func renameImage(value any, from, to string) {
	switch value := value.(type) {
	case map[string]any:
		if value["image"] == from && value["name"] != nil {
			value["image"] = to
		}
		for _, inner := range value {
			renameImage(inner, from, to)
		}
	case []any:
		for _, inner := range value {
			renameImage(inner, from, to)
		}
	}
}
