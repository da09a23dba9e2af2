package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/slipway-dev/slipway/internal/host/userns"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

const (
	probeName = "slipway-probe"
	// noBridgeCode is the probe's exit code for a NoBridgeError.
	noBridgeCode = 3
)

// NoBridgeError says that the kernel cannot make the pods' network, for want of a module.
type NoBridgeError struct{ Cause string }

func (e NoBridgeError) Error() string { return e.Cause }

// CheckNamespaces returns why a sandbox cannot be isolated here, or nil. It makes the namespaces and a pod's network, and starts nothing in them.
func CheckNamespaces(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Args, cmd.Env, cmd.SysProcAttr = []string{probeName}, []string{"TMPDIR=" + os.DevNull}, &syscall.SysProcAttr{}
	var output strings.Builder
	cmd.Stdout = &output
	if err := startIsolated(cmd, userns.One()); err != nil {
		return err
	}
	err = cmd.Wait()
	if said := strings.TrimSpace(output.String()); cmd.ProcessState.ExitCode() == noBridgeCode {
		return NoBridgeError{said}
	} else if err != nil && said != "" {
		return errors.New(said)
	}
	return err
}

func probe() int {
	if os.Getpid() != 1 { // it would change the mounts of whoever started it
		return 1
	}
	runtime, err := enterNamespaces("")
	if err == nil {
		_, err = runtime.NewPod(network.Private.Node.Next())
	}
	if err == nil {
		return 0
	}
	fmt.Println(err)
	if errors.Is(err, syscall.EOPNOTSUPP) {
		return noBridgeCode
	}
	return 1
}
