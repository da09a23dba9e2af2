package plan

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

// This file finds the samples of a release for which slipway.yaml names none.

// listedSamples are those of the bundle, or without one those of config/samples.
func (p *Plan) listedSamples(ctx context.Context, r *Release) ([]manifest.Object, error) {
	if p.Via.HasBundle() {
		return r.Bundle.Examples()
	}
	if !r.HasSource() {
		return nil, nil
	}
	listed, err := r.Project.Samples(ctx)
	if finding.From(err) != nil && (p.Via == Helm || r.Project.Installer() != "") {
		return nil, nil // nothing that ships this way needs config/ to work, so it may long have been broken
	}
	if !slices.ContainsFunc(listed, r.isOwn) {
		return nil, err
	}
	return slices.DeleteFunc(listed, func(o manifest.Object) bool { return !r.isOwn(o) && !isSupporting(o) }), err
}

func (op *Operator) isOwn(o manifest.Object) bool {
	_, isOwn := op.CRDOf(o.GroupVersionKind().GroupKind())
	return isOwn
}

// isSupporting reports whether an object beside a sample is of a kind that the sample may name.
func isSupporting(o manifest.Object) bool {
	return o.GetAPIVersion() == "v1" && slices.Contains([]string{"Secret", "ConfigMap", "PersistentVolumeClaim"}, o.GetKind())
}

// usersKinds are the CRDs that users create objects of. One of which the release itself has an object holds its configuration.
func (r *Release) usersKinds() []CRD {
	return slices.DeleteFunc(slices.Clone(r.CRDs), func(crd CRD) bool {
		return crd.Internal || len(manifest.OfKind(r.Objects, crd.Spec.Names.Kind)) > 0 || len(crd.Served()) == 0
	})
}

// fits reports whether an object is a valid one of the release's kinds.
func (r *Release) fits(o manifest.Object) bool {
	crd, isOwn := r.CRDOf(o.GroupVersionKind().GroupKind())
	version := o.GroupVersionKind().Version
	if !isOwn || !slices.Contains(crd.Served(), version) || o.GetName() == "" {
		return false
	}
	schema := crdschema.Root(crd.CustomResourceDefinition, version).Schema
	// A field that is required may have a default, which only the API server fills in.
	return schema == nil || !slices.ContainsFunc(crdschema.Validate(schema, o.Object), func(e *field.Error) bool { return e.Type != field.ErrorTypeRequired })
}

// examples returns, for each of some kinds, the objects of the plainest of a project's examples that has one. It also names their files.
func (r *Release) examples(source *project.Project, kinds []string) (samples []manifest.Object, files []string) {
	if len(kinds) == 0 {
		return nil, nil
	}
	for _, example := range source.Examples(kinds) {
		isWanted := func(o manifest.Object) bool {
			return r.fits(o) && !r.isStub(o) && slices.Contains(kinds, o.GetKind()) && len(manifest.OfKind(samples, o.GetKind())) == 0
		}
		if !slices.ContainsFunc(example, isWanted) {
			continue
		}
		files = append(files, example[0].Source.Pos.File)
		for _, o := range slices.Concat(namedNeighbours(example), example) {
			isRepeated := slices.ContainsFunc(samples, func(other manifest.Object) bool { return SampleID(other) == SampleID(o) })
			if (r.fits(o) && slices.Contains(kinds, o.GetKind()) || isSupporting(o)) && !isRepeated {
				samples = append(samples, o)
			}
		}
	}
	return samples, files
}

// namedNeighbours returns the Secrets, ConfigMaps and claims that an example names, and that other files of its directory have.
func namedNeighbours(example []manifest.Object) (named []manifest.Object) {
	var text []byte
	for _, o := range example {
		spec, _ := json.Marshal(o.Object["spec"]) // it was read from JSON
		text = append(text, spec...)
	}
	for _, o := range project.Neighbours(example[0].Source.Pos.File) {
		isOwn := slices.ContainsFunc(example, func(own manifest.Object) bool { return own.String() == o.String() })
		if isSupporting(o) && !isOwn && bytes.Contains(text, []byte(strconv.Quote(o.GetName()))) && o.GetName() != "" {
			named = append(named, o)
		}
	}
	return named
}

// derivedSamples returns an object of each kind that has only the required fields.
func (r *Release) derivedSamples() (samples []manifest.Object) {
	for _, crd := range r.usersKinds() {
		version := crd.Stored()
		if !slices.Contains(crd.Served(), version) {
			version = crd.Served()[0]
		}
		o := manifest.Object{Unstructured: &unstructured.Unstructured{Object: crdschema.Minimal(crdschema.Root(crd.CustomResourceDefinition, version).Schema)}}
		o.SetAPIVersion(crd.Spec.Group + "/" + version)
		o.SetKind(crd.Spec.Names.Kind)
		o.SetName("derived")
		o.Source.Pos = r.PositionOf(bundle.CRDKind, crd.Name)
		samples = append(samples, o)
	}
	return samples
}

// findSamples gives samples to a release that lists none: its project's examples, or else objects that are derived from its schemas.
// Made-up values could name anything, so they are only for a sandbox.
func (p *Plan) findSamples(r *Release, mayDerive bool) {
	newest := p.Newest()
	source := r.Project
	if !r.HasSource() {
		source = newest.Project
	}
	var kinds, files []string
	for _, crd := range r.usersKinds() {
		kinds = append(kinds, crd.Spec.Names.Kind)
	}
	if r.HasSource() || newest.HasSource() {
		r.Samples, files = r.examples(source, kinds)
	}
	p.noteExamples(r, "the project lists no samples, so these examples stand for them", files)
	if len(r.Samples) > 0 || !mayDerive {
		return
	}
	r.Samples = r.derivedSamples()
	if r == newest && len(r.Samples) > 0 {
		f := finding.New(finding.Warning, finding.Sample, "there is no sample and no example, so the operator gets objects with only the required fields, and made-up values")
		p.Notes = append(p.Notes, f.WithFix("list a real one in config/samples/kustomization.yaml, or under samples.files in slipway.yaml"))
	}
}

// isStub reports whether a sample is still as the scaffold wrote it, and so lacks what its kind has come to require.
func (r *Release) isStub(o manifest.Object) bool {
	crd, isOwn := r.CRDOf(o.GroupVersionKind().GroupKind())
	spec, _ := o.Object["spec"].(map[string]any)
	if !isOwn || len(spec) > 1 || len(spec) == 1 && spec["foo"] == nil {
		return false
	}
	schema := crdschema.Root(crd.CustomResourceDefinition, o.GroupVersionKind().Version).Schema
	return schema != nil && len(crdschema.Validate(schema, o.Object)) > 0
}

// addExamplesForStubs adds one of the project's examples for each kind that has no other sample than such a one.
func (p *Plan) addExamplesForStubs(r *Release) {
	var kinds []string
	for _, crd := range r.usersKinds() {
		samples := manifest.OfKind(r.Samples, crd.Spec.Names.Kind)
		if len(samples) > 0 && !slices.ContainsFunc(samples, func(o manifest.Object) bool { return !r.isStub(o) }) {
			kinds = append(kinds, crd.Spec.Names.Kind)
		}
	}
	examples, files := r.examples(r.Project, kinds)
	for _, o := range examples {
		if !slices.ContainsFunc(r.Samples, func(other manifest.Object) bool { return SampleID(other) == SampleID(o) }) {
			r.Samples = append(r.Samples, o)
		}
	}
	p.noteExamples(r, "some samples are still the scaffold's, so these examples are tried too", files)
}

func (p *Plan) noteExamples(r *Release, why string, files []string) {
	if r != p.Newest() || len(files) == 0 {
		return
	}
	for i, file := range files {
		files[i] = p.Describe(file)
	}
	f := finding.New(finding.Info, finding.Sample, "%s: %s", why, strings.Join(files, ", "))
	p.Notes = append(p.Notes, f.WithFix("to choose others, list them under samples.files in slipway.yaml"))
}
