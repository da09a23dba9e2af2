package check

import (
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

// BaseFix is the way past a rehearsed image that lacks something of the real one.
const BaseFix = "set build.base in slipway.yaml to an image that has what it needs, or list files under build.files; " +
	"or rehearse the real image, with --bundle and --image-archive"

// serviceFix is the way past an operator that calls something which does not answer here.
const serviceFix = "run the operand with --pull-image or a stub under images in slipway.yaml; " +
	"for a service outside, rehearse on a real cluster with --kubeconfig"

// Fault returns the fault or the obstacle that no more waiting would get the operator past, if there is one.
func (in Input) Fault() error {
	faults := Faults(in.Subject)
	var first finding.Finding
	if len(faults) > 0 {
		first = faults[0]
	}
	said := first.Cause.Quote
	_, panicsForAPI := words.UnmatchedAPI(said)
	if api, needed := in.neededAPI(); needed && (first.Rule != finding.Panic || panicsForAPI) {
		return in.missingAPI(api, Tail(in.Operator))
	}
	if len(faults) == 0 {
		return nil
	}
	if lost := in.lostOwnCRDs(); len(lost) > 0 {
		return fault(lost...)
	}
	if cause, found := in.ourCause(said); found {
		return cause.instead(first)
	}
	if first.Rule == finding.Crash && in.Release.SkipsWrapper && !in.hasRunBefore() {
		return ourCause{"it was started without its wrapper script, which may prepare something for it", BaseFix}.instead(first)
	}
	switch file, found := words.MissingCertificate(said); {
	case !found || !in.Plan.Via.HasBundle():
	case len(in.Release.Webhooks) > 0:
		return fault(in.certificateFault(first, "the manager looks for "+file+", which OLM does not give it"))
	case words.AboutServingCerts(file):
		f := in.certificateFault(first, "the manager serves webhooks, and the bundle declares none, so OLM gives it no certificate")
		return fault(f.WithFix("generate the bundle again with the webhooks in it, or start the manager without them"))
	}
	return fault(faults...)
}

func (in Input) hasRunBefore() bool { return in.Past.Told.Ran != nil }

// ourCause is a way in which the rehearsal itself may have caused a failure, and what would get past that.
type ourCause struct{ cause, fix string }

// instead returns the obstacle that takes a fault's place.
func (c ourCause) instead(f finding.Finding) error {
	obstacle := finding.New(finding.Warning, finding.Simulated, "%s; %s", f.Message, c.cause)
	return Blocked(obstacle.About(f.Object).Quoting(f.Cause.Quote).WithEvidence(f.Evidence).WithFix("%s", c.fix))
}

// ourCause says how the cluster, or slipway's way of building, may have caused a failure of which the operator said this.
func (in Input) ourCause(said string) (ourCause, bool) {
	r := in.Release
	_, lacksCertificate := words.MissingCertificate(said)
	isCertificate := words.AboutServingCerts(said) || lacksCertificate && len(r.Webhooks) > 0
	switch {
	case callsWhatIsNotHere(said):
		return ourCause{"it needs a service that is simulated, or out of the cluster's reach", serviceFix}, true
	case words.LostLease(said):
		return ourCause{"it could not renew its Lease in time, as happens when the cluster is overloaded", "rehearse again when the machine is less busy"}, true
	case !in.Cluster.Isolated && words.NeedsOwnPod(said):
		return ourCause{"it needs a port or a path that a sandbox without isolation cannot give it", "allow user namespaces, as `slipway doctor` says how"}, true
	case !words.MissingFile(said):
	case r.HasSource() && r.Manager.Partial && !isCertificate:
		return ourCause{"the rehearsed image lacks part of what the Dockerfile gives it", BaseFix}, true
	case r.HasSource() && words.MissingBesideSource(said, r.Project.Module):
		return ourCause{"it looks for a file beside its source, whose path slipway's build does not keep", "copy the file to that path with build.files in slipway.yaml"}, true
	}
	return ourCause{}, false
}

// callsWhatIsNotHere reports whether the operator failed to reach something other than its own webhook.
func callsWhatIsNotHere(said string) bool {
	return (words.OutsideUnreachable(said) || words.RefusedInside(said)) && !words.WebhookUnreachable(said)
}

// stalled explains an operator that makes no progress: by a deleted CRD, a denied request or a missing API if
// there is one, or else by f, with the operator's last words.
func (in Input) stalled(f finding.Finding) error {
	if lost := in.lostOwnCRDs(); len(lost) > 0 {
		return fault(lost...)
	}
	if denials := SuspectDenials(in.Subject); len(denials) > 0 {
		for i := range denials {
			denials[i] = denials[i].WithEvidence(denials[i].Evidence, "as a result, "+f.Message)
		}
		return fault(denials...)
	}
	tail := Tail(in.Operator)
	f = f.WithEvidence(f.Evidence, tail).Quoting(tail)
	said := f.Cause.Quote
	if api, found := words.UnmatchedAPI(said); found && !in.serves(api) {
		return in.missingAPI(api, f.Evidence)
	}
	if cause, found := in.ourCause(said); found {
		return cause.instead(f)
	}
	return fault(f)
}
