package rehearse

import (
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// judge returns the terminal condition that the operator is in, if any.
func (d *driver) judge(op check.Subject) error {
	faults := check.Faults(op)
	var first finding.Finding
	if len(faults) > 0 {
		first = faults[0]
	}
	// A panic states its own cause; an exit's is somewhere in the last lines.
	text := map[finding.Rule]string{finding.Panic: first.Message, finding.Crash: first.Message + "\n" + first.Evidence}[first.Rule]
	if api, needed := check.MissingAPI(op.Operator); needed && (first.Rule != finding.Panic || strings.Contains(text, "no matches for")) {
		return d.missingAPI(api, check.Tail(op.Operator))
	}
	if cause := d.clusterCause(text); cause != "" {
		return obstacle(finding.New(finding.Warning, finding.Simulated, "%s; %s", first.Message, cause).WithEvidence(first.Evidence))
	}
	if len(faults) == 0 {
		return nil
	}
	if m := missingCertificate.FindStringSubmatch(text); m != nil && d.servesWebhooks() {
		return fault(d.certificateFault(faults[0], "the manager looks for "+m[1]+", which OLM does not give it"))
	}
	return fault(faults...)
}

var (
	unreachable = regexp.MustCompile(`network is unreachable|no such host|dial tcp (10|127)\.(96|245)\.\S+ connect: connection refused|no process serves port`)
	missingFile = regexp.MustCompile(`no such file or directory|executable file not found`)
	needsPod    = regexp.MustCompile(`address already in use|in-cluster|/var/run/secrets|no such file or directory|permission denied`)
)

// clusterCause says how the cluster itself may have caused a failure with this text, or returns "".
func (d *driver) clusterCause(text string) string {
	switch {
	case unreachable.MatchString(text) && !strings.Contains(text, "failed calling webhook"):
		return "it needs a service that is simulated, or out of the cluster's reach"
	case check.LostLease(text):
		return "it could not renew its Lease in time, as happens when the cluster is overloaded"
	case !d.cluster.Isolated() && needsPod.MatchString(text):
		return "it needs a port or a path that a sandbox without isolation cannot give it"
	case missingFile.MatchString(text) && d.step.release.Manager.Partial && !strings.Contains(text, "serving-certs") && (!d.servesWebhooks() || !missingCertificate.MatchString(text)):
		return "the rehearsed image lacks part of what the Dockerfile gives it (see build.files in slipway.yaml)"
	}
	return ""
}

func (d *driver) missingAPI(api, evidence string) error {
	if f, removed := check.Removed(check.Subject{InSource: d.inSource}, api); removed {
		return fault(f.WithEvidence(evidence))
	}
	return obstacle(finding.New(finding.Warning, finding.OptionalAPI, "the operator needs %s, which the cluster does not serve", api).
		WithEvidence(evidence).WithFix("%s", d.orProfile(api+" "+evidence, "list its CRD under prerequisites in slipway.yaml")))
}

// stalled explains an operator that makes no progress: by a denied request or a missing API if
// there is one, or else by f, with the operator's last words.
func (d *driver) stalled(op check.Subject, f finding.Finding) error {
	if denials := check.SuspectDenials(op); len(denials) > 0 {
		for i := range denials {
			denials[i] = denials[i].WithEvidence(denials[i].Evidence, "as a result, "+f.Message)
		}
		return fault(denials...)
	}
	tail := check.Tail(op.Operator)
	if api, _ := check.MissingAPI(op.Operator); api != "" && strings.Contains(tail, "no matches for") {
		return d.missingAPI(api, tail)
	}
	if cause := d.clusterCause(f.Evidence + tail); cause != "" {
		return obstacle(finding.New(finding.Warning, finding.Simulated, "%s; %s", f.Message, cause).WithEvidence(f.Evidence, tail))
	}
	return fault(f.WithEvidence(f.Evidence, tail))
}

// addWarnings reports what went wrong without stopping the operator, and what the sandbox left out.
func (d *driver) addWarnings() {
	all := d.recorder.Snapshot()
	op := d.subject(all)
	d.note(check.Warnings(op)...)
	d.noteUnanswered(all, op.Operator)
	for _, event := range all.Events {
		if event.Reason == node.ReasonSkipped && slices.ContainsFunc(op.Pods, func(p record.Pod) bool { return p.UID == event.InvolvedObject.UID }) {
			d.note(finding.New(finding.Info, finding.Simulated, "%s", event.Message))
		}
	}
}
