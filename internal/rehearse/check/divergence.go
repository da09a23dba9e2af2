package check

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// This file compares a cluster that was upgraded with one that got the new release from the start.

// assignedField matches what Kubernetes chooses for an object, differently each time.
var assignedField = regexp.MustCompile(`\.(clusterIPs?|nodePort|healthCheckNodePort|volumeName|caBundle|nodeName|controller-uid)(\[\d+\])?$|kube-api-access|/controller-uid$`)

func isAssigned(field string) bool { return assignedField.MatchString(field) }

// incidental matches the times, addresses and certificates in a text.
var incidental = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\S*|\b\d{1,3}(\.\d{1,3}){3}\b|\b1\d{9,}\b|(?s:-----BEGIN.*?-----END)|kube-api-access-\w+`)

// lasting returns a value without what would differ between any two installs.
func lasting(value any) string {
	text, _ := json.Marshal(value) // it was read from JSON
	return record.WithoutRandom(incidental.ReplaceAllString(strings.ReplaceAll(string(text), `\n`, "\n"), "*"))
}

// LastingDifferences leaves out those that any two installs would have.
func LastingDifferences(before, after any) []record.Difference {
	return slices.DeleteFunc(Differences("", before, after), func(d record.Difference) bool {
		return isAssigned(d.Field) || lasting(d.Before) == lasting(d.After)
	})
}

// designOf returns the part of an operand that a release decides.
func designOf(item record.Item) map[string]any {
	design := usersPart(item.Content)
	delete(design, "secrets") // of a ServiceAccount, which a cluster may fill in
	delete(design, "imagePullSecrets")
	if data, _ := design["data"].(map[string]any); item.Is(record.Secrets) {
		design["data"] = strings.Join(slices.Sorted(maps.Keys(data)), ", ")
	}
	return design
}

// isDesigned reports whether an item is one that the operator writes, under a name that it would choose again.
func isDesigned(item record.Item) bool {
	name := item.Key.Name
	return item.Origin == record.Operand && !item.IsGoing() && item.Meta().GetGenerateName() == "" && record.WithoutRandom(name) == name &&
		!item.Is(record.EndpointSlices, record.Claims, record.Pods, "jobs.batch")
}

// divergence reports how an upgraded cluster differs from a fresh one, for the samples that both have had.
func divergence(in Input) (found []finding.Finding) {
	upgraded := in.Past.Told.Upgraded
	if !in.is(report.StageFreshInstall) || upgraded.State == nil || in.Plan.SameSource || !in.Cluster.Sandbox {
		return nil
	}
	var different alike
	changes := record.Compare(upgraded.State, in.Window.State)
	for _, p := range in.pairsWith(upgraded) {
		if !p.isReconciled() || len(p.symptomsOfOldest()) > 0 {
			continue // what it lacks has a cause that is reported
		}
		var old, fresh []record.Item
		var evidence []string
		for _, c := range changes {
			switch item := c.Item(); {
			case !isDesigned(item) || item.Sample != p.before.UID && item.Sample != p.after.UID:
			case c.After == nil:
				old = append(old, item)
			case c.Before == nil:
				fresh = append(fresh, item)
			default:
				for _, d := range LastingDifferences(designOf(*c.Before), designOf(*c.After)) {
					evidence = append(evidence, item.String()+": "+describe(d))
				}
			}
		}
		for _, item := range old {
			if successor, isReplaced := p.successorOf(item); isReplaced {
				f := finding.New(finding.Error, finding.Leftover, "after the upgrade to %s, %s of %s runs on beside its successor %s", in.Release, item, p.after, successor.Key.Name)
				found = append(found, f.About(itemObject(item)).WithEvidence("a fresh install has only "+successor.String()).
					WithFix("have the operator delete the workload that earlier releases made, or keep its name"))
			} else if !hasSibling(item, fresh) {
				evidence = append(evidence, item.String()+": only after the upgrade")
			}
		}
		for _, item := range fresh {
			if !hasSibling(item, old) {
				evidence = append(evidence, item.String()+": only after a fresh install")
			}
		}
		if len(evidence) > 0 {
			f := finding.New(finding.Warning, finding.Divergence, "%s is not the same after the upgrade to %s as after a fresh install", p.after, in.Release)
			different.add(p.after.Kind, p.after.String(), f.About(itemObject(p.after)).
				WithEvidence(append([]string{"upgraded → fresh:"}, evidence[:min(len(evidence), shownFields)]...)...).
				WithFix("have the operator update what exists, and delete what it no longer makes; if old objects are meant to stay as they are, accept this finding"))
		}
	}
	return append(found, different.findings()...)
}

func (p pair) isReconciled() bool {
	return slices.ContainsFunc(p.Round, func(o Outcome) bool { return o.reading.UID == p.after.UID && o.Is == report.Reconciled })
}

func (p pair) symptomsOfOldest() []symptom {
	for _, other := range p.pairs() {
		if other.after.UID == p.after.UID {
			return other.symptoms()
		}
	}
	return nil
}

// hasSibling reports whether one of some items has this one's name but for its last part, which may then be a hash.
func hasSibling(item record.Item, others []record.Item) bool {
	stem := func(name string) string { return name[:strings.LastIndex(name, "-")+1] }
	return slices.ContainsFunc(others, func(other record.Item) bool {
		return other.Kind == item.Kind && len(other.Key.Name) == len(item.Key.Name) && stem(other.Key.Name) == stem(item.Key.Name)
	})
}

// successorOf returns the workload that the upgrade has started to do an old one's job, and that a fresh install has too.
func (p pair) successorOf(item record.Item) (record.Item, bool) {
	old, isWorkload := item.Workload()
	if !isWorkload || old.Wanted == 0 {
		return item, false
	}
	for _, w := range record.Workloads(p.baseline.Of(p.before.UID)) {
		isNew := p.Past.Oldest.State != nil && p.Past.Oldest.Find(w.Key) == nil
		if isNew && w.Key != old.Key && p.Window.State.Find(w.Key) != nil && runsTheSame(old, w) {
			return w.Item, true
		}
	}
	return item, false
}

// runsTheSame reports whether two workloads have the same first container, by its name or by its image's repository.
func runsTheSame(a, b record.Workload) bool {
	repository := func(image string) string {
		name, _, _ := strings.Cut(path.Base(image), ":")
		return name
	}
	x, y := a.Template.Spec.Containers[0], b.Template.Spec.Containers[0]
	return x.Name == y.Name || repository(x.Image) == repository(y.Image)
}
