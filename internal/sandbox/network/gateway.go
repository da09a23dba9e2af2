package network

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
)

// Gateway is an HTTP proxy whose only destinations are those that dial knows. In a sandbox with
// no network of its own, the API server and the operator reach Services through it.
func Gateway(dial func(ctx context.Context, address string) (net.Conn, error)) http.Handler {
	plain := &httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {},
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return dial(ctx, address)
		}},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { refuse(w, err) },
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			plain.ServeHTTP(w, r)
			return
		}
		server, err := dial(r.Context(), r.RequestURI)
		if err != nil {
			refuse(w, err)
			return
		}
		defer server.Close()
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer client.Close()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			Join(client, server)
		}
	})
}

// refuse puts the cause in the status line, which is all that a client shows of a refused tunnel.
func refuse(w http.ResponseWriter, cause error) {
	if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
		fmt.Fprintf(client, "HTTP/1.1 502 %s\r\nConnection: close\r\n\r\n", cause)
		client.Close()
	}
}
