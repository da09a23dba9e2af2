package permission_test

import (
	"fmt"
	"path/filepath"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestUnused(t *testing.T) {
	granted := permission.Expand("op", []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"pods", "secrets"}, Verbs: []string{"list", "watch"}},
		{APIGroups: []string{"apps"}, Resources: []string{"*"}, Verbs: []string{"create", "delete"}},
	})
	used := []permission.Need{
		{Account: "op", Resource: "pods", Verb: "watch"}, {Account: "other", Resource: "secrets", Verb: "list"},
		{Account: "op", Group: "apps", Resource: "deployments", Verb: "create"},
	}
	const want = `[// +kubebuilder:rbac:groups="",resources=secrets,verbs=list;watch // +kubebuilder:rbac:groups=apps,resources=*,verbs=delete]`
	if got := fmt.Sprint(permission.Markers(permission.Unused(granted, used))); got != want {
		t.Errorf("got %s", got)
	}
}

func TestInsertKeepsTheFile(t *testing.T) {
	const head, tail = "package a\r\n\r\n", "// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get\r\n\r\nfunc  A() {}"
	dir := testenv.Files(t, "")
	dir.Write("a.go", head+tail)
	for range 2 {
		testenv.Must(t, permission.Insert(finding.Position{File: filepath.Join(dir.Path, "a.go"), Line: 3}, []permission.Marker{{Resource: "pods", Verbs: []string{"get"}}}))
	}
	if got := dir.Read("a.go"); got != head+"// +kubebuilder:rbac:groups=\"\",resources=pods,verbs=get\r\n"+tail {
		t.Errorf("got %q", got)
	}
}

func TestInsertLeavesAFileWhoseMarkerHasMoved(t *testing.T) {
	const source = "package a\n\n// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get\n"
	dir := testenv.Files(t, "")
	dir.Write("a.go", source)
	for _, line := range []int{1, 9} {
		err := permission.Insert(finding.Position{File: filepath.Join(dir.Path, "a.go"), Line: line}, []permission.Marker{{Resource: "pods", Verbs: []string{"get"}}})
		if got := dir.Read("a.go"); finding.From(err) == nil || got != source {
			t.Errorf("at line %d: got %v, and %q", line, err, got)
		}
	}
}
