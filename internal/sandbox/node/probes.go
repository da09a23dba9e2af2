package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/host/proc"
)

// These pace startup and readiness probes until they pass. Only probes on the real schedule count as failures.
const (
	eagerInterval     = 25 * time.Millisecond
	eagerExecInterval = 250 * time.Millisecond
)

// probe keeps the container's status in step with its probes. It calls kill with a probe that has failed for good.
func (t *task) probe(ctx context.Context, kill func(*corev1.Probe)) {
	began := time.Now()
	if p := t.spec.StartupProbe; p != nil && !t.awaitPass(ctx, "Startup", p, began) {
		kill(p)
		return
	}
	t.setStarted()
	var liveness sync.WaitGroup
	defer liveness.Wait()
	if p := t.spec.LivenessProbe; p != nil {
		liveness.Go(func() {
			// A kubelet probes at the ticks of the period, of which the first has passed when the container starts.
			if proc.Sleep(ctx, seconds(p.InitialDelaySeconds-p.PeriodSeconds)-time.Since(began)) && t.awaitFailure(ctx, "Liveness", p) {
				kill(p)
			}
		})
	}
	p := t.spec.ReadinessProbe
	if p == nil {
		t.setReady(!t.init || t.isSidecar())
		return
	}
	for t.awaitPass(ctx, "Readiness", p, began) {
		t.setReady(true)
		if !t.awaitFailure(ctx, "Readiness", p) {
			return
		}
		t.setReady(false)
	}
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// awaitPass reports whether a probe has passed often enough in a row. Only a startup probe gives up.
func (t *task) awaitPass(ctx context.Context, kind string, p *corev1.Probe, began time.Time) bool {
	next := began.Add(seconds(p.InitialDelaySeconds))
	if !t.worker.isHurried() && !proc.Sleep(ctx, time.Until(next)) {
		return false
	}
	interval := eagerInterval
	if p.Exec != nil {
		interval = eagerExecInterval
	}
	var passes, failures int32
	for first := time.Now(); ; {
		pause := min(interval+time.Since(first)/20, seconds(p.PeriodSeconds), 40*interval)
		if err := t.check(ctx, kind, p); err == nil {
			if passes++; passes >= p.SuccessThreshold {
				return true
			}
			if !t.worker.isHurried() {
				pause = seconds(p.PeriodSeconds)
			}
		} else if passes = 0; time.Now().After(next) && time.Since(began) > seconds(min(p.PeriodSeconds, 1)) {
			t.reportFailure(ctx, kind, err)
			next = time.Now().Add(seconds(p.PeriodSeconds))
			if failures++; p == t.spec.StartupProbe && failures >= p.FailureThreshold && time.Since(began) >= seconds(p.PeriodSeconds*p.FailureThreshold) {
				return false
			}
		}
		if !proc.Sleep(ctx, pause) {
			return false
		}
	}
}

// awaitFailure probes after each period, and reports whether that has failed often enough in a row.
func (t *task) awaitFailure(ctx context.Context, kind string, p *corev1.Probe) bool {
	for failures := int32(0); failures < p.FailureThreshold; {
		if !proc.Sleep(ctx, seconds(p.PeriodSeconds)) {
			return false
		}
		if err := t.check(ctx, kind, p); err == nil {
			failures = 0
		} else {
			t.reportFailure(ctx, kind, err)
			failures++
		}
	}
	return ctx.Err() == nil
}

func (t *task) reportFailure(ctx context.Context, kind string, err error) {
	if ctx.Err() == nil {
		t.worker.node.events.Eventf(t.worker.pod, corev1.EventTypeWarning, "Unhealthy", "%s probe failed: %v", kind, err)
	}
}

// execAllowance is added to the timeout of a probe's program in a hurried pod, whose machine may be far busier than a node.
const execAllowance = 5 * time.Second

func (t *task) check(ctx context.Context, kind string, p *corev1.Probe) error {
	timeout := seconds(p.TimeoutSeconds)
	if p.Exec != nil && t.worker.isHurried() {
		timeout += execAllowance
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch {
	case t.standsBy():
		return nil
	case p.Exec != nil:
		return t.runCommand(ctx, "exec "+strings.ToLower(kind)+" probe", t.expandLiterals(p.Exec.Command))
	case p.HTTPGet != nil:
		path, code, err := t.get(ctx, p.HTTPGet, "kube-probe")
		if err == nil && code >= http.StatusBadRequest {
			err = fmt.Errorf("GET %s answered %d %s", path, code, http.StatusText(code))
		}
		return err
	case p.GRPC != nil:
		return t.checkGRPC(ctx, p.GRPC)
	}
	conn, err := t.dial(ctx, t.address(p.TCPSocket.Host, p.TCPSocket.Port))
	if err == nil {
		conn.Close()
	}
	return err
}

// expandLiterals fills in those of the container's variables whose values are written in its spec. A probe's command gets no others.
func (t *task) expandLiterals(args []string) []string {
	literals := &environment{values: map[string]string{}}
	for _, variable := range t.spec.Env {
		literals.values[variable.Name] = variable.Value
	}
	return literals.expandAll(args)
}

// port returns the number of a port, or 0 for a name that the container does not have.
func (t *task) port(port intstr.IntOrString) int {
	for _, p := range t.spec.Ports {
		if port.Type == intstr.String && p.Name == port.StrVal {
			return int(p.ContainerPort)
		}
	}
	return port.IntValue()
}

// ports are those that the container declares, or is probed on.
func (t *task) ports() (ports []int) {
	for _, p := range t.spec.Ports {
		ports = append(ports, int(p.ContainerPort))
	}
	for _, p := range []*corev1.Probe{t.spec.StartupProbe, t.spec.ReadinessProbe, t.spec.LivenessProbe} {
		switch {
		case p == nil:
		case p.HTTPGet != nil:
			ports = append(ports, t.port(p.HTTPGet.Port))
		case p.GRPC != nil:
			ports = append(ports, int(p.GRPC.Port))
		case p.TCPSocket != nil:
			ports = append(ports, t.port(p.TCPSocket.Port))
		}
	}
	return ports
}

// address is that of a port on a host, or on the pod if none is named.
func (t *task) address(host string, port intstr.IntOrString) string {
	return net.JoinHostPort(cmp.Or(host, t.worker.ip.String()), strconv.Itoa(t.port(port)))
}

// dial connects as a kubelet would, from the node. Only a pod on the host's network listens on the node's loopback.
func (t *task) dial(ctx context.Context, address string) (net.Conn, error) {
	w := t.worker
	host, number, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, _ := strconv.Atoi(number) // nothing listens on port 0
	isLoopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	switch {
	case host == w.ip.String():
		return w.dial(ctx, port, false)
	case isLoopback && w.pod.Spec.HostNetwork:
		return w.dial(ctx, port, true)
	case isLoopback:
		return nil, fmt.Errorf("dial tcp %s: connection refused: that is the node's loopback, not the pod's", address)
	}
	return w.node.Dial(ctx, address)
}

// maxRedirects is how many a kubelet follows. It follows none to another host.
const maxRedirects = 10

// get makes a probe's or a hook's request. It returns the path that answered, after any redirects, and the status.
func (t *task) get(ctx context.Context, action *corev1.HTTPGetAction, agent string) (path string, code int, err error) {
	url := strings.ToLower(string(action.Scheme)) + "://" + t.address(action.Host, action.Port) + "/" + strings.TrimPrefix(action.Path, "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", 0, err
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	if request.Header.Get("User-Agent") == "" {
		request.Header.Set("User-Agent", agent+"/"+strings.TrimPrefix(t.worker.node.Version, "v"))
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Client{
		Transport: &http.Transport{
			DialContext:       func(ctx context.Context, _, address string) (net.Conn, error) { return t.dial(ctx, address) },
			DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, // as a kubelet
		},
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			if next.URL.Hostname() != request.URL.Hostname() {
				return http.ErrUseLastResponse
			}
			if len(earlier) >= maxRedirects {
				return errors.New("too many redirects")
			}
			return nil
		},
	}).Do(request)
	if err != nil {
		return "", 0, err
	}
	return response.Request.URL.Path, response.StatusCode, response.Body.Close()
}

func (t *task) checkGRPC(ctx context.Context, action *corev1.GRPCAction) error {
	conn, err := grpc.NewClient("passthrough:///"+t.address("", intstr.FromInt32(action.Port)),
		grpc.WithContextDialer(t.dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	response, err := healthv1.NewHealthClient(conn).Check(ctx, &healthv1.HealthCheckRequest{Service: ptr.Deref(action.Service, "")})
	if err == nil && response.GetStatus() != healthv1.HealthCheckResponse_SERVING {
		err = fmt.Errorf("service is %s", response.GetStatus())
	}
	return err
}
