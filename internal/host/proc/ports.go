package proc

import (
	"net"
	"strconv"
)

// Loopback is the address on which everything on the host listens.
const Loopback = "127.0.0.1"

// FreePort returns the wanted port of the host's loopback if it is free, and otherwise any that is.
func FreePort(wanted int) (int, error) {
	l, err := Listen(wanted)
	if err != nil {
		return 0, err
	}
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port, nil
}

// Listen listens on the host's loopback: on the wanted port if it is free, and otherwise on any.
func Listen(wanted int) (*net.TCPListener, error) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(Loopback), Port: wanted})
	if err != nil && wanted != 0 {
		return Listen(0)
	}
	return l, err
}

// Address is a port of the host's loopback.
func Address(port int) string { return net.JoinHostPort(Loopback, strconv.Itoa(port)) }
