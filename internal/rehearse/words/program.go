package words

import (
	"net/netip"
	"regexp"
	"strings"
)

// This file has the words of a Go program: the errors of its standard library and of controller-runtime.

var (
	// refusedInside is a connection to a Service, or to a pod that is simulated.
	refusedInside = regexp.MustCompile(`dial tcp (10|127)\.(96|245)\.\S+ connect: connection refused|no process serves port`)
	refusedAt     = regexp.MustCompile(`dial tcp ([\d.]+):\d+: connect: connection refused`)
	missingFile   = regexp.MustCompile(`no such file or directory|executable file not found|(?:open|mkdir) \S+ permission denied`)
	missingCert   = regexp.MustCompile(`(?:open|stat) (\S+\.(?:crt|key|pem)): no such file`)
)

// OutsideUnreachable reports whether a program could not reach a host outside the sandbox.
func OutsideUnreachable(text string) bool {
	return hasAny(text, "network is unreachable", "no such host")
}

// RefusedInside reports whether a program called an address in the sandbox that no process serves.
func RefusedInside(text string) bool { return refusedInside.MatchString(text) }

// RefusedAddress returns the address that refused a connection.
func RefusedAddress(text string) (netip.Addr, bool) {
	m := refusedAt.FindStringSubmatch(text)
	if m == nil {
		return netip.Addr{}, false
	}
	address, err := netip.ParseAddr(m[1])
	return address, err == nil
}

// MissingFile reports whether a program lacks a file, or may not use it.
func MissingFile(text string) bool { return missingFile.MatchString(text) }

// MissingCertificate returns the path of a certificate or a key that a program did not find.
func MissingCertificate(text string) (string, bool) {
	if m := missingCert.FindStringSubmatch(text); m != nil {
		return m[1], true
	}
	return "", false
}

// AboutServingCerts reports whether a text names controller-runtime's directory for a webhook's certificate.
func AboutServingCerts(text string) bool { return strings.Contains(text, "serving-certs") }

// MissingBesideSource reports whether a program failed on a path that runtime.Caller gave it under -trimpath.
func MissingBesideSource(text, module string) bool {
	return regexp.MustCompile(`(?:open|stat) \S*` + regexp.QuoteMeta(module) + `/`).MatchString(text)
}

// NeedsOwnPod reports whether a program wants a port or a path that only a real pod has to itself.
func NeedsOwnPod(text string) bool {
	return hasAny(text, "address already in use", "in-cluster", "/var/run/secrets", "no such file or directory", "permission denied")
}

// TLSFailure reports whether a connection failed over a certificate.
func TLSFailure(text string) bool { return hasAny(text, "x509: ", "tls: ") }

// LostLease reports whether log lines show a manager that stopped because it was too late to renew its Lease.
// controller-runtime may also log the loss as it stops for any other reason.
func LostLease(log string) bool {
	for line := range strings.Lines(log) {
		if strings.Contains(line, "leader election lost") && !strings.Contains(line, "after stop sequence") {
			return !Forbidden(log)
		}
	}
	return false
}
