package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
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
	"github.com/slipway-dev/slipway/internal/sandbox/container"
)

// eagerInterval paces startup and readiness probes until they pass. Only probes on the real
// schedule count as failures.
const eagerInterval = 25 * time.Millisecond

// probe keeps the container's status in step with its probes, and raises unhealthy to have it killed.
func (t *task) probe(ctx context.Context, unhealthy signal) {
	if p := t.spec.StartupProbe; runnable(p) && !t.awaitPass(ctx, "Startup", p, true) {
		unhealthy.raise()
		return
	}
	t.setStarted()
	var liveness sync.WaitGroup
	defer liveness.Wait()
	if p := t.spec.LivenessProbe; runnable(p) {
		liveness.Go(func() {
			if proc.Sleep(ctx, seconds(p.InitialDelaySeconds)) && t.awaitFailure(ctx, "Liveness", p) {
				unhealthy.raise()
			}
		})
	}
	p := t.spec.ReadinessProbe
	if !runnable(p) {
		t.setReady(!t.init || t.isSidecar())
		return
	}
	for t.awaitPass(ctx, "Readiness", p, false) {
		t.setReady(true)
		if !t.awaitFailure(ctx, "Readiness", p) {
			return
		}
		t.setReady(false)
	}
}

func runnable(p *corev1.Probe) bool { return p != nil && p.Exec == nil }

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

func (t *task) awaitPass(ctx context.Context, kind string, p *corev1.Probe, mayGiveUp bool) bool {
	begun, failures := time.Now(), int32(0)
	for next := begun.Add(seconds(p.InitialDelaySeconds)); ; {
		err := t.check(ctx, p)
		if err == nil {
			return true
		}
		if now := time.Now(); now.After(next) && now.Sub(begun) > time.Second {
			t.reportFailure(ctx, kind, err)
			next = now.Add(seconds(p.PeriodSeconds))
			failures++
			if mayGiveUp && failures >= p.FailureThreshold {
				return false
			}
		}
		if !proc.Sleep(ctx, min(eagerInterval+time.Since(begun)/20, time.Second)) {
			return false
		}
	}
}

func (t *task) awaitFailure(ctx context.Context, kind string, p *corev1.Probe) bool {
	for failures := int32(0); ; {
		if err := t.check(ctx, p); err == nil {
			failures = 0
		} else {
			t.reportFailure(ctx, kind, err)
			failures++
		}
		if failures >= p.FailureThreshold {
			return ctx.Err() == nil
		}
		if !proc.Sleep(ctx, seconds(p.PeriodSeconds)) {
			return false
		}
	}
}

func (t *task) reportFailure(ctx context.Context, kind string, err error) {
	if ctx.Err() == nil {
		t.worker.node.events.Eventf(t.worker.pod, corev1.EventTypeWarning, "Unhealthy", "%s probe failed: %v", kind, err)
	}
}

// reportSkipped names the probes and hooks that the node does not run. They mostly call
// programs of a base image, which the sandbox's images lack.
func (t *task) reportSkipped(process container.Process) {
	for _, limit := range process.Limits() {
		t.worker.node.events.Eventf(t.worker.pod, corev1.EventTypeNormal, ReasonSkipped, "container %s %s", t.spec.Name, limit)
	}
	var skipped []string
	for i, p := range []*corev1.Probe{t.spec.StartupProbe, t.spec.ReadinessProbe, t.spec.LivenessProbe} {
		if p != nil && !runnable(p) {
			skipped = append(skipped, "exec "+[]string{"startup", "readiness", "liveness"}[i]+" probe")
		}
	}
	if hooks := t.spec.Lifecycle; hooks != nil {
		if hooks.PostStart != nil {
			skipped = append(skipped, "postStart hook")
		}
		if hooks.PreStop != nil {
			skipped = append(skipped, "preStop hook")
		}
	}
	if len(skipped) > 0 {
		t.worker.node.events.Eventf(t.worker.pod, corev1.EventTypeNormal, ReasonSkipped,
			"the sandbox did not run the %s of container %s", strings.Join(skipped, " or "), t.spec.Name)
	}
}

func (t *task) check(ctx context.Context, p *corev1.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, seconds(p.TimeoutSeconds))
	defer cancel()
	if t.standsBy() {
		return nil
	}
	port := t.port(probePort(p))
	address := netip.AddrPortFrom(t.worker.ip, uint16(port)).String()
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return t.worker.dial(ctx, port, false) }
	switch {
	case p.HTTPGet != nil:
		return checkHTTP(ctx, dial, address, p.HTTPGet)
	case p.GRPC != nil:
		return checkGRPC(ctx, dial, address, p.GRPC)
	}
	conn, err := dial(ctx, address)
	if err == nil {
		conn.Close()
	}
	return err
}

func probePort(p *corev1.Probe) intstr.IntOrString {
	switch {
	case p.HTTPGet != nil:
		return p.HTTPGet.Port
	case p.GRPC != nil:
		return intstr.FromInt32(p.GRPC.Port)
	}
	return p.TCPSocket.Port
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
		if runnable(p) {
			ports = append(ports, t.port(probePort(p)))
		}
	}
	return ports
}

type dialer func(ctx context.Context, address string) (net.Conn, error)

func checkHTTP(ctx context.Context, dial dialer, address string, get *corev1.HTTPGetAction) error {
	url := strings.ToLower(string(get.Scheme)) + "://" + address + "/" + strings.TrimPrefix(get.Path, "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	for _, header := range get.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Transport{
		DialContext:       func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) },
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, // as a kubelet
	}).RoundTrip(request)
	if err != nil {
		return err
	}
	response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("GET %s answered %s", request.URL.Path, response.Status)
	}
	return nil
}

func checkGRPC(ctx context.Context, dial dialer, address string, action *corev1.GRPCAction) error {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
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
