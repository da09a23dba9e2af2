package check

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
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
func Scope(all *record.Activity, s Subject, own []schema.GroupResource, targets []string) (f finding.Finding, found bool) {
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

func memory(in Input) []finding.Finding {
	if f, found := Memory(in.Subject); found {
		return []finding.Finding{f}
	}
	return nil
}

// watchScope reports an operator that does not watch the namespaces which its install mode gives it.
func watchScope(in Input) []finding.Finding {
	var own []schema.GroupResource
	for _, crd := range in.Release.CRDs {
		if crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
			own = append(own, crd.Resource())
		}
	}
	targets := in.Settings.Targets(in.Stage.Mode)
	f, found := Scope(in.All, in.Subject, own, targets)
	if !found || in.Past.Told.OutOfScope {
		return nil
	}
	// Samples that name the operator's namespace tell users to keep their objects there.
	isAtHome := func(o manifest.Object) bool { return o.GetNamespace() == in.Settings.Namespace }
	if len(targets) == 0 && slices.ContainsFunc(in.Release.Samples, isAtHome) {
		f.Severity = finding.Warning
	}
	if f.Severity == finding.Error {
		f.Message = InMode(in.Stage.StageID, f.Message)
	}
	return []finding.Finding{f}
}

// Unwatched returns the kinds that the operator should watch and does not: those that an earlier release
// watched, or if PROJECT lists controllers, all of them while it watches none. Any one may be switched off on this platform.
func (in Input) Unwatched() []string {
	if in.is(report.StageValues) || in.IsAdvisory() { // values may turn a controller off
		return nil
	}
	controlled := in.Release.Project.ControlledKinds
	var dropped, promised []string
	watchesAny := false
	for _, crd := range in.Release.CRDs {
		kind := crd.Spec.Names.Kind
		switch {
		case Watches(in.Operator, crd.Resource(), ""):
			watchesAny = true
		case in.Past.Watched[crd.Resource()] && (len(controlled) == 0 || slices.Contains(controlled, kind)):
			dropped = append(dropped, kind)
		case slices.Contains(controlled, kind):
			promised = append(promised, kind)
		}
	}
	if watchesAny && in.is(report.StageInstallMode) { // a narrower mode may do without some
		return nil
	}
	if watchesAny || len(dropped) > 0 {
		return dropped
	}
	return promised
}
