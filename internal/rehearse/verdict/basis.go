package verdict

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/manifest/textdiff"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// This file says what an upgrade did to users' objects, and how much of that the verdict rests on.

// describeUpgrade adds to the report what a stage has compared, if it is an upgrade that got that far.
func (j *Judge) describeUpgrade(stage *record.Stage, result check.Result) {
	i := slices.IndexFunc(stage.Windows, func(w record.Window) bool { return w.Before != nil })
	if i < 0 || stage.Name != report.StageUpgrade {
		return
	}
	w, release := stage.Windows[i], j.plan.Release(stage.Version)
	upgrade := report.Upgrade{
		From: j.plan.Before(release).Version.String(), To: stage.Version, Via: string(j.plan.Via),
		Objects: []report.ObjectChange{}, Blocked: []string{}, NeverRan: []string{},
	}
	for _, c := range record.Compare(w.Before, w.State) {
		item := c.Item()
		if item.Origin != record.Written && item.Origin != record.Operand || item.Is(record.EndpointSlices) {
			continue
		}
		upgrade.Objects = append(upgrade.Objects, describeChange(c, w))
		upgrade.NeverRan = append(upgrade.NeverRan, neverRan(c, w.Activity)...)
		switch {
		case c.Before == nil:
		case item.Origin == record.Written:
			upgrade.Samples++
		case item.Is(record.Claims):
			upgrade.Claims++
		case item.Is(record.Secrets):
			upgrade.Secrets++
		}
	}
	// Each sample comes first among its own objects.
	slices.SortStableFunc(upgrade.Objects, func(a, b report.ObjectChange) int {
		rank := func(o report.ObjectChange) string {
			if o.Kind+" "+o.Name == o.Sample {
				return ""
			}
			return o.Kind
		}
		return cmp.Or(strings.Compare(a.Sample, b.Sample), strings.Compare(rank(a), rank(b)))
	})
	for _, s := range result.Samples {
		if s.Outcome == report.Blocked {
			upgrade.Blocked = append(upgrade.Blocked, s.Kind+" "+s.Name)
		}
	}
	j.Report.Upgrades = append(j.Report.Upgrades, upgrade)
}

func describeChange(c record.Change, w record.Window) report.ObjectChange {
	item := c.Item()
	described := report.ObjectChange{Kind: item.Kind, Namespace: item.Key.Namespace, Name: item.Key.Name}
	if sample := cmp.Or(w.Before.Sample(item.Sample), w.State.Sample(item.Sample)); sample != nil {
		described.Sample = sample.String()
	}
	described.Diff = textdiff.Abridged(textdiff.Unified("before", "after", shown(c.Before, c.Before), shown(c.After, c.Before)))
	switch {
	case c.Before == nil:
		described.Change = report.Created
	case c.IsDeleted():
		described.Change = report.Deleted
	case c.IsReplaced():
		described.Change = report.Replaced
	case described.Diff != "":
		described.Change = report.Changed
	default:
		described.Change = report.Unchanged
	}
	return described
}

// shown returns an object as YAML, without what changes on every write. Of a Secret's values, it only says whether they are as before.
func shown(item, before *record.Item) string {
	if item == nil {
		return ""
	}
	o := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(item.Content)}
	for _, field := range []string{"resourceVersion", "generation", "creationTimestamp", "uid", "ownerReferences"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	if item.Origin != record.Written {
		delete(o.Object, "status")
	}
	if data, _ := o.Object["data"].(map[string]any); item.Is(record.Secrets) {
		for key := range data {
			data[key] = "(hidden)"
			if before != nil && before.Digest(key) != "" && before.Digest(key) != item.Digest(key) {
				data[key] = "(hidden, and not as before)"
			}
		}
		o.SetAnnotations(nil)
	}
	text, _ := yaml.Marshal(o.Object) // it was read from JSON
	return string(text)
}

// neverRan names the containers that the upgrade has added to a workload or changed, and that had no process.
func neverRan(c record.Change, all *record.Activity) (names []string) {
	if c.After == nil {
		return nil
	}
	after, _ := c.After.Workload()
	var before record.Workload
	if c.Before != nil {
		before, _ = c.Before.Workload()
	}
	containers := func(w record.Workload) []corev1.Container {
		return slices.Concat(w.Template.Spec.InitContainers, w.Template.Spec.Containers)
	}
	for _, container := range containers(after) {
		isAsBefore := slices.ContainsFunc(containers(before), func(old corev1.Container) bool { return reflect.DeepEqual(old, container) })
		if !isAsBefore && slices.Contains(all.Simulated(), container.Image) {
			names = append(names, "container "+container.Name+" of "+c.After.String())
		}
	}
	return names
}
