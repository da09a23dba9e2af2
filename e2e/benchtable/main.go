// Benchtable turns the output of the benchmarks, on standard input, into the tables of docs/performance.md.
package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func main() {
	output, err := io.ReadAll(os.Stdin)
	measured := parse(string(output))
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchtable:", err)
		os.Exit(1)
	} else if len(measured) == 0 {
		fmt.Fprintln(os.Stderr, "benchtable: standard input has no result of `go test -bench`")
		os.Exit(1)
	}
	fmt.Print(measured.comparisonTable(), "\n", measured.stageTable())
}

// figures are keyed by benchmark and unit, such as "Dev save-s".
type figures map[string]float64

var resultLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)? *\t *\d+\t(.+)$`)

func parse(output string) figures {
	all := figures{}
	for _, line := range resultLine.FindAllStringSubmatch(output, -1) {
		for pair := range slices.Chunk(strings.Fields(line[2]), 2) {
			if value, err := strconv.ParseFloat(pair[0], 64); err == nil && len(pair) == 2 {
				all[line[1]+" "+pair[1]] = value
			}
		}
	}
	return all
}

const notRun = "not run"

// cell gives a figure with the last part of its unit.
func (f figures) cell(key string) string {
	value, ok := f[key]
	if !ok {
		return notRun
	}
	unit, _, _ := strings.Cut(key[strings.LastIndex(key, "-")+1:], "/")
	return rounded(value) + " " + unit
}

func rounded(value float64) string {
	switch {
	case value >= 100:
		return fmt.Sprintf("%.0f", value)
	case value >= 1:
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.2g", value)
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func header(cells ...string) string {
	return row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

func (f figures) comparisonTable() string {
	table := header("What", "slipway", "Beside", "That takes", "Ratio")
	for _, c := range comparisons() {
		ratio := ""
		if ours, ok := f[c.ours]; ok && f[c.theirs] > 0 {
			ratio = rounded(ours / f[c.theirs])
		}
		table += row(c.what, f.cell(c.ours), c.peer, f.cell(c.theirs), ratio)
	}
	return table
}

func (f figures) stageTable() string {
	stages := []string{"project", "build", "sandbox", "install", "samples", "upgrade", "uninstall", "fresh-install", "install-mode", "whole"}
	var cells []string
	for _, stage := range stages {
		cells = append(cells, f.cell("Rehearse "+stage+"-s"))
	}
	return header(append(stages, "PSS", "RSS")...) + row(append(cells, f.cell("Rehearse peak-PSS-MB"), f.cell("Rehearse peak-RSS-MB"))...)
}
