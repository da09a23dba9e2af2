package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// Bridge connects pods to the node and to each other.
type Bridge struct{ link netlink.Link }

// NewBridge configures the current network namespace, which must be a new one.
func NewBridge() (*Bridge, error) {
	if routes, err := netlink.RouteList(nil, netlink.FAMILY_ALL); err != nil || len(routes) > 0 {
		return nil, errors.Join(errors.New("refusing to configure a network namespace that is not empty"), err)
	}
	lo, err := loopbackUp()
	if err != nil {
		return nil, err
	}
	// A bridge without a fixed address takes that of a port, which changes as pods come and go.
	link := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "pods", HardwareAddr: net.HardwareAddr{2, 0, 0, 0, 0, 1}}}
	if err := netlink.LinkAdd(link); err != nil {
		return nil, fmt.Errorf("creating the pod bridge (the kernel needs its bridge and veth modules): %w", err)
	}
	if err := linkUp(link, Private.Node); err != nil {
		return nil, err
	}
	// A local route makes a whole range the node's own: the proxy can listen on any
	// address in it, and where nothing listens the kernel refuses the connection.
	for _, prefix := range []netip.Prefix{Private.Services, Private.SimulatedPods} {
		if err := netlink.RouteAdd(&netlink.Route{
			LinkIndex: lo.Attrs().Index, Dst: ipNet(prefix), Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST,
		}); err != nil {
			return nil, fmt.Errorf("routing %s: %w", prefix, err)
		}
	}
	return &Bridge{link}, nil
}

// Namespace is the network namespace of one pod.
type Namespace struct {
	IP     netip.Addr
	handle netns.NsHandle
}

// Attach makes a namespace with an address on the bridge. It has no default route, so a
// connection to the outside fails at once.
func (b *Bridge) Attach(ip netip.Addr) (*Namespace, error) {
	ns := &Namespace{IP: ip}
	if err := onOwnThread(func() (err error) {
		ns.handle, err = netns.New()
		return err
	}); err != nil {
		return nil, fmt.Errorf("creating a pod's network namespace: %w", err)
	}
	veth := netlink.NewVeth(netlink.LinkAttrs{
		Name: fmt.Sprintf("veth%x", ip.AsSlice()), MasterIndex: b.link.Attrs().Index, Flags: net.FlagUp, TxQLen: -1,
	})
	veth.PeerName, veth.PeerNamespace = "eth0", netlink.NsFd(ns.handle)
	err := netlink.LinkAdd(veth)
	if err == nil {
		err = ns.Do(func() error { return configurePod(ip) })
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("connecting a pod to the bridge: %w", err), ns.Close())
	}
	return ns, nil
}

func configurePod(ip netip.Addr) error {
	if _, err := loopbackUp(); err != nil {
		return err
	}
	eth, err := netlink.LinkByName("eth0")
	if err != nil {
		return err
	}
	if err := linkUp(eth, ip); err != nil {
		return err
	}
	for _, prefix := range []netip.Prefix{Private.Services, Private.SimulatedPods} {
		if err := netlink.RouteAdd(&netlink.Route{LinkIndex: eth.Attrs().Index, Dst: ipNet(prefix), Gw: Private.Node.AsSlice()}); err != nil {
			return err
		}
	}
	// As containerd does, let any user ping, as far as the sandbox has their IDs, and bind low ports.
	_ = os.WriteFile("/proc/sys/net/ipv4/ping_group_range", []byte("0 65535"), 0)
	return os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
}

// Do calls f inside the namespace. Sockets that it opens and processes that it starts stay there.
func (ns *Namespace) Do(f func() error) error {
	return onOwnThread(func() error {
		if err := netns.Set(ns.handle); err != nil {
			return err
		}
		return f()
	})
}

// Close lets the namespace and its link go with their last process.
func (ns *Namespace) Close() error { return ns.handle.Close() }

// onOwnThread calls f, which may change its thread's network namespace, and changes it back.
func onOwnThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := netns.Get()
		if err != nil {
			result <- err
			return
		}
		defer home.Close()
		err = f()
		if netns.Set(home) == nil {
			runtime.UnlockOSThread() // otherwise the thread ends with this goroutine
		}
		result <- err
	}()
	return <-result
}

func loopbackUp() (netlink.Link, error) {
	lo, err := netlink.LinkByName("lo")
	if err == nil {
		err = netlink.LinkSetUp(lo)
	}
	if err != nil {
		return nil, fmt.Errorf("bringing up the loopback interface: %w", err)
	}
	return lo, nil
}

func linkUp(link netlink.Link, ip netip.Addr) error {
	if err := netlink.AddrAdd(link, &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(ip, Private.Pods.Bits()))}); err != nil {
		return fmt.Errorf("giving %s its address: %w", link.Attrs().Name, err)
	}
	return netlink.LinkSetUp(link)
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), 32)}
}
