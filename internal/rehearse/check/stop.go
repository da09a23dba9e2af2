package check

import (
	"fmt"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// explainStop says whose fault it is that a trial gave up on a stage.
func (in Input) explainStop() error {
	stop, r := in.Window.Stop, in.Release
	switch stop.Reason {
	case record.OperatorFault:
		if err := in.Fault(); err != nil {
			return err
		}
	case record.TimedOut:
		tail := Tail(in.Operator)
		return Blocked(finding.New(finding.Warning, finding.Unsettled, "%s while waiting for %s", stop.Text, stop.WaitingFor).
			WithEvidence(tail).Quoting(tail).WithFix("pass a longer --timeout"))
	case record.ClusterRefused:
		return Blocked(stop.Obstacle)
	case record.BadPrerequisite:
		o := in.Settings.Prerequisites[stop.Index]
		return fault(finding.New(finding.Error, finding.Config, "prerequisite %s cannot be created: %s", o, stop.Text).
			About(objectOf(o)).At(o.Source.At()).Quoting(stop.Text).WithFix("correct it, or list what it needs before it"))
	case record.NotInstalled:
		return in.notInstalled(stop.Status)
	case record.NotRemoved:
		if stop.Status.Hook != "" {
			return in.explainHook(stop.Status)
		}
		return fault(finding.New(finding.Error, finding.Install, "%s cannot be uninstalled: %s", r, stop.Status.Text).At(r.At).WithFix("correct %s", r.Form()))
	case record.Unpullable:
		if in.Cluster.Sandbox {
			return Blocked(finding.New(finding.Warning, finding.Image, "pod %s cannot start, for want of an image", stop.Pod).WithEvidence(stop.Text).WithFix(imageFix))
		}
		return Blocked(finding.New(finding.Warning, finding.Cluster, "the cluster cannot pull an image of pod %s", stop.Pod).WithEvidence(stop.Text).
			WithFix("let the nodes pull from --registry with no secret of a namespace, and hand in other images with --image-archive"))
	case record.NeverRan:
		return Blocked(finding.New(finding.Warning, finding.Simulated, "%s is installed, but its manager never ran", r).
			At(r.DeploymentPosition("")).WithFix("give the manager's Deployment at least one replica"))
	case record.NotLeading:
		_, waiting := AtWork(in.All, in.Operator)
		f := finding.New(finding.Error, finding.NotReconciled, "%s is Ready, but the rehearsal still waits for %s %s", r, waiting, after(in.Window.Waited))
		return in.stalled(f.WithFix("check its leader election settings"))
	case record.NotWatching:
		f := finding.New(finding.Error, finding.NotReconciled, "%s is Ready, but never starts its controller: nothing watches %s", r, strings.Join(in.Unwatched(), " or "))
		return in.stalled(f.WithEvidence("no watch request " + after(stop.Lasted) + " of running").
			WithFix("register the controller with the manager (SetupWithManager), and see that nothing blocks before the manager starts"))
	case record.WebhookDown:
		return in.stalled(in.webhookDown(in.Written(stop.Sample), stop.Text))
	case record.Undeleted:
		return in.stalled(in.undeleted(stop))
	}
	return fmt.Errorf("the trial stopped for %s, which its record does not show", stop.Reason)
}

// undeleted is the finding for a sample that stays.
func (in Input) undeleted(stop *record.Stop) finding.Finding {
	o := in.Written(stop.Sample)
	if stop.Text != "" {
		return finding.New(finding.Error, finding.Webhook, "%s cannot be deleted: %s", o, stop.Text).About(objectOf(o)).At(o.Source.At()).
			WithFix("let the webhook allow the deletion of an object that nothing depends on")
	}
	f := finding.New(finding.Error, finding.Finalizer, "%s is never deleted: the operator does not remove finalizer %s", o, strings.Join(stop.Finalizers, ", ")).
		About(objectOf(o)).WithEvidence("still there " + after(in.Window.Waited) + ", with the operator running").
		WithFix("remove the finalizer once the object has a deletionTimestamp and its clean-up is done; also remove any that an earlier release added")
	if len(stop.Finalizers) == 0 {
		return f
	}
	f.Position = in.Release.InSource(`"` + stop.Finalizers[0] + `"`)
	deleted := in.Window.At.Add(-in.Window.Waited)
	if _, steady := StandingError(in.Operator, o.GetKind(), o.GetName(), deleted); steady {
		failure := LastError(in.Operator, o.GetKind(), o.GetName())
		f = f.WithEvidence(f.Evidence, "its reconciler keeps failing: "+failure).Quoting(failure)
	}
	return f
}
