package trial

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

const derivedPrefix = "slipway-"

// mayDerive reports whether objects may be made up. Their values could name anything, so they must reach nothing that lasts.
func (s *Session) mayDerive() bool { return s.cluster.Sandbox && s.cluster.Isolated && !s.Keep }

// derive makes up an object in a CRD's stored version, unless the kind is internal or excluded.
func (s *Session) derive(crd plan.CRD, content func(*crdschema.Schema) map[string]any, name string) (manifest.Object, bool) {
	return s.deriveIn(crd, crd.Stored(), content, name)
}

func (s *Session) deriveIn(crd plan.CRD, version string, content func(*crdschema.Schema) map[string]any, name string) (manifest.Object, bool) {
	if crd.Internal || !slices.Contains(crd.Served(), version) {
		return manifest.Object{}, false
	}
	o := manifest.Object{Unstructured: &unstructured.Unstructured{Object: content(crdschema.Root(crd.CustomResourceDefinition, version).Schema)}}
	o.SetAPIVersion(crd.Spec.Group + "/" + version)
	o.SetKind(crd.Spec.Names.Kind)
	o.SetName(derivedPrefix + name)
	if crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
		o.SetNamespace(s.sampleNamespace())
	}
	return o, !s.Plan.Newest().Project.Config.Samples.Excludes(o)
}

// tryDerived gives the operator a minimal and a full object of each kind that it watches, and takes them away again.
func (s *Session) tryDerived(ctx context.Context) error {
	if s.noManager {
		return nil
	}
	if !s.mayDerive() {
		return s.add(s.window(record.Derived))
	}
	before := s.now()
	derived := &record.DerivedObjects{}
	var objects []manifest.Object
	for _, crd := range s.release.CRDs {
		if !check.Watches(before.Operator, crd.Resource(), "") {
			continue
		}
		for _, kind := range []struct {
			name    string
			content func(*crdschema.Schema) map[string]any
		}{{"minimal", crdschema.Minimal}, {"full", crdschema.Full}} {
			if o, ok := s.derive(crd, kind.content, kind.name); ok {
				spec, _ := json.Marshal(o.Object["spec"]) // it holds only JSON's types
				objects = append(objects, o)
				derived.Objects = append(derived.Objects, record.DerivedObject{Kind: o.GetKind(), Name: o.GetName(), Spec: string(spec)})
			}
		}
	}

	// A refusal is the operator's right, and a webhook's panic is in the log. reset takes any that stay.
	create := func(o manifest.Object) { _ = s.client.Create(ctx, o.DeepCopy()) }
	remove := func(o manifest.Object) { _ = s.client.Delete(ctx, o.Unstructured) }
	if s.survives(ctx, objects, create) {
		for _, tally := range s.scrape(ctx, s.now()) {
			derived.AreQueued = derived.AreQueued || tally.Queued > 0 && tally.Longest > s.settings.Patience/4
		}
		s.survives(ctx, objects, remove)
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}

	w := s.withServed(s.window(record.Derived))
	known := before.All.Simulated()
	derived.Images = slices.DeleteFunc(w.Activity.Simulated(), func(image string) bool { return slices.Contains(known, image) })
	w.Derived = derived
	if err := s.add(w); err != nil {
		return err
	}
	return s.survey(ctx)
}

// survives does something to each object, and waits until the operator is idle or has sent
// no new kind of request for a while. It reports false once the operator has crashed.
func (s *Session) survives(ctx context.Context, objects []manifest.Object, do func(manifest.Object)) bool {
	if len(objects) == 0 {
		return true
	}
	idle := idleWatch{baseline: s.scrape(ctx, s.now()).All()}
	began := time.Now()
	for _, o := range objects {
		do(o)
	}
	active, known := time.Now(), 0
	for s.pause(ctx) {
		now := s.look()
		if _, crashed := now.Crash(); crashed {
			proc.Sleep(ctx, logLag)
			return false
		}
		distinct := map[string]bool{}
		for _, r := range now.Requests {
			distinct[r.Verb+" "+r.String()] = true
		}
		if len(distinct) > known {
			active, known = time.Now(), len(distinct)
		}
		// One exit is no crash, so the next run has to show what it does.
		if slices.ContainsFunc(check.Exits(now.Operator), func(run record.Run) bool { return run.Ended.After(began) }) {
			if time.Since(began) > s.settings.Patience {
				return true
			}
			continue
		}
		if s.isIdle(ctx, now, &idle) || time.Since(began) > s.settings.Patience/2 {
			return true
		}
		// An object that still waits in a queue has not been tried.
		isQuiet := time.Since(active) > s.settings.Quiet/2 || time.Since(began) > s.settings.Patience/4
		if isQuiet && s.scrape(ctx, now).All().Queued == 0 {
			return true
		}
	}
	return false
}
