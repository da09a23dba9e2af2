package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/olm"
)

// upgrade explains a newer version that OLM leaves alone. It reports nothing then, since staying is a valid resolution.
func (in *inquiry) upgrade() *Diagnosis {
	if in.csv == nil {
		return nil
	}
	head := in.head()
	next := cmp.Or(in.Question.CSV, head.Head)
	version, err := semver.Parse(head.Description.Version)
	if in.Question.CSV == "" && (next == "" || next == in.csv.Name || err == nil && version.LT(in.csv.Spec.Version.Version)) {
		return nil
	}
	_, apis := head.APIs()
	apis = append(apis, catalog.Values[catalog.GVK](in.Properties, catalog.RequiredGVKProperty)...)
	// Until the PackageManifest API has the new head, it may lack the providers too.
	if missing := in.missing(apis, catalog.Values[catalog.RequiredPackage](in.Properties, catalog.RequiredPackageProperty)); missing != "" && next == head.Head && !in.OffersHidden {
		return in.after(in.lastInput(), 2*moment, stuck(MissingDependency, "%s is not upgraded to %s, which needs %s: no operator in namespace %s and no catalog provides that, and OLM does not report it",
			in.csv.Name, next, missing, in.Namespace).fix(supplyDependency))
	}
	if in.Now.Sub(in.lastInput()) < backlog {
		return progressing("OLM has not yet planned the upgrade from %s to %s", in.csv.Name, next)
	}
	graph := "CATALOG"
	if source := in.source(); source != nil {
		graph = cmp.Or(source.Spec.Image, graph)
	}
	return in.after(in.lastInput(), backlog, stuck(NoUpgrade, "%s is not upgraded to %s, and OLM reports nothing: either no entry replaces or skips it, or the one that does has a dependency that cannot be met", in.csv.Name, next).
		fix("publish the missing edge or dependency; this shows the edges", "slipway catalog graph "+graph))
}

// missing describes the first dependency that neither an installed CSV nor the catalogs have. Of APIs, only the channels' heads show theirs.
func (s *Snapshot) missing(apis []catalog.GVK, packages []catalog.RequiredPackage) string {
	provided, versions := map[catalog.GVK]bool{}, map[string][]semver.Version{}
	provide := func(owned, _ []catalog.GVK) {
		for _, api := range owned {
			provided[api] = true
		}
	}
	for _, csv := range s.CSVs {
		if !csv.IsCopied() {
			provide(olm.APIsOf(csv.Spec.CustomResourceDefinitions, csv.Spec.APIServiceDefinitions))
			versions[packageOf(&csv)] = append(versions[packageOf(&csv)], csv.Spec.Version.Version)
		}
	}
	for _, offer := range s.Offers {
		for _, channel := range offer.Channels {
			provide(channel.APIs())
			for _, entry := range append(slices.Clone(channel.Entries), olm.OfferEntry{Version: channel.Description.Version}) {
				if version, err := semver.Parse(entry.Version); err == nil {
					versions[offer.Package] = append(versions[offer.Package], version)
				}
			}
		}
	}
	for _, api := range apis {
		if !provided[api] {
			return fmt.Sprintf("API %s/%s %s", api.Group, api.Version, api.Kind)
		}
	}
	for _, p := range packages {
		if !slices.ContainsFunc(versions[p.PackageName], func(v semver.Version) bool { return catalog.InRange(v, p.VersionRange) }) {
			return fmt.Sprintf("package %s %s", p.PackageName, p.VersionRange)
		}
	}
	return ""
}

// settled is the answer when nothing holds the Subscription up.
func (in *inquiry) settled() *Diagnosis {
	if in.csv == nil || in.Question.CSV != "" {
		return in.after(in.lastInput(), installTimeout, stuck(Unresolvable, "OLM has not yet planned anything for Subscription %s", in.sub.Name).fix("have it look again", in.nudge()))
	}
	d := &Diagnosis{State: Installed, Message: in.csv.Name + " is installed"}
	if head := in.head(); head.Name != "" {
		d.Message += ", and channel " + head.Name + " has nothing newer"
	}
	source := in.source()
	if source == nil {
		return d
	}
	for _, pod := range in.podsWith(source.Namespace, olm.UpdateLabel, source.Name) {
		if t := in.troubleOf(pod); t.Cause != "" && t.Final != podstate.Never {
			return in.ofPod(CatalogDown, fmt.Sprintf("CatalogSource %s/%s serves its old content, because its new pod does not start", source.Namespace, source.Name), pod, t)
		}
	}
	if image := source.Spec.Image; image != "" && !strings.Contains(image, "@") && !source.Poll() && source.Labels[olm.TrialLabel] == "" {
		d.fix("if you have pushed "+image+" again: the catalog does not poll, so it sees that only when its pod is replaced",
			fmt.Sprintf("kubectl -n %s delete pod -l %s=%s", source.Namespace, olm.CatalogLabel, source.Name))
	}
	return d
}
