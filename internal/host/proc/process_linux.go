package proc

import "syscall"

// Attributes make a child process end with this one, even on SIGKILL.
func Attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
