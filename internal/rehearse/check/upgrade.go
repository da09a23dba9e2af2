package check

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// restartedOperands warns of a workload whose pods an upgrade replaces.
func restartedOperands(in Input) (found []finding.Finding) {
	for _, c := range in.changes() {
		item := c.Item()
		if c.Before == nil || c.After == nil || item.Origin != record.Operand || !item.Is(record.Deployments, record.StatefulSets, record.DaemonSets) {
			continue
		}
		var evidence []string
		for _, difference := range TemplateChanges(c) {
			// On a shared cluster, it is the rehearsal that gives each release's images other names.
			value, _ := difference.After.(string)
			isRenamed := !in.Cluster.Sandbox && strings.HasPrefix(value, in.Release.Registry())
			if !isRenamed && len(evidence) < shownFields {
				evidence = append(evidence, describe(difference))
			}
		}
		if len(evidence) == 0 {
			continue
		}
		key, owner := item.Key, ""
		if sample := in.Window.State.Sample(item.Sample); sample != nil {
			owner = sample.Kind
		}
		f := finding.New(finding.Warning, finding.Restart, "the upgrade to %s restarts the pods of %s %s, though no user changed anything", in.Release, key.GroupResource, key.Name)
		found = append(found, f.About(finding.Object{Group: key.Group, Namespace: key.Namespace, Name: key.Name}).
			At(in.Release.InSourceOf(owner, "PodTemplateSpec{")).WithEvidence(evidence...).
			WithFix("keep what differs between releases out of the pod template; if the restart is meant, accept this finding"))
	}
	return found
}

// TemplateChanges returns how the pod template of a workload differs between two states, which both have it.
func TemplateChanges(c record.Change) []record.Difference {
	before, _, _ := unstructured.NestedFieldNoCopy(c.Before.Content, "spec", "template")
	after, _, _ := unstructured.NestedFieldNoCopy(c.After.Content, "spec", "template")
	return Differences("spec.template", before, after)
}

// unfitObjects reports an object that would have stopped the upgrade. Had a sample been like it, OLM would have refused.
func unfitObjects(in Input) (found []finding.Finding) {
	next := in.Release
	for _, o := range in.Window.Unfit {
		f := finding.New(finding.Error, finding.Schema, "%s takes a %s without %s, and one such object stops the upgrade to %s, which requires it",
			in.Plan.Before(next), o.Kind, o.Field, next)
		found = append(found, f.About(finding.Object{Version: o.Version, Kind: o.Kind}).
			At(cmp.Or(next.FieldInSource(o.Kind, o.Version, o.Field), next.At)).
			WithEvidence("OLM checks every stored object against the new schema, without its defaults").WithFix("keep the field optional"))
	}
	return found
}
