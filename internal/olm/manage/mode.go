package manage

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Mode is an install mode with its targets, as a flag. The zero value leaves the choice open.
type Mode struct {
	Kind    v1alpha1.InstallModeType
	Targets []string
}

func (m *Mode) Type() string { return "mode" }

func (m *Mode) String() string {
	return strings.TrimSuffix(string(m.Kind)+"="+strings.Join(m.Targets, ","), "=")
}

// Set reads AllNamespaces, OwnNamespace, SingleNamespace=a or MultiNamespace=a,b.
func (m *Mode) Set(text string) error {
	kind, list, hasList := strings.Cut(text, "=")
	next := Mode{Kind: v1alpha1.InstallModeType(kind)}
	if hasList {
		next.Targets = slices.Compact(slices.Sorted(strings.SplitSeq(strings.ReplaceAll(list, " ", ""), ",")))
	}
	switch n := len(next.Targets); {
	case n == 0 && (next.Kind == v1alpha1.InstallModeTypeAllNamespaces || next.Kind == v1alpha1.InstallModeTypeOwnNamespace):
	case n == 1 && next.Kind == v1alpha1.InstallModeTypeSingleNamespace:
	case n >= 1 && next.Kind == v1alpha1.InstallModeTypeMultiNamespace:
	default:
		return errors.New("choose AllNamespaces, OwnNamespace, SingleNamespace=NAME or MultiNamespace=NAME,NAME")
	}
	for _, name := range next.Targets {
		if validation.IsDNS1123Label(name) != nil {
			return fmt.Errorf("%q is not the name of a namespace", name)
		}
	}
	*m = next
	return nil
}

// targets are as a group's status has them: all namespaces are one empty name.
func (m *Mode) targets(own string) []string {
	switch m.Kind {
	case v1alpha1.InstallModeTypeAllNamespaces:
		return []string{""}
	case v1alpha1.InstallModeTypeOwnNamespace:
		return []string{own}
	}
	return m.Targets
}
