// Package network is the sandbox's pod network: a bridge, a namespace per pod, Service
// addresses and cluster DNS. All of it lives inside the sandbox's own network namespace,
// which has no route out.
package network

import "net/netip"

// Domain is the cluster's DNS domain.
const Domain = "cluster.local"

var (
	// NodeIP is the bridge's address, where the API server, the node and DNS listen.
	NodeIP = netip.MustParseAddr("10.244.0.1")
	// Pods holds the pods that run a process.
	Pods = netip.MustParsePrefix("10.244.0.0/16")
	// SimulatedPods holds the pods that run none. Connections to them are refused at once.
	SimulatedPods = netip.MustParsePrefix("10.245.0.0/16")
	// Services holds the cluster IPs.
	Services = netip.MustParsePrefix("10.96.0.0/16")
	// APIServiceIP is the address of Service default/kubernetes.
	APIServiceIP = Services.Addr().Next()
)
