package krm

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Sink is a directory that takes objects from elsewhere. It deletes no file.
type Sink struct {
	Dir string
	// Prune removes from each file that is written the objects that the input lacks.
	Prune bool
}

// Watch reads the directory's files, so that none is written over if it is saved afterwards.
// A sink starts with the rest of its pipeline, so call this before waiting for the input.
func (s Sink) Watch() {
	p := &Package{Dir: s.Dir}
	names, _ := p.list(".", nil, true) // the directory may be new, and Changes reports a file that it cannot read
	for _, name := range names {
		_, _ = manifest.ReadBytes(p.path(name))
	}
}

// Changes returns the files that must change for the directory to hold items, and the other objects that those files keep.
func (s Sink) Changes(items []Item) (changes map[string][]byte, kept []Item, err error) {
	p := &Package{files: map[string]*file{}}
	if p.Dir, err = filepath.Abs(s.Dir); err != nil {
		return nil, nil, err
	}
	items = slices.Clone(items)
	existing := map[string]bool{}
	for i := range items {
		name := cmp.Or(items[i].Path, items[i].defaultPath(""))
		items[i].Path = name
		if filepath.IsLocal(name) && holdsObjects(name) && isRegular(p.path(name)) {
			existing[name] = true
		}
	}
	if err := p.read(slices.Sorted(maps.Keys(existing))); err != nil {
		return nil, nil, err
	}

	m := matching{items: items, replaces: make([]*Item, len(items)), unmatched: p.Items}
	m.pair(func(i Item) any { return [3]string{i.Path, i.GetNamespace(), i.name()} })
	m.dropMoved()
	// A function may have set an object's namespace, or changed its name and nothing but metadata.
	m.pair(func(i Item) any { return position{i.Path, i.Index, i.name()} })
	m.pair(func(i Item) any { return position{i.Path, i.Index, fmt.Sprint(meaningWithoutMetadata(i))} })
	// One of the same kind in the same place may be the old one renamed, or may be a stranger.
	for _, i := range m.pair(func(i Item) any { return position{i.Path, i.Index, i.Group() + " " + i.GetKind()} }) {
		if old := m.replaces[i]; !s.Prune {
			return nil, nil, finding.Reject(finding.Function, old.At(), fmt.Sprintf("%s would take the place of %s, so nothing was written", items[i], old),
				"pass --prune if it is meant to, or give it another path")
		}
	}
	if !s.Prune {
		kept = m.unmatched
	}
	changes, err = p.Changes(m.beside(kept))
	return changes, kept, err
}

// position is an object's place in a file, with something more that two objects must have in common.
type position struct {
	path   string
	index  int
	common string
}

// matching finds for each item of the input the object on disk that it replaces.
type matching struct {
	items []Item
	// replaces has an entry for each item, which is nil for a new one.
	replaces []*Item
	// unmatched are the objects on disk that no item replaces so far.
	unmatched []Item
}

// pair matches what is left by a key, and returns the indexes of the items that it has matched.
func (m *matching) pair(key func(Item) any) (paired []int) {
	if len(m.unmatched) == 0 {
		return nil
	}
	waiting := map[any][]int{}
	for i, item := range m.items {
		if m.replaces[i] == nil {
			waiting[key(item)] = append(waiting[key(item)], i)
		}
	}
	var rest []Item
	for _, old := range m.unmatched {
		candidates := waiting[key(old)]
		if len(candidates) == 0 {
			rest = append(rest, old)
			continue
		}
		m.replaces[candidates[0]] = &old
		paired = append(paired, candidates[0])
		waiting[key(old)] = candidates[1:]
	}
	m.unmatched = rest
	return paired
}

// dropMoved forgets the objects that the input has, as they are, in another file.
func (m *matching) dropMoved() {
	arrived := map[uint64]bool{}
	for i, item := range m.items {
		if m.replaces[i] == nil {
			arrived[meaning(item.YNode())] = true
		}
	}
	m.unmatched = slices.DeleteFunc(m.unmatched, func(old Item) bool { return arrived[meaning(old.YNode())] })
}

// beside returns the items, each with the text of the object that it replaces, and the kept objects.
func (m *matching) beside(kept []Item) []Item {
	partial := map[string]bool{}
	for _, old := range kept {
		partial[old.Path] = true
	}
	for i, old := range m.replaces {
		item := &m.items[i]
		if old != nil {
			item.text = old.text
		}
		// The input's indexes say nothing about a file of which it has only a part, so that keeps its order.
		if partial[item.Path] {
			item.Index = Unplaced
			if old != nil {
				item.Index = old.Index
			}
		}
	}
	return slices.Concat(m.items, kept)
}

func meaningWithoutMetadata(i Item) uint64 {
	node := i.Copy().YNode()
	remove(node, "metadata")
	return meaning(node)
}
