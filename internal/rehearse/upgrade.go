package rehearse

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// upgrade publishes the stage's release, and waits until it has taken over the samples.
func (d *driver) upgrade(ctx context.Context) error {
	templates, unfit := d.podTemplates(ctx), d.unfitObjects(ctx)
	if err := d.publish(ctx); err != nil {
		return err
	}
	if err := d.awaitOperator(ctx); err != nil {
		return err
	}
	d.charge(unfit...) // had a sample been among them, OLM would have refused
	if err := d.settle(ctx, newEvidence(d.installed, nil)); err != nil {
		return err
	}
	d.judgeRestarts(templates, d.podTemplates(ctx))
	return d.assert(ctx)
}

// podTemplate is that of a workload, which a sample of some kind owns.
type podTemplate struct {
	content any
	kind    string
}

// podTemplates returns those of the workloads that the samples own.
func (d *driver) podTemplates(ctx context.Context) map[record.Key]podTemplate {
	all, templates := d.recorder.Snapshot(), map[record.Key]podTemplate{}
	for _, s := range d.samples {
		for _, key := range all.Owned(s.GetUID()) {
			if key.Group != "apps" || !slices.Contains([]string{"deployments", "statefulsets", "daemonsets"}, key.Resource) {
				continue
			}
			if live := d.read(ctx, all, key); live != nil {
				content, _, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", "template")
				templates[key] = podTemplate{content, s.GetKind()}
			}
		}
	}
	return templates
}

func (d *driver) judgeRestarts(before, after map[record.Key]podTemplate) {
	for _, key := range slices.SortedFunc(maps.Keys(after), record.Key.Compare) {
		var evidence []string
		for _, difference := range check.Differences("spec.template", before[key].content, after[key].content) {
			// On a shared cluster, it is the rehearsal that gives each release's images other names.
			if value, _ := difference.After.(string); before[key].content != nil && len(evidence) < shownFields && (!d.shared() || !strings.HasPrefix(value, d.Destination.Prefix)) {
				evidence = append(evidence, difference.String())
			}
		}
		if len(evidence) > 0 {
			d.charge(finding.New(finding.Warning, finding.Restart, "the upgrade to %s restarts the pods of %s %s, though no user changed anything", d.step.release, key.GroupResource, key.Name).
				At(d.inSourceOf(after[key].kind, "PodTemplateSpec{")).WithEvidence(evidence...).WithFix("keep what differs between releases out of the pod template; if the restart is meant, accept this finding"))
		}
	}
}

// unfitObjects finds an object that the installed release takes, and that lacks a field which the next one requires. Nothing is stored.
func (d *driver) unfitObjects(ctx context.Context) (found []finding.Finding) {
	next := d.step.release
	previous := d.plan.Releases[slices.Index(d.plan.Releases, next)-1]
	for _, crd := range d.setup.crds[previous] {
		for _, o := range d.invent(&crd, crdschema.Minimal, "minimal") {
			version, newer := o.GroupVersionKind().Version, d.crdOf(o)
			if newer == nil || crdschema.Root(newer, version).Schema == nil {
				continue
			}
			lacking := func() field.ErrorList {
				return crdschema.Validate(crdschema.Root(newer, version).Schema, o.Object).Filter(func(err error) bool {
					refusal, _ := err.(*field.Error) //nolint:errorlint // the list holds no other
					return refusal.Type != field.ErrorTypeRequired
				})
			}
			// The server's answer has the defaults of the old schema and webhooks.
			if len(lacking()) == 0 || d.lacksDefaults() || d.client.Create(ctx, o.Unstructured, client.DryRunAll) != nil || len(lacking()) == 0 {
				continue
			}
			name := lacking()[0].Field
			f := finding.New(finding.Error, finding.Schema, "%s takes a %s without %s, and one such object stops the upgrade to %s, which requires it", previous, o.GetKind(), name, next).
				At(next.Bundle.Position()).WithEvidence("OLM checks every stored object against the new schema, without its defaults").WithFix("keep the field optional")
			if pos := next.Project.FindField(o.GetKind(), version, name); next.HasSource() && pos.File != "" {
				f.Position = pos
			}
			found = append(found, f)
		}
	}
	return found
}
