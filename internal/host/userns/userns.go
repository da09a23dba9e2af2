// Package userns finds the user and group IDs that this machine lends to a user namespace, and maps them.
package userns

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
)

// Extent maps some IDs of a namespace to those of the machine.
type Extent struct{ Inside, Outside, Size int }

// Range is the IDs of a namespace. Its root is always the present user.
type Range struct {
	UIDs, GIDs []Extent
	// needsHelpers is set where only newuidmap and newgidmap may write it.
	needsHelpers bool
}

// Usual is how many IDs images count on, root among them.
const Usual = 1 << 16

// Root borrows IDs that no convention gives to accounts or containers. It can afford those that OpenShift gives to pods too.
const (
	spareStart     = 0x70000000
	spareSize      = 100_000_000
	openShiftStart = 1_000_000_000
)

// One is the range of a namespace that has only the present user.
func One() Range {
	return Range{UIDs: []Extent{{0, os.Geteuid(), 1}}, GIDs: []Extent{{0, os.Getegid(), 1}}}
}

// Find returns the widest range that the machine gives, or says what is missing for one.
func Find() (Range, error) {
	name := ""
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	r, err := find(os.DirFS("/"), os.Geteuid(), name)
	if err != nil || !r.needsHelpers {
		return r, err
	}
	for _, helper := range []string{"newuidmap", "newgidmap"} {
		if _, err := exec.LookPath(helper); err != nil {
			return One(), ErrNoHelpers
		}
	}
	return r, nil
}

// The reasons for which there is no range.
var (
	ErrNoHelpers = errors.New("newuidmap and newgidmap are not installed")
	ErrNoEntry   = errors.New("/etc/subuid or /etc/subgid gives you no 65,536 IDs")
	ErrConfined  = errors.New("this is itself a user namespace, with fewer than 65,536 IDs")
)

func find(machine fs.FS, uid int, name string) (Range, error) {
	r := One()
	r.needsHelpers = uid != 0
	for kind, extents := range map[string]*[]Extent{"uid": &r.UIDs, "gid": &r.GIDs} {
		further, err := subordinate(machine, "etc/sub"+kind, uid, name)
		if uid == 0 {
			further, err = borrowed(extentsIn(machine, "proc/self/"+kind+"_map"))
		}
		if err != nil {
			return One(), err
		}
		*extents = append(*extents, further...)
	}
	return r, nil
}

func subordinate(machine fs.FS, file string, uid int, name string) ([]Extent, error) {
	text, _ := fs.ReadFile(machine, file) // one that is absent gives nothing
	for line := range strings.Lines(string(text)) {
		owner, numbers, _ := strings.Cut(line, ":")
		var start, size int
		_, err := fmt.Sscanf(numbers, "%d:%d", &start, &size)
		if err == nil && size >= Usual-1 && (owner == name || owner == strconv.Itoa(uid)) {
			return []Extent{{1, start, size}}, nil
		}
	}
	return nil, ErrNoEntry
}

// borrowed returns what root can map, given the IDs of its own namespace.
func borrowed(own []Extent) ([]Extent, error) {
	switch {
	case covers(own, spareStart, 2*spareSize):
		return []Extent{{1, spareStart, spareSize}, {openShiftStart, spareStart + spareSize, spareSize}}, nil
	case covers(own, 1, Usual-1):
		return []Extent{{1, 1, Usual - 1}}, nil
	}
	return nil, ErrConfined
}

func covers(extents []Extent, start, size int) bool {
	return slices.ContainsFunc(extents, func(e Extent) bool { return e.Inside <= start && start+size <= e.Inside+e.Size })
}

func extentsIn(machine fs.FS, file string) (all []Extent) {
	text, _ := fs.ReadFile(machine, file) // only Linux has it
	for line := range strings.Lines(string(text)) {
		var e Extent
		if _, err := fmt.Sscan(line, &e.Inside, &e.Outside, &e.Size); err == nil {
			all = append(all, e)
		}
	}
	return all
}

// Present is the range of the namespace that this process is in.
func Present() Range {
	machine := os.DirFS("/")
	return Range{UIDs: extentsIn(machine, "proc/self/uid_map"), GIDs: extentsIn(machine, "proc/self/gid_map")}
}

// IsWide reports whether there is more than one ID.
func (r Range) IsWide() bool { return len(r.UIDs) > 1 }

// Few images use the IDs that systemd keeps for dynamic users, so those stand in for any that a range lacks.
const (
	standInStart = 61184
	standInSize  = 4096
)

// Fit returns a user or group ID if the range has it, and otherwise the one that stands in for it.
func (r Range) Fit(id int) int {
	if covers(r.UIDs, id, 1) && covers(r.GIDs, id, 1) {
		return id
	}
	return standInStart + int(uint(id)%standInSize)
}

// As returns the ID under which a container's user runs. With one ID, that is given the user's own number.
func (r Range) As(id int) int {
	if !r.IsWide() {
		return id
	}
	return r.Fit(id)
}

// Chown gives a file its owner. Where there is one ID, every file is that one's.
func (r Range) Chown(path string, uid, gid int) error {
	if !r.IsWide() {
		return nil
	}
	return os.Lchown(path, r.Fit(uid), r.Fit(gid))
}
