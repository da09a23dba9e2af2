package check

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// This file finds the ways in which Helm breaks a release that its chart shows, with nothing running.

const (
	keepFix    = "annotate it with `" + chart.KeepAnnotation + "`"
	crdsDirFix = "move the CRDs into templates/, with `" + chart.KeepAnnotation + "`; or, if your users are told to apply crds/ before they upgrade, set helm.applyCRDs in slipway.yaml"
)

// foreseeChart returns what is wrong with a release's chart, and with the upgrade to it.
func foreseeChart(p *plan.Plan, r *plan.Release) []finding.Finding {
	found := slices.Concat(crdsLostOnUninstall(r), oversizedRelease(r), starvedHooks(r, "pre-install", nil))
	if previous := p.Before(r); previous != nil && !p.SameSource {
		found = slices.Concat(found, crdsLostOnUpgrade(previous, r), unadoptable(previous, r), unupgradedCRDs(p, r),
			starvedHooks(r, "pre-upgrade", previous.Objects), unreusableValues(previous, r))
	}
	return found
}

func has(objects []manifest.Object, o manifest.Object) bool {
	return slices.ContainsFunc(objects, func(other manifest.Object) bool { return other.String() == o.String() })
}

func crdsLostOnUninstall(r *plan.Release) []finding.Finding {
	var found alike
	for _, crd := range manifest.OfKind(r.Chart.Manifest, bundle.CRDKind) {
		if !chart.IsKept(crd) {
			f := finding.New(finding.Warning, finding.DataLoss, "`helm uninstall` deletes %s, and with it every object of that kind", crd)
			found.add("", crd.String(), f.About(objectOf(crd)).At(crd.Source.At("metadata")).WithFix(keepFix))
		}
	}
	return found.findings()
}

// crdsLostOnUpgrade finds a CRD that leaves the manifest. Helm then deletes it, even if it has only moved to crds/.
func crdsLostOnUpgrade(previous, r *plan.Release) (found []finding.Finding) {
	for _, crd := range manifest.OfKind(previous.Chart.Upgraded.Manifest, bundle.CRDKind) {
		if chart.IsKept(crd) || has(r.Chart.Upgraded.Manifest, crd) {
			continue
		}
		f := finding.New(finding.Error, finding.DataLoss, "the upgrade to %s deletes %s, with every object of that kind", r, crd).About(objectOf(crd))
		at, why := crd.Source.At("metadata"), "it is among the templates of "+previous.String()+", and `helm upgrade` deletes whatever has left those"
		if has(r.Chart.CRDs, crd) {
			at, why = r.PositionOf(bundle.CRDKind, crd.GetName()), why+", though it is now in crds/"
		} else if has(r.Chart.Manifest, crd) {
			at, why = r.PositionOf(bundle.CRDKind, crd.GetName()), "with the values that "+previous.String()+" was installed with, this chart no longer renders it"
		}
		found = append(found, f.At(at).WithEvidence(why).WithFix("%s", keepCRDFix(plan.Helm)))
	}
	return found
}

// lostOwnCRDs returns the CRDs that this stage's upgrade has deleted though the release still has them. An operator that then fails does so for that.
func (in Input) lostOwnCRDs() []finding.Finding {
	if in.Release.Chart == nil || !in.is(report.StageUpgrade) {
		return nil
	}
	return slices.DeleteFunc(crdsLostOnUpgrade(in.previous(), in.Release), func(f finding.Finding) bool {
		return !in.Release.Ships(bundle.CRDKind, f.Object.Name)
	})
}

// unadoptable finds an object that enters the manifest from crds/, where it got none of the marks by which Helm knows its own.
func unadoptable(previous, r *plan.Release) (found []finding.Finding) {
	for _, o := range r.Chart.Upgraded.Manifest {
		i := slices.IndexFunc(previous.Chart.CRDs, func(old manifest.Object) bool { return old.String() == o.String() })
		if i >= 0 && previous.Chart.CRDs[i].GetAnnotations()["meta.helm.sh/release-name"] == "" && !has(previous.Chart.Upgraded.Manifest, o) {
			found = append(found, notOwned(r, o).WithEvidence("in "+previous.String()+" it was in crds/"))
		}
	}
	return found
}

func notOwned(r *plan.Release, o manifest.Object) finding.Finding {
	f := finding.New(finding.Error, finding.Ownership, "Helm refuses the upgrade to %s: %s exists and cannot be imported into the current release", r, o)
	return f.About(objectOf(o)).At(o.Source.At("metadata")).
		WithFix("give it another name, or leave it to whatever made it; otherwise every user has to upgrade once with --take-ownership")
}

// additions returns what a release's crds/ has that the cluster of an upgraded release lacks, by CRD: the whole of it, versions, fields or defaults.
func additions(p *plan.Plan, r *plan.Release) map[string][]string {
	all, first := map[string][]string{}, p.Releases[0]
	if p.AppliesCRDs(r) || p.SameSource || r == first {
		return all
	}
	for _, crd := range r.CRDs {
		if !has(r.Chart.CRDs, manifest.Named(bundle.CRDKind, crd.Name)) || has(first.Chart.Manifest, manifest.Named(bundle.CRDKind, crd.Name)) {
			continue
		}
		old, existed := first.CRDOf(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind})
		if !existed {
			all[crd.Name] = []string{"kind " + crd.Spec.Names.Kind}
			continue
		}
		for _, version := range crd.Served() {
			was := crdschema.Root(old.CustomResourceDefinition, version)
			if was.At == nil {
				all[crd.Name] = append(all[crd.Name], "version "+version)
				continue
			}
			for _, c := range crdschema.Compare(was, crdschema.Root(crd.CustomResourceDefinition, version)) {
				if c.Effect == crdschema.Added {
					all[crd.Name] = append(all[crd.Name], c.Field)
				}
			}
			for _, field := range crdschema.NewDefaults(was, crdschema.Root(crd.CustomResourceDefinition, version)) {
				all[crd.Name] = append(all[crd.Name], "the new default of "+field)
			}
		}
	}
	return all
}

// unupgradedCRDs warns of a change in crds/. Whether the operator can do without it is for the upgrade to show.
func unupgradedCRDs(p *plan.Plan, r *plan.Release) (found []finding.Finding) {
	added := additions(p, r)
	for _, name := range slices.Sorted(maps.Keys(added)) {
		f := finding.New(finding.Warning, finding.ChartCRDs, "`helm upgrade` leaves crds/ alone, so users of %s never get %s of CRD %s", p.Releases[0], added[name][0], name)
		f = static.WithMore(f, added[name]).WithFix(crdsDirFix)
		if r.MayCreateCRDs() {
			f = finding.New(finding.Info, finding.ChartCRDs, "CRD %s has changed in crds/, which `helm upgrade` leaves alone; the manager may register it by itself", name)
		}
		found = append(found, f.About(finding.Object{Kind: bundle.CRDKind, Name: name}).At(r.PositionOf(bundle.CRDKind, name)))
	}
	return found
}

func oversizedRelease(r *plan.Release) []finding.Finding {
	size := r.Chart.StoredSize()
	if size < chart.MaxStoredSize*9/10 {
		return nil
	}
	// The measure is not exact, so it is for an install to show that the limit is passed.
	f := finding.New(finding.Warning, finding.Size, "Helm stores about %d KiB of this release, and a Secret holds at most %d", size>>10, chart.MaxStoredSize>>10)
	return []finding.Finding{f.At(finding.Position{File: r.Chart.Origin}).WithFix(sizeFix)}
}

const sizeFix = "list the files that the chart does not need in .helmignore, trim the CRDs' descriptions, or move the CRDs into a dependency's crds/"

// unreusableValues warns of what breaks for users of `helm upgrade --reuse-values`, who get the new templates with the old defaults.
func unreusableValues(previous, r *plan.Release) (found []finding.Finding) {
	for _, cause := range r.Chart.Unreusable {
		f := finding.New(finding.Warning, finding.ReuseValues, "`helm upgrade --reuse-values` from %s fails, since that keeps the old defaults", previous)
		found = append(found, f.At(cause.Position).WithEvidence(cause.Message).
			WithFix("let the template do without the new value, as with `(.Values.a).b` or `default`; or tell users to pass --reset-then-reuse-values"))
	}
	if r.Chart.Reused == nil {
		return found
	}
	reused, _ := plan.DeploymentsIn(r.Chart.Reused.Manifest) // what does not decode is for the upgrade to show
	for _, d := range reused {
		runsOld := slices.ContainsFunc(d.Pod.Containers, func(c corev1.Container) bool { return c.Image == previous.WrittenImage() })
		if runsOld && previous.WrittenImage() != r.WrittenImage() {
			f := finding.New(finding.Warning, finding.ReuseValues, "after `helm upgrade --reuse-values` from %s, Deployment %s still runs %s", previous, d.Name, previous.WrittenImage())
			return append(found, f.At(r.DeploymentPosition(d.Name, "spec", "template", "spec", "containers", "image")).WithEvidence("the old chart's defaults have its tag").
				WithFix("leave the tag empty in values.yaml, and have the template fall back to .Chart.AppVersion"))
		}
	}
	return found
}

// clientSideLimit is the most that an object's annotations hold, and `kubectl apply` keeps the whole object in one.
const clientSideLimit = 256 << 10

func tooLargeToApply(r *plan.Release) []finding.Finding {
	var found alike
	for _, o := range r.Objects {
		if data, _ := o.MarshalJSON(); len(data) > clientSideLimit { // it was read from JSON
			f := finding.New(finding.Warning, finding.Size, "plain `kubectl apply` refuses %s, which has %d KiB where it takes %d", o, len(data)>>10, clientSideLimit>>10)
			found.add("", o.String(), f.About(objectOf(o)).At(o.Source.At()).WithFix("tell users to pass --server-side, as the rehearsal does, or trim its descriptions"))
		}
	}
	return found.findings()
}
