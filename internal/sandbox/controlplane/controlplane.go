// Package controlplane runs upstream etcd, kube-apiserver, kube-controller-manager and
// kube-scheduler from slipway-kube.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

const (
	// AuditLog is the file, in the control plane's directory, that lists the requests of service accounts.
	AuditLog = "audit.log"

	// Kubeconfig is the administrator's, for use inside the sandbox.
	Kubeconfig = "internal.kubeconfig"
	// GatewaySocket is the API server's way to Services and the node, in a sandbox without a network.
	GatewaySocket = "gateway.sock"
	// ProxyCertificate is what the API server shows to an aggregated API. It is its own authority.
	ProxyCertificate = "front-proxy.crt"
	ProxyKey         = "front-proxy.key"

	// etcd asks for no credentials, so it listens where only this user can reach it. It wants a port even so.
	etcdSocket   = "etcd.sock:0"
	tokenFile    = "tokens.csv"
	pollInterval = 20 * time.Millisecond
	logTailLines = 10
)

// BriefGCPercent is the GOGC of a brief control plane.
const BriefGCPercent = 200

// Bodies are never logged, so no Secret reaches the audit log.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
  userGroups: ["system:serviceaccounts"]
`

const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: ` + GatewaySocket + `}}}
`

// Plane is a control plane whose files are in the working directory, so that the paths of its
// sockets are short. Its processes end with this one.
type Plane struct {
	Program     string
	Addresses   network.Addresses
	API         netip.AddrPort
	Credentials *Credentials
	// Durable makes etcd survive a crash of the machine.
	Durable bool
	// Brief has the components collect their garbage less often, which suits a life of a minute.
	Brief bool
	// Died is told when a component exits, which none should.
	Died func(error)
}

// Start returns once the API server is ready. The other components are then still starting.
func (p Plane) Start(ctx context.Context) (*rest.Config, error) {
	// The API server verifies a client certificate anew for each request, and a token costs it next to nothing.
	token := rand.Text()
	if err := errors.Join(
		os.WriteFile(tokenFile, []byte(token+",slipway,,system:masters\n"), 0o600),
		os.WriteFile("audit-policy.yaml", []byte(auditPolicy), 0o600), os.WriteFile("egress.yaml", []byte(egressConfig), 0o600),
		os.WriteFile(AuditLog, nil, 0o600), os.RemoveAll(etcdSocket),
		p.Credentials.writeKubeconfig(Kubeconfig, "slipway", p.API.String(), &clientcmdapi.AuthInfo{Token: token}),
	); err != nil {
		return nil, err
	}
	cfg, err := LoadConfig(Kubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}

	p.run("etcd", "--data-dir=etcd", fmt.Sprint("--unsafe-no-fsync=", !p.Durable), "--log-level=warn",
		"--listen-client-urls=unix://"+etcdSocket, "--advertise-client-urls=unix://"+etcdSocket, "--listen-peer-urls=unix://peer.sock:0",
		"--snapshot-catchup-entries=100",                   // the log in memory is for other members, and there is none
		"--heartbeat-interval=10", "--election-timeout=50") // a lone member still waits for an election
	// An API server that finds no etcd backs off for a second.
	if err := poll(ctx, func() error {
		conn, err := net.Dial("unix", etcdSocket)
		if err == nil {
			conn.Close()
		}
		return err
	}); err != nil {
		return nil, err
	}
	p.run("kube-apiserver", p.apiServerFlags()...)
	if err := poll(ctx, func() error { return client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() }); err != nil {
		return nil, err
	}

	common := []string{"--kubeconfig=" + Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000"}
	// The node never fails, so it sends no heartbeats.
	controllers := "--controllers=*,-garbage-collector-controller,-node-lifecycle-controller"
	if p.Addresses == network.Loopback { // no endpoint may have such an address
		controllers += ",-endpoints-controller,-endpointslice-controller,-endpointslice-mirroring-controller"
	}
	p.run("kube-controller-manager", append(common, controllers,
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

func (p Plane) apiServerFlags() []string {
	flags := []string{
		"--etcd-servers=unix://" + etcdSocket,
		"--bind-address=" + p.API.Addr().String(), fmt.Sprint("--secure-port=", p.API.Port()), "--advertise-address=" + p.API.Addr().String(),
		"--service-cluster-ip-range=" + p.Addresses.Services.String(),
		"--tls-cert-file=serving.crt", "--tls-private-key-file=serving.key", "--client-ca-file=ca.crt", "--token-auth-file=" + tokenFile,
		"--authorization-mode=RBAC", "--allow-privileged", "--enable-priority-and-fairness=false", "--profiling=false",
		"--disable-admission-plugins=TaintNodesByCondition", // only the node lifecycle controller would lift its taint
		"--service-account-issuer=https://kubernetes.default.svc." + network.Domain,
		"--service-account-key-file=tokens.key", "--service-account-signing-key-file=tokens.key",
		"--kubelet-client-certificate=admin.crt", "--kubelet-client-key=admin.key", "--kubelet-certificate-authority=ca.crt",
		"--kubelet-preferred-address-types=InternalIP",
		"--requestheader-client-ca-file=" + ProxyCertificate, "--proxy-client-cert-file=" + ProxyCertificate, "--proxy-client-key-file=" + ProxyKey,
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group", "--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--audit-policy-file=audit-policy.yaml", "--audit-log-path=" + AuditLog, "--audit-log-maxsize=100", "--audit-log-maxbackup=1",
	}
	if p.Addresses == network.Loopback {
		flags = append(flags, "--endpoint-reconciler-type=none", "--egress-selector-config-file=egress.yaml")
	}
	return flags
}

func (p Plane) run(component string, args ...string) {
	logPath := component + ".log"
	go func() {
		log, err := os.Create(logPath)
		if err == nil {
			defer log.Close()
			cmd := exec.Command(p.Program, append([]string{component}, args...)...)
			cmd.Stdout, cmd.Stderr = log, log
			cmd.Env = []string{"HOME=" + os.TempDir(), "TMPDIR=" + os.TempDir()}
			if p.Brief {
				cmd.Env = append(cmd.Env, fmt.Sprint("GOGC=", BriefGCPercent))
			}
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
