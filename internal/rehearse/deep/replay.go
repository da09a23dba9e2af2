package deep

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// replayFile is a trial as it is saved.
type replayFile struct {
	FormatVersion int `json:"formatVersion"`
	Trial
}

const formatVersion = 1

// notOfARule matches what must not get from a report into a file's name.
var notOfARule = regexp.MustCompile(`[^a-z]`)

func (t Trial) text() json.RawMessage { return json.RawMessage(asJSON(replayFile{formatVersion, t})) }

// Keep writes a trial, as a report has it, into the cache, since a rehearsal writes nothing into the project.
func Keep(trial json.RawMessage) (file string, err error) {
	var t replayFile
	if err := json.Unmarshal(trial, &t); err != nil {
		return "", err
	}
	dir, err := workdir.Cache("replays")
	if err != nil {
		return "", err
	}
	text, err := json.MarshalIndent(trial, "", "  ")
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(text)
	file = filepath.Join(dir, fmt.Sprintf("%s-%x.json", notOfARule.ReplaceAllString(string(t.Rule), "-"), digest[:6]))
	return file, atomicfile.Write(file, append(text, '\n'), 0o600)
}

// Load reads a trial that a campaign has saved.
func Load(file string) (*Trial, error) {
	document, err := manifest.ReadOne(file)
	if err != nil {
		return nil, err
	}
	var saved replayFile
	if err := document.Decode(finding.Config, &saved); err != nil {
		return nil, err
	}
	const fix = "pass a file that a finding of `slipway rehearse --deep` names"
	switch {
	case saved.FormatVersion > formatVersion:
		return nil, finding.Reject(finding.Config, document.At("formatVersion"), "a newer slipway has written this trial", "upgrade slipway")
	case !isRunnable(saved.Steps) || saved.Rule != finding.Panic && !isRunnable(saved.Reference):
		return nil, finding.Reject(finding.Config, document.At("steps"), "this is no trial: its steps have to begin with a creation", fix)
	}
	return &saved.Trial, nil
}

func isRunnable(steps []Step) bool {
	for i, step := range steps {
		if !slices.Contains([]Action{Create, Change, Delete, Remove, Tamper, Rewind, Upgrade}, step.Do) || step.Do == Rewind && (step.To < 0 || step.To >= i) {
			return false
		}
	}
	return len(steps) > 0 && steps[0].Do == Create
}
