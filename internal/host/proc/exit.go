package proc

import (
	"os"
	"syscall"
)

// ExitCode is a process's exit code as a shell gives it: 128 plus the signal, if one ended it.
func ExitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
