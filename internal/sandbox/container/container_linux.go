package container

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// InitName is the name under which this program becomes a container's first process. See Init.
const InitName = "slipway-container"

// start runs the container in the calling thread's network namespace. It returns once the
// container's own program has replaced slipway's, or with the reason why it could not.
func start(spec Spec, output io.Writer) (*exec.Cmd, error) {
	encoded, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	failures, report, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer failures.Close()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{InitName}, Env: []string{"TMPDIR=" + os.DevNull}, // a library makes a directory there as it loads
		Stdin: bytes.NewReader(encoded), Stdout: output, Stderr: output, ExtraFiles: []*os.File{report},
		SysProcAttr: &syscall.SysProcAttr{
			Setsid:     true,
			Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
			// The sandbox has one user ID, so each container maps its own user to that one.
			UidMappings: []syscall.SysProcIDMap{{ContainerID: spec.UID, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: spec.GID, Size: 1}},
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_SETPCAP},
		},
	}
	err = cmd.Start()
	report.Close()
	if err != nil {
		return nil, fmt.Errorf("creating the container's namespaces: %w", err)
	}
	if reason, _ := io.ReadAll(failures); len(reason) > 0 {
		_ = cmd.Wait()
		return nil, errors.New(string(reason))
	}
	return cmd, nil
}
