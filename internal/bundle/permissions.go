package bundle

import (
	"cmp"
	"maps"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// addPermissions folds the roles that are bound to the operator's accounts into the CSV.
func (g *generator) addPermissions(o Options) error {
	var own []string
	for _, d := range g.Deployments() {
		own = append(own, cmp.Or(d.Spec.Template.Spec.ServiceAccountName, "default"))
	}
	accounts := slices.Concat(own, o.ExtraServiceAccounts)
	for _, account := range manifest.OfKind(g.inputs, rbacv1.ServiceAccountKind) {
		if !slices.Contains(o.KeptAccounts, account.GetName()) {
			accounts = append(accounts, account.GetName())
		}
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
	if err := g.aggregate(roles); err != nil {
		return err
	}

	strategy := &g.CSV.Spec.InstallStrategy.StrategySpec
	var err error
	if strategy.Permissions, err = g.foldBindings("RoleBinding", roles, accounts); err != nil {
		return err
	}
	strategy.ClusterPermissions, err = g.foldBindings("ClusterRoleBinding", roles, accounts)
	g.noteAggregation()
	for _, account := range manifest.OfKind(g.inputs, rbacv1.ServiceAccountKind) {
		g.placeAccount(account, slices.Contains(own, account.GetName()), slices.Contains(o.ExtraServiceAccounts, account.GetName()))
	}
	return err
}

// placeAccount leaves it to OLM to create an account that the CSV names. One with settings of its
// own stays a file as well, unless a Deployment runs under it: a bundle may not hold those.
func (g *generator) placeAccount(account manifest.Object, isOwn, isExtra bool) {
	folded := slices.Contains(g.Accounts(), account.GetName())
	hasSettings := len(account.GetAnnotations()) > 0 || account.Object["imagePullSecrets"] != nil || account.Object["secrets"] != nil
	g.absorbed[key(rbacv1.ServiceAccountKind, account.GetName())] = isOwn || (isExtra || folded) && !hasSettings
	switch {
	case isOwn && hasSettings:
		g.notes = append(g.notes, finding.New(finding.Warning, finding.Dropped, "dropped the annotations and secrets of %s: OLM creates that account itself", account).
			At(account.Source.At()).WithFix("put imagePullSecrets in the Deployment, and have the operator set the rest"))
	case folded && !isOwn && !isExtra:
		g.notes = append(g.notes, finding.New(finding.Info, finding.Bundle, "the roles of %s are in the ClusterServiceVersion, so that OLM grants them in whichever namespace it installs to", account).At(account.Source.At()))
	}
}

// Accounts are the service accounts that the CSV gives permissions to.
func (b *Bundle) Accounts() (names []string) {
	strategy := b.CSV.Spec.InstallStrategy.StrategySpec
	for _, p := range slices.Concat(strategy.Permissions, strategy.ClusterPermissions) {
		names = append(names, p.ServiceAccountName)
	}
	return names
}

// Like returns the options that place service accounts as an earlier bundle of the project has them.
func (o Options) Like(earlier *Bundle) Options {
	o.ExtraServiceAccounts = append(slices.Clone(o.ExtraServiceAccounts), earlier.Accounts()...)
	for _, account := range manifest.OfKind(earlier.Objects, rbacv1.ServiceAccountKind) {
		o.KeptAccounts = append(o.KeptAccounts, account.GetName())
	}
	return o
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
