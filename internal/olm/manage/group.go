package manage

import (
	"context"
	"fmt"
	"strings"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/olm/why"
)

const groupName = "slipway"

// planGroup returns the OperatorGroup to create for a CSV, or nil if the namespace's own will do. A second would stop OLM there.
func (m *Manager) planGroup(ctx context.Context, s *why.Snapshot, pkg, csv string, declared []v1alpha1.InstallMode, mode Mode) (*operatorsv1.OperatorGroup, error) {
	modes, supported := v1alpha1.InstallModeSet{}, []string{}
	for _, one := range declared {
		modes[one.Type] = one.Supported
		if one.Supported {
			supported = append(supported, string(one.Type))
		}
	}
	if len(supported) == 0 {
		return nil, refuse("mark one as supported in its spec.installModes", "%s supports no install mode", csv)
	}
	only := fmt.Sprintf("%s supports only %s", csv, strings.Join(supported, ", "))
	if mode.Kind != "" {
		if err := modes.Supports(m.Namespace, mode.targets(m.Namespace)); err != nil {
			return nil, refuse("choose another --install-mode; the operator's own namespace as a target counts as OwnNamespace", "%s, which does not allow %s", only, &mode)
		}
	}
	if len(s.Groups) > 1 {
		return nil, refuse("delete all but one", "namespace %s has %d OperatorGroups, and OLM does nothing there until it has exactly one", m.Namespace, len(s.Groups))
	}
	if len(s.Groups) == 1 {
		const fix = "install in another namespace with -n, or change the group"
		group := &s.Groups[0]
		targets, watched := why.Targets(group)
		if mode.Kind != "" && !sets.New(targets...).Equal(sets.New(mode.targets(m.Namespace)...)) {
			return nil, refuse(fix, "namespace %s has OperatorGroup %s, which targets %s, and so is not %s", m.Namespace, group.Name, watched, &mode)
		} else if len(targets) > 0 && modes.Supports(m.Namespace, targets) != nil {
			return nil, refuse(fix, "namespace %s has OperatorGroup %s, which targets %s, but %s", m.Namespace, group.Name, watched, only)
		}
		return nil, nil
	}
	for _, kind := range []v1alpha1.InstallModeType{v1alpha1.InstallModeTypeAllNamespaces, v1alpha1.InstallModeTypeOwnNamespace} {
		if mode.Kind == "" && modes[kind] {
			mode.Kind = kind
		}
	}
	if mode.Kind == "" {
		return nil, refuse("name them: --install-mode "+supported[0]+"=NAME", "%s, which needs target namespaces", only)
	}
	group := &operatorsv1.OperatorGroup{ObjectMeta: m.meta(groupName)}
	group.Labels = map[string]string{olm.TrialLabel: pkg}
	if mode.Kind != v1alpha1.InstallModeTypeAllNamespaces {
		group.Spec.TargetNamespaces = mode.targets(m.Namespace)
	}
	return group, m.needNamespaces(ctx, mode.Targets...)
}

func (m *Manager) createGroup(ctx context.Context, group *operatorsv1.OperatorGroup) error {
	if group == nil {
		return nil
	}
	if err := m.Client.Create(ctx, group); err != nil {
		return fmt.Errorf("creating an OperatorGroup: %w", err)
	}
	_, watched := why.Targets(group)
	m.tell("created OperatorGroup %s, which targets %s", group.Name, watched)
	return nil
}
