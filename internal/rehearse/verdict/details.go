package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// keptLines is how much of each container's log a report holds.
const keptLines = 1000

// DescribeReleases puts into a report what the new release is granted, and what changes from each release to the next.
func DescribeReleases(r *report.Report, p *plan.Plan) {
	details := &r.Details
	details.Permissions.Granted = p.Newest().Grants
	details.Permissions.Manager = p.Newest().ManagerAccount()
	for _, next := range p.Releases[1:] {
		old := p.Before(next)
		details.Changes = append(details.Changes, report.Changes{
			From: old.String(), To: next.String(), CRDs: crdChanges(old.CRDs, next.CRDs), RBAC: rbacChanges(old, next),
		})
	}
}

func crdChanges(before, after []plan.CRD) (lines []string) {
	named := func(crds []plan.CRD, name string) int {
		return slices.IndexFunc(crds, func(crd plan.CRD) bool { return crd.Name == name })
	}
	for _, crd := range after {
		i := named(before, crd.Name)
		if i < 0 {
			lines = append(lines, "+ "+crd.Name)
			continue
		}
		for _, v := range crd.Spec.Versions {
			was := crdschema.Root(before[i].CustomResourceDefinition, v.Name)
			if was.At == nil {
				lines = append(lines, fmt.Sprintf("+ %s %s", crd.Name, v.Name))
			}
			for _, c := range crdschema.Compare(was, crdschema.Root(crd.CustomResourceDefinition, v.Name)) {
				sign := map[crdschema.Effect]string{crdschema.Added: "+", crdschema.Tightened: "!", crdschema.Removed: "-"}[c.Effect]
				lines = append(lines, fmt.Sprintf("%s %s %s: %s", sign, crd.Name, v.Name, c))
			}
		}
		for _, v := range before[i].Spec.Versions {
			if crdschema.Root(crd.CustomResourceDefinition, v.Name).At == nil {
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
		for _, m := range permission.Markers(slices.DeleteFunc(slices.Clone(these), func(n permission.Need) bool { return slices.Contains(others, n) })) {
			lines = append(lines, fmt.Sprintf("%s %s: %s %s", sign, m.Account, strings.Join(m.Verbs, ", "), strings.TrimSuffix(m.Resource+" in "+m.Group, " in ")))
		}
	}
	only("+", next.Grants, old.Grants)
	only("-", old.Grants, next.Grants)
	return lines
}

// describeRuns puts the operators' requests and logs into the report.
func (j *Judge) describeRuns() {
	details := &j.Report.Details
	for _, release := range j.plan.Releases {
		name, hasRun := j.operators[release.Version.String()]
		if !hasRun {
			continue
		}
		for _, lane := range slices.Sorted(maps.Keys(j.activity)) {
			all := j.activity[lane]
			op := all.Operator(name, time.Time{})
			for _, q := range op.Requests {
				if q.Resource != "" {
					resource := path.Join(q.GroupResource.String(), q.Subresource)
					details.Requests = append(details.Requests, report.Request{At: q.At.Sub(j.began), Verb: q.Verb, Resource: resource, Code: q.Code})
				}
			}
			for _, run := range op.Runs {
				log := report.Log{
					Title:   fmt.Sprintf("%s: pod %s, container %s", release, all.Pods[run.Pod].Name, run.Container),
					Omitted: max(0, len(run.Log)-keptLines),
				}
				for _, line := range run.Log[log.Omitted:] {
					log.Lines = append(log.Lines, line.Text)
				}
				details.Logs = append(details.Logs, log)
			}
		}
	}
	slices.SortStableFunc(details.Requests, func(a, b report.Request) int { return cmp.Compare(a.At, b.At) })
}
