package rehearse

import (
	"regexp"
	"slices"
	"strings"
	"time"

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
	if api, needed := d.neededAPI(op); needed && (first.Rule != finding.Panic || strings.Contains(text, "no matches for")) {
		return d.missingAPI(api, check.Tail(op.Operator))
	}
	if cause, found := d.clusterCause(text); found {
		return cause.of(first)
	}
	if first.Rule == finding.Crash && d.step.release.SkipsWrapper && d.ran == nil {
		return sandboxCause{"it was started without its wrapper script, which may prepare something for it", baseFix}.of(first)
	}
	if len(faults) == 0 {
		return nil
	}
	if m := missingCertificate.FindStringSubmatch(text); m != nil && d.servesWebhooks() {
		return fault(d.certificateFault(faults[0], "the manager looks for "+m[1]+", which OLM does not give it"))
	}
	return fault(faults...)
}

// neededAPI returns an API that the operator cannot start without, and that the cluster still lacks.
func (d *driver) neededAPI(op check.Subject) (check.API, bool) {
	api, since := check.MissingAPI(op.Operator)
	if since.IsZero() {
		return api, false
	}
	if mayCreateCRDs(d.step.release) { // it may be about to install it, or have done so since
		return api, time.Since(since) > d.setup.grace && !d.serves(api)
	}
	return api, true
}

var (
	unreachable = regexp.MustCompile(`network is unreachable|no such host|dial tcp (10|127)\.(96|245)\.\S+ connect: connection refused|no process serves port`)
	missingFile = regexp.MustCompile(`no such file or directory|executable file not found|(?:open|mkdir) \S+ permission denied`)
	needsPod    = regexp.MustCompile(`address already in use|in-cluster|/var/run/secrets|no such file or directory|permission denied`)
)

const baseFix = "set build.base in slipway.yaml to an image that has what it needs, or list files under build.files; or rehearse the real image, with --bundle and --image-archive"

// sandboxCause is a way in which the rehearsal itself may have caused a failure, and what would get past that.
type sandboxCause struct{ cause, fix string }

// of returns the obstacle that takes a fault's place.
func (c sandboxCause) of(f finding.Finding) error {
	return obstacle(finding.New(finding.Warning, finding.Simulated, "%s; %s", f.Message, c.cause).WithEvidence(f.Evidence).WithFix("%s", c.fix))
}

// clusterCause says how the cluster, or slipway's way of building, may have caused a failure with this text.
func (d *driver) clusterCause(text string) (sandboxCause, bool) {
	isCertificate := strings.Contains(text, "serving-certs") || d.servesWebhooks() && missingCertificate.MatchString(text)
	switch r := d.step.release; {
	case unreachable.MatchString(text) && !strings.Contains(text, "failed calling webhook"):
		return sandboxCause{
			"it needs a service that is simulated, or out of the cluster's reach",
			"run the operand with --pull-image or a stub under images in slipway.yaml; for a service outside, rehearse on a real cluster with --kubeconfig",
		}, true
	case check.LostLease(text):
		return sandboxCause{"it could not renew its Lease in time, as happens when the cluster is overloaded", "rehearse again when the machine is less busy"}, true
	case !d.cluster.Isolated() && needsPod.MatchString(text):
		return sandboxCause{"it needs a port or a path that a sandbox without isolation cannot give it", "allow user namespaces, as `slipway doctor` says how"}, true
	case missingFile.MatchString(text) && r.Manager.Partial && !isCertificate:
		return sandboxCause{"the rehearsed image lacks part of what the Dockerfile gives it", baseFix}, true
	case missingFile.MatchString(text) && r.HasSource() && trimmedPath(r.Project.Module).MatchString(text):
		return sandboxCause{"it looks for a file beside its source, whose path slipway's build does not keep", "copy the file to that path with build.files in slipway.yaml"}, true
	}
	return sandboxCause{}, false
}

// trimmedPath matches a failed access to a path that runtime.Caller gave under -trimpath.
func trimmedPath(module string) *regexp.Regexp {
	return regexp.MustCompile(`(?:open|stat) \S*` + regexp.QuoteMeta(module) + `/`)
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
	f = f.WithEvidence(f.Evidence, tail)
	if api, found := check.UnmatchedAPI(f.Evidence); found && !d.serves(api) {
		return d.missingAPI(api, f.Evidence)
	}
	if cause, found := d.clusterCause(f.Evidence); found {
		return cause.of(f)
	}
	return fault(f)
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
