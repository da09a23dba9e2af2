// Package report is the result of a rehearsal, and its forms as text, JSON, JUnit, SARIF and HTML. docs/reports.md
// describes the JSON, which only ever gains fields.
package report

import (
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

const formatVersion = 1

// Verdict is the answer to "may this be released?".
type Verdict string

// The verdicts. Incomplete means that something essential could not be tried.
const (
	Pass       Verdict = "pass"
	Fail       Verdict = "fail"
	Incomplete Verdict = "incomplete"
)

// Status is how a stage ended.
type Status string

// The statuses. What could not be checked is Skipped, never Passed.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Outcome is what became of a sample.
type Outcome string

// The outcomes.
const (
	Reconciled Outcome = "reconciled"
	Invalid    Outcome = "invalid"
	Blocked    Outcome = "blocked"
)

// Report is the result of one rehearsal.
type Report struct {
	FormatVersion int     `json:"formatVersion"`
	Verdict       Verdict `json:"verdict"`
	// Reason says why the verdict is Incomplete.
	Reason string `json:"reason"`
	// Next is then a step that gets further.
	Next    string `json:"next"`
	Package string `json:"package"`
	// Releases are oldest first. SameSource is set when the first is the last at a lower version.
	Releases   []Release `json:"releases"`
	SameSource bool      `json:"sameSource"`
	Kubernetes string    `json:"kubernetes"`
	// Isolation is the sandbox's: namespaces or none. It is empty if none started.
	Isolation string `json:"isolation"`
	// Profile is the sandbox's: kubernetes or openshift. It is empty for the user's cluster.
	Profile string `json:"profile"`
	// Cluster is the one that the user named. It is empty for a sandbox.
	Cluster string `json:"cluster"`
	// Ways are those of installing. Releases and SameSource are the first one's.
	Ways     []Way             `json:"ways"`
	OLMv1    OLMv1             `json:"olmV1"`
	Stages   []Stage           `json:"stages"`
	Findings []finding.Finding `json:"findings"`
	Samples  []Sample          `json:"samples"`
	Upgrades []Upgrade         `json:"upgrades"`
	// Simulated are the images whose containers were Ready with no process.
	Simulated []string `json:"simulated"`
	Skipped   []Check  `json:"skipped"`
	Seconds   float64  `json:"seconds"`
	Kept      *Sandbox `json:"kept,omitempty"`
	// Deep is set if the deep trials have run.
	Deep *Deep `json:"deep,omitempty"`
	// Checked is set for a package of a community repository.
	Checked *Checked `json:"checked,omitempty"`
	// Suite is the command of the user's tests, if those were run in place of the usual trials.
	Suite []string `json:"suite,omitempty"`
	// Static is set if only the files were checked.
	Static bool `json:"static"`
	// FailOn is the least severity that fails the release.
	FailOn finding.Severity `json:"failOn"`
	// Controllers are the new release's, as its metrics name them.
	Controllers []Controller `json:"controllers"`
	Coverage    *Coverage    `json:"coverage,omitempty"`
	// Suggestion is YAML. It is nil unless one was asked for.
	Suggestion *string `json:"suggestion,omitempty"`
	Details    Details `json:"-"`
}

// Controller has the most reconciles that one stage saw it count.
type Controller struct {
	Name       string `json:"name"`
	Reconciles int    `json:"reconciles"`
}

// Coverage is how much of the manager's own module ran.
type Coverage struct {
	Statements int    `json:"statements"`
	Covered    int    `json:"covered"`
	Profile    string `json:"profile"`
}

// Count notes the reconciles of controllers, by name.
func (r *Report) Count(reconciles map[string]int) {
	for name, n := range reconciles {
		i, known := slices.BinarySearchFunc(r.Controllers, name, func(c Controller, name string) int { return strings.Compare(c.Name, name) })
		if !known {
			r.Controllers = slices.Insert(r.Controllers, i, Controller{Name: name})
		}
		r.Controllers[i].Reconciles = max(n, r.Controllers[i].Reconciles)
	}
}

// OLMv1 is what OLM v1 makes of the new release, by the code that the sandbox's runs.
type OLMv1 struct {
	Install Status `json:"install"`
	// Upgrade is about the change to its CRDs since the release before it. It is Skipped if there is none.
	Upgrade Status `json:"upgrade"`
}

// Check is one that could not be made, though its stage ran.
type Check struct {
	Check  string        `json:"check"`
	Reason string        `json:"reason"`
	Cause  finding.Cause `json:"-"`
}

// Release is one version in the chain.
type Release struct {
	Version string `json:"version"`
	// Source is a git ref, a directory or an image; empty for the project itself.
	Source string `json:"source"`
	// Of a project, one of these is the directory or the file that its objects come from.
	Bundle        string `json:"bundle,omitempty"`
	Kustomization string `json:"kustomization,omitempty"`
	Manifests     string `json:"manifests,omitempty"`
	Chart         string `json:"chart,omitempty"`
}

// Stage is one step of a rehearsal.
type Stage struct {
	Name    string  `json:"name"`
	Status  Status  `json:"status"`
	Seconds float64 `json:"seconds"`
	Reason  string  `json:"reason"`
	// Version is the release that ran, if any.
	Version     string `json:"version,omitempty"`
	InstallMode string `json:"installMode,omitempty"`
	// From is the version that it upgrades from, where a report has several such upgrades to one version.
	From string `json:"from,omitempty"`
	// Values is the further file of values that the chart was installed with.
	Values string `json:"values,omitempty"`
	// Began is in seconds from the start of the rehearsal.
	Began float64 `json:"began"`
	// Via is the way of installing that it is part of.
	Via string `json:"via"`
	// Overtaken is set if it was ended because a stage beside it had failed.
	Overtaken bool `json:"-"`
}

// Sample is the outcome of one object in one stage.
type Sample struct {
	APIVersion  string  `json:"apiVersion"`
	Kind        string  `json:"kind"`
	Namespace   string  `json:"namespace"`
	Name        string  `json:"name"`
	Stage       string  `json:"stage"`
	Version     string  `json:"version"`
	InstallMode string  `json:"installMode"`
	Via         string  `json:"via"`
	Outcome     Outcome `json:"outcome"`
	// Detail is the evidence, the refusal, or what the sample waits for.
	Detail string        `json:"detail"`
	Cause  finding.Cause `json:"-"`
}

// Sandbox is one that was left running.
type Sandbox struct {
	Kubeconfig string `json:"kubeconfig"`
	PID        int    `json:"pid"`
}

// New returns an empty report, whose lists are written as [].
func New() *Report {
	return &Report{
		FormatVersion: formatVersion, FailOn: finding.Error, OLMv1: OLMv1{Skipped, Skipped},
		Ways: []Way{}, Releases: []Release{}, Stages: []Stage{}, Findings: []finding.Finding{}, Samples: []Sample{}, Upgrades: []Upgrade{},
		Simulated: []string{}, Skipped: []Check{}, Controllers: []Controller{},
	}
}

// Clone returns a report whose lists can change apart from r's.
func (r *Report) Clone() *Report {
	next := *r
	next.Stages = slices.Clone(r.Stages)
	next.Findings = slices.Clone(r.Findings)
	next.Samples = slices.Clone(r.Samples)
	next.Upgrades = slices.Clone(r.Upgrades)
	next.Skipped = slices.Clone(r.Skipped)
	next.Controllers = slices.Clone(r.Controllers)
	return &next
}

// Add records findings of a stage. One cause gives one finding, at the highest severity seen.
func (r *Report) Add(stage string, findings ...finding.Finding) {
	for _, f := range findings {
		f.Stage = stage
		i := slices.IndexFunc(r.Findings, func(o finding.Finding) bool {
			return o.Rule == f.Rule && o.Message == f.Message && o.Position == f.Position
		})
		if i < 0 {
			r.Findings = append(r.Findings, f)
		} else if rank(f) < rank(r.Findings[i]) {
			r.Findings[i] = f
		}
	}
}

// rank is lowest for the gravest findings.
func rank(f finding.Finding) int {
	return slices.Index([]finding.Severity{finding.Error, finding.Warning, finding.Info}, f.Severity)
}

// Conclude sets the verdict, and puts the gravest findings first.
func (r *Report) Conclude() {
	slices.SortStableFunc(r.Findings, func(a, b finding.Finding) int { return rank(a) - rank(b) })
	switch {
	case r.count(finding.Error) > 0:
		r.Verdict, r.Reason = Fail, ""
	case r.Reason != "":
		r.Verdict = Incomplete
	case r.FailOn == finding.Warning && slices.ContainsFunc(r.Findings, func(f finding.Finding) bool { return f.Severity == finding.Warning && !f.Earlier }):
		r.Verdict = Fail
	default:
		r.Verdict = Pass
	}
	if r.Verdict != Incomplete {
		r.Next = ""
	}
}

func (r *Report) count(severity finding.Severity) (n int) {
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

// WriteJSON writes the report as one document.
func (r *Report) WriteJSON(w io.Writer) error { return writeJSON(w, r) }

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
