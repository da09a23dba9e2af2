package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"unicode/utf8"

	"github.com/slipway-dev/slipway/internal/atomicfile"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/report"
	"github.com/slipway-dev/slipway/internal/textdiff"
)

// writeFiles writes all the changes or none, and lists them.
func writeFiles(s streams, changes map[string][]byte, quiet bool) error {
	if err := atomicfile.Apply(changes, 0o644); err != nil || quiet {
		return err
	}
	listFiles(s, changes)
	return nil
}

func listFiles(s streams, changes map[string][]byte) {
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		fmt.Fprintln(s.Out, finding.Relative(path))
	}
}

// printDiff shows how files would change, without their secrets.
func printDiff(s streams, changes map[string][]byte) {
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		before, _ := os.ReadFile(path)
		if !utf8.Valid(before) {
			before = manifest.DecodeText(before) // UTF-16, which is written back as UTF-8
		}
		diff := textdiff.Redacted(finding.Relative(path), finding.Relative(path), string(before), string(changes[path]))
		if terminalOf(s.Out) != nil { // elsewhere it may be meant for patch
			diff = textdiff.Abridged(diff)
		}
		fmt.Fprint(s.Out, report.Printable(diff))
	}
}

// checkFiles prints what would change, and makes an error of each file.
func checkFiles(s streams, changes map[string][]byte, fix string) error {
	printDiff(s, changes)
	var stale []finding.Finding
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		stale = append(stale, finding.New(finding.Error, finding.Stale, "this file is out of date").At(finding.Position{File: path}).WithFix("%s", fix))
	}
	return finding.Errors(stale)
}
