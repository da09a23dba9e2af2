package userns

import (
	"errors"
	"os/exec"
	"syscall"
)

// RemoveAll deletes a tree whose files belong to IDs of the user's range, which only a namespace with that range can do.
func RemoveAll(path string) error {
	r, err := Find()
	if err != nil {
		return err
	}
	cmd := exec.Command("/bin/sh", "-c", `read mapped; exec rm -rf -- "$0"`, path)
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	gate, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := r.Start(cmd); err != nil {
		return err
	}
	return errors.Join(gate.Close(), cmd.Wait())
}
