package testenv

import (
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"sync"
	"testing"
)

// longVariable asks for the tests that only .ci/long runs. Its value is 1 for all, or a shard such as 2/6.
const longVariable = "SLIPWAY_TEST_LONG"

// IsLong reports whether long tests are asked for.
func IsLong() bool { return os.Getenv(longVariable) != "" }

// admitted holds the names of the long tests that are in this shard.
var admitted sync.Map

// Long skips a test that only .ci/long runs, unless it is in the shard that is asked for. A subtest goes with its long parent.
func Long(t testing.TB) {
	t.Helper()
	if !IsLong() {
		t.Skip("a long test: set " + longVariable + "=1, or run .ci/long")
	}
	parent, _, _ := strings.Cut(t.Name(), "/")
	if _, isAdmitted := admitted.Load(parent); isAdmitted {
		return
	}
	inShard, err := isInShard(t.Name(), os.Getenv(longVariable))
	Must(t, err)
	if !inShard {
		t.Skip("a long test of another shard")
	}
	admitted.Store(t.Name(), true)
}

func isInShard(name, shard string) (bool, error) {
	if !strings.Contains(shard, "/") {
		return true, nil
	}
	var part, parts uint32
	if _, err := fmt.Sscanf(shard, "%d/%d", &part, &parts); err != nil || part < 1 || part > parts {
		return false, fmt.Errorf("%s is %q: write 1, or a shard such as 2/6", longVariable, shard)
	}
	return crc32.ChecksumIEEE([]byte(name))%parts == part-1, nil
}
