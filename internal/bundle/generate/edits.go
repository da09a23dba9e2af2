package generate

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project/postedit"
)

// handEdit is a change by hand to one field of a generated file, which writing the file would undo.
type handEdit struct {
	file  file
	field string
	// lost are the facts that only the edited file has, and restored those that were taken out of it.
	lost, restored []string
}

// editIn returns the edit to a field, if it has one.
func (j *job) editIn(ctx context.Context, f file, field string, committed, generated facts) (handEdit, bool) {
	e := handEdit{file: f, field: field, lost: committed.without(generated)}
	switch {
	case f.checksums != nil && f.checksums[field] == committed.checksum():
		return e, false // it is as slipway wrote it
	case j.isSuperseded(field, committed):
		return e, false
	case f.checksums != nil && f.checksums[field] == generated.checksum():
		// The source has not changed, so every difference is an edit.
		e.restored = generated.without(committed)
	default:
		// The source may have changed too, or another tool wrote the file.
		e.lost = j.notGeneratedEarlier(ctx, f, field, e.lost)
	}
	return e, len(e.lost)+len(e.restored) > 0
}

// isSuperseded reports whether a field is about the committed release alone, and has done its work.
func (j *job) isSuperseded(field string, committed facts) bool {
	if j.committed == nil {
		return false
	}
	if field == imageField {
		return j.isNewRelease() && j.Generated.CSV.Annotations[bundle.ImageKey] != ""
	}
	if !slices.Contains(edgeFields, field) {
		return false
	}
	if len(edgeFacts(j.Edges)[field]) > 0 {
		return true // a flag sets it
	}
	if j.sameVersion() {
		return false
	}
	isInCatalog := slices.ContainsFunc(j.published, func(entry catalog.Entry) bool {
		return len(committed.without(edgeFacts(entry)[field])) == 0
	})
	next := j.Generated.Edges()
	switch {
	case isInCatalog:
		return true
	case field == replacesField:
		return next.Replaces == j.committed.CSV.Name
	case field == skipRangeField:
		inRange, err := semver.ParseRange(next.SkipRange)
		return err == nil && inRange(j.committed.CSV.Spec.Version.Version)
	}
	return false
}

func edgeFacts(entry catalog.Entry) fields {
	skips, _ := as[[]any](entry.Skips)
	all := fields{}
	all.split(replacesField, entry.Replaces)
	all.split(skipsField, skips)
	all.split(skipRangeField, entry.SkipRange)
	return all
}

// keepEditedEdges leaves the committed release the edges that were written into its CSV, where nothing else gives any.
func (j *job) keepEditedEdges(ctx context.Context, csv file) {
	was, edges := j.committed.Edges(), j.Generated.Edges()
	committed, generated := edgeFacts(was), edgeFacts(edges)
	isKept := func(field string) bool {
		if len(generated[field]) > 0 {
			return false
		}
		_, isEdited := j.editIn(ctx, csv, field, committed[field], nil)
		return isEdited
	}
	if isKept(replacesField) {
		edges.Replaces = was.Replaces
	}
	if isKept(skipsField) {
		edges.Skips = was.Skips
	}
	if isKept(skipRangeField) {
		edges.SkipRange = was.SkipRange
	}
	j.Generated = j.Generated.WithEdges(edges)
}

// keepPostEdits carries over what the Makefile's bundle target did to the committed bundle after generating it.
func (j *job) keepPostEdits() error {
	if j.committed == nil {
		return nil
	}
	var outdated []string
	if !j.sameVersion() {
		outdated = append(outdated, j.committed.CSV.Spec.Version.String())
	}
	was, manager := j.manager(j.committed), j.manager(j.Generated)
	if was != nil && manager != nil && was.Image != manager.Image {
		outdated = append(outdated, was.Image)
	}
	edited, err := j.Generated.WithPostEdits(j.committed, postedit.After(postedit.OperatorSDK, j.project.Dir), outdated...)
	if err != nil {
		return err
	}
	if !j.sameVersion() {
		edited = edited.WithEdges(j.Generated.Edges()) // each release has its own
	}
	j.Generated = edited
	return nil
}

// refuseToLoseEdits returns an error for each edit by hand that writing the files would undo.
func (j *job) refuseToLoseEdits(ctx context.Context, files []file) error {
	var refusals []finding.Finding
	for _, f := range files {
		if f.committed == nil {
			refusals = append(refusals, j.unreadable(f)...)
			continue
		}
		for _, e := range j.editsIn(ctx, f) {
			refusal := j.describe(e)
			if j.fromProject || j.isRefusedFromObjects(f) {
				refusals = append(refusals, refusal)
				continue
			}
			refusal.Severity = finding.Warning
			j.note(refusal)
		}
	}
	if err := ctx.Err(); err != nil {
		return err // the earlier states were not all looked at
	}
	return finding.Errors(refusals)
}

// isRefusedFromObjects reports whether an edit stops a bundle that is made of given manifests, as in
// `make bundle`. It must be certain, and nothing may follow in the Makefile that could make it again.
func (j *job) isRefusedFromObjects(f file) bool {
	mayEdit := func(command string) bool { return !strings.Contains(command, " bundle validate") }
	return f.checksums != nil && !slices.ContainsFunc(postedit.CommandsAfter(postedit.OperatorSDK, j.project.Dir), mayEdit)
}

func (j *job) editsIn(ctx context.Context, f file) (edits []handEdit) {
	if same(f.committed, f.generated) {
		return nil
	}
	next := f.generated.DeepCopy()
	if !j.fromProject {
		// The Makefile is about to make its edits again.
		next.Object = postedit.After(postedit.OperatorSDK, j.project.Dir).Of(j.Source.Path(f.name)).Keep(f.committed.Object, next.Object)
	}
	committed, generated := fieldsOf(f.committed), fieldsOf(next)
	paths := slices.Concat(slices.Collect(maps.Keys(committed)), slices.Collect(maps.Keys(generated)))
	slices.Sort(paths)
	for _, field := range slices.Compact(paths) {
		if e, isEdited := j.editIn(ctx, f, field, committed[field], j.withOldManager(generated[field])); isEdited {
			edits = append(edits, e)
		}
	}
	return edits
}

// withOldManager undoes in some facts the change of the manager's image that a new release is asked for.
func (j *job) withOldManager(generated facts) facts {
	if j.committed == nil || !j.isNewRelease() {
		return generated
	}
	was, manager := j.manager(j.committed), j.manager(j.Generated)
	if was == nil || manager == nil {
		return generated
	}
	undone := facts{}
	for fact := range generated {
		undone[strings.ReplaceAll(fact, compact(manager.Image), compact(was.Image))] = true
	}
	return undone
}

// unreadable refuses to write over a file that an edit has broken. Generating does resolve a merge conflict.
func (j *job) unreadable(f file) []finding.Finding {
	text := manifest.Normalize(j.Source.Files[f.name])
	if bytes.Contains(text, []byte("\n=======\n")) || !j.fromProject {
		return nil
	}
	_, err := manifest.ParseObjects(j.Source.Path(f.name), text)
	faults := finding.From(err)
	for i := range faults {
		faults[i].Fix = "correct the file, so that its edits can be told; " + discardFix
	}
	return faults
}

const discardFix = "or run `slipway generate bundle --discard-edits`"

func (j *job) describe(e handEdit) finding.Finding {
	const (
		mostLines = 6
		mostRunes = 160
	)
	var evidence []string
	for _, fact := range e.lost {
		evidence = append(evidence, "would be lost: "+fact)
	}
	for _, fact := range e.restored {
		evidence = append(evidence, "would come back: "+fact)
	}
	if len(evidence) > mostLines {
		evidence = append(evidence[:mostLines], "and more")
	}
	for i, line := range evidence {
		if runes := []rune(line); len(runes) > mostRunes {
			evidence[i] = string(runes[:mostRunes]) + "…"
		}
	}
	subject, path := e.field, strings.Split(e.field, ".")
	if key, isAnnotation := strings.CutPrefix(e.field, annotationsField); isAnnotation {
		subject, path = "the annotation "+key, []string{"metadata", "annotations", key}
	}
	if e.field == wholeObject {
		subject, path = bundle.Identity(e.file.committed), nil
		if e.file.committed.GetKind() == "Secret" {
			evidence = nil
		}
	}
	document, _ := manifest.ParseOne(j.Source.Path(e.file.name), manifest.Normalize(j.Source.Files[e.file.name])) // it was read before
	return finding.New(finding.Error, finding.Dropped, "generating undoes an edit to %s", subject).
		At(document.At(path...)).WithEvidence(evidence...).WithFix("%s; %s", j.whereItBelongs(e), discardFix)
}

// whereItBelongs names the source of an edited field.
func (j *job) whereItBelongs(e handEdit) string {
	baseFile := j.sourceName(j.Generated.Position(), "the base ClusterServiceVersion")
	switch {
	case e.file.committed.GetKind() == bundle.CRDKind:
		return "make the edit with a marker on the Go type, or with a patch in config/crd"
	case e.file.committed.GetKind() != v1alpha1.ClusterServiceVersionKind:
		return "make the edit where config/ has this object"
	case slices.Contains(edgeFields, e.field):
		return "set this release's edge in " + baseFile + ", or with the flags of `slipway catalog add` or `slipway release` if the project has a catalog"
	case e.field == "spec.install.spec.permissions" || e.field == "spec.install.spec.clusterPermissions":
		return "make the edit with a +kubebuilder:rbac marker, or in a role of config/rbac"
	case e.field == deploymentsField:
		deployment := j.Generated.DeploymentPosition(j.Generated.Deployments()[0].Name)
		return "make the edit in " + j.sourceName(deployment, "the Deployment") + ", but give the manager's image with --image"
	case e.field == "spec.webhookdefinitions":
		return "make the edit with a +kubebuilder:webhook marker, or with a patch in config/webhook"
	case e.field == imageField:
		return "give the operator's image with --image, or make the edit in " + baseFile
	case e.field == examplesField:
		return "make the edit in config/samples"
	case e.field == "spec.customresourcedefinitions.owned":
		return "make the edit with a +operator-sdk:csv marker on the Go type, or in " + baseFile
	}
	return "make the edit in " + baseFile
}

func (j *job) sourceName(at finding.Position, fallback string) string {
	if at.File == "" || !j.project.Has(at.File) {
		return fallback
	}
	return finding.Relative(at.File)
}
