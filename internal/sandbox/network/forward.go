package network

import (
	"io"
	"net"
)

// Forward joins each connection that l accepts to one from dial, until l is closed.
func Forward(l net.Listener, dial func() (net.Conn, error)) {
	for {
		client, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			if server, err := dial(); err == nil {
				defer server.Close()
				Join(client, server)
			}
		}()
	}
}

// Join copies both ways until the server has finished. The end of the client's data is passed on.
func Join(client io.ReadWriter, server net.Conn) {
	go func() {
		_, _ = io.Copy(server, client)
		if half, ok := server.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, _ = io.Copy(client, server)
}
