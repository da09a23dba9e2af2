package rehearse

import (
	"context"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// liftDenials lets the accounts of the operator's namespace do anything, so that no denial hides a later request.
// It binds their group, which a review can then leave out to see what each would be allowed by itself.
func (d *driver) liftDenials(ctx context.Context) error {
	return d.add(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "slipway-survey"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: "system:serviceaccounts:" + d.setup.namespace}},
	})
}

// survey adds what the installed release has used, and what of that it is not granted.
func (d *driver) survey(ctx context.Context) error {
	if !d.Survey || d.step.earlier {
		return nil
	}
	all := d.recorder.Snapshot()
	op := d.subject(all).Operator
	handedOut, err := d.handedOut(ctx, all, op)
	if err != nil {
		return err
	}
	used := slices.Concat(check.Needs(op), check.OwnerNeeds(all, op), handedOut)
	missing, err := d.lacking(ctx, used)
	p := &d.report.Details.Permissions
	p.Used, p.Missing = append(p.Used, used...), append(p.Missing, missing...)
	return err
}

// handedOut returns what the roles that the operator wrote or bound grant, since it has to hold that itself, or else escalate or bind.
func (d *driver) handedOut(ctx context.Context, all *record.Record, op record.Operator) (needs []permission.Need, err error) {
	seen := map[record.Key]bool{}
	for _, r := range op.Requests {
		if r.Group != rbacv1.GroupName || !r.IsWrite() || seen[r.Key] {
			continue
		}
		seen[r.Key] = true
		var content struct {
			Rules   []rbacv1.PolicyRule `json:"rules"`
			RoleRef rbacv1.RoleRef      `json:"roleRef"`
		}
		decode := func(key record.Key) bool {
			live := d.read(ctx, all, key)
			return live != nil && runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &content) == nil
		}
		role, verb := r.Key, "escalate"
		if decode(role) && content.RoleRef.Name != "" {
			role.Resource, role.Name, verb = strings.ToLower(content.RoleRef.Kind)+"s", content.RoleRef.Name, "bind"
			if content.RoleRef.Kind == "ClusterRole" {
				role.Namespace = ""
			}
			decode(role)
		}
		exemption := []permission.Need{{Account: r.Account, Group: role.Group, Resource: role.Resource, Verb: verb, Namespace: r.Namespace, Name: role.Name}}
		lacks, err := d.lacking(ctx, exemption)
		if err != nil {
			return nil, err
		} else if len(lacks) == 0 {
			needs = append(needs, exemption...)
			continue
		}
		for _, n := range permission.Expand(r.Account, content.Rules) {
			if n.Namespace = r.Namespace; !n.IsURL() {
				needs = append(needs, n)
			}
		}
	}
	return needs, nil
}

// lacking returns the needs that RBAC does not allow the operator's accounts, as members of the given groups.
func (d *driver) lacking(ctx context.Context, needs []permission.Need, groups ...string) (lacking []permission.Need, err error) {
	asked := map[permission.Need]bool{}
	for _, n := range needs {
		if asked[n] {
			continue
		}
		asked[n] = true
		resource, subresource, _ := strings.Cut(n.Resource, "/")
		allowed, err := d.recorder.Allows(ctx, d.setup.namespace, n.Account, authorizationv1.ResourceAttributes{
			Namespace: n.Namespace, Verb: n.Verb, Group: n.Group, Resource: resource, Subresource: subresource, Name: n.Name,
		}, groups...)
		if err != nil {
			return nil, err
		} else if !allowed {
			lacking = append(lacking, n)
		}
	}
	return lacking, nil
}

// granted returns all that a release's CSV gives its accounts.
func granted(r *plan.Release) (all []permission.Need) {
	strategy := r.Bundle.CSV.Spec.InstallStrategy.StrategySpec
	for _, p := range slices.Concat(strategy.ClusterPermissions, strategy.Permissions) {
		all = append(all, permission.Expand(p.ServiceAccountName, p.Rules)...)
	}
	return all
}

// managerAccount returns the ServiceAccount of the manager's pods.
func managerAccount(r *plan.Release) string {
	for _, d := range r.Bundle.Deployments() {
		if pod := d.Spec.Template.Spec; slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return c.Image == r.ManagerImage.String() }) {
			return pod.ServiceAccountName
		}
	}
	return ""
}
