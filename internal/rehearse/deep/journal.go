package deep

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
)

// This file lets an interrupted campaign resume.

// progress is what a campaign keeps in the cache while it runs. It has no finding, since that may quote
// a Secret which only the interrupted run knew to hide. The trials that failed are run again instead.
type progress struct {
	Spent time.Duration `json:"spent"`
	// Done and Failing have the keys of jobs.
	Done    map[string]bool `json:"done"`
	Failing map[string]bool `json:"failing"`
	// Derived has the trials that a job has planned, until they have passed.
	Derived map[string]derived `json:"derived"`
	// Faulted has the lists of writes that faults have been derived for.
	Faulted map[string]bool `json:"faulted"`
	// Used has the fields of which some value changes something, and Ignored those of which none has so far.
	Used    map[string]bool `json:"used"`
	Ignored map[string]bool `json:"ignored"`
	// Missed counts the trials whose fault did not strike.
	Missed int `json:"missed"`
}

type derived struct {
	Subject string `json:"subject"`
	Rank    int    `json:"rank"`
	Trial   Trial  `json:"trial"`
}

func newProgress() progress {
	return progress{
		Done: map[string]bool{}, Failing: map[string]bool{}, Derived: map[string]derived{}, Faulted: map[string]bool{},
		Used: map[string]bool{}, Ignored: map[string]bool{},
	}
}

// journalOf names the file of a campaign by all that its results depend on.
func journalOf(p *plan.Plan, o Options, cluster string) (string, error) {
	inputs := []any{cluster, p.Via, o.Seed, o.Shard, o.Shards, p.Newest().Project.Config, p.Settings.Modes}
	for _, prerequisite := range p.Settings.Prerequisites {
		inputs = append(inputs, prerequisite.Object)
	}
	for _, r := range p.Releases {
		inputs = append(inputs, r.Bundle.CSV)
		for _, object := range slices.Concat(r.Objects, r.Samples) {
			inputs = append(inputs, object.Object)
		}
		for _, image := range r.Images {
			digest, err := image.Content.Digest()
			if err != nil {
				return "", err
			}
			inputs = append(inputs, digest)
		}
	}
	dir, err := workdir.Cache("campaigns")
	return filepath.Join(dir, fmt.Sprintf("%016x.json", hashOf(inputs...))), err
}

// resume reads what an interrupted campaign has left, if there was one.
func (c *Campaign) resume(p *plan.Plan, cluster string) (err error) {
	if c.journal, err = journalOf(p, c.Options, cluster); err != nil {
		return err
	}
	text, err := os.ReadFile(c.journal)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(text, &c.progress)
	}
	if err != nil {
		return fmt.Errorf("reading the interrupted campaign in %s, which may be deleted: %w", c.journal, err)
	}
	c.resumed = len(c.Done)
	maps.DeleteFunc(c.Done, func(key string, _ bool) bool { return c.Failing[key] })
	for key := range c.Done {
		c.planned[key] = true
	}
	return nil
}

// savingInterval bounds what a campaign loses if it is killed.
const savingInterval = 2 * time.Second

func (c *Campaign) save(isLast bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.journal == "" || !isLast && time.Since(c.saved) < savingInterval {
		return nil
	}
	c.saved, c.Spent = time.Now(), time.Since(c.began)
	return atomicfile.Write(c.journal, []byte(asJSON(c.progress)), 0o600)
}

// forget removes the file of a campaign that is over, unless a job was interrupted.
func (c *Campaign) forget() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.journal == "" || c.isInterrupted {
		return nil
	}
	return os.RemoveAll(c.journal)
}

// derivedFor returns the trials that were still due for a sample when the campaign was interrupted.
func (c *Campaign) derivedFor(s *subject) []derived {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(c.Derived)), func(d derived) bool { return d.Subject != s.key() })
}
