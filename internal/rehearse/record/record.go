// Package record holds what a rehearsal saw, as plain values that can be saved, and follows a cluster
// to collect them. It judges none of it: that is for package check.
//
// A Record has Stages, a Stage has a Window for each of its steps, and a Window has the cluster's
// Activity up to the end of that step, with whatever else the step found out.
package record

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
)

// Record is all that the verdict on a plan rests on.
type Record struct {
	Began   time.Time
	Cluster Cluster
	// Discovered are the APIs that the operator turned out to need, in runs that were then begun again.
	Discovered []Discovery
	// ProgressWithout is how far the first of those runs got.
	ProgressWithout int
	// Stages are in the order of the report, whichever lanes they ran in.
	Stages []*Stage
}

// Discovery is an API that was supplied, and why.
type Discovery struct {
	API supply.API
	Why string
}

// Cluster says what a cluster can do, and so what a record of it can show.
type Cluster struct {
	Signals Signals
	// Sandbox is set if the cluster is the rehearsal's own. Any other is shared with its users.
	Sandbox bool
	// Isolated is set if pods have a network and files of their own.
	Isolated bool
	// Supplied are the APIs that a sandbox stands in for.
	Supplied supply.APIs
}

// Signals are the sources of a record that not every cluster has.
type Signals uint

// Audit is the API server's list of every request that a pod makes.
const Audit Signals = 1 << iota

// Has reports whether all of some signals are there.
func (s Signals) Has(wanted Signals) bool { return s&wanted == wanted }

// StageID tells one stage of a rehearsal from the others.
type StageID struct {
	// Name is one of those in package report, and Version that of the stage's release.
	Name, Version string
	// Mode is OLM's install mode, or the name of a further file of values for Helm.
	Mode string
}

// Stage is what one stage saw.
type Stage struct {
	StageID
	// After is the stage whose results this one is held to. It is zero for the first.
	After StageID
	// Lane numbers the cluster that it ran on.
	Lane         int
	Began, Ended time.Time
	// Operator is the installer's name for the release, as its pods have it.
	Operator string
	// NoManager is set if the manager is simulated, and NoImage then says why it has no image.
	NoManager bool
	NoImage   string
	// RealOperands is set if the cluster was given images of operands.
	RealOperands bool
	Windows      []Window
	// Aborted says why the stage was cut short, if slipway or the cluster could not go on. Its windows then prove no fault.
	Aborted string
}

// Save writes a record to a file that only the user can read, since logs may quote Secrets.
// The form is JSON, compressed with Zstandard. It changes freely from one release of slipway to the next.
func (r *Record) Save(path string) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	// Each window repeats much of the one before it, which the encoder sees only if it looks back that far.
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithWindowSize(32<<20))
	if err != nil {
		return err
	}
	return atomicfile.Write(path, encoder.EncodeAll(data, nil), 0o600)
}

// Load reads what Save wrote.
func Load(path string) (*Record, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	unpacked, err := zstd.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer unpacked.Close()
	decoder := json.NewDecoder(unpacked)
	decoder.DisallowUnknownFields()
	var r Record
	if err := decoder.Decode(&r); err != nil {
		return nil, fmt.Errorf("%s is no record of this slipway: %w", path, err)
	}
	return &r, nil
}
