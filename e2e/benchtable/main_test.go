package main

import (
	"os"
	"strings"
	"testing"
)

func TestTables(t *testing.T) {
	measured := parse("goos: linux\n" +
		"BenchmarkRehearse\nBenchmarkRehearse-2   \t       3\t         4.000 bare-s\t        50.00 whole-s\t       931.4 peak-PSS-MB\n" +
		"BenchmarkCatalog/json-400-16 \t       1\t   0.3200 slipway-validate-s\t     8.000 opm-validate-s\n" +
		"BenchmarkFunctionScaling/1000-2\t1\t450.0 built-in-µs/object\n" +
		"--- SKIP: BenchmarkDev\nPASS\n")
	tables := measured.comparisonTable() + measured.stageTable()
	for _, want := range []string{
		"| A rehearsal | 50.0 s | bare etcd and API server | 4.0 s | 12.5 |\n",
		"| 5,000 bundles as JSON: `validate` | 0.32 s | opm | 8.0 s | 0.04 |\n",
		"| `set-labels`, for each of 100,000 | not run | each of 1,000 | 450 µs |  |\n",
		"| `dev`, from a save to a reconcile | not run | `go build` | not run |  |\n",
		"| 50.0 s | 931 MB | not run |\n",
	} {
		if !strings.Contains(tables, want) {
			t.Errorf("no %q in\n%s", want, tables)
		}
	}
}

func TestThePageHasEveryRow(t *testing.T) {
	page, err := os.ReadFile("../../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range comparisons() {
		if !strings.Contains(string(page), "\n| "+c.what+" | ") {
			t.Errorf("docs/performance.md has no row for %s", c.what)
		}
	}
}
