package validate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"

	upstream "github.com/operator-framework/api/pkg/validation/errors"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/workdir"
)

// External runs the user's own validator. It gets a directory with a copy of the bundle, and prints a ManifestResult as JSON.
func External(ctx context.Context, program string, s bundle.Source, stderr io.Writer) (findings []finding.Finding, err error) {
	dir, err := workdir.New(ctx, "validate")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dir.Remove()) }()
	files := map[string][]byte{}
	for name, data := range s.Files {
		files[filepath.Join(dir.Path, name)] = data
	}
	if err := atomicfile.WriteAll(files, 0o644); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program, dir.Path)
	cmd.Stderr = stderr
	output, err := cmd.Output()
	var result upstream.ManifestResult
	if err == nil {
		err = json.Unmarshal(output, &result)
	}
	if err != nil {
		return nil, fmt.Errorf("running the validator %s: %w", program, err)
	}
	report := func(severity finding.Severity, all []upstream.Error) {
		for _, e := range all {
			findings = append(findings, finding.New(severity, finding.Listing, "%s: %s", filepath.Base(program), e.Detail).At(finding.Position{File: s.Name}))
		}
	}
	report(finding.Error, result.Errors)
	report(finding.Warning, result.Warnings)
	return findings, nil
}
