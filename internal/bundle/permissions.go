package bundle

import (
	"cmp"
	"maps"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// addPermissions folds the roles that are bound to the operator's accounts into the CSV.
func (g *generator) addPermissions(extraAccounts []string) error {
	accounts := slices.Clone(extraAccounts)
	for _, d := range g.Deployments() {
		accounts = append(accounts, cmp.Or(d.Spec.Template.Spec.ServiceAccountName, "default"))
	}
	for _, account := range accounts {
		g.absorbed[key(rbacv1.ServiceAccountKind, account)] = true
	}
	roles := map[string][]rbacv1.PolicyRule{}
	for _, kind := range []string{"Role", "ClusterRole"} {
		decoded, err := manifest.DecodeKind[rbacv1.ClusterRole](g.inputs, kind)
		if err != nil {
			return err
		}
		for _, role := range decoded {
			roles[key(kind, role.Name)] = role.Rules
		}
	}

	strategy := &g.CSV.Spec.InstallStrategy.StrategySpec
	var err error
	if strategy.Permissions, err = g.foldBindings("RoleBinding", roles, accounts); err != nil {
		return err
	}
	strategy.ClusterPermissions, err = g.foldBindings("ClusterRoleBinding", roles, accounts)
	return err
}

func (g *generator) foldBindings(kind string, roles map[string][]rbacv1.PolicyRule, accounts []string) (permissions []v1alpha1.StrategyDeploymentPermissions, err error) {
	bindings, err := manifest.DecodeKind[rbacv1.RoleBinding](g.inputs, kind)
	if err != nil {
		return nil, err
	}
	granted := map[string][]rbacv1.PolicyRule{}
	for _, binding := range bindings {
		role := key(binding.RoleRef.Kind, binding.RoleRef.Name)
		rules, shipped := roles[role]
		folded := 0
		for _, subject := range binding.Subjects {
			if shipped && subject.Kind == rbacv1.ServiceAccountKind && slices.Contains(accounts, subject.Name) {
				granted[subject.Name] = append(granted[subject.Name], rules...)
				folded++
			}
		}
		// A binding with other subjects stays, and so must its role, whatever other bindings it has.
		if folded > 0 && folded == len(binding.Subjects) {
			g.absorbed[key(kind, binding.Name)] = true
			if _, decided := g.absorbed[role]; !decided {
				g.absorbed[role] = true
			}
		} else {
			g.absorbed[role] = false
		}
	}
	for _, account := range slices.Sorted(maps.Keys(granted)) {
		if len(granted[account]) > 0 {
			permissions = append(permissions, v1alpha1.StrategyDeploymentPermissions{ServiceAccountName: account, Rules: granted[account]})
		}
	}
	return permissions, nil
}
