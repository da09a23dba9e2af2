package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
)

// requestTimeout bounds one request to a shared cluster.
const requestTimeout = 30 * time.Second

// handle is an object of any kind, known by its metadata.
type handle = metav1.PartialObjectMetadata

func handleOf(gvk schema.GroupVersionKind, namespace, name string) *handle {
	h := &handle{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	h.SetGroupVersionKind(gvk)
	return h
}

func describe(h *handle) string {
	return h.Kind + " " + strings.TrimPrefix(h.Namespace+"/"+h.Name, "/")
}

// Footprint is what a rehearsal puts on a shared cluster, and may therefore remove.
type Footprint struct {
	client client.Client
	plan   *plan.Plan
	// namespace is the operator's.
	namespace string
	// made is what the rehearsal created itself, with its UID.
	made []*handle
	// claimed is what OLM will create outside any namespace. None of it was there before.
	claimed []*handle
}

var (
	apiServiceKind = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	operatorKind   = schema.GroupKind{Group: "operators.coreos.com", Kind: "Operator"}
)

// Claim is to be called just before OLM is asked for anything. Minutes may have passed since the cluster
// was checked, so it checks again. From then on, what OLM makes for the bundles counts as the rehearsal's.
func (f *Footprint) Claim(ctx context.Context) (err error) {
	if f.claimed == nil {
		f.claimed, err = f.vacancies(ctx)
	}
	return err
}

// vacancies returns the cluster-wide objects that OLM would create for the plan's bundles. It refuses a cluster
// that has any of them, since OLM would overwrite them.
func (f *Footprint) vacancies(ctx context.Context) (vacant []*handle, err error) {
	var taken []string
	add := func(kind schema.GroupKind, name string) error {
		mapping, err := f.client.RESTMapper().RESTMapping(kind)
		if meta.IsNoMatchError(err) || err == nil && mapping.Scope.Name() != meta.RESTScopeNameRoot {
			return nil
		} else if err != nil {
			return err
		}
		h := handleOf(mapping.GroupVersionKind, "", name)
		if name == "" || slices.ContainsFunc(slices.Concat(vacant, f.made), func(other *handle) bool { return describe(other) == describe(h) }) {
			return nil
		}
		vacant = append(vacant, h)
		if err = f.client.Get(ctx, client.ObjectKeyFromObject(h), h.DeepCopy()); err == nil {
			taken = append(taken, describe(h))
		}
		return client.IgnoreNotFound(err)
	}
	for _, b := range f.plan.Bundles() {
		for _, o := range b.Objects {
			err = errors.Join(err, add(o.GroupVersionKind().GroupKind(), o.GetName()))
		}
		for _, api := range b.CSV.Spec.APIServiceDefinitions.Owned {
			err = errors.Join(err, add(apiServiceKind, api.GetName()))
		}
		if err = errors.Join(err, add(operatorKind, b.Package()+"."+f.namespace)); err != nil {
			return nil, fmt.Errorf("looking for the operator's objects on the cluster: %w", err)
		}
	}
	if len(taken) == 0 {
		return vacant, nil
	}
	if i := slices.IndexFunc(taken, func(s string) bool { return strings.HasPrefix(s, bundle.CRDKind) }); i > 0 {
		taken[0], taken[i] = taken[i], taken[0]
	}
	return nil, check.Blocked(finding.New(finding.Warning, finding.Cluster, "the cluster already has %s, which a rehearsal would overwrite and then delete", taken[0]).
		WithEvidence(taken[1:]...).WithFix("rehearse on a cluster where this operator is not installed, or in the sandbox"))
}

// create creates an object and remembers it. An interrupt does not cut the request short, or it
// would be unknown whether the object exists.
func (f *Footprint) create(ctx context.Context, api client.Client, o client.Object) error {
	gvk, err := api.GroupVersionKindFor(o)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	if err := api.Create(ctx, o); err != nil {
		return err
	}
	h := handleOf(gvk, o.GetNamespace(), o.GetName())
	h.UID, h.CreationTimestamp = o.GetUID(), o.GetCreationTimestamp()
	f.made = append(f.made, h)
	return nil
}
