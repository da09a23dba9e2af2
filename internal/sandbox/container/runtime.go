// Package container runs a process over an image's files, without privileges: in namespaces of
// its own where the system has them, and otherwise as a plain process of the host.
package container

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"syscall"
)

// Spec describes one container.
type Spec struct {
	Root         string
	ReadOnlyRoot bool
	Mounts       []Mount
	Hostname     string
	UID, GID     int
	Dir          string
	Args, Env    []string
	// Ports are those that it is known to listen on.
	Ports []int
	// Peers is the same for every replica and version of the container.
	Peers string
}

// Mount makes a file or directory of the node appear in the container.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// Runtime is a way to run containers.
type Runtime interface {
	NewPod(ip netip.Addr) (Pod, error)
}

// Pod is where the containers of one pod run.
type Pod interface {
	// Start returns once the container's program runs, or with the reason why it cannot.
	Start(spec Spec, output io.Writer) (Process, error)
	// Dial connects to a port at the pod's address, or on its own loopback.
	Dial(ctx context.Context, port int, loopback bool) (net.Conn, error)
	Close() error
}

// Process is a container that has started.
type Process interface {
	Signal(syscall.Signal)
	// Wait returns its exit code.
	Wait() int
	// Exec starts a further program in the container, after setup has given it its streams.
	Exec(args []string, setup func(*exec.Cmd)) (*exec.Cmd, error)
	// StandsBy reports whether it has been stopped in favour of a peer.
	StandsBy() bool
	// Limits say, each as a predicate, how it differs from a container in a cluster.
	Limits() []string
}

type unavailable struct{ error }

// IsUnavailable reports whether err says that this system gives a user no namespaces to work in.
func IsUnavailable(err error) bool { return errors.As(err, &unavailable{}) }
