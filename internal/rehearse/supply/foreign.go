package supply

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// kind is what a CRD has to say of a kind for clients to reach it.
type kind struct {
	name, plural string
	// versions has the stored one first.
	versions    []string
	clusterWide bool
}

// crd returns a CRD that takes any content.
func (k kind) crd(group string) manifest.Object {
	scope := "Namespaced"
	if k.clusterWide {
		scope = "Cluster"
	}
	var crd manifest.Object
	var served []any
	for _, version := range k.versions {
		crd = manifest.OpenCRD(schema.GroupVersionKind{Group: group, Version: version, Kind: k.name}, scope)
		only, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
		only[0].(map[string]any)["storage"] = len(served) == 0
		served = append(served, only[0])
	}
	_ = unstructured.SetNestedSlice(crd.Object, served, "spec", "versions") // spec is a map
	if k.plural != "" {
		crd.SetName(k.plural + "." + group)
		_ = unstructured.SetNestedField(crd.Object, k.plural, "spec", "names", "plural")
	}
	return crd
}

// Foreign returns a stand-in for another project's API that an operator has asked for in vain. Its kinds are the one that was
// asked for, and those of the Go types that the operator is compiled with. packages are the directories of those.
func Foreign(asked schema.GroupVersionKind, packages []string, b *bundle.Bundle) (need Need, found bool) {
	if !strings.Contains(asked.Group, ".") || scheme.Scheme.IsGroupRegistered(asked.Group) {
		return need, false // Kubernetes' own are no CRDs
	}
	var kinds []kind
	for _, dir := range packages {
		for _, k := range kindsIn(dir, asked.Group) {
			if i := slices.IndexFunc(kinds, func(other kind) bool { return other.name == k.name }); i < 0 {
				kinds = append(kinds, k)
			} else if !slices.Contains(kinds[i].versions, k.versions[0]) {
				kinds[i].versions = append(kinds[i].versions, k.versions[0])
			}
		}
	}
	if asked.Kind != "" && !slices.ContainsFunc(kinds, func(k kind) bool { return k.name == asked.Kind }) {
		kinds = append(kinds, kind{name: asked.Kind, versions: []string{cmp.Or(asked.Version, "v1")}})
	}
	need.API = API(asked.Group)
	granted := grantedResources(b, asked.Group)
	for _, k := range kinds {
		k.plural = cmp.Or(k.plural, pluralOf(k.name, granted))
		need.CRDs = append(need.CRDs, k.crd(asked.Group))
	}
	return need, len(kinds) > 0
}

var (
	versionName = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)
	typeStruct  = regexp.MustCompile(`(?m)^type (\w+) struct \{`)
	clusterMark = regexp.MustCompile(`\+genclient:nonNamespaced|\+kubebuilder:resource:.*scope="?Cluster`)
	pathMark    = regexp.MustCompile(`\+kubebuilder:resource:.*path="?(\w+)`)
)

// kindsIn returns the kinds of a Go package, if it is that of a version of the group. A kind is a type that has a list type too.
func kindsIn(dir, group string) (kinds []kind) {
	version := filepath.Base(dir)
	if !versionName.MatchString(version) {
		return nil
	}
	var source []byte
	files, _ := fs.Glob(os.DirFS(dir), "*.go") // the pattern is valid
	for _, file := range files {
		if !strings.HasSuffix(file, "_test.go") && !strings.Contains(file, "generated") {
			data, _ := os.ReadFile(filepath.Join(dir, file)) // the compiler has just read it
			source = append(source, data...)
		}
	}
	namesGroup := regexp.MustCompile(`(?m)\+groupName=` + regexp.QuoteMeta(group) + `\s*$|Group(Name)?\s*[:=]\s*"` + regexp.QuoteMeta(group) + `"`)
	if !namesGroup.Match(source) {
		return nil
	}
	for _, at := range typeStruct.FindAllSubmatchIndex(source, -1) {
		name := string(source[at[2]:at[3]])
		if !bytes.Contains(source, []byte("type "+name+"List struct {")) {
			continue
		}
		// Its markers are in the comments since the declaration before it.
		markers := source[bytes.LastIndex(source[:at[0]], []byte("\n}"))+1 : at[0]]
		k := kind{name: name, versions: []string{version}, clusterWide: clusterMark.Match(markers)}
		if m := pathMark.FindSubmatch(markers); m != nil {
			k.plural = string(m[1])
		}
		kinds = append(kinds, k)
	}
	return kinds
}

// pluralOf returns the resource of a kind as the operator's permissions spell it, or else as Kubernetes guesses it.
func pluralOf(name string, granted []string) string {
	lower := strings.ToLower(name)
	for _, plural := range []string{lower + "s", lower + "es", lower} {
		if slices.Contains(granted, plural) {
			return plural
		}
	}
	guess, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: name})
	return guess.Resource
}

func grantedResources(b *bundle.Bundle, group string) (resources []string) {
	for _, rule := range rulesOf(b) {
		if slices.Contains(rule.APIGroups, group) {
			resources = append(resources, rule.Resources...)
		}
	}
	return resources
}
