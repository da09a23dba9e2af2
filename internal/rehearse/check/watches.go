package check

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// Watches reports whether the operator watches a resource: in the namespace, or anywhere if that is empty.
func Watches(op record.Operator, watched schema.GroupResource, namespace string) bool {
	return slices.ContainsFunc(watches(op), func(r record.Request) bool {
		return r.GroupResource == watched && (namespace == "" || r.Namespace == "" || r.Namespace == namespace)
	})
}

func watches(op record.Operator) []record.Request {
	return slices.DeleteFunc(current(op), func(r record.Request) bool { return r.Verb != "watch" || !r.Succeeded() })
}

// roomy is a memory limit that holds the Secrets and ConfigMaps of a large cluster: 5,000 of 25 KiB each, twice over while they are listed and collected.
var roomy = resource.MustParse("512Mi")

// Memory warns of a cache of every Secret or ConfigMap in the cluster, in a container with a small limit.
func Memory(s Subject) (f finding.Finding, found bool) {
	cached := map[string]bool{}
	var limit *resource.Quantity
	for _, r := range watches(s.Operator) {
		if r.Group != "" || r.Resource != "secrets" && r.Resource != "configmaps" || r.Namespace != "" || strings.Contains(r.URI, "Selector=") {
			continue
		}
		for _, pod := range s.Pods {
			for _, c := range pod.Spec.Containers {
				runs := slices.ContainsFunc(s.Runs, func(run record.Run) bool { return run.Pod == r.Pod && run.Container == c.Name })
				if l := c.Resources.Limits.Memory(); pod.UID == r.Pod && runs && !l.IsZero() && l.Cmp(roomy) < 0 {
					cached[r.Resource], limit = true, l
				}
			}
		}
	}
	if limit == nil {
		return f, false
	}
	return finding.New(finding.Warning, finding.Memory, "the operator watches all %s in the cluster, with a memory limit of %s", strings.Join(slices.Sorted(maps.Keys(cached)), " and "), limit).
		At(s.find("ctrl.NewManager(", "manager.New(")).WithEvidence("an estimate: a cluster with 5,000 of 25 KiB each needs about 250 MiB for that cache alone").
		WithFix("give the cache a label selector for them (cache.Options.ByObject), watch only their metadata, or read them uncached (client.CacheOptions.DisableFor)"), true
}

// Scope compares where the operator watches its own namespaced resources with the namespaces that OLM gave it. None means all.
func Scope(all *record.Record, s Subject, own []schema.GroupResource, targets []string) (f finding.Finding, found bool) {
	namespaced := map[schema.GroupResource]bool{}
	for key := range all.Objects {
		namespaced[key.GroupResource] = key.Namespace != ""
	}
	// ownIn holds where it watches its own resources, and anyIn where it watches anything. The empty name is everywhere.
	ownIn, anyIn := map[string]bool{}, map[string]bool{}
	for _, r := range watches(s.Operator) {
		if slices.Contains(own, r.GroupResource) {
			ownIn[r.Namespace], anyIn[r.Namespace] = true, true
		} else if namespaced[r.GroupResource] || r.Namespace != "" {
			anyIn[r.Namespace] = true
		}
	}
	const fix = "have the manager watch each namespace in the pod's annotation olm.targetNamespaces, or stop declaring this install mode"
	at := func() finding.Position { return s.find("WATCH_NAMESPACE", "DefaultNamespaces", "ctrl.NewManager(") }
	if ownIn[""] && len(targets) > 0 {
		return finding.New(finding.Warning, finding.WatchScope, "the operator watches every namespace though OLM gives it only some, so two installs would fight over each object").At(at()).WithFix(fix), true
	}
	if len(ownIn) == 0 || ownIn[""] {
		return f, false
	}
	evidence := "it watches its kinds in: " + strings.Join(slices.Sorted(maps.Keys(ownIn)), ", ")
	if len(targets) == 0 && !ownIn[corev1.NamespaceDefault] {
		severity := finding.Error
		if anyIn[""] { // it may keep its own objects at home, and work everywhere
			severity = finding.Warning
		}
		return finding.New(severity, finding.WatchScope, "installed for all namespaces, the operator ignores objects in any but its own").At(at()).WithEvidence(evidence).WithFix(fix), true
	}
	for _, target := range targets {
		if !anyIn[target] && !anyIn[""] {
			return finding.New(finding.Error, finding.WatchScope, "the operator watches nothing in namespace %s, which OLM gave it", target).At(at()).WithEvidence(evidence).WithFix(fix), true
		}
	}
	return f, false
}
