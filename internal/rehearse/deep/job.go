package deep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
)

// This file orders the jobs of a campaign, and deals them out to its shards.

// job is a trial or a few, to be run on one bench.
type job struct {
	// key is the same for it in every run. A job that only learns has none.
	key string
	// group, if set, keeps it in one shard with the others of that group.
	group string
	// rank is lower the likelier it is to show a fault, and lot decides among jobs of one rank.
	rank int
	lot  uint64
	// trial is set if it is that one alone.
	trial *Trial
	run   func(context.Context, work) error
}

// work is a job on a bench.
type work struct {
	Bench
	*job
}

// newJob returns one whose key is a digest of what it is about.
func newJob(rank int, about any, run func(context.Context, work) error) *job {
	return &job{key: fmt.Sprintf("%016x", hashOf(about)), rank: rank, run: run}
}

func hashOf(values ...any) uint64 {
	digest := sha256.Sum256([]byte(asJSON(values)))
	return binary.BigEndian.Uint64(digest[:])
}

// order sorts as the jobs of a campaign do.
func (j *job) order() string { return fmt.Sprintf("%02d-%016x", max(j.rank, 0), j.lot) }

// share adds those of some jobs that fall to this shard. Every shard plans these for itself.
func (c *Campaign) share(jobs ...*job) {
	for _, j := range jobs {
		if c.Shards == 0 || hashOf(cmp.Or(j.group, j.key))%uint64(c.Shards) == uint64(c.Shard-1) {
			c.add(j)
		}
	}
}

// derive adds trials that only the job under way could plan, so no other shard knows of them, and no resumed campaign would.
func (c *Campaign) derive(of *subject, jobs ...*job) {
	for _, j := range jobs {
		c.update(func() { c.Derived[j.key] = derived{Subject: of.key(), Rank: j.rank, Trial: *j.trial} })
		c.add(j)
	}
}

func (c *Campaign) add(j *job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.planned[j.key] {
		return
	}
	c.planned[j.key] = true
	j.lot = hashOf(c.Seed, j.key)
	if c.Failing[j.key] {
		j.rank = rankOfKnownFailure
	}
	i, _ := slices.BinarySearchFunc(c.due, j, func(a, b *job) int { return cmp.Or(a.rank-b.rank, cmp.Compare(a.lot, b.lot)) })
	c.due = slices.Insert(c.due, i, j)
}
