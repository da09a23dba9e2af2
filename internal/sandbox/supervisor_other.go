//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"
)

// Main reports false: only Linux has a supervisor.
func Main(...AddOn) (code int, ok bool) { return 0, false }

func startIsolated(*exec.Cmd) error { return errors.New("the sandbox needs Linux") }
