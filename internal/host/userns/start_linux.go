package userns

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Start starts a command in a new user namespace with the range, and with every capability there.
// The IDs may be mapped only once it runs, so it must do nothing until it has read from its input.
func (r Range) Start(cmd *exec.Cmd) error {
	attributes := cmd.SysProcAttr
	attributes.Cloneflags |= syscall.CLONE_NEWUSER
	if !r.needsHelpers {
		attributes.UidMappings, attributes.GidMappings = asMappings(r.UIDs), asMappings(r.GIDs)
		attributes.GidMappingsEnableSetgroups = r.IsWide()
		return cmd.Start()
	}

	// A program that starts with no ID keeps only its ambient capabilities.
	for c := uintptr(0); isKnown(c); c++ {
		attributes.AmbientCaps = append(attributes.AmbientCaps, c)
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	err := errors.Join(runHelper("newuidmap", cmd.Process.Pid, r.UIDs), runHelper("newgidmap", cmd.Process.Pid, r.GIDs))
	if err != nil {
		_, _ = cmd.Process.Kill(), cmd.Wait()
	}
	return err
}

func isKnown(capability uintptr) bool {
	_, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0)
	return err == nil
}

func asMappings(extents []Extent) (mappings []syscall.SysProcIDMap) {
	for _, e := range extents {
		mappings = append(mappings, syscall.SysProcIDMap{ContainerID: e.Inside, HostID: e.Outside, Size: e.Size})
	}
	return mappings
}

func runHelper(program string, pid int, extents []Extent) error {
	args := []string{strconv.Itoa(pid)}
	for _, e := range extents {
		args = append(args, strconv.Itoa(e.Inside), strconv.Itoa(e.Outside), strconv.Itoa(e.Size))
	}
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s failed (%w): %s", program, err, bytes.TrimSpace(output))
	}
	return nil
}
