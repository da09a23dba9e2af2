package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// awaitOLM waits until OLM calls the release installed. Much that OLM reports on the way passes
// by itself, so only a state that lasts is a refusal.
func (d *driver) awaitOLM(ctx context.Context) error {
	var last string
	var since, nudged time.Time
	return d.await(ctx, func(now moment) (string, error) {
		p, err := d.olmProgress(ctx)
		if err != nil || p.Done {
			return "", err
		}
		if err := d.unpullable(now, !p.Unplanned); err != nil {
			return "", err
		}
		if i := slices.IndexFunc(now.op.Pods, record.Pod.Unpacking); i >= 0 && !d.shared() && !p.Refused {
			last = "" // the time that this takes is not the operator's
			return "the sandbox to unpack the images of pod " + now.op.Pods[i].Name, nil
		}
		state := p.Status
		if p.Unplanned && p.Refused {
			state = "unresolved" // upstream words one failure in many ways
			if time.Since(nudged) > d.setup.grace/3 {
				nudged = time.Now()
				if err := d.olm.Nudge(ctx); err != nil {
					return "", err
				}
			}
		}
		if state != last {
			last, since = state, time.Now()
		}
		switch stuck := time.Since(since); {
		case p.Unplanned:
			if p.Refused && stuck > 2*d.setup.grace || stuck > d.setup.olmPatience {
				return "", d.unplanned(p)
			}
		case p.Busy:
			if stuck > d.setup.olmPatience {
				return "", obstacle(finding.New(finding.Warning, finding.Cluster, "OLM has got no further with %s %s: %s", d.step.release, after(stuck), p.Status).
					WithFix("if it only needs longer, raise timing.patience in slipway.yaml"))
			}
		case p.Refused && (stuck > d.setup.grace || isSelectorChange(p)), len(p.Unmet) > 0 && stuck > d.unmetGrace(p):
			return "", d.refused(p)
		case len(p.Unmet) == 0 && stuck > d.setup.olmPatience+d.probeDelay():
			return "", d.notReady(now, p)
		}
		return "OLM: " + p.Status, nil
	})
}

// unmetGrace is how long a CSV may lack its requirements. If a bundle brings one of them, OLM has probably not looked again yet.
func (d *driver) unmetGrace(p olm.Progress) time.Duration {
	for _, b := range d.plan.Bundles() {
		for _, o := range b.Objects {
			if slices.ContainsFunc(p.Unmet, func(r v1alpha1.RequirementStatus) bool { return r.Kind == o.GetKind() && r.Name == o.GetName() }) {
				return d.setup.olmPatience
			}
		}
	}
	return d.setup.grace
}

// olmProgress is OLM's, but for a failed resolution that only says that the catalog is not up yet.
func (d *driver) olmProgress(ctx context.Context) (olm.Progress, error) {
	p, err := d.olm.Progress(ctx, d.csv())
	if err != nil || !p.Unplanned {
		return p, err
	}
	trouble, err := d.olm.CatalogTrouble(ctx)
	if trouble != "" {
		p.Refused, p.Status = false, trouble
	}
	return p, err
}

// unplanned explains why OLM makes no InstallPlan. The rehearsal made the catalog, so that is rarely the release's fault.
func (d *driver) unplanned(p olm.Progress) error {
	r := d.step.release
	switch unpacking := strings.Contains(p.Status, string(v1alpha1.SubscriptionBundleUnpackFailed)); {
	case unpacking && !d.shared():
		return d.refused(p)
	// In an upgrade, OLM says nothing of a dependency that it cannot meet.
	case d.publications[r].Depends && !unpacking && !strings.HasPrefix(p.Status, v1alpha1.CatalogSourceKind):
		return obstacle(finding.New(finding.Warning, finding.OptionalAPI, "OLM cannot meet a dependency of the bundle").WithEvidence(p.Status).WithFix(supplyFix))
	}
	return obstacle(finding.New(finding.Warning, finding.Cluster, "OLM has not begun to install %s: %s", r, p.Status).
		WithFix("rehearse with --keep, and ask `slipway olm why`; if it only needs longer, raise timing.patience in slipway.yaml"))
}

func isSelectorChange(p olm.Progress) bool {
	return strings.Contains(p.Status, "spec.selector") && strings.Contains(p.Status, "immutable")
}

// refused explains why OLM will not install the release.
func (d *driver) refused(p olm.Progress) error {
	r := d.step.release
	switch {
	case p.Culprit != "" && p.Culprit != d.csv():
		return obstacle(finding.New(finding.Warning, finding.Install, "OLM cannot install %s, which %s depends on: %s", p.Culprit, r, p.Status).
			WithFix("pass another release of it to --dependency"))
	case d.simulated && strings.Contains(p.Status, "conversion webhook"):
		return obstacle(finding.New(finding.Warning, finding.Simulated, "OLM cannot check the stored objects, since their conversion webhook is simulated").WithEvidence(p.Status).WithFix(archiveFix))
	}
	for _, unmet := range p.Unmet {
		switch {
		case unmet.Kind == v1alpha1.ClusterServiceVersionKind:
			return obstacle(finding.New(finding.Warning, finding.Install, "%s", unmet.Message).At(r.Bundle.Position("spec", "minKubeVersion")).
				WithFix("rehearse on a version of Kubernetes that the bundle allows, with --kubernetes"))
		case unmet.Status == v1alpha1.RequirementStatusReasonNotPresent && !r.Bundle.CSV.OwnsCRD(unmet.Name) && unmet.Kind != "ServiceAccount",
			unmet.Kind == apiServiceKind.Kind && !r.Bundle.CSV.OwnsAPIService(unmet.Name):
			return d.missingAPI(apiOfRequirement(r.Bundle, unmet), p.Status)
		}
		p.Status += fmt.Sprintf("; %s %s: %s", unmet.Kind, unmet.Name, unmet.Message)
	}
	if faults := d.explainRefusal(p.Status); faults != nil {
		return fault(faults...)
	}
	if _, object, ok := strings.Cut(p.Status, "api-server resource not found installing "); ok && !strings.HasPrefix(object, bundle.CRDKind) { // every cluster has dropped v1beta1
		kind, _, _ := strings.Cut(object, " ")
		return d.missingAPI(apiOfKind(r.Bundle, kind), p.Status)
	}
	return fault(finding.New(finding.Error, finding.Install, "OLM cannot install %s: %s", r, p.Status).At(r.Bundle.Position()).
		WithFix("change the bundle; upstream OLM refuses it for the same reason"))
}

// notReady explains an install that has stopped short of Succeeded.
func (d *driver) notReady(now moment, p olm.Progress) error {
	b := d.step.release.Bundle
	cause, pos := p.Status, b.Position()
	for _, event := range now.Events {
		if event.Reason == "FailedCreate" && event.LastTimestamp.After(d.installed.Add(-time.Second)) && len(now.op.Pods) == 0 {
			cause = event.Message
		}
	}
	for _, pod := range now.op.Pods {
		if trouble := now.Trouble(pod); !pod.Ready() && trouble != "" {
			cause = "pod " + pod.Name + ": " + trouble
			if strings.HasPrefix(trouble, record.Unschedulable) && d.shared() {
				return obstacle(finding.New(finding.Warning, finding.Cluster, "%s", cause).WithFix("give the cluster a node that the pod fits"))
			} else if strings.HasPrefix(trouble, record.Unschedulable) {
				return obstacle(finding.New(finding.Warning, finding.Simulated, "the sandbox has no node for it, and %s", cause).
					WithFix("list a Node with the labels that it asks for, and the label slipway.dev/simulated=true, under prerequisites in slipway.yaml"))
			}
		}
	}
	switch {
	case d.simulated: // the operator itself might have supplied what is missing
		return obstacle(finding.New(finding.Warning, finding.Simulated, "%s does not become ready with its manager simulated: %s", d.step.release, cause).WithFix(archiveFix))
	case d.shared() && cause == p.Status && len(now.op.Runs) == 0 && !slices.ContainsFunc(now.Events, func(e corev1.Event) bool { return e.Reason == "FailedMount" }):
		return obstacle(finding.New(finding.Warning, finding.Cluster, "the cluster has not started %s, and gives no cause: %s", d.step.release, cause).
			WithFix("if it only needs longer, raise timing.patience in slipway.yaml"))
	}
	if deployments := b.Deployments(); len(deployments) > 0 {
		pos = b.DeploymentPosition(deployments[0].Name, "spec", "template")
	}
	f := finding.New(finding.Error, finding.NotReady, "%s does not become ready: %s", d.step.release, cause).At(pos).
		WithEvidence(p.Status).WithFix("if it only needs longer, raise timing.patience in slipway.yaml; if it needs an object, list that under prerequisites")
	if deadlock, found := check.Leader(now.Record, now.op); found {
		f = deadlock.At(cmp.Or(deadlock.Position, pos))
	} else if isPodSecurity(cause) {
		f.Rule, f.Fix = finding.PodSecurity, podSecurityFix
	} else if unmounted, found := d.unmountedCertificate(now, cause); found {
		f = unmounted
	}
	return d.stalled(now.op, f)
}

// probeDelay is the longest that the release's own probes give a container to start.
func (d *driver) probeDelay() (longest time.Duration) {
	for _, c := range d.step.release.Bundle.Containers() {
		for _, p := range []*corev1.Probe{c.StartupProbe, c.ReadinessProbe} {
			if p == nil {
				continue
			}
			seconds := p.InitialDelaySeconds
			if p == c.StartupProbe {
				seconds += cmp.Or(p.PeriodSeconds, 10) * cmp.Or(p.FailureThreshold, 3)
			}
			longest = max(longest, time.Duration(seconds)*time.Second)
		}
	}
	return longest
}
