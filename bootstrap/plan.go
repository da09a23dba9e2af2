package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/dynamic"
)

// step is one object on its way into the cluster. Its Result lasts through every attempt.
type step struct {
	Result
	// crd is set if the object is one, and definedBy if the set has its CRD.
	crd       *apiextensionsv1.CustomResourceDefinition
	definedBy *step

	resource     dynamic.ResourceInterface
	wanted, live *unstructured.Unstructured
	upToDate     bool
	// unserved is set when the cluster does not have its API version yet.
	unserved bool
	// unread is set when its conversion webhook has kept it from being inspected.
	unread bool
}

func newSteps(objects []Object) (steps []*step, err error) {
	crds := map[schema.GroupKind]*step{}
	for _, o := range slices.SortedStableFunc(slices.Values(objects), Compare) {
		if err := o.validate(); err != nil {
			return nil, o.invalid(err)
		}
		o.Unstructured = o.DeepCopy()
		s := &step{Result: Result{Object: o}, definedBy: crds[o.kind()]}
		if o.kind() == crdKind {
			if s.crd, err = asCRD(o.Unstructured); err != nil {
				return nil, o.invalid(err)
			}
			crds[schema.GroupKind{Group: s.crd.Spec.Group, Kind: s.crd.Spec.Names.Kind}] = s
		}
		steps = append(steps, s)
	}
	// The set may hold the webhook that these cannot be read or written without.
	return slices.Concat(where(steps, func(s *step) bool { return !s.isConverted() }), where(steps, (*step).isConverted)), nil
}

func (s *step) isConverted() bool { return s.definedBy != nil && hasWebhook(s.definedBy.crd) }

func where(steps []*step, keep func(*step) bool) []*step {
	return slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return !keep(s) })
}

// each does the same to every step, several at once. After a failure it begins no more, and lets those in flight end.
func each(ctx context.Context, steps []*step, do func(context.Context, *step) error) error {
	all, failed := errgroup.WithContext(context.Background())
	all.SetLimit(inFlight)
	for _, s := range steps {
		if failed.Err() == nil {
			all.Go(func() error { return s.Object.fail(do(ctx, s)) })
		}
	}
	return all.Wait()
}

// locate finds each object's resource and namespace.
func (r *run) locate(ctx context.Context) error {
	served, seen := map[schema.GroupVersion]map[string]metav1.APIResource{}, map[string]Object{}
	for _, s := range r.steps {
		gv := s.Object.GroupVersionKind().GroupVersion()
		if served[gv] == nil {
			kinds, err := r.kinds(ctx, gv)
			if err != nil {
				return s.Object.fail(err)
			}
			served[gv] = kinds
		}
		api, ok := served[gv][s.Object.GetKind()]
		if s.unserved = !ok; s.definedBy != nil {
			spec := s.definedBy.crd.Spec
			if !slices.Contains(servedVersions(s.definedBy.crd), gv.Version) {
				return s.Object.invalid(fmt.Errorf("its CRD does not serve version %s", gv.Version))
			}
			api = metav1.APIResource{Name: spec.Names.Plural, Namespaced: spec.Scope == apiextensionsv1.NamespaceScoped}
		} else if !ok {
			return s.Object.fail(fmt.Errorf("%w in %s: add its CRD to the set, or install that first", ErrUnknownKind, gv))
		}
		if !api.Namespaced {
			s.Object.SetNamespace("")
		} else if s.Object.GetNamespace() == "" {
			s.Object.SetNamespace(r.Namespace)
		}
		if first, repeated := seen[s.Object.identity()]; repeated && first.File != "" {
			return s.Object.invalid(fmt.Errorf("it is also at %s:%d: keep one of them", first.File, first.Line))
		} else if repeated {
			return s.Object.invalid(errors.New("it is given twice: keep one of them"))
		}
		seen[s.Object.identity()] = s.Object
		s.resource = r.Resource(gv.WithResource(api.Name)).Namespace(s.Object.GetNamespace())
	}
	return nil
}

// survey is inspect, before anything has been written.
func (r *run) survey(ctx context.Context, s *step) error {
	err := r.inspect(ctx, s)
	if s.unread = err != nil && s.isConverted() && !r.DryRun && strings.Contains(err.Error(), "conversion webhook"); s.unread {
		s.upToDate = false
		return nil
	}
	return err
}

// inspect reads an object from the cluster, and refuses a change that would do harm.
func (r *run) inspect(ctx context.Context, s *step) (err error) {
	if s.wanted, err = r.prepared(s.Object); err != nil {
		return err
	}
	if s.live, err = find(ctx, s.resource, s.Object.GetName()); err != nil {
		return err
	}
	if s.upToDate = upToDate(s.live, s.wanted, r.FieldManager); s.live == nil {
		return nil
	}
	if s.live.GetDeletionTimestamp() != nil {
		return ErrTerminating
	}
	if err := r.checkVersion(s); err != nil || s.crd == nil {
		return err
	}
	return r.checkStorage(ctx, s)
}

func (r *run) checkVersion(s *step) error {
	ours, theirs := s.wanted.GetAnnotations()[VersionAnnotation], s.live.GetAnnotations()[VersionAnnotation]
	last, err := version.ParseSemantic(theirs)
	if err != nil || r.AllowDowngrade {
		return nil
	}
	if ours == "" {
		return fmt.Errorf("%w: it was applied by version %s, and this has none", ErrDowngrade, theirs)
	}
	next, err := version.ParseSemantic(ours)
	if err != nil {
		return fmt.Errorf("annotation %s: %w", VersionAnnotation, err)
	}
	if next.LessThan(last) {
		return fmt.Errorf("%w: it was applied by version %s, and this is %s", ErrDowngrade, theirs, ours)
	}
	return nil
}

// preflight has the API server check every change before the first is made. A first installation has nothing to break.
func (r *run) preflight(ctx context.Context) error {
	changes := where(r.steps, func(s *step) bool { return !s.upToDate })
	if !r.DryRun && (len(changes) < 2 || !slices.ContainsFunc(r.steps, func(s *step) bool { return s.live != nil })) {
		return nil
	}
	return each(ctx, changes, r.try)
}
