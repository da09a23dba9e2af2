package rehearse

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

const (
	inventedPrefix = "slipway-"
	// internalKinds is the CSV's list of the CRDs that users are not meant to create objects of.
	internalKinds = "operators.operatorframework.io/internal-objects"
)

// invent derives an object from a CRD's stored version, unless the kind is internal or excluded.
func (d *driver) invent(crd *apiextensionsv1.CustomResourceDefinition, derive func(*crdschema.Schema) map[string]any, name string) (objects []manifest.Object) {
	for _, v := range crd.Spec.Versions {
		if !v.Storage || !v.Served || strings.Contains(d.step.release.Bundle.CSV.Annotations[internalKinds], `"`+crd.Name+`"`) {
			continue
		}
		o := manifest.Object{Unstructured: &unstructured.Unstructured{Object: derive(crdschema.Root(crd, v.Name).Schema)}}
		o.SetAPIVersion(crd.Spec.Group + "/" + v.Name)
		o.SetKind(crd.Spec.Names.Kind)
		if o.SetName(inventedPrefix + name); crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
			o.SetNamespace(d.sampleNamespace())
		}
		if !d.plan.Newest().Project.Config.Samples.Excludes(o) {
			objects = append(objects, o)
		}
	}
	return objects
}

// tryInvented gives the operator a minimal and a full object of each kind that it watches. Their values
// are made up, so it may refuse them or fail on them. Only a panic or a crash counts.
func (d *driver) tryInvented(ctx context.Context) error {
	if d.simulated {
		return nil
	}
	if d.shared() || d.Keep || !d.cluster.Isolated() {
		d.report.Skipped = append(d.report.Skipped, report.Check{Check: "derived-objects", Reason: "objects with invented values are tried only in an isolated sandbox that is not kept"})
		return nil
	}
	d.addWarnings()
	before := d.recorder.Snapshot()
	op, simulated := d.subject(before).Operator, before.Simulated()
	var tried []manifest.Object
	for _, crd := range d.setup.crds[d.step.release] {
		if !check.Watches(op, resourceOf(&crd), "") {
			continue
		}
		for _, o := range slices.Concat(d.invent(&crd, crdschema.Minimal, "minimal"), d.invent(&crd, crdschema.Full, "full")) {
			tried = append(tried, o.Copy())
			_ = d.client.Create(ctx, o.Unstructured) // a refusal is its right, and a webhook's panic is in the log
		}
	}
	err := d.awaitSurvival(ctx, tried)
	if err == nil {
		for _, o := range tried {
			_ = d.client.Delete(ctx, o.Unstructured) // reset takes any that stay
		}
		err = d.awaitSurvival(ctx, tried)
	}
	if err == nil {
		err = d.survey(ctx)
	}
	d.inventedImages = slices.DeleteFunc(d.recorder.Snapshot().Simulated(), func(image string) bool { return slices.Contains(simulated, image) })
	d.installed = time.Now() // nothing else that it did over them is held against it
	return err
}

// awaitSurvival waits until the operator has sent no new kind of request for a while, and charges it with any crash.
func (d *driver) awaitSurvival(ctx context.Context, tried []manifest.Object) error {
	began, active, known := time.Now(), time.Now(), 0
	for len(tried) > 0 && sleep(ctx, d.setup.poll) {
		op := d.subject(d.recorder.Snapshot())
		if len(check.Panic(op)) > 0 {
			sleep(ctx, logLag)
			op = d.subject(d.recorder.Snapshot())
		}
		if faults := finding.From(d.judge(op)); len(faults) > 0 && (faults[0].Rule == finding.Panic || faults[0].Rule == finding.Crash) {
			d.charge(blame(faults[0], tried))
			return nil
		}
		distinct := map[string]bool{}
		for _, r := range op.Requests {
			distinct[r.Verb+" "+r.String()] = true
		}
		if len(distinct) > known {
			active, known = time.Now(), len(distinct)
		}
		// One exit is no crash, so the next run has to show what it does.
		if slices.ContainsFunc(check.Exits(op.Operator), func(run record.Run) bool { return run.Ended.After(began) }) {
			if time.Since(began) > d.setup.patience {
				return nil
			}
		} else if time.Since(active) > d.setup.quiet/2 || time.Since(began) > d.setup.patience/4 {
			return nil
		}
	}
	return context.Cause(ctx)
}

// maxShown bounds the text of an object in a finding.
const maxShown = 600

// blame adds to a crash the object that caused it, or all that may have.
func blame(f finding.Finding, tried []manifest.Object) finding.Finding {
	if i := slices.IndexFunc(tried, func(o manifest.Object) bool { return strings.Contains(f.Message, o.String()) }); i >= 0 {
		tried = tried[i : i+1]
	}
	var evidence []string
	for _, o := range tried[:min(len(tried), shownFields)] {
		spec, _ := json.Marshal(o.Object["spec"]) // it holds only JSON's types
		if len(spec) > maxShown {
			spec = append(bytes.ToValidUTF8(spec[:maxShown], nil), "…"...)
		}
		evidence = append(evidence, o.String()+" was derived from the schema, with spec: "+string(spec))
	}
	return f.WithEvidence(append(evidence, f.Evidence)...).WithFix("handle any object that the schema allows, or make the schema refuse this one; samples.exclude in slipway.yaml leaves it out")
}
