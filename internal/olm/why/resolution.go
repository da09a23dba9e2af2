package why

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/olm"
)

// The parts of the resolver's message, whose order varies, that name an object.
var (
	unreferencedCSV = regexp.MustCompile(`clusterserviceversion (\S+) exists and is not referenced by a subscription`)
	requirement     = regexp.MustCompile(`bundle (\S+) requires an operator ((?:with package|providing an API|with label)[^,]*(?:, (?:version|kind): [^,]*)*)`)
	requiredAPI     = regexp.MustCompile(`group: (\S+), version: (\S+), kind: (\S+)`)
	requiredPackage = regexp.MustCompile(`package: (\S+) and with version in range: (.+)`)
	subscriptionIn  = regexp.MustCompile(`subscription ([^\s,]+)(?:,|$| exists| requires)`)
	nothingFor      = regexp.MustCompile(`no operators found [^,]* referenced by subscription ([^\s,]+)`)
)

func (in *inquiry) condition(kind v1alpha1.SubscriptionConditionType) (v1alpha1.SubscriptionCondition, bool) {
	c := in.sub.Status.GetCondition(kind)
	return c, c.Status == corev1.ConditionTrue
}

// head returns the subscribed channel, which is empty if the PackageManifest API does not show it.
func (in *inquiry) head() olm.OfferChannel {
	offer, _ := in.offer(in.sub)
	channel, _ := offer.Channel(in.sub.Spec.Channel)
	return channel
}

// nudge is the command that makes OLM resolve the namespace now, rather than within a quarter of an hour.
func (in *inquiry) nudge() string {
	return in.kubectl("annotate --overwrite subscriptions.operators.coreos.com", in.sub.Name, fmt.Sprint("slipway.dev/resolve=", in.Now.Unix()))
}

// resolution explains ResolutionFailed, which OLM sets on every Subscription of the namespace, whichever is at fault.
func (in *inquiry) resolution() *Diagnosis {
	failed, ok := in.condition(v1alpha1.SubscriptionResolutionFailed)
	if !ok {
		return nil
	}
	grace := moment
	d := cmp.Or(in.notOffered(failed.Message), in.leftOver(failed.Message), in.unmet(failed.Message))
	if d == nil {
		d = stuck(Unresolvable, "OLM finds no set of operators that satisfies namespace %s: %s", in.Namespace, failed.Message).
			fix("change or delete the Subscription that the message names; `slipway catalog validate` finds a broken channel")
	} else {
		d.Evidence = append(d.Evidence, "ResolutionFailed: "+failed.Message)
	}
	// The condition may date from before a catalog was ready, or from before the last edit.
	if failed.Reason != "ConstraintsNotSatisfiable" || d.Cause == StaleResolution {
		grace = backlog
	} else if d.Cause == Unresolvable {
		grace = while
	}
	if blamed := subscriptionsIn(failed.Message); len(blamed) == 1 && blamed[0] != in.sub.Name && d.Cause != StaleResolution {
		d.Message = fmt.Sprintf("Subscription %s blocks its whole namespace: %s", blamed[0], d.Message)
	}
	return in.after(in.lastInput(), grace, d.saying(failed.Message))
}

func subscriptionsIn(message string) (names []string) {
	for _, m := range subscriptionIn.FindAllStringSubmatch(message, -1) {
		if !slices.Contains(names, m[1]) {
			names = append(names, m[1])
		}
	}
	return names
}

// notOffered checks the Subscription that the resolver blames against its catalog.
func (in *inquiry) notOffered(message string) *Diagnosis {
	for _, name := range subscriptionsIn(message) {
		if named(in.Subscriptions, in.Namespace, name) == nil {
			return stuck(StaleResolution, "OLM still reports a failure about Subscription %s, which has gone", name).fix("have it look again", in.nudge())
		}
	}
	m := nothingFor.FindStringSubmatch(message)
	if m == nil || in.OffersHidden {
		return nil
	}
	sub := named(in.Subscriptions, in.Namespace, m[1])
	if sub == nil {
		return nil
	}
	spec := sub.Spec
	offer, isOffered := in.offer(sub)
	channel, hasChannel := offer.Channel(spec.Channel)
	switch {
	case !isOffered:
		blamed := &inquiry{Snapshot: in.Snapshot, sub: sub}
		return blamed.elsewhere(stuck(NotOffered, "catalog %s has no package %s", spec.CatalogSource, spec.Package).
			fix("correct or delete Subscription "+sub.Name+"; this lists the packages", in.kubectl("get packagemanifests -l catalog="+spec.CatalogSource)))
	case !hasChannel:
		return stuck(NotOffered, "package %s has no channel %s, only %s", spec.Package, spec.Channel, offer.ChannelNames()).
			fix("choose one of those, such as the default", fmt.Sprintf("slipway olm subscribe %s -n %s --channel %s", spec.Package, in.Namespace, offer.DefaultChannel))
	case spec.StartingCSV != "" && !slices.ContainsFunc(channel.Entries, func(e olm.OfferEntry) bool { return e.Name == spec.StartingCSV }):
		return stuck(NotOffered, "channel %s of package %s does not have the startingCSV, %s", channel.Name, spec.Package, spec.StartingCSV).
			fix("name one that it has, or start from its head", in.kubectl("patch subscriptions.operators.coreos.com", sub.Name, `--type merge -p '{"spec":{"startingCSV":null}}'`))
	}
	return in.outdated()
}

func (in *inquiry) outdated() *Diagnosis {
	return stuck(StaleResolution, "OLM still reports that the catalogs lack something that they now have").fix("have it look again", in.nudge())
}

// leftOver explains a CSV that no Subscription owns. During an upgrade the old one is such, and the failure can outlast it.
func (in *inquiry) leftOver(message string) *Diagnosis {
	if m := unreferencedCSV.FindStringSubmatch(message); m != nil {
		csv := in.Snapshot.CSV(m[1])
		if csv == nil {
			return stuck(StaleResolution, "OLM still reports a failure about %s, which has gone, and may not look again for a quarter of an hour", m[1]).fix("have it look now", in.nudge())
		}
		if csv.Status.Phase == v1alpha1.CSVPhaseReplacing || csv.Status.Phase == v1alpha1.CSVPhaseDeleting {
			return in.after(cmp.Or(csv.Status.LastTransitionTime, &csv.CreationTimestamp).Time, backlog, stuck(Unresolvable, "OLM resolves nothing in namespace %s until the upgrade from %s has ended", in.Namespace, csv.Name).
				fix("see what holds that up", fmt.Sprintf("slipway olm why %s -n %s", csv.Name, in.Namespace)))
		}
		return stuck(NoSubscription, "%s is left from an earlier Subscription, and OLM neither adopts it nor installs over it", csv.Name).
			fix("delete it, which keeps its CRDs and their objects", in.kubectl("delete clusterserviceversion", csv.Name), in.nudge())
	}
	return nil
}

const supplyDependency = "add a catalog that has it, or install it in this namespace: a CRD alone, or an operator in another namespace, does not count"

func (in *inquiry) unmet(message string) *Diagnosis {
	// With a provider in sight, the message goes on to say what rules that out.
	all := requirement.FindAllStringSubmatch(message, -1)
	if len(all) != 1 || strings.Contains(message, "originate from package") || strings.Contains(message, " provide ") {
		return nil
	}
	if m := requiredAPI.FindStringSubmatch(all[0][2]); m != nil && in.missing([]catalog.GVK{{Group: m[1], Version: m[2], Kind: m[3]}}, nil) == "" {
		return in.outdated()
	}
	if m := requiredPackage.FindStringSubmatch(all[0][2]); m != nil && in.missing(nil, []catalog.RequiredPackage{{PackageName: m[1], VersionRange: m[2]}}) == "" {
		return in.outdated()
	}
	return stuck(MissingDependency, "%s needs an operator %s, and no catalog that namespace %s sees has one", all[0][1], all[0][2], in.Namespace).fix(supplyDependency)
}
