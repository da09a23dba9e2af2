//go:build !linux

package proc

import "syscall"

// Attributes are empty: only Linux can end a child process with its parent.
func Attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
