package proc

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

const guardName = "slipway-guard"

// Main guards a Group, if this process was started for that, and then never returns.
func Main() {
	if os.Args[0] == guardName && syscall.Getpgrp() == os.Getpid() {
		signal.Ignore(syscall.SIGINT, syscall.SIGTERM)
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = syscall.Kill(0, syscall.SIGKILL)
		os.Exit(1)
	}
}

// Group is a process group that ends with this process, even on SIGKILL, grandchildren included.
// Its leader is this program again, which must call Main, and does nothing but wait for its input to end.
type Group struct {
	guard *exec.Cmd
	alive io.Closer
}

// NewGroup starts a group's leader.
func NewGroup() (*Group, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	g := &Group{guard: &exec.Cmd{Path: self, Args: []string{guardName}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}}
	if g.alive, err = g.guard.StdinPipe(); err != nil {
		return nil, err
	}
	return g, g.guard.Start()
}

// Add has a command start in the group, where Ctrl-C does not reach it. Cancelling it signals the whole group.
func (g *Group) Add(cmd *exec.Cmd, cancel syscall.Signal) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.guard.Process.Pid}
	cmd.Cancel = func() error { return syscall.Kill(-g.guard.Process.Pid, cancel) }
}

// Close ends every process of the group.
func (g *Group) Close() {
	_ = syscall.Kill(-g.guard.Process.Pid, syscall.SIGKILL)
	_, _ = g.alive.Close(), g.guard.Wait()
}
