package plan

import (
	"github.com/slipway-dev/slipway/internal/manifest"
)

// SampleID is the same for a sample in every API version and release.
func SampleID(o manifest.Object) string {
	return o.GroupVersionKind().GroupKind().String() + " " + o.GetName()
}

// VersionedID tells apart the API versions of a sample.
func VersionedID(o manifest.Object) string { return o.GetAPIVersion() + " " + SampleID(o) }

// Rounds splits the samples, by index, so that no round gives one name in two API versions. There is always a first round.
func (op *Operator) Rounds() [][]int {
	all, seen := [][]int{nil}, map[string]int{}
	for i, o := range op.Samples {
		key := o.GetNamespace() + " " + SampleID(o)
		if seen[key] == len(all) {
			all = append(all, nil)
		}
		all[seen[key]] = append(all[seen[key]], i)
		seen[key]++
	}
	return all
}
