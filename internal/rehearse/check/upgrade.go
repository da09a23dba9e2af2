package check

import (
	"cmp"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

// restartedOperands warns of a workload whose pods an upgrade replaces.
func restartedOperands(in Input) (found []finding.Finding) {
	for _, t := range in.Window.Templates {
		var evidence []string
		for _, difference := range Differences("spec.template", t.Before, t.After) {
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
		key := t.Workload
		f := finding.New(finding.Warning, finding.Restart, "the upgrade to %s restarts the pods of %s %s, though no user changed anything", in.Release, key.GroupResource, key.Name)
		found = append(found, f.About(finding.Object{Group: key.Group, Namespace: key.Namespace, Name: key.Name}).
			At(in.Release.InSourceOf(t.Owner, "PodTemplateSpec{")).WithEvidence(evidence...).
			WithFix("keep what differs between releases out of the pod template; if the restart is meant, accept this finding"))
	}
	return found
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
