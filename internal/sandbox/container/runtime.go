// Package container runs a process over an image's files, without privileges: in namespaces of
// its own where the system has them, and otherwise as a plain process of the host.
package container

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/host/userns"
)

// Spec describes one container.
type Spec struct {
	// Image has its files, which a Pod puts at Root. For Run, they are there already.
	Image        *Image `json:"-"`
	Root         string
	ReadOnlyRoot bool
	// Writable are directories that stay so below a read-only root.
	Writable []string
	Mounts   []Mount
	Hostname string
	Sysctls  map[string]string

	UID, GID int
	Groups   []int
	// SharesIDs is set by a runtime whose own namespace has those IDs.
	SharesIDs                         bool
	AddCapabilities, DropCapabilities []string
	NoNewPrivileges                   bool

	Dir       string
	Args, Env []string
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
	// IDs are those that files can belong to.
	IDs() userns.Range
	Open(v1.Image) (*Image, error)
	NewPod(ip netip.Addr) (Pod, error)
}

// Pod is where the containers of one pod run.
type Pod interface {
	// Start returns once the container's program runs, or with the reason why it cannot. input may be nil.
	Start(spec Spec, input *os.File, output io.Writer) (Process, error)
	// MountMemory keeps a directory's files in memory for as long as the pod lasts. A size of 0 sets no limit.
	MountMemory(dir string, size int64) error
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
