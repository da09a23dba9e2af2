package node

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"k8s.io/cri-streaming/pkg/streaming/portforward"

	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

const (
	streamIdleTimeout     = 4 * time.Hour
	streamCreationTimeout = 30 * time.Second
)

// serve answers the API server's calls for logs, commands and port forwarding.
func (n *Node) serve() error {
	cert, err := tls.X509KeyPair(n.Credentials.Serving.Cert, n.Credentials.Serving.Key)
	if err != nil {
		return err
	}
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM(n.Credentials.CA.Cert)
	listener, err := tls.Listen("tcp", netip.AddrPortFrom(n.Addresses.Node, 0).String(),
		&tls.Config{Certificates: []tls.Certificate{cert}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert})
	if err != nil {
		return err
	}
	n.server = netip.MustParseAddrPort(listener.Addr().String())
	mux := http.NewServeMux()
	mux.HandleFunc("/exec/{namespace}/{pod}/{container}", n.withWorker(serveExec))
	mux.HandleFunc("/attach/{namespace}/{pod}/{container}", n.withWorker(serveAttach))
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", n.withWorker(serveLogs))
	mux.HandleFunc("/portForward/{namespace}/{pod}", n.withWorker(servePortForward))
	go func() { _ = (&http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}).Serve(listener) }()
	return nil
}

func (n *Node) withWorker(handle func(*worker, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		var w *worker
		if pod, err := n.pods.Pods(r.PathValue("namespace")).Get(r.PathValue("pod")); err == nil {
			n.mu.Lock()
			w = n.workers[pod.UID]
			n.mu.Unlock()
		}
		if w == nil {
			http.Error(out, "pod not found", http.StatusNotFound)
			return
		}
		handle(w, out, r)
	}
}

func serveLogs(w *worker, out http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	var log *logBuffer
	if t := w.task(r.PathValue("container")); t != nil {
		w.mu.Lock()
		log = t.log
		if query.Get("previous") == "true" && t.status.State.Waiting == nil {
			log = t.previousLog
		}
		w.mu.Unlock()
	}
	if log == nil {
		http.Error(out, fmt.Sprintf("container %q in pod %q has no such log", r.PathValue("container"), w.pod.Name), http.StatusBadRequest)
		return
	}
	since, _ := time.Parse(time.RFC3339, query.Get("sinceTime"))
	if n, err := strconv.Atoi(query.Get("sinceSeconds")); err == nil {
		since = time.Now().Add(-time.Duration(n) * time.Second)
	}
	lines, next, more := log.read(0)
	lines = slices.DeleteFunc(slices.Clone(lines), func(l logLine) bool { return l.at.Before(since) })
	if n, err := strconv.Atoi(query.Get("tailLines")); err == nil && n >= 0 {
		lines = lines[max(0, len(lines)-n):]
	}

	out.Header().Set("Content-Type", "text/plain")
	for {
		for _, line := range lines {
			if query.Get("timestamps") == "true" {
				fmt.Fprint(out, line.at.UTC().Format(time.RFC3339Nano), " ")
			}
			fmt.Fprintln(out, line.text)
		}
		if http.NewResponseController(out).Flush() != nil || more == nil || query.Get("follow") != "true" {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-more:
			lines, next, more = log.read(next)
		}
	}
}

func servePortForward(w *worker, out http.ResponseWriter, r *http.Request) {
	options, err := portforward.NewV4Options(r)
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	portforward.ServePortForward(out, r, w, w.pod.Name, string(w.pod.UID), options, streamIdleTimeout, streamCreationTimeout, portforward.SupportedProtocols)
}

// PortForward connects stream to a port on the pod's own loopback.
func (w *worker) PortForward(ctx context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	defer stream.Close()
	conn, err := w.dial(ctx, int(port), true)
	if err != nil {
		return err
	}
	defer conn.Close()
	network.Join(stream, conn)
	return nil
}
