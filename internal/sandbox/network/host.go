package network

import (
	"net"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
)

// HostAnnotation marks a Service that a process of the host serves, in place of pods. That
// process listens on a socket in the sandbox's directory, which crosses network namespaces.
const HostAnnotation = "slipway.dev/served-by-host"

func socketOf(svc *corev1.Service) string { return "service-" + string(svc.UID) + ".sock" }

// ServedByHost reports whether a Service has HostAnnotation.
func ServedByHost(svc *corev1.Service) bool { return svc.Annotations[HostAnnotation] != "" }

// DialHost connects to the process that serves a Service. The working directory must be the sandbox's.
func DialHost(svc *corev1.Service) (net.Conn, error) { return net.Dial("unix", socketOf(svc)) }

// ListenAsService takes the connections to a Service of the sandbox in dir. It returns the socket's path too.
func ListenAsService(dir string, svc *corev1.Service) (l net.Listener, path string, err error) {
	// A socket's address has room for about 100 bytes, which a cache directory may exceed.
	short, err := os.MkdirTemp("/tmp", "slipway")
	if err != nil {
		return nil, "", err
	}
	defer os.RemoveAll(short)
	if err := os.Symlink(dir, filepath.Join(short, "d")); err != nil {
		return nil, "", err
	}
	path = filepath.Join(dir, socketOf(svc))
	_ = os.Remove(path) // of a process that was killed
	l, err = net.Listen("unix", filepath.Join(short, "d", socketOf(svc)))
	return l, path, err
}
