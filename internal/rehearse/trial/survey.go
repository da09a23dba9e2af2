package trial

import (
	"context"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// liftDenials lets the accounts of the operator's namespace do anything, so that no denial hides a later request.
// It binds their group, which a review can then leave out to see what each would be allowed by itself.
func (s *Session) liftDenials(ctx context.Context) error {
	return s.cluster.Create(ctx, s.client, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "slipway-survey"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: "system:serviceaccounts:" + s.settings.Namespace}},
	})
}

// survey records what the installed release has used, and what of that it is not granted, if that was asked for.
func (s *Session) survey(ctx context.Context) error {
	if !s.Survey || s.judged.IsEarlier() {
		return nil
	}
	now := s.now()
	handedOut, err := s.handedOut(ctx, now.All, now.Operator)
	if err != nil {
		return err
	}
	used := slices.Concat(check.Needs(now.Operator), check.OwnerNeeds(now.All, now.Operator), handedOut)
	missing, err := s.lacking(ctx, used)
	if err != nil {
		return err
	}
	// A get comes with a watch that is missing. On its own it is neither missing nor unused.
	reads, err := s.lacking(ctx, check.UncachedReads(missing))
	if err != nil {
		return err
	}
	w := now.Window
	w.Step, w.Survey = record.Surveyed, &record.Survey{Used: append(used, check.UncachedReads(used)...), Missing: append(missing, reads...)}
	return s.add(w)
}

// handedOut returns what the roles that the operator wrote or bound grant, since it has to hold that itself, or else escalate or bind.
func (s *Session) handedOut(ctx context.Context, all *record.Activity, op record.Operator) (needs []permission.Need, err error) {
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
			live := s.read(ctx, all, key)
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
		lacks, err := s.lacking(ctx, exemption)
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
func (s *Session) lacking(ctx context.Context, needs []permission.Need, groups ...string) (lacking []permission.Need, err error) {
	asked := map[permission.Need]bool{}
	for _, n := range needs {
		if asked[n] {
			continue
		}
		asked[n] = true
		resource, subresource, _ := strings.Cut(n.Resource, "/")
		allowed, err := s.recorder.Allows(ctx, s.settings.Namespace, n.Account, authorizationv1.ResourceAttributes{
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
