package rehearse

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/tools/cover"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// collectCoverage writes the profile of the new release's manager, from the counters that its runs left in dir as they ended.
func (r *rehearsal) collectCoverage(ctx context.Context, dir string) error {
	if counters, _ := filepath.Glob(filepath.Join(dir, "covcounters.*")); len(counters) == 0 { // the pattern is valid
		r.report.Skipped = append(r.report.Skipped, report.Check{Check: "cover", Reason: "Go writes coverage only when a program ends by itself, and the new release's manager never did: it has to return on SIGTERM"})
		return nil
	}
	profile := filepath.Join(r.Scratch, "cover.out")
	module := gotool.Module{Dir: r.plan.Newest().Project.ModuleDir, Scratch: r.Scratch}
	if output, err := module.Plain(ctx, "tool", "covdata", "textfmt", "-i", dir, "-o", profile).CombinedOutput(); err != nil {
		return fmt.Errorf("reading the coverage: %w: %s", err, output)
	}
	files, err := cover.ParseProfiles(profile)
	if err != nil {
		return err
	}
	total := &report.Coverage{Profile: r.Cover}
	for _, file := range files {
		for _, block := range file.Blocks {
			if total.Statements += block.NumStmt; block.Count > 0 {
				total.Covered += block.NumStmt
			}
		}
	}
	data, err := os.ReadFile(profile)
	if err == nil {
		err = atomicfile.Write(r.Cover, data, 0o644)
	}
	if err == nil {
		r.report.Coverage = total
	}
	return err
}
