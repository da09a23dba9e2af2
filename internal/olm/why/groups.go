package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/olm"
)

// groups explains a namespace that OLM passes over in silence.
func (in *inquiry) groups() *Diagnosis {
	if len(in.Groups) == 0 {
		d := stuck(NoGroup, "namespace %s has no OperatorGroup, and until it has one OLM does nothing there", in.Namespace)
		if in.sub == nil {
			return d.fix("create one")
		}
		return d.fix("create one; this chooses an install mode that the operator supports", fmt.Sprintf("slipway olm subscribe %s -n %s", in.sub.Spec.Package, in.Namespace))
	}
	if len(in.Groups) == 1 {
		return nil
	}
	// The one to keep is the one that operators were installed under, or else the oldest.
	keep := in.Groups[0]
	var names []string
	for _, g := range in.Groups {
		names = append(names, g.Name)
		if g.CreationTimestamp.Before(&keep.CreationTimestamp) {
			keep = g
		}
	}
	for _, g := range in.Groups { // a CSV's own annotation moves to the newcomer
		if g.Annotations[operatorsv1.OperatorGroupProvidedAPIsAnnotationKey] != "" {
			keep = g
		}
	}
	d := stuck(ManyGroups, "namespace %s has %d OperatorGroups (%s), and OLM does nothing there until it has exactly one", in.Namespace, len(names), strings.Join(names, ", "))
	return d.fix("delete all but one", in.kubectl("delete operatorgroup", strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == keep.Name }), " ")))
}

// Targets returns a group's namespaces as its status has them or soon will, and in words.
func Targets(group *operatorsv1.OperatorGroup) (namespaces []string, text string) {
	namespaces = group.Spec.TargetNamespaces
	if olm.TargetsByLabel(group) {
		namespaces = group.Status.Namespaces
	} else if len(namespaces) == 0 {
		return []string{""}, "all namespaces"
	}
	return namespaces, cmp.Or(strings.Join(namespaces, ", "), "no namespace")
}

func (in *inquiry) installMode(csv *v1alpha1.ClusterServiceVersion) *Diagnosis {
	group := in.Groups[0]
	modes, err := v1alpha1.NewInstallModeSet(csv.Spec.InstallModes)
	targets, watched := Targets(&group)
	if err != nil || len(targets) == 0 || modes.Supports(in.Namespace, targets) == nil {
		return nil
	}
	var supported []string
	for _, mode := range csv.Spec.InstallModes {
		if mode.Supported {
			supported = append(supported, string(mode.Type))
		}
	}
	if supported == nil {
		return in.startOver(stuck(InstallMode, "%s supports no install mode", csv.Name), "release a bundle that does")
	}
	d := stuck(InstallMode, "OperatorGroup %s targets %s, but %s supports only %s", group.Name, watched, csv.Name, strings.Join(supported, ", "))
	const fix = "change the group's targets, which all operators of the namespace share"
	retarget := func(to string) string {
		return in.kubectl("patch operatorgroup", group.Name, `--type merge -p '{"spec":{"selector":null,"targetNamespaces":`+to+`}}'`)
	}
	switch {
	case modes[v1alpha1.InstallModeTypeOwnNamespace]:
		return d.fix(fix, retarget(`["`+in.Namespace+`"]`))
	case modes[v1alpha1.InstallModeTypeAllNamespaces]:
		return d.fix(fix, retarget("null"))
	}
	return d.fix(fix, in.kubectl("edit operatorgroup", group.Name))
}
