// Package network is the sandbox's pod network: a bridge, a namespace per pod, Service
// addresses and cluster DNS, all inside the sandbox's own network namespace, which has no
// route out. A sandbox without namespaces has a gateway in their place.
package network

import (
	"net/netip"
	"strings"
)

// Domain is the cluster's DNS domain.
const Domain = "cluster.local"

// Addresses are the ranges of one sandbox.
type Addresses struct {
	// Node is where the API server, the node and DNS listen.
	Node netip.Addr
	// Pods holds the pods that run a process, and SimulatedPods those that run none.
	Pods, SimulatedPods netip.Prefix
	// Services holds the cluster IPs.
	Services netip.Prefix
}

var (
	// Private are the addresses of a sandbox with its own network namespace.
	Private = addresses("10.244.0.1", "10.244.0.0/16", "10.245.0.0/16", "10.96.0.0/16")
	// Loopback are those of one without, so that none can lead to the host's network.
	Loopback = addresses("127.0.0.1", "127.244.0.0/16", "127.245.0.0/16", "127.96.0.0/16")
)

func addresses(node, pods, simulated, services string) Addresses {
	return Addresses{netip.MustParseAddr(node), netip.MustParsePrefix(pods), netip.MustParsePrefix(simulated), netip.MustParsePrefix(services)}
}

// APIService is the address of Service default/kubernetes.
func (a Addresses) APIService() netip.Addr { return a.Services.Addr().Next() }

// Searches are the domains in which a pod of a namespace looks for a short name.
func Searches(namespace string) []string {
	return []string{namespace + ".svc." + Domain, "svc." + Domain, Domain}
}

// ResolverFile returns the content of /etc/resolv.conf.
func ResolverFile(servers, searches, options []string) (text string) {
	if len(searches) > 0 {
		text += "search " + strings.Join(searches, " ") + "\n"
	}
	for _, server := range servers {
		text += "nameserver " + server + "\n"
	}
	if len(options) > 0 {
		text += "options " + strings.Join(options, " ") + "\n"
	}
	return text
}
