package sandbox

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"syscall"

	"k8s.io/client-go/informers"

	"github.com/slipway-dev/slipway/internal/sandbox/container"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

func initContainer() (code int, ok bool) {
	if os.Args[0] != container.InitName {
		return 0, false
	}
	return container.Init(), true
}

// isolate has a command start in new user, network, mount and PID namespaces.
func isolate(cmd *exec.Cmd) error {
	cmd.Path = "/proc/self/exe"
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID
	cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	return nil
}

// enterNamespaces sets up what isolate made. Some systems allow namespaces, and then nothing in them.
func enterNamespaces() (container.Runtime, error) {
	// Without its own view of /proc, the new PID namespace cannot map its children's users.
	err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "")
	if err == nil {
		err = syscall.Mount("proc", "/proc", "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, "")
	}
	if err != nil {
		return nil, fmt.Errorf("mounting /proc: %w", err)
	}
	bridge, err := network.NewBridge()
	return container.Namespaces{Bridge: bridge}, err
}

// serveServices gives Services their addresses and names.
func serveServices(ctx context.Context, factory informers.SharedInformerFactory, taken []netip.AddrPort) error {
	proxy, err := network.NewProxy(factory, taken)
	if err != nil {
		return err
	}
	if err := proxy.ListenDNS(); err != nil {
		return fmt.Errorf("serving DNS: %w", err)
	}
	go proxy.Run(ctx)
	return nil
}
