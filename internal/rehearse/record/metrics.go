package record

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

const (
	scrapeTimeout   = 3 * time.Second
	maxMetricsBytes = 16 << 20
)

// Scraper reads an operator's metrics through port forwarding, which also reaches a port that
// it serves on its own loopback only.
type Scraper struct {
	Config *rest.Config
	// Token may get /metrics. A secure endpoint has the API server check it.
	Token string

	// last is the endpoint that answered last, and is tried first.
	last endpoint
}

// endpoint is where a pod serves its metrics.
type endpoint struct {
	scheme string
	port   int
}

// Scrape returns a pod's counters, or nil if it serves none that can be read.
func (s *Scraper) Scrape(ctx context.Context, pod *corev1.Pod) Counters {
	var candidates []endpoint
	if s.last.port != 0 {
		candidates = append(candidates, s.last)
	}
	for _, port := range metricsPorts(pod) {
		candidates = append(candidates, endpoint{"http", port}, endpoint{"https", port})
	}
	for _, e := range candidates {
		if counters, err := s.get(ctx, pod, e.scheme, e.port); err == nil {
			s.last = e
			return counters
		}
	}
	return nil
}

func metricsPorts(pod *corev1.Pod) (ports []int) {
	add := func(port int) {
		if port > 0 && port <= math.MaxUint16 && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	for _, c := range pod.Spec.Containers {
		args := slices.Concat(c.Command, c.Args)
		for i, arg := range args {
			if strings.Contains(arg, "metrics") {
				if !strings.ContainsAny(arg, ":=") && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") { // the value is the next argument
					arg = args[i+1]
				}
				port, _ := strconv.Atoi(arg[strings.LastIndexAny(arg, ":=")+1:])
				add(port)
			}
		}
		for _, variable := range c.Env {
			if strings.Contains(variable.Name, "METRICS") {
				port, _ := strconv.Atoi(variable.Value[strings.LastIndex(variable.Value, ":")+1:])
				add(port)
			}
		}
		for _, p := range c.Ports {
			if strings.Contains(p.Name, "metrics") {
				add(int(p.ContainerPort))
			}
		}
	}
	// The defaults of controller-runtime, of kubebuilder's secure endpoint, and of operator-sdk's first layout.
	for _, port := range []int{8080, 8443, 8383} {
		add(port)
	}
	return ports
}

func (s *Scraper) get(ctx context.Context, pod *corev1.Pod, scheme string, port int) (Counters, error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://localhost/metrics", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.Token)
	response, err := (&http.Transport{
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return s.dial(ctx, pod, port) },
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, // self-signed, and reached through the API server
	}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return parseCounters(io.LimitReader(response.Body, maxMetricsBytes))
}
