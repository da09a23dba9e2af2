package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Matrix is the result of several rehearsals of one release.
type Matrix struct {
	FormatVersion int     `json:"formatVersion"`
	Verdict       Verdict `json:"verdict"`
	Reason        string  `json:"reason"`
	// Unit is what a run is, if not a rehearsal.
	Unit string `json:"unit,omitempty"`
	// Plan names every rehearsal of the matrix. A shard has only some of them among its Runs.
	Plan []string `json:"plan"`
	Runs []Run    `json:"runs"`
}

// Run is one rehearsal of a matrix.
type Run struct {
	Name string `json:"name"`
	*Report
}

// NewMatrix returns one with no run yet.
func NewMatrix(plan ...string) *Matrix {
	return &Matrix{FormatVersion: formatVersion, Plan: append([]string{}, plan...), Runs: []Run{}}
}

// Name tells a rehearsal from the others of its matrix.
func (r *Report) Name() string {
	if r.Kubernetes == "" {
		return r.subject()
	}
	return r.subject() + " on Kubernetes " + r.Kubernetes
}

// Conclude sets the verdict to the worst of the runs'. It is at best incomplete if one that was due is missing.
func (m *Matrix) Conclude(due []string) {
	missing := slices.DeleteFunc(slices.Clone(due), m.has)
	switch {
	case m.count(Fail) > 0:
		m.Verdict = Fail
	case len(missing) > 0:
		m.Verdict, m.Reason = Incomplete, "there is no result for "+strings.Join(missing, ", ")
	case m.count(Incomplete) > 0:
		m.Verdict, m.Reason = Incomplete, m.runs(m.count(Incomplete))+" could not try everything"
	default:
		m.Verdict = Pass
	}
}

func (m *Matrix) runs(n int) string { return plural(n, cmp.Or(m.Unit, "rehearsal")) }

func (m *Matrix) has(name string) bool {
	return slices.ContainsFunc(m.Runs, func(r Run) bool { return r.Name == name })
}

func (m *Matrix) count(verdict Verdict) (n int) {
	for _, r := range m.Runs {
		if r.Verdict == verdict {
			n++
		}
	}
	return n
}

const asJSON = "pass what `slipway rehearse --format json` printed"

// Merge joins the JSON reports in some files: the shards of one matrix or of a deep campaign, and single rehearsals.
func Merge(files []string) (*Matrix, error) {
	merged, first := NewMatrix(), ""
	for _, file := range files {
		part, doc, err := readMatrix(file)
		if err != nil {
			return nil, err
		}
		merged.Unit = cmp.Or(merged.Unit, part.Unit)
		if len(part.Plan) > 0 && first == "" {
			merged.Plan, first = part.Plan, file
		} else if len(part.Plan) > 0 && !slices.Equal(part.Plan, merged.Plan) {
			return nil, finding.Reject(finding.Config, doc.At("plan"), "this is a shard of another matrix than "+first, "run every shard on the same commit, with the same flags")
		}
		for _, run := range part.Runs {
			if run.isShard() {
				run.Name = run.shardName(run.Deep.Shard)
			}
			if (len(part.Plan) > 0 || run.isShard()) && merged.has(run.Name) {
				return nil, finding.Reject(finding.Config, doc.At("runs"), "another file has a result for "+run.Name+" too", "pass each shard once")
			}
			merged.Runs = append(merged.Runs, run)
		}
	}
	slices.SortStableFunc(merged.Runs, func(a, b Run) int { return slices.Index(merged.Plan, a.Name) - slices.Index(merged.Plan, b.Name) })
	merged.Conclude(slices.Concat(merged.Plan, merged.joinShards()))
	// One shard may have nothing to do, but a whole with no rehearsal has proved nothing.
	if len(merged.Runs) == 0 && merged.Verdict == Pass && merged.Unit != UnitPackage {
		merged.Verdict = Incomplete
		merged.Reason = "the reports hold no rehearsal"
	}
	return merged, nil
}

func readMatrix(file string) (*Matrix, manifest.Document, error) {
	doc, err := manifest.ReadOne(file)
	if err != nil {
		return nil, doc, err
	}
	m, single := &Matrix{}, New()
	if doc.JSON != nil {
		if err := doc.Decode(finding.Config, m); err != nil {
			return nil, doc, err
		}
	}
	if m.FormatVersion > formatVersion {
		return nil, doc, finding.Reject(finding.Config, doc.At("formatVersion"), fmt.Sprintf("this report has format %d, which is newer than this slipway", m.FormatVersion), "merge it with the slipway that wrote it")
	}
	if m.FormatVersion > 0 && m.Runs == nil {
		if err := doc.Decode(finding.Config, single); err != nil {
			return nil, doc, err
		}
		m.Runs = []Run{{single.Name(), single}}
	}
	if m.FormatVersion < 1 || slices.ContainsFunc(m.Runs, func(r Run) bool {
		return r.Report == nil || !slices.Contains([]Verdict{Pass, Fail, Incomplete}, r.Verdict)
	}) {
		return nil, doc, finding.Reject(finding.Config, finding.Position{File: file, Line: 1}, "this is not the report of a rehearsal", asJSON)
	}
	for _, run := range m.Runs {
		if run.isShard() && (run.Deep.Shard < 1 || run.Deep.Shard > run.Deep.Shards || run.Deep.Shards > MaxShards) {
			return nil, doc, finding.Reject(finding.Config, doc.At("deep"), fmt.Sprintf("there is no shard %d of %d", run.Deep.Shard, run.Deep.Shards), asJSON)
		}
	}
	return m, doc, nil
}

// MaxShards is the most parts into which a matrix or a campaign is split.
const MaxShards = 1000

func (m *Matrix) summary() string {
	line := fmt.Sprintf("%s: %d of %s passed", strings.ToUpper(string(m.Verdict)), m.count(Pass), m.runs(len(m.Runs)))
	if m.Reason != "" {
		return line + ": " + m.Reason
	} else if len(m.Runs) < len(m.Plan) {
		return fmt.Sprintf("%s, of the matrix's %d", line, len(m.Plan))
	}
	return line
}

// WriteText writes each report, and then a line for each.
func (m *Matrix) WriteText(w io.Writer) error {
	if m.Unit == UnitPackage {
		_, err := fmt.Fprintln(w, Printable(m.packagesText()+m.summary()))
		return err
	}
	var out, table strings.Builder
	for _, run := range m.Runs {
		fmt.Fprintf(&out, "== %s\n%s\n", run.Name, run.text())
		fmt.Fprintf(&table, "%-10s  %s\n", run.Verdict, run.Name)
	}
	_, err := fmt.Fprintln(w, Printable(out.String()+table.String()+m.summary()))
	return err
}

// WriteJSON writes the matrix as one document.
func (m *Matrix) WriteJSON(w io.Writer) error { return writeJSON(w, m) }
