package static

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const (
	metadataFix       = "set generators.embeddedMetadata in slipway.yaml, or give controller-gen crd:generateEmbeddedObjectMeta=true"
	metadataBundleFix = "give that metadata the properties name, labels and annotations in the CRD's schema"
)

// dropped returns the fields of a sample's spec that a CRD would not store.
func (d definition) dropped(sample manifest.Object) []string {
	gvk := sample.GroupVersionKind()
	if gvk.Group != d.Spec.Group || gvk.Kind != d.Spec.Names.Kind {
		return nil
	}
	if _, isMade := d.pruners[gvk.Version]; !isMade {
		d.pruners[gvk.Version] = crdschema.NewPruner(crdschema.Root(d.CustomResourceDefinition, gvk.Version).Schema)
	}
	return slices.DeleteFunc(d.pruners[gvk.Version].Pruned(sample.Object), func(field string) bool { return !strings.HasPrefix(field, "spec.") })
}

// prunedFields finds what users write and the API server drops: in the samples, or else in any embedded template.
func (r *Release) prunedFields() (found []finding.Finding) {
	for _, d := range r.crds {
		shown := false
		for _, sample := range r.Samples {
			fields := d.dropped(sample)
			if len(fields) == 0 {
				continue
			}
			f := finding.New(finding.Warning, finding.Pruned, "the API server silently drops a field of sample %s: %s", sample, fields[0]).
				At(sample.Source.AtField(fields[0])).WithFix("correct the sample, or add the field to the kind's Go type").OrInBundle("correct the sample, or add the field to the CRD's schema")
			if parent, _, embedded := strings.Cut(fields[0], ".metadata."); embedded {
				shown, f.Severity = true, finding.Error
				f = f.At(r.fieldPosition(d, sample.GroupVersionKind().Version, parent, nil)).WithFix(metadataFix).OrInBundle(metadataBundleFix)
			}
			found = append(found, WithMore(f, fields))
		}
		if !shown && !r.OnlyErrors {
			found = append(found, r.bareMetadata(d)...)
		}
	}
	return found
}

// bareMetadata finds embedded templates whose metadata has no schema, as controller-gen writes them by default.
func (r *Release) bareMetadata(d definition) []finding.Finding {
	var fields []string
	var pos finding.Position
	for _, v := range d.Spec.Versions {
		crdschema.Root(d.CustomResourceDefinition, v.Name).Walk(func(field string, n crdschema.Node) {
			metadata, has := n.Schema.Properties["metadata"]
			// Every embedded Volume has a claim template, which few operators mean to offer.
			if !v.Served || !has || !strings.HasPrefix(field, ".spec") || n.Schema.XEmbeddedResource || strings.HasSuffix(field, ".ephemeral.volumeClaimTemplate") ||
				metadata.Type != "object" || len(metadata.Properties) > 0 || crdschema.KeepsAnything(&metadata) {
				return
			}
			if fields = append(fields, fmt.Sprintf("%s.metadata (%s)", field[1:], v.Name)); len(fields) == 1 {
				pos = r.fieldPosition(d, v.Name, field[1:], slices.Concat(n.At, []string{"properties", "metadata"}))
			}
		})
	}
	if len(fields) == 0 {
		return nil
	}
	f := finding.New(finding.Warning, finding.Pruned, "CRD %s silently drops the labels and annotations that users put in %s", d.Name, fields[0])
	return []finding.Finding{WithMore(f, fields).At(pos).WithFix(metadataFix).OrInBundle(metadataBundleFix)}
}

// lostFields finds a sample of the previous release that a CRD of this one no longer stores whole.
func (r *Release) lostFields(previous *Release, next definition) []finding.Finding {
	old, _ := previous.crd(next.Name)
	for _, sample := range previous.Samples {
		never := old.dropped(sample)
		if lost := slices.DeleteFunc(next.dropped(sample), func(field string) bool { return slices.Contains(never, field) }); len(lost) > 0 {
			f := finding.New(finding.Error, finding.Pruned, "the upgrade from %s silently drops a field of its sample %s: %s", previous.Name, sample, lost[0])
			version := sample.GroupVersionKind().Version
			return []finding.Finding{WithMore(f, lost).At(r.fieldPosition(next, version, lost[0], crdschema.Root(next.CustomResourceDefinition, version).At)).
				WithFix("keep the field, and say in its description that it is deprecated")}
		}
	}
	return nil
}
