package codegen

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project/postedit"
)

// state is how a file on disk stands to what would be generated.
type state int

const (
	current state = iota
	outdated
	// outdatedAndEdited means that writing the file would also undo what the Makefile does to it.
	outdatedAndEdited
)

// comparison is a file on disk, and what its own controller-gen would write there now.
type comparison struct {
	path                 string
	committed, generated []byte
	// writer is the version that wrote the file, if the file says.
	writer string
	edits  postedit.Edits
}

// state passes over what depends only on the version of controller-gen, and over the Makefile's edits.
func (c comparison) state() state {
	if strings.HasSuffix(c.path, ".go") {
		return c.stateOfCode()
	}
	committed, committedErr := c.meaning(c.committed)
	generated, generatedErr := c.meaning(c.generated)
	if committedErr != nil || generatedErr != nil || len(committed) != len(generated) {
		return outdated
	}
	isOutdated, isEdited := false, false
	for i := range committed {
		if isBefore(c.writer, "v0.16.0") {
			keepOldWording(committed[i], generated[i])
		}
		edited := c.edits.Keep(committed[i], generated[i])
		isEdited = isEdited || !reflect.DeepEqual(edited, generated[i])
		isOutdated = isOutdated || !reflect.DeepEqual(edited, committed[i])
	}
	switch {
	case !isOutdated:
		return current
	case isEdited:
		return outdatedAndEdited
	}
	return outdated
}

func (c comparison) stateOfCode() state {
	switch {
	case slices.Equal(codeLines(c.committed), codeLines(c.generated)):
		return current
	case len(c.edits) > 0:
		return outdatedAndEdited
	}
	return outdated
}

var namedImport = regexp.MustCompile(`^(\w+) ("(.+)")$`)

// codeLines returns deep copy methods without what versions of controller-gen spell differently.
func codeLines(text []byte) (lines []string) {
	for line := range bytes.Lines(text) {
		line := strings.TrimSpace(string(line))
		named := namedImport.FindStringSubmatch(line)
		switch {
		case line == "", strings.HasPrefix(line, "// +build "), line == "inVal := (*in)[key]":
		case line == "in, out := &inVal, &outVal":
			lines = append(lines, "in, out := &val, &outVal")
		case named != nil && named[1] == path.Base(named[3]):
			lines = append(lines, named[2])
		default:
			lines = append(lines, line)
		}
	}
	return lines
}

// meaning returns a file's objects, with no stamps and with one order for what has none.
func (c comparison) meaning(text []byte) ([]map[string]any, error) {
	objects, err := manifest.ParseObjects(c.path, text)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(objects, func(a, b manifest.Object) int {
		return cmp.Or(strings.Compare(a.String(), b.String()), strings.Compare(a.GetNamespace(), b.GetNamespace()))
	})
	var all []map[string]any
	for _, o := range objects {
		unstructured.RemoveNestedField(o.Object, "metadata", "annotations", VersionAnnotation)
		unstructured.RemoveNestedField(o.Object, "metadata", "creationTimestamp")
		delete(o.Object, "status")
		if o.GroupVersionKind().Group == rbacv1.GroupName {
			o.Object["rules"], err = permissions(o)
			if err != nil {
				return nil, err
			}
		}
		sortLists(o.Object)
		all = append(all, o.Object)
	}
	return all, nil
}

// permissions lists each verb on each resource, since versions group them into rules differently.
func permissions(o manifest.Object) ([]any, error) {
	var role rbacv1.Role
	if err := o.Decode(&role); err != nil {
		return nil, err
	}
	var lines []string
	for _, rule := range role.Rules {
		for _, r := range validation.BreakdownRule(rule) {
			lines = append(lines, fmt.Sprint(r.Verbs, r.APIGroups, r.Resources, r.ResourceNames, r.NonResourceURLs))
		}
	}
	slices.Sort(lines)
	var list []any
	for _, line := range slices.Compact(lines) {
		list = append(list, line)
	}
	return list, nil
}

// sortedLists are those that some versions sort, and others leave in the order of the source.
var sortedLists = []string{"required", "webhooks", "x-kubernetes-validations"}

func sortLists(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			sortLists(child)
			if list, isList := child.([]any); isList && slices.Contains(sortedLists, key) {
				slices.SortFunc(list, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
			}
		}
	case []any:
		for _, item := range value {
			sortLists(item)
		}
	}
}

// keepOldWording copies into a generated schema what controller-gen wrote otherwise before v0.16.
func keepOldWording(committed, generated any) {
	switch generated := generated.(type) {
	case map[string]any:
		old, _ := committed.(map[string]any)
		oldText, wasText := old["description"].(string)
		text, isText := generated["description"].(string)
		if wasText && sameComment(oldText, text) && (isText || generated["description"] == nil) {
			generated["description"] = oldText
		}
		if old["default"] == "TCP" && generated["default"] == nil {
			generated["default"] = "TCP" // it gave every corev1.Protocol this default, with no marker
		}
		for key, child := range generated {
			keepOldWording(old[key], child)
		}
	case []any:
		old, _ := committed.([]any)
		for i := range min(len(old), len(generated)) {
			keepOldWording(old[i], generated[i])
		}
	}
}

// sameComment reports whether two descriptions come from one comment. The old one may have its lines
// joined, and has the TODO lines and what follows a line of dashes, which are now left out.
func sameComment(old, text string) bool {
	words := strings.Fields(text)
	inTODO := false
	for _, word := range strings.Fields(old) {
		switch {
		case len(words) > 0 && word == words[0]:
			words = words[1:]
		case strings.HasPrefix(word, "---"):
			return len(words) == 0
		case strings.HasPrefix(word, "TODO"):
			inTODO = true // where its line ended is no longer known
		case !inTODO:
			return false
		}
	}
	return len(words) == 0
}
