package base

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/manifest/yamledit"
	"github.com/slipway-dev/slipway/internal/project"
)

const managerFile = "config/manager/manager.yaml"

// addWatchNamespace adds the variable with no value, which outside OLM means every namespace.
func addWatchNamespace(p *project.Project, changes map[string][]byte) error {
	file := p.Path(managerFile)
	objects, err := manifest.ReadObjects(file)
	if err != nil && !manifest.IsMissing(err) {
		return err
	}
	for _, o := range manifest.OfKind(objects, "Deployment") {
		var d appsv1.Deployment
		if err := o.Decode(&d); err != nil {
			return err
		}
		var containers []*corev1.Container
		for i := range d.Spec.Template.Spec.Containers {
			containers = append(containers, &d.Spec.Template.Spec.Containers[i])
		}
		manager := project.FindManager(containers, "", "", p.Name)
		if manager == nil {
			continue
		}
		if bundle.WatchesNamespace(manager) {
			return nil
		}
		changes[file], err = yamledit.InFile(o.Source, func(text []byte) ([]byte, error) {
			return yamledit.Append(text, map[string]string{"name": bundle.WatchVariable, "value": ""},
				"spec", "template", "spec", "containers", strconv.Itoa(slices.Index(containers, manager)), "env")
		})
		return err
	}
	return finding.Reject(finding.Project, finding.Position{File: file}, "found no Deployment of the manager here", "give its container the variable "+bundle.WatchVariable+" by hand, with any value")
}
