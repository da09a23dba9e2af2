package record

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

const (
	scrapeTimeout   = 3 * time.Second
	maxMetricsBytes = 16 << 20
)

// Counters is what controller-runtime's metrics say, by controller name.
type Counters struct {
	Reconciles map[string]int
	// Busy is the number of reconciles under way.
	Busy int
}

// Scraper reads an operator's metrics through port forwarding, which also reaches a port that
// it serves on its own loopback only.
type Scraper struct {
	Config *rest.Config
	// Token may get /metrics. A secure endpoint has the API server check it.
	Token string
}

// Scrape returns a pod's counters, or nil if it serves none that can be read.
func (s Scraper) Scrape(ctx context.Context, pod *corev1.Pod) *Counters {
	for _, port := range metricsPorts(pod) {
		for _, scheme := range []string{"http", "https"} {
			if counters, err := s.get(ctx, pod, scheme, port); err == nil {
				return counters
			}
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
		for _, p := range c.Ports {
			if strings.Contains(p.Name, "metrics") {
				add(int(p.ContainerPort))
			}
		}
	}
	add(8080) // controller-runtime's default
	return ports
}

func (s Scraper) get(ctx context.Context, pod *corev1.Pod, scheme string, port int) (*Counters, error) {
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

func parseCounters(text io.Reader) (_ *Counters, err error) {
	// The parser panics on some malformed text, and any program may answer on the port.
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("malformed metrics: %v", r)
		}
	}()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(text)
	if err != nil {
		return nil, err
	}
	c := &Counters{Reconciles: map[string]int{}}
	for _, m := range families["controller_runtime_reconcile_total"].GetMetric() {
		for _, label := range m.GetLabel() {
			if label.GetName() == "controller" {
				c.Reconciles[label.GetValue()] += count(m.GetCounter().GetValue())
			}
		}
	}
	for _, m := range families["controller_runtime_active_workers"].GetMetric() {
		c.Busy += count(m.GetGauge().GetValue())
	}
	if len(c.Reconciles) == 0 {
		return nil, errors.New("no reconcile counters")
	}
	return c, nil
}

// count makes a sample a number that is safe to add up: the format also allows NaN and infinities.
func count(value float64) int {
	if value > 0 {
		return int(min(value, math.MaxInt32))
	}
	return 0
}
