package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/manifest/textdiff"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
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
		diff := textdiff.Redacted(finding.Relative(path), finding.Relative(path), comparableText(before), string(changes[path]))
		if terminalOf(s.Out) != nil { // elsewhere it may be meant for patch
			diff = textdiff.Abridged(diff)
		}
		fmt.Fprint(s.Out, report.Printable(diff))
	}
}

// comparableText converts what is never written back, UTF-16 and lone CRs as line ends, so that a diff can be read.
func comparableText(saved []byte) string {
	if !utf8.Valid(saved) {
		saved = manifest.DecodeText(saved)
	}
	text := string(saved)
	if !strings.Contains(text, "\n") {
		return strings.ReplaceAll(text, "\r", "\n")
	}
	return text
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
