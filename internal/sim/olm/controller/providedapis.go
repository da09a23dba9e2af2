package controller

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/olm"
)

// apiName is an API as a group's annotation lists it.
func apiName(api catalog.GVK) string { return api.Kind + "." + api.Version + "." + api.Group }

func apiHash(name string) string {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name))
	return fmt.Sprintf("%x", h.Sum64())
}

func providedBy(csvs ...v1alpha1.ClusterServiceVersion) sets.Set[string] {
	names := sets.New[string]()
	for _, csv := range csvs {
		owned, _ := olm.APIsOf(csv.Spec.CustomResourceDefinitions, csv.Spec.APIServiceDefinitions)
		for _, api := range owned {
			names.Insert(apiName(api))
		}
	}
	return names
}

func claimedBy(group *operatorsv1.OperatorGroup) sets.Set[string] {
	return sets.New(strings.FieldsFunc(group.Annotations[operatorsv1.OperatorGroupProvidedAPIsAnnotationKey], func(r rune) bool { return r == ',' || r == ' ' })...)
}

func (c *controllers) setClaims(ctx context.Context, group *operatorsv1.OperatorGroup, apis sets.Set[string]) error {
	metav1.SetMetaDataAnnotation(&group.ObjectMeta, operatorsv1.OperatorGroupProvidedAPIsAnnotationKey, strings.Join(sets.List(apis), ","))
	return c.Update(ctx, group)
}

// overlap reports whether two groups share a namespace. A group's own counts, if it has targets.
func overlap(a, b *operatorsv1.OperatorGroup) bool {
	if len(a.Status.Namespaces) == 0 || len(b.Status.Namespaces) == 0 {
		return false
	}
	return slices.Contains(slices.Concat(a.Status.Namespaces, b.Status.Namespaces), metav1.NamespaceAll) ||
		sets.New(a.Status.Namespaces...).Insert(a.Namespace).HasAny(append(slices.Clone(b.Status.Namespaces), b.Namespace)...)
}

// claimAPIs lists the CSV's APIs on its group, or returns why it may not provide them.
func (l *lifecycle) claimAPIs(ctx context.Context) (v1alpha1.ConditionReason, string, error) {
	wanted, claimed := providedBy(*l.csv), claimedBy(l.group)
	if wanted.Len() == 0 {
		return "", "", nil
	}
	l.claiming.Lock()
	defer l.claiming.Unlock()
	groups, err := l.groupsIn(ctx, metav1.NamespaceAll)
	if err != nil {
		return "", "", err
	}
	rival := first(groups, func(g *operatorsv1.OperatorGroup) bool {
		return g.UID != l.group.UID && overlap(g, l.group) && claimedBy(g).HasAny(wanted.UnsortedList()...)
	})
	switch has := claimed.IsSuperset(wanted); {
	case has && rival == nil:
		return "", "", nil
	case l.group.Spec.StaticProvidedAPIs && (has || rival == nil):
		return v1alpha1.CSVReasonCannotModifyStaticOperatorGroupProvidedAPIs, "the OperatorGroup has staticProvidedAPIs, and its list would have to change", nil
	case rival == nil:
		return "", "", l.setClaims(ctx, l.group, claimed.Union(wanted))
	case has:
		err = l.setClaims(ctx, l.group, claimed.Difference(wanted))
	}
	return v1alpha1.CSVReasonInterOperatorGroupOwnerConflict, fmt.Sprintf("intersecting operatorgroups provide the same apis: %s/%s", rival.Namespace, rival.Name), err
}
