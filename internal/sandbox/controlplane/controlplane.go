// Package controlplane runs upstream etcd, kube-apiserver, kube-controller-manager and
// kube-scheduler from slipway-kube. Their ports are fixed, so it needs a network namespace of its own.
package controlplane

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

const (
	// AuditLog is the file, in the control plane's directory, that lists the requests of service accounts.
	AuditLog = "audit.log"

	kubeconfigFile = "internal.kubeconfig"
	etcdAddress    = "127.0.0.1:2379"
	pollInterval   = 20 * time.Millisecond
	logTailLines   = 10
)

// Address is where the API server listens, inside the sandbox.
var Address = netip.AddrPortFrom(network.NodeIP, 6443).String()

// Bodies are never logged, so no Secret reaches the audit log.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
  userGroups: ["system:serviceaccounts"]
`

// Plane is a control plane whose files are in Dir. Its processes end with the caller's PID namespace.
type Plane struct {
	Program string
	Dir     string
	// Died is told when a component exits, which none should.
	Died func(error)
}

// Start returns once the API server is ready. The other components are then still starting.
func (p Plane) Start(ctx context.Context) (*rest.Config, error) {
	if err := os.WriteFile(filepath.Join(p.Dir, "audit-policy.yaml"), []byte(auditPolicy), 0o600); err != nil {
		return nil, err
	}
	cfg, err := LoadConfig(filepath.Join(p.Dir, kubeconfigFile))
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}

	p.run("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls=http://"+etcdAddress, "--advertise-client-urls=http://"+etcdAddress, "--listen-peer-urls=http://127.0.0.1:2380",
		"--heartbeat-interval=10", "--election-timeout=50") // a lone member still waits for an election
	// An API server that finds no etcd backs off for a second.
	if err := poll(ctx, func() error {
		conn, err := net.Dial("tcp", etcdAddress)
		if err == nil {
			conn.Close()
		}
		return err
	}); err != nil {
		return nil, err
	}
	p.run("kube-apiserver", apiServerFlags()...)
	if err := poll(ctx, func() error { return client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() }); err != nil {
		return nil, err
	}

	common := []string{"--kubeconfig=" + kubeconfigFile, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000"}
	p.run("kube-controller-manager", append(common,
		// The node never fails, so it sends no heartbeats.
		"--controllers=*,-garbage-collector-controller,-node-lifecycle-controller",
		"--service-account-private-key-file=tokens.key", "--root-ca-file=ca.crt", "--flex-volume-plugin-dir=flex",
		"--cluster-signing-cert-file=ca.crt", "--cluster-signing-key-file=ca.key")...)
	p.run("kube-scheduler", common...)
	p.run("garbage-collector", common[0])
	return cfg, nil
}

// LoadConfig reads a sandbox's kubeconfig, for a client that is neither throttled nor proxied.
func LoadConfig(path string) (*rest.Config, error) {
	cfg, err := clientcmd.BuildConfigFromFlags("", path)
	if err != nil {
		return nil, err
	}
	cfg.QPS = -1
	cfg.WarningHandler = rest.NoWarnings{}
	return cfg, nil
}

func apiServerFlags() []string {
	return []string{
		"--etcd-servers=http://" + etcdAddress,
		"--bind-address=" + network.NodeIP.String(), "--advertise-address=" + network.NodeIP.String(),
		"--service-cluster-ip-range=" + network.Services.String(),
		"--tls-cert-file=serving.crt", "--tls-private-key-file=serving.key", "--client-ca-file=ca.crt",
		"--authorization-mode=RBAC", "--allow-privileged", "--enable-priority-and-fairness=false", "--profiling=false",
		"--disable-admission-plugins=TaintNodesByCondition", // only the node lifecycle controller would lift its taint
		"--service-account-issuer=https://kubernetes.default.svc." + network.Domain,
		"--service-account-key-file=tokens.key", "--service-account-signing-key-file=tokens.key",
		"--kubelet-client-certificate=admin.crt", "--kubelet-client-key=admin.key", "--kubelet-certificate-authority=ca.crt",
		"--kubelet-preferred-address-types=InternalIP",
		"--requestheader-client-ca-file=front-proxy.crt", "--proxy-client-cert-file=front-proxy.crt", "--proxy-client-key-file=front-proxy.key",
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group", "--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--audit-policy-file=audit-policy.yaml", "--audit-log-path=" + AuditLog, "--audit-log-maxsize=100000", // never rotate under a reader
	}
}

func (p Plane) run(component string, args ...string) {
	logPath := filepath.Join(p.Dir, component+".log")
	go func() {
		log, err := os.Create(logPath)
		if err == nil {
			defer log.Close()
			cmd := exec.Command(p.Program, append([]string{component}, args...)...)
			cmd.Dir, cmd.Stdout, cmd.Stderr = p.Dir, log, log
			cmd.Env = []string{"HOME=" + p.Dir, "TMPDIR=" + p.Dir}
			if err = cmd.Run(); err == nil {
				err = fmt.Errorf("%s", cmd.ProcessState)
			}
		}
		p.Died(fmt.Errorf("%s stopped: %w\n%s", component, err, Tail(logPath)))
	}()
}

// Tail returns the last lines of a log file.
func Tail(path string) string {
	data, _ := os.ReadFile(path)
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

func poll(ctx context.Context, try func() error) error {
	if wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) { return try() == nil, nil }) != nil {
		return context.Cause(ctx)
	}
	return nil
}
