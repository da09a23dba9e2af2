package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

var verdictCodes = map[report.Verdict]exitCode{report.Pass: exitOK, report.Fail: exitFindings, report.Incomplete: exitIncomplete}

// result is one rehearsal's, or a matrix's.
type result interface {
	Redact(hide func(string) string)
	WriteText(io.Writer) error
	WriteJSON(io.Writer) error
	WriteJUnit(io.Writer) error
	WriteSARIF(io.Writer) error
	WriteHTML(io.Writer) error
}

// reportFlags choose the forms of a result.
type reportFlags struct {
	format *string
	page   string
}

func (f *reportFlags) add(cmd *cobra.Command) {
	f.format = choiceFlag(cmd, "format", "", "the result's `form`", "text", "json", "junit", "sarif")
	cmd.Flags().StringVar(&f.page, "html", "", "also write the report as a page, to this `file`")
}

func (f *reportFlags) check(cmd *cobra.Command) error {
	return cmp.Or(refuseDirectory("html", f.page, "report.html"), refuseEmpty(cmd.Flags(), "html"))
}

func (f *reportFlags) write(s streams, r result, verdict report.Verdict) error {
	r.Redact(redact.Text)
	err := map[string]func(io.Writer) error{"text": r.WriteText, "json": r.WriteJSON, "junit": r.WriteJUnit, "sarif": r.WriteSARIF}[*f.format](s.Out)
	if f.page != "" {
		err = errors.Join(err, atomicfile.Stream(f.page, 0o644, r.WriteHTML))
	}
	if err != nil {
		fmt.Fprintln(s.Err, "slipway: writing the report:", err)
		return exitCode(exitIncomplete)
	}
	return verdictCodes[verdict]
}

func newReportCommand(s streams) *cobra.Command {
	var forms reportFlags
	merge := &cobra.Command{
		Use:   "merge FILE...",
		Short: "Join the JSON reports of several rehearsals",
		Long: `Merge joins the shards of a matrix or of a deep campaign, or any reports of "slipway rehearse --format json".
The verdict is the worst of theirs, and incomplete if a shard is missing.

` + exitCodesHelp,
		Example: `  slipway report merge shard-*.json
  slipway report merge shard-*.json --html report.html --format junit > report.xml`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			if err := forms.check(cmd); err != nil {
				return err
			}
			var merged *report.Matrix
			if err := s.do(func(*progress) (err error) {
				merged, err = rehearse.Merge(files)
				return err
			}); err != nil {
				return err
			}
			return forms.write(s, merged, merged.Verdict)
		},
	}
	forms.add(merge)
	return parent("report", "Work with the reports of rehearsals", merge)
}
