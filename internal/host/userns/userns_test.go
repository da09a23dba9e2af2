package userns

import (
	"errors"
	"slices"
	"testing"
	"testing/fstest"
)

func TestWhatAMachineGives(t *testing.T) {
	for name, c := range map[string]struct {
		uid              int
		subordinate, own string
		want             []Extent
		lacks            error
	}{
		"by name":             {uid: 1000, subordinate: "other:100000:65536\nada:165536:65536\n", want: []Extent{{1, 165536, 65536}}},
		"by number":           {uid: 1000, subordinate: "# none\n1000:5:10\n1000:200000:65536", want: []Extent{{1, 200000, 65536}}},
		"too few":             {uid: 1000, subordinate: "ada:100000:1000\n", lacks: ErrNoEntry},
		"root":                {own: "0 0 4294967295\n", want: []Extent{{1, spareStart, spareSize}, {openShiftStart, spareStart + spareSize, spareSize}}},
		"root in a container": {own: "  0 1000 1\n  1 100000 65536\n", want: []Extent{{1, 1, 65535}}},
		"root with one ID":    {own: "0 1000 1\n", lacks: ErrConfined},
	} {
		subordinate, own := &fstest.MapFile{Data: []byte(c.subordinate)}, &fstest.MapFile{Data: []byte(c.own)}
		machine := fstest.MapFS{"etc/subuid": subordinate, "etc/subgid": subordinate, "proc/self/uid_map": own, "proc/self/gid_map": own}
		r, err := find(machine, c.uid, "ada")
		if !errors.Is(err, c.lacks) || !slices.Equal(r.UIDs[1:], c.want) || !slices.Equal(r.GIDs[1:], c.want) || r.IsWide() != (err == nil) {
			t.Errorf("%s: got %+v, %v", name, r, err)
		}
	}
}

func TestAnIDPastTheRangeHasAStandIn(t *testing.T) {
	extents := []Extent{{0, 1000, 1}, {1, 100000, 65536}}
	r := Range{UIDs: extents, GIDs: extents}
	if r.Fit(0) != 0 || r.Fit(65532) != 65532 {
		t.Error("an ID of the range has changed")
	}
	for _, id := range []int{65537, 1000650000, -1} {
		if got := r.Fit(id); got < standInStart || got >= 65520 {
			t.Errorf("%d became %d", id, got)
		}
	}
}
