// Package base keeps a project's base ClusterServiceVersion: the part of a bundle that people write,
// and that every generation starts from.
package base

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

// Dir is where a project keeps the kustomization for its bundle.
const Dir = "config/manifests"

// Settings are what to change in the base. What is empty stays as it is.
type Settings struct {
	DisplayName, Description, Provider, ProviderURL string
	Keywords                                        []string
	Maintainers                                     []v1alpha1.Maintainer
	// InstallModes are the supported ones.
	InstallModes []string
	Icon         *catalog.Icon
	// WatchNamespace gives the manager that variable, which a bundle then has OLM fill in.
	WatchNamespace bool
}

// Options say where the base is. The defaults are operator-sdk's.
type Options struct {
	Package, InputDir, OutputDir, APIsDir string
	Settings
}

// File is the base of a package, in a directory such as Dir.
func File(dir, pkg string) string { return path.Join(dir, "bases", pkg+".clusterserviceversion.yaml") }

const template = `# What users see in a catalog. The Deployment, permissions, APIs and samples are filled in from config/.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: %[1]s.v0.0.0
  namespace: placeholder
  annotations:
    alm-examples: '[]'
    capabilities: Basic Install
spec:
  displayName: %[2]q
  description: %[3]q
  provider:
    name: %[2]q
  keywords:
  - %[1]q
  maturity: alpha
  version: 0.0.0
  install:
    strategy: deployment
  installModes:
  - type: OwnNamespace
    supported: false
  - type: SingleNamespace
    supported: false
  - type: MultiNamespace
    supported: false
  - type: AllNamespaces
    supported: true
`

// Update returns the files that must change, by path, for the base to have the settings and to describe the Go types.
func Update(p *project.Project, o Options) (changes map[string][]byte, notes []finding.Finding, err error) {
	o.Package, o.InputDir, o.OutputDir = cmp.Or(o.Package, p.Name), cmp.Or(o.InputDir, Dir), cmp.Or(o.OutputDir, Dir)
	e := editor{path: p.Path(File(o.InputDir, o.Package))}
	if e.text, err = manifest.ReadBytes(e.path); manifest.IsMissing(err) {
		title := displayName(o.Package)
		e.text = fmt.Appendf(nil, template, o.Package, title, "The "+strings.TrimSuffix(title, " Operator")+" operator.")
	} else if err != nil {
		return nil, nil, err
	}
	csv, err := e.decode()
	if err != nil {
		return nil, nil, err
	}
	e.apply(o.Settings, csv.Spec.InstallModes)
	described, notes, err := describe(p, o.APIsDir)
	if err != nil {
		return nil, nil, err
	}
	if len(described) > 0 {
		e.setOwned(csv.Spec.CRDs.Owned, merge(csv.Spec.CRDs.Owned, described))
	}
	changes = map[string][]byte{}
	target := p.Path(File(o.OutputDir, o.Package))
	if before, _ := manifest.ReadBytes(target); !bytes.Equal(before, e.text) {
		changes[target] = e.text
	}
	if !p.IsKustomization(o.OutputDir) && !p.HasVariants() {
		changes[p.Path(path.Join(o.OutputDir, "kustomization.yaml"))] = kustomization(p, o)
	}
	if o.WatchNamespace && e.err == nil {
		e.err = addWatchNamespace(p, changes)
	}
	return changes, notes, e.err
}

func kustomization(p *project.Project, o Options) []byte {
	text := "# What goes into the OLM bundle.\nresources:\n- " + File("", o.Package) + "\n- ../default\n"
	for _, dir := range []string{"../samples", "../scorecard"} {
		if p.IsKustomization(path.Join(o.OutputDir, dir)) {
			text += "- " + dir + "\n"
		}
	}
	return []byte(text)
}

// merge replaces the entries that Go types describe, and keeps the others. They move only if a marker gives an order.
func merge(listed []v1alpha1.CRDDescription, described []description) []v1alpha1.CRDDescription {
	owned, order := slices.Clone(listed), map[string]int{}
	for _, d := range described {
		i := slices.IndexFunc(listed, func(l v1alpha1.CRDDescription) bool { return l.Name == d.Name && l.Version == d.Version })
		order[d.Name+d.Version] = d.order - unordered // so that 0, as for an entry that no type describes, is unordered
		if i < 0 {
			owned = append(owned, d.CRDDescription)
			continue
		}
		owned[i] = withWrapping(d.withHandWritten(listed[i]), listed[i])
	}
	slices.SortStableFunc(owned, func(a, b v1alpha1.CRDDescription) int {
		return cmp.Compare(order[a.Name+a.Version], order[b.Name+b.Version])
	})
	return owned
}
