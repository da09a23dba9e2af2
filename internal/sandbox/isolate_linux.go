package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"k8s.io/client-go/informers"

	"github.com/slipway-dev/slipway/internal/host/userns"
	"github.com/slipway-dev/slipway/internal/sandbox/container"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

func initContainer() (code int, ok bool) {
	if os.Args[0] != container.InitName {
		return 0, false
	}
	return container.Init(), true
}

// startIsolated starts this program again, in new user, network, mount and PID namespaces.
func startIsolated(cmd *exec.Cmd, ids userns.Range) error {
	cmd.Path = "/proc/self/exe"
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID
	err := ids.Start(cmd)
	if cause, ok := errors.AsType[*os.PathError](err); ok {
		return fmt.Errorf("creating namespaces: %w", cause.Err)
	}
	return err
}

// enterNamespaces sets up what startIsolated made. Some systems allow namespaces, and then nothing in them.
// The runtime unpacks images into imageDir.
func enterNamespaces(imageDir string) (container.Runtime, error) {
	// Without its own view of /proc, the new PID namespace cannot map its children's users.
	err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "")
	if err == nil {
		err = syscall.Mount("proc", "/proc", "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, "")
	}
	if err != nil {
		return nil, fmt.Errorf("mounting /proc: %w", err)
	}
	bridge, err := network.NewBridge()
	return container.InNamespaces(bridge, imageDir), err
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

// useClusterDNS has the host's programs, where they run in the sandbox, look up names as a pod of namespace default does.
var useClusterDNS = sync.OnceValue(func() error {
	text := network.ResolverFile([]string{network.Private.Node.String()}, network.Searches("default"), []string{"ndots:5"})
	if err := os.WriteFile("resolv.conf", []byte(text), 0o644); err != nil {
		return err
	}
	return syscall.Mount("resolv.conf", "/etc/resolv.conf", "", syscall.MS_BIND, "")
})
