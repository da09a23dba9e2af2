package record

import (
	"encoding/json"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
)

// Campaign is what the deep trials have shown.
type Campaign struct {
	Seed uint64
	// Ran and Planned count trials. Resumed counts those that had run before an interruption.
	Ran, Planned int
	Resumed      int `json:",omitempty"`
	// Median is the time of the middle one.
	Median time.Duration `json:",omitempty"`
	// IsReplay is set if the user has named its one trial.
	IsReplay bool `json:",omitempty"`
	// Samples counts those that were tried, and PassedOver says what was not, and why.
	Samples    int
	PassedOver []string
	// Findings have each been confirmed by running its trial again, and Failures has those trials.
	Findings []finding.Finding
	Failures []FailedTrial `json:",omitempty"`
	// IgnoredFields change nothing, each written as its kind and its path.
	IgnoredFields []string `json:",omitempty"`
}

// FailedTrial is the one behind a finding, which has the same rule and message. Reports have it too.
type FailedTrial struct {
	Rule    finding.Rule `json:"rule"`
	Message string       `json:"message"`
	// Cause is equal for trials that one mistake is likely to explain. Of those, the lowest Order would have run first.
	Cause string      `json:"cause"`
	Order string      `json:"order"`
	Steps []TrialStep `json:"steps"`
	// Trial is the content of the file Replay.
	Trial  json.RawMessage `json:"trial"`
	Replay string          `json:"replay"`
}

// TrialStep is a step, and the writes with which the operator has answered it.
type TrialStep struct {
	Step    string       `json:"step"`
	Writes  []TrialWrite `json:"writes"`
	Omitted int          `json:"omitted,omitempty"`
}

// TrialWrite is one of those, at a time since the step began. Struck is set if the step's fault came right after it.
type TrialWrite struct {
	Milliseconds int64  `json:"milliseconds"`
	Verb         string `json:"verb"`
	Resource     string `json:"resource"`
	Name         string `json:"name"`
	Code         int    `json:"code"`
	Struck       bool   `json:"struck,omitempty"`
}
