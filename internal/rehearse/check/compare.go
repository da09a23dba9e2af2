package check

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// shownFields is how many differences or objects a finding lists.
const shownFields = 5

// describe shows a difference as evidence.
func describe(d record.Difference) string {
	return fmt.Sprintf("%s: %s → %s", d.Field, Shown(d.Before), Shown(d.After))
}

// Shown is a decoded JSON value as evidence has it.
func Shown(value any) string {
	if value == nil {
		return "(none)"
	}
	text, _ := json.Marshal(value) // it was read from JSON
	return shorten(string(text))
}

// Differences compares two decoded JSON values below a field, leaving out what the API server keeps for itself.
func Differences(field string, before, after any) (all []record.Difference) {
	oldMap, _ := before.(map[string]any)
	newMap, _ := after.(map[string]any)
	oldList, _ := before.([]any)
	newList, _ := after.([]any)
	switch {
	case slices.Contains([]string{"metadata.resourceVersion", "metadata.generation", "metadata.managedFields"}, field):
	case oldMap != nil && newMap != nil:
		for _, key := range sets.List(sets.KeySet(oldMap).Union(sets.KeySet(newMap))) {
			all = append(all, Differences(strings.TrimPrefix(field+"."+key, "."), oldMap[key], newMap[key])...)
		}
	case len(oldList) > 0 && len(oldList) == len(newList):
		for i := range oldList {
			all = append(all, Differences(field+"["+strconv.Itoa(i)+"]", oldList[i], newList[i])...)
		}
	case !reflect.DeepEqual(before, after):
		all = append(all, record.Difference{Field: field, Before: before, After: after})
	}
	return all
}
