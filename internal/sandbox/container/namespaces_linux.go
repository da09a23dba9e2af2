package container

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

// Namespaces gives each pod a network namespace on a bridge, and each container user, mount,
// PID, UTS and IPC namespaces.
type Namespaces struct{ Bridge *network.Bridge }

func (n Namespaces) NewPod(ip netip.Addr) (Pod, error) {
	netns, err := n.Bridge.Attach(ip)
	return isolatedPod{netns}, err
}

type isolatedPod struct{ *network.Namespace }

func (p isolatedPod) Start(spec Spec, output io.Writer) (Process, error) {
	process := &isolatedProcess{spec: spec}
	return process, p.Do(func() (err error) {
		process.cmd, err = start(spec, func(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr = output, output })
		return err
	})
}

func (p isolatedPod) Dial(ctx context.Context, port int, loopback bool) (conn net.Conn, err error) {
	if !loopback {
		return new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(p.IP, uint16(port)).String())
	}
	err = p.Do(func() error {
		conn, err = net.Dial("tcp", proc.Address(port))
		return err
	})
	return conn, err
}

type isolatedProcess struct {
	spec Spec
	cmd  *exec.Cmd
}

func (p *isolatedProcess) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }
func (p *isolatedProcess) StandsBy() bool               { return false }
func (p *isolatedProcess) Limits() []string             { return nil }

func (p *isolatedProcess) Wait() int {
	_ = p.cmd.Wait()
	return proc.ExitCode(p.cmd.ProcessState)
}

// Exec joins the container's namespaces on a thread that then ends. A program with threads cannot
// join a user namespace, so the command gets a new one with the same mapping.
func (p *isolatedProcess) Exec(args []string, setup func(*exec.Cmd)) (*exec.Cmd, error) {
	cmd := &exec.Cmd{Args: args, Env: p.spec.Env, Dir: p.spec.Dir, SysProcAttr: &syscall.SysProcAttr{
		Unshareflags: syscall.CLONE_NEWUSER,
		UidMappings:  []syscall.SysProcIDMap{{ContainerID: p.spec.UID, Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{ContainerID: p.spec.GID, Size: 1}},
	}}
	setup(cmd)
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := join(p.cmd.Process.Pid)
		if err == nil {
			cmd.Path, err = findProgram("/", p.spec, args[0])
		}
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}()
	return cmd, <-started
}

func join(pid int) error {
	var namespaces []*os.File
	for _, kind := range []string{"net", "uts", "ipc", "pid", "mnt"} {
		file, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
		if err != nil {
			return err
		}
		defer file.Close()
		namespaces = append(namespaces, file)
	}
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	for _, file := range namespaces {
		if err := unix.Setns(int(file.Fd()), 0); err != nil {
			return fmt.Errorf("joining %s: %w", file.Name(), err)
		}
	}
	return nil
}
