//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"net/netip"
	"os/exec"

	"k8s.io/client-go/informers"

	"github.com/slipway-dev/slipway/internal/host/userns"
	"github.com/slipway-dev/slipway/internal/sandbox/container"
)

var errNotLinux = errors.New("only Linux has them")

func initContainer() (code int, ok bool)                { return 0, false }
func useClusterDNS() error                              { return errNotLinux }
func startIsolated(*exec.Cmd, userns.Range) error       { return errNotLinux }
func enterNamespaces(string) (container.Runtime, error) { return nil, errNotLinux }
func serveServices(context.Context, informers.SharedInformerFactory, []netip.AddrPort) error {
	return errNotLinux
}
