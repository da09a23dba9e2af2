package bundle

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// aggregate fills in the rules of each aggregated ClusterRole from the roles of the inputs that it selects,
// as the cluster would. One that selects none of them is taken out of roles, so that it stays a file with its bindings.
func (g *generator) aggregate(roles map[string][]rbacv1.PolicyRule) error {
	all, err := manifest.DecodeKind[rbacv1.ClusterRole](g.inputs, "ClusterRole")
	if err != nil {
		return err
	}
	for _, role := range all {
		if role.AggregationRule == nil {
			continue
		}
		var rules []rbacv1.PolicyRule
		for _, member := range members(role, all) {
			g.absorbed[key("ClusterRole", member.Name)] = false // the cluster may aggregate it too
			if member.AggregationRule == nil {
				rules = append(rules, member.Rules...)
			}
		}
		if len(rules) == 0 {
			delete(roles, key("ClusterRole", role.Name))
			continue
		}
		roles[key("ClusterRole", role.Name)] = rules
	}
	return nil
}

// members returns the roles that an aggregated role selects, and those that they select in turn.
func members(aggregated rbacv1.ClusterRole, all []rbacv1.ClusterRole) []rbacv1.ClusterRole {
	found := []rbacv1.ClusterRole{aggregated}
	for i := 0; i < len(found); i++ {
		for _, role := range all {
			isFound := slices.ContainsFunc(found, func(r rbacv1.ClusterRole) bool { return r.Name == role.Name })
			if !isFound && selects(found[i].AggregationRule, role) {
				found = append(found, role)
			}
		}
	}
	return found[1:]
}

func selects(rule *rbacv1.AggregationRule, role rbacv1.ClusterRole) bool {
	return rule != nil && slices.ContainsFunc(rule.ClusterRoleSelectors, func(written metav1.LabelSelector) bool {
		selector, err := metav1.LabelSelectorAsSelector(&written)
		return err == nil && selector.Matches(labels.Set(role.Labels))
	})
}

// noteAggregation says which aggregated roles have gone into the CSV, where they no longer grow.
func (g *generator) noteAggregation() {
	for _, o := range manifest.OfKind(g.inputs, "ClusterRole") {
		if o.Object["aggregationRule"] != nil && g.absorbed[key("ClusterRole", o.GetName())] {
			note := finding.New(finding.Info, finding.Dropped, "the ClusterServiceVersion has the rules that %s aggregates from these manifests, "+
				"and will not gain those of other roles on a cluster", o)
			g.notes = append(g.notes, note.At(o.Source.At("aggregationRule")))
		}
	}
}
