package node

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

// This file gives a pod its own name, and the means to look up others.

// Hostname is a pod's short name for itself.
func Hostname(pod *corev1.Pod) string {
	if pod.Spec.Hostname != "" {
		return pod.Spec.Hostname
	}
	return strings.TrimRight(pod.Name[:min(len(pod.Name), 63)], "-.")
}

// fullName is the pod's name in the cluster's DNS, if it has a subdomain, and otherwise its host name.
func (w *worker) fullName() string {
	if w.pod.Spec.Subdomain == "" {
		return Hostname(w.pod)
	}
	return strings.Join([]string{Hostname(w.pod), w.pod.Spec.Subdomain, w.pod.Namespace, "svc", network.Domain}, ".")
}

func (w *worker) kernelHostname() string {
	if ptr.Deref(w.pod.Spec.SetHostnameAsFQDN, false) {
		return w.fullName()
	}
	return ptr.Deref(w.pod.Spec.HostnameOverride, Hostname(w.pod))
}

func (w *worker) hostsFile() string {
	header := "# Kubernetes-managed hosts file."
	if w.pod.Spec.HostNetwork {
		header = "# Kubernetes-managed hosts file (host network)."
	}
	own := slices.Compact([]string{w.fullName(), w.kernelHostname(), Hostname(w.pod)})
	text := fmt.Sprintf("%s\n127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n%s\t%s\n", header, w.ip, strings.Join(own, "\t"))
	for _, alias := range w.pod.Spec.HostAliases {
		text += alias.IP + "\t" + strings.Join(alias.Hostnames, "\t") + "\n"
	}
	return text
}

// resolverFile is /etc/resolv.conf. A pod that takes the node's has no name server, since nothing lies outside the sandbox.
func (w *worker) resolverFile() string {
	var servers, searches, options []string
	spec := w.pod.Spec
	if spec.DNSPolicy == corev1.DNSClusterFirstWithHostNet || spec.DNSPolicy == corev1.DNSClusterFirst && !spec.HostNetwork {
		servers, searches, options = []string{w.node.Addresses.Node.String()}, network.Searches(w.pod.Namespace), []string{"ndots:5"}
	}
	own := ptr.Deref(spec.DNSConfig, corev1.PodDNSConfig{})
	for _, option := range own.Options {
		options = slices.DeleteFunc(options, func(old string) bool { return strings.HasPrefix(old, option.Name+":") })
		options = append(options, strings.TrimSuffix(option.Name+":"+ptr.Deref(option.Value, ""), ":"))
	}
	return network.ResolverFile(append(servers, own.Nameservers...), append(searches, own.Searches...), options)
}
