package testenv

import (
	"fmt"
	"testing"
)

func TestEachTestIsInExactlyOneShard(t *testing.T) {
	const parts = 6
	sizes := map[int]int{}
	for i := range 120 {
		var in []int
		for part := 1; part <= parts; part++ {
			if ok, err := isInShard(fmt.Sprint("TestFaults/case_", i), fmt.Sprintf("%d/%d", part, parts)); ok && err == nil {
				in = append(in, part)
				sizes[part]++
			}
		}
		if len(in) != 1 {
			t.Errorf("case %d is in shards %v", i, in)
		}
	}
	if _, err := isInShard("Test", "7/6"); len(sizes) != parts || err == nil {
		t.Errorf("the shards have %v, and 7/6 gives %v", sizes, err)
	}
}
