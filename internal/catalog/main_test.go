package catalog_test

import (
	"flag"
	"testing"
)

// TestMain gives the property tests the same cases on each run; -rapid.seed=0 draws new ones.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
