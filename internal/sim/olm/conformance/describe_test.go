package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// kind is an entry of testdata/kinds.yaml.
type kind struct {
	APIVersion               string
	ClusterScoped, OnRequest bool
	// Show has a shape, as pick takes it, for each path that snapshots show.
	Show fields
}

var kinds = sync.OnceValue(func() (all map[string]kind) {
	data, err := os.ReadFile("testdata/kinds.yaml")
	if err == nil {
		err = yaml.UnmarshalStrict(data, &all)
	}
	if err != nil {
		panic(err)
	}
	return all
})

func (k kind) resource(name, prefix string) schema.GroupVersionResource {
	plural, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(strings.ReplaceAll(k.APIVersion, "$", prefix), name))
	return plural
}

// incidental reports whether an object is the APIService that Kubernetes keeps for a CRD, or a pod other
// than a catalog's serving one. Those come and go, and an operator's show in its Deployment's status.
func incidental(o *unstructured.Unstructured) bool {
	return o.GetKind() == "APIService" && at(o.Object, "spec.service") == nil || o.GetKind() == "Pod" && o.GetLabels()["olm.catalogSource"] == ""
}

// plain turns a run's names back into the scenario's.
func (r *run) plain(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, r.registry, "$REGISTRY"), r.prefix, "$")
}

var (
	uid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	// hashInKey is a hash of an API or a CSV, within the key of a label or an annotation.
	hashInKey = regexp.MustCompile(`(olm\.api\.|installed-alongside-|olm\.opgroup\.permissions/aggregate-to-)[0-9A-Za-z]+`)
	// hashInName is a name's last part, or all of it. Unlike a word, it has a digit or a capital.
	hashInName = regexp.MustCompile(`(-[0-9A-Za-z]{8,}|^[0-9a-f]{63})$`)
)

// cleaner returns what takes from a string all that differs between two runs. Plans are named by their generation.
func (r *run) cleaner() func(string) string {
	plans := map[string]string{}
	for _, plan := range r.own("InstallPlan") {
		plans[plan.GetName()] = fmt.Sprint("install-", at(plan.Object, "spec.generation"))
	}
	return func(text string) string {
		if strings.HasPrefix(text, "install-") {
			return cmp.Or(plans[text], "install-deleted")
		}
		text = hashInKey.ReplaceAllString(uid.ReplaceAllString(r.plain(sortedProperties(text)), "UID"), "${1}HASH")
		if hash := hashInName.FindString(text); strings.ContainsFunc(hash, func(c rune) bool { return c != '-' && c < 'a' }) {
			return strings.TrimSuffix(text, strings.TrimPrefix(hash, "-")) + "HASH"
		}
		return text
	}
}

// sortedProperties rewrites the annotation that lists a bundle's properties, in no fixed order. It returns other text as it is.
func sortedProperties(text string) string {
	var annotation struct {
		Properties []struct {
			Type  string
			Value any
		}
	}
	if !strings.HasPrefix(text, "{") || json.Unmarshal([]byte(text), &annotation) != nil {
		return text
	}
	var all []string
	for _, p := range annotation.Properties {
		all = append(all, p.Type+strings.ReplaceAll(compact(p.Value), `"`, ""))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// unshown are the labels and annotations that are OLM's own bookkeeping, Kubernetes's, or the suite's.
var unshown = regexp.MustCompile(`(?i)hash$|kubernetes\.io/|^olm\.operatorframework\.io/non|^` + resyncLabel)

func pairs(m any, clean func(string) string) (all []string) {
	entries, _ := m.(fields)
	for key, value := range entries {
		if !unshown.MatchString(key) {
			all = append(all, clean(key)+"="+clean(fmt.Sprint(value)))
		}
	}
	slices.Sort(all)
	return all
}

// describe returns an object's heading, and a line for each field that matters.
func (r *run) describe(o *unstructured.Unstructured, k kind, clean func(string) string) (heading, lines string) {
	name := clean(o.GetName())
	if o.GetGenerateName() != "" && o.GetKind() != "InstallPlan" {
		name = clean(o.GetGenerateName()) + "*"
	}
	heading = o.GetKind() + " " + path.Join(clean(o.GetNamespace()), name)

	var owners []string
	for _, owner := range o.GetOwnerReferences() {
		owners = append(owners, owner.Kind+"/"+clean(owner.Name))
	}
	slices.Sort(owners)
	values := map[string][]string{"metadata.ownerReferences": owners, "metadata.labels": pairs(r.settled("metadata.labels", at(o.Object, "metadata.labels")), clean)}
	for field, shape := range k.Show {
		switch value := r.settled(field, at(o.Object, field)); shape {
		case "pairs":
			values[field] = pairs(value, clean)
		case "keys":
			entries, _ := value.(fields)
			values[field] = slices.Sorted(maps.Keys(entries))
		default:
			values[field] = texts(pick(value, shape, clean))
		}
	}
	for _, field := range slices.Sorted(maps.Keys(values)) {
		switch all := values[field]; {
		case len(all) == 0:
		case len(all) > 1 && strings.HasPrefix(all[0], "{"):
			lines += "  " + field + ":\n    " + strings.Join(all, "\n    ") + "\n"
		default:
			lines += "  " + field + ": " + strings.Join(all, ", ") + "\n"
		}
	}
	return heading, lines
}

// texts has the JSON of each element of a list, or of any other value.
func texts(value any) (all []string) {
	elements, isList := value.([]any)
	if !isList && value != nil {
		elements = []any{value}
	}
	for _, element := range elements {
		all = append(all, compact(element))
	}
	return all
}
