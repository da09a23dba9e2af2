package check

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// A loop is hot at this many changes of one object in LoopWindow. A periodic refresh is far slower.
const (
	LoopChanges = 15
	LoopWindow  = 5 * time.Second
)

// HotLoop returns the object that the operator has been changing most, if it does so without pause.
func HotLoop(all *record.Record, op record.Operator, now time.Time) (hottest record.Key, found bool) {
	recent := func(at time.Time) bool { return now.Sub(at) < LoopWindow }
	writes, creations := map[record.Key]int{}, map[record.Key]int{}
	for _, r := range op.Requests {
		if r.IsWrite() && r.Succeeded() && recent(r.At) && r.Name != "" {
			if writes[r.Key]++; r.Verb == "create" && r.Subresource == "" {
				creations[r.Key]++
			}
		}
	}
	most := LoopChanges - 1
	for _, key := range slices.SortedFunc(maps.Keys(writes), record.Key.Compare) {
		changes := creations[key] // a write may change nothing
		for _, at := range all.Objects[key].Changes {
			if recent(at) {
				changes++
			}
		}
		if n := min(changes, writes[key]); n > most {
			most, hottest, found = n, key, true
		}
	}
	return hottest, found
}

// Difference is a field that two states of an object disagree on.
type Difference struct {
	Field         string
	Before, After any
}

func (d Difference) String() string {
	show := func(value any) string {
		if value == nil {
			return "(none)"
		}
		text, _ := json.Marshal(value) // it was read from JSON
		return shorten(string(text))
	}
	return fmt.Sprintf("%s: %s → %s", d.Field, show(d.Before), show(d.After))
}

// Differences compares two decoded JSON values below a field, leaving out what the API server keeps for itself.
func Differences(field string, before, after any) (all []Difference) {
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
		all = append(all, Difference{field, before, after})
	}
	return all
}
