package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// This file finds what an upgrade takes from users that they cannot get back: objects, volumes and credentials.

// changes returns what the upgrade did, without what the earlier release did in its last moments.
func (in Input) changes() []record.Change {
	w := in.Window
	if w.Before == nil {
		return nil
	}
	byEarlier, byThis := map[record.Key]bool{}, map[record.Key]bool{}
	for _, r := range in.All.Requests {
		switch operator := in.All.Pods[r.Pod].Operator; {
		case operator == "" || !r.IsWrite() || !r.Succeeded() || r.At.Before(w.Before.At):
		case operator == in.Stage.Operator:
			byThis[r.Key] = true
		case r.Verb == "delete" || r.Resource == record.Secrets:
			byEarlier[r.Key] = true
		}
	}
	return slices.DeleteFunc(record.Compare(w.Before, w.State), func(c record.Change) bool {
		key := c.Item().Key
		return byEarlier[key] && !byThis[key]
	})
}

// upgrade names the stage's upgrade, as the subject of a sentence.
func (in Input) upgrade() string {
	switch in.Stage.Name {
	case report.StageSameChart:
		return "an upgrade of " + in.Release.String() + " to the same chart"
	case report.StageRollback:
		return "the rollback to " + in.Release.String()
	}
	return "the upgrade to " + in.Release.String()
}

// previous is the release that was installed before that.
func (in Input) previous() *plan.Release {
	if in.is(report.StageSameChart) || in.is(report.StageRollback) {
		return in.Plan.Newest()
	}
	return in.Plan.Before(in.Release)
}

// ofSample says whose an item is, as the end of a noun phrase.
func ofSample(state *record.State, item record.Item) string {
	if sample := state.Sample(item.Sample); sample != nil && item.Origin != record.Written {
		return " of " + sample.String()
	}
	return ""
}

func itemObject(item record.Item) finding.Object {
	return finding.Object{Group: item.Key.Group, Kind: item.Kind, Namespace: item.Key.Namespace, Name: item.Key.Name}
}

// deletion says who deleted an object, if the audit stream has that.
func (in Input) deletion(key record.Key) string {
	for _, r := range in.All.Requests {
		isOfIt := r.Verb == "delete" && r.Key == key || r.Verb == "deletecollection" && r.GroupResource == key.GroupResource
		if isOfIt && r.Succeeded() && r.At.After(in.Window.Before.At) {
			return fmt.Sprintf("ServiceAccount %s sent %s %s", r.Account, r.Verb, r.Path())
		}
	}
	return ""
}

// lostObjects reports the claims, custom resources and CRDs that have been deleted or replaced.
func lostObjects(in Input) []finding.Finding {
	var found alike
	changes := in.changes()
	var foreseen []finding.Finding
	if in.Release.Chart != nil && in.is(report.StageUpgrade) {
		foreseen = crdsLostOnUpgrade(in.previous(), in.Release)
	}
	lostCRDs := map[string]bool{}
	for _, c := range changes {
		if c.Item().Is(record.CRDs) && (c.IsDeleted() || c.IsReplaced()) {
			lostCRDs[c.Before.Key.Name] = true
		}
	}
	for _, c := range changes {
		if !c.IsDeleted() && !c.IsReplaced() || lostCRDs[c.Before.Key.GroupResource.String()] || in.wentWithSample(*c.Before) {
			continue
		}
		item, verb := *c.Before, "deletes"
		if c.IsReplaced() {
			verb = "deletes and recreates"
		}
		f := finding.New(finding.Error, finding.DataLoss, "%s %s %s%s", in.upgrade(), verb, item, ofSample(in.Window.Before, item)).
			About(itemObject(item)).WithEvidence(in.deletion(item.Key))
		switch {
		case item.Is(record.Claims):
			if isScratch(item) || in.survivesElsewhere(item) {
				continue
			}
			f.Message += ", and the data on it is lost"
			f = f.WithFix("keep the claim: resize it in place, and delete a StatefulSet that has to change with orphan propagation")
		case item.Is(record.CRDs):
			if in.is(report.StageRollback) && !in.Release.Ships(bundle.CRDKind, item.Key.Name) {
				continue // it came with the release that is taken back
			}
			if i := slices.IndexFunc(foreseen, func(known finding.Finding) bool { return known.Object.Name == item.Key.Name }); i >= 0 {
				found.add(item.String(), item.String(), foreseen[i])
				continue
			}
			f.Message += ", with every object of that kind"
			f = f.At(in.previous().PositionOf(bundle.CRDKind, item.Key.Name)).WithFix("%s", keepCRDFix(in.Plan.Via))
		case item.Origin == record.Written:
			f = f.WithFix("update the object in place: users wrote it, and what it owns goes with it")
		case item.Origin == record.Operand && in.isAnothersResource(item):
			// What it stands for is not known, but other operators clean up behind such an object.
			f.Severity = finding.Warning
			f = f.WithFix("update it in place, if the operator that serves it keeps data for it; otherwise accept this finding")
		default:
			continue
		}
		found.add(item.Kind, item.String(), f)
	}
	return found.findings()
}

func keepCRDFix(via plan.Via) string {
	if via == plan.Helm {
		return "keep it among the templates; to move or drop it, first publish a release that annotates it with `" + chart.KeepAnnotation + "`"
	}
	return "keep the CRD, and update it in place"
}

// wentWithSample reports whether an item's sample has gone too, which is the loss to report.
func (in Input) wentWithSample(item record.Item) bool {
	return item.Origin == record.Operand && !item.Is(record.Claims) && item.Sample != "" && in.Window.State.Sample(item.Sample) == nil
}

// isScratch reports whether a claim lasts only as long as a pod or a job.
func isScratch(claim record.Item) bool {
	return slices.ContainsFunc(claim.Meta().GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.Kind == "Pod" || o.Kind == "Job" })
}

// survivesElsewhere reports whether a claim's data can be on a new one: that is bound
// to the same volume, is its clone, or has been mounted beside it, as by a job that copies.
func (in Input) survivesElsewhere(claim record.Item) bool {
	volume := record.As[corev1.PersistentVolumeClaim](claim).Spec.VolumeName
	for _, item := range in.Window.State.Items {
		if !item.Is(record.Claims) || item.IsGoing() || item.Key.Namespace != claim.Key.Namespace {
			continue
		}
		if old := in.Window.Before.Find(item.Key); old != nil && old.UID == item.UID {
			continue
		}
		spec := record.As[corev1.PersistentVolumeClaim](item).Spec
		if volume != "" && spec.VolumeName == volume || spec.DataSource != nil {
			return true
		}
		for _, pod := range in.All.Pods {
			mounted := record.ClaimsOf(&pod.Spec)
			if item.Key != claim.Key && slices.Contains(mounted, claim.Key.Name) && slices.Contains(mounted, item.Key.Name) {
				return true
			}
		}
	}
	return false
}

// configurationGroups end the API groups whose objects only configure something, and hold no data.
var configurationGroups = []string{"k8s.io", "openshift.io", "coreos.com", "cert-manager.io", "istio.io"}

// isAnothersResource reports whether an item is a custom resource that may stand for data.
func (in Input) isAnothersResource(item record.Item) bool {
	group := item.Key.Group
	crd, isOwn := in.previous().CRDOf(schema.GroupKind{Group: group, Kind: item.Kind})
	if isOwn && crd.Internal || item.Meta().GetGenerateName() != "" {
		return false
	}
	return strings.Contains(group, ".") && !slices.ContainsFunc(configurationGroups, func(end string) bool { return strings.HasSuffix(group, end) })
}

// abandonedClaims reports a sample whose pods no longer mount a claim, which still exists.
func abandonedClaims(in Input) []finding.Finding {
	var found alike
	before, after := in.Window.Before, in.Window.State
	if before == nil {
		return nil
	}
	everywhere := mountedBy(record.Workloads(after.Items))
	for _, x := range before.Samples {
		was, is := record.Workloads(before.Of(x.UID)), record.Workloads(after.Of(x.UID))
		sample := after.Sample(x.UID)
		added := slices.DeleteFunc(mountedBy(is), func(key record.Key) bool { return slices.Contains(mountedBy(was), key) })
		// With fewer pods and no new claim, it has only been scaled down.
		if sample == nil || len(added) == 0 && replicas(is) < replicas(was) {
			continue
		}
		abandoned := slices.DeleteFunc(mountedBy(was), func(key record.Key) bool {
			old, now := before.Find(key), after.Find(key)
			isKept := old != nil && now != nil && old.UID == now.UID && !now.IsGoing()
			return !isKept || slices.Contains(everywhere, key) || isScratch(*old) || in.survivesElsewhere(*old)
		})
		if len(abandoned) == 0 {
			continue
		}
		f := finding.New(finding.Error, finding.DataLoss, "after %s, the pods of %s no longer use claim %s, and start without their data", in.upgrade(), sample, abandoned[0].Name)
		found.add(sample.Kind, sample.String(), f.About(itemObject(*sample)).
			WithEvidence("before: "+namesOf(abandoned), "after: "+cmp.Or(namesOf(added), "no claim")).
			WithFix("keep the names of the workload and of its claim template, of which the claims' names are made"))
	}
	return found.findings()
}

func mountedBy(workloads []record.Workload) (claims []record.Key) {
	for _, w := range workloads {
		for _, name := range w.Claims {
			claims = append(claims, record.Key{GroupResource: corev1.Resource(record.Claims), Namespace: w.Key.Namespace, Name: name})
		}
	}
	return claims
}

func replicas(workloads []record.Workload) (n int32) {
	for _, w := range workloads {
		n += w.Wanted
	}
	return n
}

func namesOf(keys []record.Key) string {
	var names []string
	for _, key := range keys[:min(len(keys), shownFields)] {
		names = append(names, key.Name)
	}
	return strings.Join(names, ", ")
}

const credentialFix = "generate the value only when the Secret has none: what was set up with the old one still expects it"

// lostCredentials reports a generated value that no Secret has any more, or that the pods are no longer given.
func lostCredentials(in Input) []finding.Finding {
	var found alike
	kept := map[string]bool{}
	for _, item := range in.Window.State.Items {
		if data, _ := item.Content["data"].(map[string]any); item.Is(record.Secrets) && !item.IsGoing() {
			for key := range data {
				kept[item.Digest(key)] = true
			}
		}
	}
	for _, c := range in.changes() {
		if c.Before == nil || c.Before.Origin == record.Housekeeping || in.wentWithSample(*c.Before) {
			continue
		}
		item := *c.Before
		f := finding.New(finding.Error, finding.DataLoss, "").About(itemObject(item)).WithFix(credentialFix)
		if variable, secret := in.redirectedCredential(c); variable != "" && kept[secret.digest] {
			f.Message = fmt.Sprintf("after %s, %s%s gets another value in %s than the one that was generated into Secret %s",
				in.upgrade(), item, ofSample(in.Window.Before, item), variable, secret.name)
			found.add("variable "+variable, item.String(), f.WithFix("keep the Secret's name and key, or copy the value into the new one"))
		}
		lost := slices.DeleteFunc(slices.Clone(item.Generated), func(key string) bool { return kept[item.Digest(key)] })
		// A sample that has been deleted is reported as that.
		if len(lost) == 0 || item.Origin == record.Written && (c.IsDeleted() || c.IsReplaced()) {
			continue
		}
		verb := "replaces"
		if c.IsDeleted() || c.After.Digest(lost[0]) == "" {
			verb = "removes"
		}
		f.Message = fmt.Sprintf("%s %s the generated %s in %s%s", in.upgrade(), verb, strings.Join(lost, " and "), item, ofSample(in.Window.Before, item))
		f = f.At(cmp.Or(in.Release.PositionOf("Secret", item.Key.Name), in.InSource(strconv.Quote(lost[0])))).WithEvidence(in.deletion(item.Key))
		found.add(strings.Join(lost, " "), item.String(), f)
	}
	return found.findings()
}

// credential is a Secret's value, as a container's variable gets it.
type credential struct {
	name, digest string
	isGenerated  bool
}

// redirectedCredential returns a variable of a workload that had a generated value, and now has another from another place.
func (in Input) redirectedCredential(c record.Change) (variable string, was credential) {
	if c.After == nil {
		return "", was
	}
	before, after := credentialsOf(in.Window.Before, *c.Before), credentialsOf(in.Window.State, *c.After)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if is, has := after[name]; has && before[name].isGenerated && is.digest != before[name].digest {
			return name, before[name]
		}
	}
	return "", was
}

func credentialsOf(state *record.State, item record.Item) map[string]credential {
	all := map[string]credential{}
	w, _ := item.Workload()
	for _, c := range w.Template.Spec.Containers {
		for _, variable := range c.Env {
			if variable.ValueFrom == nil || variable.ValueFrom.SecretKeyRef == nil {
				continue
			}
			ref := variable.ValueFrom.SecretKeyRef
			key := record.Key{GroupResource: corev1.Resource(record.Secrets), Namespace: item.Key.Namespace, Name: ref.Name}
			if secret := state.Find(key); secret != nil {
				all[variable.Name] = credential{ref.Name, secret.Digest(ref.Key), slices.Contains(secret.Generated, ref.Key)}
			}
		}
	}
	return all
}
