// Package why says why an operator's install or upgrade is stuck, and how to recover.
// A Reader takes a Snapshot through the public API, and the diagnosis is a pure function of that.
package why

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/olm"
)

// State is the short answer.
type State string

// The states. Only Progressing changes by itself.
const (
	Installed   State = "installed"
	Progressing State = "progressing"
	Waiting     State = "waiting"
	Stuck       State = "stuck"
)

// Cause is the stable name of a reason. docs/olm.md describes each one.
type Cause string

// The causes.
const (
	NotFound            Cause = "not-found"
	OLMDown             Cause = "olm-down"
	NoGroup             Cause = "no-operator-group"
	ManyGroups          Cause = "many-operator-groups"
	NoCatalog           Cause = "no-catalog"
	CatalogDown         Cause = "catalog-down"
	NotOffered          Cause = "not-in-catalog"
	MissingDependency   Cause = "missing-dependency"
	Unresolvable        Cause = "unresolvable"
	StaleResolution     Cause = "stale-resolution"
	NoUpgrade           Cause = "no-upgrade"
	Unpack              Cause = "unpack"
	Approval            Cause = "approval"
	UnsupportedResource Cause = "unsupported-resource"
	MissingAPI          Cause = "missing-api"
	InvalidStoredObject Cause = "invalid-stored-object"
	DroppedVersion      Cause = "dropped-stored-version"
	PlanFailed          Cause = "plan-failed"
	InstallMode         Cause = "install-mode"
	Requirements        Cause = "requirements"
	NotUpgradeable      Cause = "not-upgradeable"
	Selector            Cause = "selector"
	CSVFailed           Cause = "csv-failed"
	Crash               Cause = "crash"
	NotReady            Cause = "not-ready"
	CSVDeleted          Cause = "csv-deleted"
	NoSubscription      Cause = "no-subscription"
)

// How long OLM may take before what looks like a fault is one. Its status lags behind what it does.
const (
	moment = 5 * time.Second
	while  = 30 * time.Second
	// backlog is how long a busy catalog-operator takes to come to a namespace.
	backlog = 2 * time.Minute
)

// Question is what to explain.
type Question struct {
	// Name is that of a Subscription, a package, an InstallPlan or a CSV.
	Name string
	// CSV, if set, is the one awaited. Once it runs, whatever may follow it does not count.
	CSV string
	// Properties are that CSV's bundle's, if known. The public API shows only some of its dependencies.
	Properties []catalog.Property
}

// Diagnosis is the answer.
type Diagnosis struct {
	Name    string `json:"name"`
	State   State  `json:"state"`
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
	// Evidence is what each object on the way says, and then a container's log.
	Evidence []string `json:"evidence"`
	Fix      string   `json:"fix"`
	// Commands carry out the fix, or its last part.
	Commands []string `json:"commands"`
	// MayBeSlow marks a fault that is inferred from minutes of silence, which a very busy cluster would also show.
	MayBeSlow bool `json:"-"`
	// Said is the error in OLM's own words, if it reports one.
	Said string `json:"-"`

	// trouble is that of a pod in podNamespace, whose log a Reader adds.
	trouble      podstate.Trouble
	podNamespace string
}

func stuck(cause Cause, format string, args ...any) *Diagnosis {
	return &Diagnosis{State: Stuck, Cause: cause, Message: fmt.Sprintf(format, args...)}
}

func progressing(format string, args ...any) *Diagnosis {
	return &Diagnosis{State: Progressing, Message: fmt.Sprintf(format, args...)}
}

func (d *Diagnosis) fix(text string, commands ...string) *Diagnosis {
	d.Fix, d.Commands = text, commands
	return d
}

func (d *Diagnosis) saying(words string) *Diagnosis {
	d.Said = words
	return d
}

// after makes a fault count only once it has lasted.
func (s *Snapshot) after(since time.Time, grace time.Duration, d *Diagnosis) *Diagnosis {
	d.MayBeSlow = grace >= backlog
	if grace > 0 && s.Now.Sub(since) < grace {
		d.State = Progressing
	}
	return d
}

// Finding is the diagnosis as the error of a command that waited for the operator.
func (d Diagnosis) Finding() finding.Finding {
	fix := strings.Join(append([]string{d.Fix}, d.Commands...), "\n      ")
	return finding.New(finding.Error, finding.Install, "%s", d.Message).WithEvidence(d.Evidence...).WithFix("%s", fix)
}

// inquiry is one question, with the objects that it is about. Each may be nil.
type inquiry struct {
	*Snapshot
	Question
	sub  *v1alpha1.Subscription
	plan *v1alpha1.InstallPlan
	// csv is the one that OLM is installing or has installed, and old the one that it replaces.
	csv, old *v1alpha1.ClusterServiceVersion
}

// Diagnose follows the Subscription to its InstallPlan, CSV, Deployments and pods, and stops at the first that holds things up.
func (s *Snapshot) Diagnose(q Question) Diagnosis { return s.inquire(q).diagnose() }

func (s *Snapshot) inquire(q Question) *inquiry {
	in := &inquiry{Snapshot: s, Question: q, sub: s.Subscription(q.Name)}
	switch ofPackage := s.CSVsOf(q.Name); {
	case in.sub != nil:
		in.plan = s.Plan(in.sub)
		in.follow(s.CSV(in.sub.Status.CurrentCSV))
	case len(ofPackage) > 0:
		in.follow(ofPackage[0])
	default:
		in.follow(s.CSV(q.Name))
	}
	return in
}

func (in *inquiry) diagnose() Diagnosis {
	var d *Diagnosis
	for _, look := range []func() *Diagnosis{in.absent, in.groups, in.planned, in.installing, in.arrived, in.catalogs, in.unpackPods, in.resolution, in.unpacking, in.upgrade, in.settled} {
		if d = look(); d != nil {
			break
		}
	}
	d = in.unlessOLMIsDown(d)
	in.tellOfDeprecation(d)
	d.Name, d.Evidence, d.Commands = in.Name, append(in.trail(), d.Evidence...), append([]string{}, d.Commands...)
	return *d
}

// tellOfDeprecation adds what the catalog says against the version, the channel or the package that a Subscription has.
func (in *inquiry) tellOfDeprecation(d *Diagnosis) {
	if in.sub == nil {
		return
	}
	for _, what := range []struct {
		condition v1alpha1.SubscriptionConditionType
		name      string
	}{
		{v1alpha1.SubscriptionBundleDeprecated, "its version " + in.sub.Status.InstalledCSV},
		{v1alpha1.SubscriptionChannelDeprecated, "its channel"},
		{v1alpha1.SubscriptionPackageDeprecated, "its package"},
	} {
		if c := in.sub.Status.GetCondition(what.condition); c.Status == corev1.ConditionTrue {
			d.Message += "; " + what.name + " is deprecated"
			d.Evidence = append(d.Evidence, "the catalog says: "+strings.TrimSpace(c.Message))
		}
	}
}

// follow makes the inquiry one about a CSV, which may be nil.
func (in *inquiry) follow(csv *v1alpha1.ClusterServiceVersion) {
	in.csv = csv
	if csv != nil && csv.Spec.Replaces != csv.Name {
		in.old = in.Snapshot.CSV(csv.Spec.Replaces)
	}
}

func (in *inquiry) absent() *Diagnosis {
	if in.csv != nil && in.csv.IsCopied() {
		home := in.csv.Labels[v1alpha1.CopiedLabelKey]
		return stuck(NotFound, "%s is only a copy here: the operator is installed in namespace %s", in.csv.Name, home).
			fix("ask there", fmt.Sprintf("slipway olm why %s -n %s", in.csv.Name, home))
	}
	if in.sub != nil || in.csv != nil {
		return nil
	}
	d := stuck(NotFound, "namespace %s has no Subscription or ClusterServiceVersion for %s; the CRDs of an uninstalled operator stay, and do nothing", in.Namespace, in.Name)
	if names := in.Names(); len(names) > 0 {
		return d.fix("name one of " + strings.Join(names, ", ") + ", or another namespace with -n")
	}
	return d.fix("name its namespace with -n", "kubectl get subscriptions.operators.coreos.com -A")
}

// unlessOLMIsDown explains progress that cannot come.
func (s *Snapshot) unlessOLMIsDown(d *Diagnosis) *Diagnosis {
	isSilence := d.State == Progressing || slices.Contains([]Cause{Unresolvable, StaleResolution, NoUpgrade}, d.Cause)
	for _, c := range s.OLM.Components {
		if isSilence && !c.Ready && c.Name != olm.PackageServer {
			return s.after(s.lastInput(), while, stuck(OLMDown, "OLM itself does not run: %s in namespace %s", c, s.OLM.Namespace).fix("repair OLM", "slipway olm status"))
		}
	}
	return d
}

// arrived ends the inquiry at the CSV that was asked for, or at one with no Subscription. Either runs.
func (in *inquiry) arrived() *Diagnosis {
	switch {
	case in.csv == nil:
	case in.csv.Name == in.Question.CSV || in.sub == nil && packageOf(in.csv) == "":
		return &Diagnosis{State: Installed, Message: in.csv.Name + " is installed"}
	case in.sub == nil:
		return stuck(NoSubscription, "%s runs, but has no Subscription, so it gets no upgrades, and OLM refuses a new Subscription while it is there", in.csv.Name).
			fix("delete the ClusterServiceVersion to finish uninstalling, or install it afresh, which keeps its CRDs and their objects", in.reinstall(packageOf(in.csv)))
	}
	return nil
}

func (s *Snapshot) reinstall(pkg string) string {
	return fmt.Sprintf("slipway olm subscribe %s -n %s --reinstall", pkg, s.Namespace)
}

// startOver is the fix for what OLM never retries, after the user has done something first.
func (in *inquiry) startOver(d *Diagnosis, first string) *Diagnosis {
	if in.sub == nil {
		return d.fix(first)
	}
	const then = "; OLM does not move on from a version that has failed, so then install afresh, which keeps the CRDs and their objects"
	if source := in.source(); source != nil && source.Labels[olm.TrialLabel] != "" {
		return d.fix(first+then+": `slipway run bundle` again, after", fmt.Sprintf("slipway cleanup %s -n %s --delete-all=false", in.sub.Spec.Package, in.Namespace))
	}
	return d.fix(first+then, in.reinstall(in.sub.Spec.Package))
}

// trail says what each object on the way says of itself.
func (in *inquiry) trail() []string {
	lines := []string{}
	if sub := in.sub; sub != nil {
		line := fmt.Sprintf("Subscription %s: %s", sub.Name, orNone(string(sub.Status.State)))
		for _, c := range sub.Status.Conditions {
			if c.Status == "True" {
				line += ", " + string(c.Type)
			}
		}
		lines = append(lines, line)
	}
	if in.plan != nil {
		lines = append(lines, fmt.Sprintf("InstallPlan %s: %s", in.plan.Name, orNone(string(in.plan.Status.Phase))))
	}
	for _, csv := range []*v1alpha1.ClusterServiceVersion{in.old, in.csv} {
		if csv != nil {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("ClusterServiceVersion %s: %s/%s", csv.Name, orNone(string(csv.Status.Phase)), csv.Status.Reason), "/"))
		}
	}
	return lines
}

func orNone(state string) string {
	if state == "" {
		return "no state"
	}
	return state
}
