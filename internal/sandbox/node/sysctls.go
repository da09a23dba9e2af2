package node

import (
	"slices"
	"strings"
)

// safeSysctls are those that a kubelet allows by default. Each affects only its pod.
var safeSysctls = []string{
	"kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.ip_local_reserved_ports", "net.ipv4.ip_unprivileged_port_start",
	"net.ipv4.ping_group_range", "net.ipv4.tcp_fin_timeout", "net.ipv4.tcp_keepalive_intvl", "net.ipv4.tcp_keepalive_probes",
	"net.ipv4.tcp_keepalive_time", "net.ipv4.tcp_notsent_lowat", "net.ipv4.tcp_rmem", "net.ipv4.tcp_slow_start_after_idle",
	"net.ipv4.tcp_syncookies", "net.ipv4.tcp_wmem",
}

// sysctls returns those of the pod's that are safe.
func (w *worker) sysctls() map[string]string {
	safe := map[string]string{}
	for _, s := range w.security().Sysctls {
		if name := strings.ReplaceAll(s.Name, "/", "."); slices.Contains(safeSysctls, name) {
			safe[name] = s.Value
		}
	}
	return safe
}
