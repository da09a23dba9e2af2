package codegen

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/memo"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// rememberRole keeps what was generated, by its path and by its content: a project may move.
func rememberRole(path string, content []byte) {
	memo.Keep("role\x00"+path, content)
	recogniseRole(content)
}

func recogniseRole(content []byte) { memo.Keep("role\x00"+string(content), content) }

// isEditedSinceWritten reports whether slipway has written a role file that now holds something else.
func isEditedSinceWritten(path string, content []byte) bool {
	_, unreadable := manifest.Parse(path, content) // as with the markers of a merge conflict, which generating resolves
	return unreadable == nil && memo.Kept("role\x00"+path) != nil && memo.Kept("role\x00"+string(content)) == nil
}

// scaffolded is the rule that `kubebuilder init` puts in a role with labels, until the first generation.
var scaffolded = rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "list", "watch"}}

// lostRules names the permissions that a role file has and its replacement lacks. Those that
// the last generation wrote are left out: their marker has been removed on purpose.
func lostRules(path string, before, next []byte) (found []finding.Finding) {
	documents, err := manifest.ReadFile(path)
	if err != nil {
		return []finding.Finding{finding.New(finding.Warning, finding.Marker, "this file cannot be read, and generating replaces it, with any edits").
			At(finding.Position{File: path}).WithEvidence(err.Error())}
	}
	last := memo.Kept("role\x00" + string(before))
	if last == nil {
		last = memo.Kept("role\x00" + path)
	}
	accounted := append(parseRoles(next), parseRoles(last)...)
	for _, document := range documents {
		var role rbacv1.Role
		if document.Decode(finding.Manifest, &role) != nil {
			continue
		}
		var granted []rbacv1.PolicyRule
		if role.Labels["app.kubernetes.io/managed-by"] == "kustomize" {
			granted = append(granted, scaffolded)
		}
		for _, other := range accounted {
			if other.Namespace == role.Namespace {
				granted = append(granted, other.Rules...)
			}
		}
		for i, rule := range role.Rules {
			_, lost := validation.Covers(granted, []rbacv1.PolicyRule{rule})
			for _, r := range joinVerbs(lost) {
				found = append(found, finding.New(finding.Warning, finding.Marker, "no marker grants %s on %s, so generating removes it",
					strings.Join(r.Verbs, ", "), strings.Join(slices.Concat(r.Resources, r.NonResourceURLs), ", ")).
					At(document.At("rules", strconv.Itoa(i))).WithFix("to keep it, add `%s` above a reconciler", markerFor(r, role.Namespace)))
			}
		}
	}
	return found
}

func parseRoles(text []byte) (roles []rbacv1.Role) {
	documents, _ := manifest.Parse("role.yaml", text) // generated, or absent
	for _, document := range documents {
		var role rbacv1.Role
		if document.Decode(finding.Manifest, &role) == nil {
			roles = append(roles, role)
		}
	}
	return roles
}

// joinVerbs merges rules of one verb each that have the same object.
func joinVerbs(rules []rbacv1.PolicyRule) (joined []rbacv1.PolicyRule) {
	object := func(r rbacv1.PolicyRule) string {
		r.Verbs = nil
		return r.String()
	}
	for _, rule := range rules {
		if i := slices.IndexFunc(joined, func(r rbacv1.PolicyRule) bool { return object(r) == object(rule) }); i >= 0 {
			joined[i].Verbs = append(joined[i].Verbs, rule.Verbs...)
		} else {
			joined = append(joined, rule)
		}
	}
	return joined
}

func markerFor(r rbacv1.PolicyRule, namespace string) string {
	var arguments []string
	add := func(name string, values ...string) {
		if len(values) > 0 {
			arguments = append(arguments, name+"="+cmp.Or(strings.Join(values, ";"), `""`))
		}
	}
	add("groups", r.APIGroups...)
	if namespace != "" {
		add("namespace", namespace)
	}
	add("resources", r.Resources...)
	add("resourceNames", r.ResourceNames...)
	add("urls", r.NonResourceURLs...)
	add("verbs", r.Verbs...)
	return "// +kubebuilder:rbac:" + strings.Join(arguments, ",")
}
