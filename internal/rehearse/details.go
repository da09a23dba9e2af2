package rehearse

import (
	"fmt"
	"path"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// keptLines is how much of each container's log a report holds.
const keptLines = 1000

// describeReleases puts into the report what the new release is granted, and what changes from each release to the next.
func (r *rehearsal) describeReleases() {
	newest, details := r.plan.Newest(), &r.report.Details
	details.Permissions.Granted, details.Permissions.Manager = granted(newest), managerAccount(newest)
	if r.Survey && newest.HasSource() {
		details.Permissions.Markers = newest.Project.FindInSource("+kubebuilder:rbac:groups")
	}
	for i, next := range r.plan.Releases[1:] {
		old := r.plan.Releases[i]
		details.Changes = append(details.Changes, report.Changes{From: old.String(), To: next.String(), CRDs: r.crdChanges(old, next), RBAC: rbacChanges(old, next)})
	}
}

func (r *rehearsal) crdChanges(old, next *plan.Release) (lines []string) {
	named := func(crds []apiextensionsv1.CustomResourceDefinition, name string) int {
		return slices.IndexFunc(crds, func(crd apiextensionsv1.CustomResourceDefinition) bool { return crd.Name == name })
	}
	before, after := r.setup.crds[old], r.setup.crds[next]
	for _, crd := range after {
		i := named(before, crd.Name)
		if i < 0 {
			lines = append(lines, "+ "+crd.Name)
			continue
		}
		for _, v := range crd.Spec.Versions {
			was := crdschema.Root(&before[i], v.Name)
			if was.At == nil {
				lines = append(lines, fmt.Sprintf("+ %s %s", crd.Name, v.Name))
			}
			for _, c := range crdschema.Compare(was, crdschema.Root(&crd, v.Name)) {
				sign := map[crdschema.Effect]string{crdschema.Added: "+", crdschema.Tightened: "!", crdschema.Removed: "-"}[c.Effect]
				lines = append(lines, fmt.Sprintf("%s %s %s: %s", sign, crd.Name, v.Name, c))
			}
		}
		for _, v := range before[i].Spec.Versions {
			if crdschema.Root(&crd, v.Name).At == nil {
				lines = append(lines, fmt.Sprintf("- %s %s", crd.Name, v.Name))
			}
		}
	}
	for _, crd := range before {
		if named(after, crd.Name) < 0 {
			lines = append(lines, "- "+crd.Name)
		}
	}
	return lines
}

func rbacChanges(old, next *plan.Release) (lines []string) {
	only := func(sign string, these, others []permission.Need) {
		for _, m := range permission.Markers(slices.DeleteFunc(these, func(n permission.Need) bool { return slices.Contains(others, n) })) {
			lines = append(lines, fmt.Sprintf("%s %s: %s %s", sign, m.Account, strings.Join(m.Verbs, ", "), strings.TrimSuffix(m.Resource+" in "+m.Group, " in ")))
		}
	}
	only("+", granted(next), granted(old))
	only("-", granted(old), granted(next))
	return lines
}

// describeRuns puts the operators' requests and logs into the report.
func (r *rehearsal) describeRuns(all *record.Record) {
	details := &r.report.Details
	for _, rel := range r.plan.Releases {
		op := all.Operator(rel.Bundle.CSV.Name, r.began)
		for _, q := range op.Requests {
			if q.Resource != "" {
				details.Requests = append(details.Requests, report.Request{At: q.At.Sub(r.began), Verb: q.Verb, Resource: path.Join(q.GroupResource.String(), q.Subresource), Code: q.Code})
			}
		}
		for _, run := range op.Runs {
			log := report.Log{Title: fmt.Sprintf("%s: pod %s, container %s", rel, all.Pods[run.Pod].Name, run.Container), Omitted: max(0, len(run.Log)-keptLines)}
			for _, line := range run.Log[log.Omitted:] {
				log.Lines = append(log.Lines, line.Text)
			}
			details.Logs = append(details.Logs, log)
		}
	}
}
