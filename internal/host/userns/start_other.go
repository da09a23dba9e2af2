//go:build !linux

package userns

import (
	"errors"
	"os/exec"
)

// Start fails.
func (Range) Start(*exec.Cmd) error { return errors.New("only Linux has user namespaces") }
