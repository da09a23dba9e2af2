package container

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/host/userns"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

// namespaces gives each pod a network namespace on a bridge, and each container mount, PID, UTS and IPC namespaces.
type namespaces struct {
	bridge *network.Bridge
	images *images
}

// InNamespaces returns the runtime of an isolated sandbox, which unpacks images into a directory.
// If the sandbox has a range of IDs, containers really are their users. Otherwise each gets a user namespace, in which the one ID has its user's number.
func InNamespaces(bridge *network.Bridge, dir string) Runtime {
	return namespaces{bridge, &images{dir: dir, ids: userns.Present(), byDigest: map[v1.Hash]*Image{}}}
}

func (n namespaces) IDs() userns.Range                 { return n.images.ids }
func (n namespaces) Open(img v1.Image) (*Image, error) { return n.images.open(img) }

func (n namespaces) NewPod(ip netip.Addr) (Pod, error) {
	netns, err := n.bridge.Attach(ip)
	return &isolatedPod{Namespace: netns, ids: n.IDs()}, err
}

type isolatedPod struct {
	*network.Namespace
	ids    userns.Range
	mounts mounts
}

func (p *isolatedPod) MountMemory(dir string, size int64) error {
	options := ""
	if size > 0 {
		options = fmt.Sprint("size=", size)
	}
	return p.mounts.add("tmpfs", dir, 0, options)
}

func (p *isolatedPod) Close() error {
	p.mounts.undo()
	return p.Namespace.Close()
}

func (p *isolatedPod) Start(spec Spec, input *os.File, output io.Writer) (Process, error) {
	process := &isolatedProcess{}
	if spec.SharesIDs = p.ids.IsWide(); spec.SharesIDs {
		spec = process.fit(spec, p.ids)
	}
	err := process.mounts.addRoot(spec)
	if err == nil {
		err = p.Do(func() (err error) {
			// A new sysfs shows the network of the thread that mounts it. Where the machine hides parts of its own, there can be none.
			sys := filepath.Join(filepath.Dir(spec.Root), "sys")
			_ = process.mounts.add("sysfs", sys, unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
			spec.Mounts = append([]Mount{{Source: sys, Target: "/sys"}}, spec.Mounts...)
			process.cmd, err = start(spec, func(cmd *exec.Cmd) {
				cmd.Stdout, cmd.Stderr = output, output
				if input != nil {
					cmd.Stdin = input
				}
			})
			return err
		})
	}
	if err != nil {
		process.mounts.undo()
		return nil, err
	}
	process.spec = spec
	return process, nil
}

func (p *isolatedPod) Dial(ctx context.Context, port int, loopback bool) (conn net.Conn, err error) {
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
	spec   Spec
	cmd    *exec.Cmd
	mounts mounts
	limits []string
}

// fit replaces the IDs that the sandbox lacks.
func (p *isolatedProcess) fit(spec Spec, ids userns.Range) Spec {
	if uid := ids.Fit(spec.UID); uid != spec.UID {
		p.limits = append(p.limits, fmt.Sprintf("ran as user %d in place of %d, which is past the machine's range of IDs", uid, spec.UID))
	}
	spec.UID, spec.GID, spec.Groups = ids.Fit(spec.UID), ids.Fit(spec.GID), slices.Clone(spec.Groups)
	for i, group := range spec.Groups {
		spec.Groups[i] = ids.Fit(group)
	}
	return spec
}

func (p *isolatedProcess) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }
func (p *isolatedProcess) StandsBy() bool               { return false }
func (p *isolatedProcess) Limits() []string             { return p.limits }

func (p *isolatedProcess) Wait() int {
	_ = p.cmd.Wait()
	p.mounts.undo()
	return proc.ExitCode(p.cmd.ProcessState)
}

// Exec joins the container's namespaces on a thread that then ends.
func (p *isolatedProcess) Exec(args []string, setup func(*exec.Cmd)) (*exec.Cmd, error) {
	cmd := &exec.Cmd{Args: args, Env: p.spec.Env, Dir: p.spec.Dir, SysProcAttr: p.user()}
	setup(cmd)
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := join(p.cmd.Process.Pid)
		if err == nil && p.spec.SharesIDs {
			err = restrict(p.spec)
		}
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

// user has a further process run as the container's user.
func (p *isolatedProcess) user() *syscall.SysProcAttr {
	if !p.spec.SharesIDs {
		// A program with threads cannot join a user namespace, so the command gets a new one with the same mapping.
		return &syscall.SysProcAttr{
			Unshareflags: syscall.CLONE_NEWUSER,
			UidMappings:  []syscall.SysProcIDMap{{ContainerID: p.spec.UID, Size: 1}},
			GidMappings:  []syscall.SysProcIDMap{{ContainerID: p.spec.GID, Size: 1}},
		}
	}
	user := &syscall.Credential{Uid: uint32(p.spec.UID), Gid: uint32(p.spec.GID)}
	for _, group := range p.spec.Groups {
		user.Groups = append(user.Groups, uint32(group))
	}
	return &syscall.SysProcAttr{Credential: user}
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
