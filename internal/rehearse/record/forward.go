package record

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
)

// dial opens one forwarded connection, which closes when ctx ends.
func (s *Scraper) dial(ctx context.Context, pod *corev1.Pod, port int) (net.Conn, error) {
	client, err := kubernetes.NewForConfig(s.Config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(s.Config)
	if err != nil {
		return nil, err
	}
	url := client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	tunnel, _, err := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url).Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, fmt.Errorf("forwarding a port of pod %s: %w", pod.Name, err)
	}
	context.AfterFunc(ctx, func() { tunnel.Close() })
	var stream io.ReadWriter
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} { // the protocol wants both
		header := http.Header{}
		header.Set(corev1.StreamType, kind)
		header.Set(corev1.PortHeader, strconv.Itoa(port))
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		opened, err := tunnel.CreateStream(header)
		if err != nil {
			return nil, err
		}
		if stream = opened; kind == corev1.StreamTypeError {
			go func() { _, _ = io.Copy(io.Discard, opened) }()
		}
	}
	near, far := net.Pipe()
	context.AfterFunc(ctx, func() { far.Close() })
	go func() { _, _ = io.Copy(stream, far) }()
	go func() {
		_, _ = io.Copy(far, stream)
		far.Close()
	}()
	return near, nil
}
