package rehearse

import (
	"strings"

	"github.com/slipway-dev/slipway/internal/rehearse/deep"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// Merge joins the JSON reports in some files. The trials that they name for a replay were saved on other machines, so it saves them on this one.
func Merge(files []string) (*report.Matrix, error) {
	merged, err := report.Merge(files)
	if err != nil {
		return nil, err
	}
	for _, run := range merged.Runs {
		if run.Deep == nil {
			continue
		}
		for i, failure := range run.Deep.Failures {
			if failure.Replay == "" || string(failure.Trial) == "null" {
				continue
			}
			file, err := deep.Keep(failure.Trial)
			if err != nil {
				return nil, err
			}
			run.Deep.Failures[i].Replay = file
			for j, f := range run.Findings {
				run.Findings[j].Evidence = strings.ReplaceAll(f.Evidence, failure.Replay, file)
			}
		}
	}
	return merged, nil
}
