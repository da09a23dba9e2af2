package container

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/host/userns"
)

// handoverGrace is how long a process has to stop when a peer takes its place.
const handoverGrace = 5 * time.Second

// Host runs containers as processes of the host.
//
// Of peers that cannot run side by side, because a port is fixed or leader election is off,
// only the newest has a process. The others stand by, as they would for a lease.
type Host struct {
	// API is the API server's address, and Gateway that of the proxy which knows the Services.
	API, Gateway string

	mu    sync.Mutex // guards peers, and the state of each process
	peers map[string][]*hostProcess
}

func (h *Host) IDs() userns.Range                 { return userns.One() }
func (h *Host) Open(img v1.Image) (*Image, error) { return &Image{content: img}, nil }
func (h *Host) NewPod(netip.Addr) (Pod, error)    { return &hostPod{host: h}, nil }

type hostPod struct {
	host      *Host
	processes []*hostProcess
}

func (pod *hostPod) MountMemory(dir string, _ int64) error { return os.MkdirAll(dir, 0o755) }

func (pod *hostPod) Start(spec Spec, _ *os.File, output io.Writer) (Process, error) {
	if err := Unpack(spec.Image.content, spec.Root, spec.UID, spec.GID); err != nil {
		return nil, err
	}
	h := pod.host
	p := &hostProcess{host: h, spec: spec, output: output, exit: make(chan int, 1)}
	if err := p.prepare(); err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if p.Unelected || len(p.fixed) > 0 {
		if h.peers == nil {
			h.peers = map[string][]*hostProcess{}
		}
		for _, peer := range h.peers[spec.Peers] {
			peer.suspend()
		}
		h.peers[spec.Peers] = append(h.peers[spec.Peers], p)
	}
	if err := p.launch(); err != nil {
		p.finish(0)
		return nil, err
	}
	pod.processes = append(slices.DeleteFunc(pod.processes, func(old *hostProcess) bool { return old.finished }), p)
	return p, nil
}

// Dial reaches only ports that are known to be the pod's: any other may be a stranger's.
func (pod *hostPod) Dial(ctx context.Context, port int, _ bool) (net.Conn, error) {
	pod.host.mu.Lock()
	target := 0
	for _, p := range pod.processes {
		if p.cmd != nil && p.Ports[port] != 0 {
			target = p.Ports[port]
		}
	}
	pod.host.mu.Unlock()
	if target == 0 {
		return nil, fmt.Errorf("connection refused: no process of the pod has port %d", port)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", proc.Address(target))
}

func (pod *hostPod) Close() error { return nil }

type hostProcess struct {
	host   *Host
	spec   Spec
	output io.Writer
	exit   chan int

	proc.Adaptation
	args, env []string
	dir       string
	// fixed are the ports that no flag moves.
	fixed []int

	cmd      *exec.Cmd // nil while it stands by
	ended    chan struct{}
	finished bool
}

func (p *hostProcess) command(args []string) *exec.Cmd {
	return &exec.Cmd{Path: args[0], Args: args, Env: p.env, Dir: p.dir, SysProcAttr: proc.Attributes(), WaitDelay: time.Second}
}

func (p *hostProcess) launch() error {
	for _, port := range p.fixed {
		if free, err := proc.FreePort(port); err != nil || free != port {
			return fmt.Errorf("port %d of the host: address already in use, and no flag of the program moves it", port)
		}
	}
	cmd, ended := p.command(p.args), make(chan struct{})
	cmd.Stdout, cmd.Stderr = p.output, p.output
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.ended = cmd, ended
	go func() {
		_ = cmd.Wait()
		close(ended)
		p.host.mu.Lock()
		defer p.host.mu.Unlock()
		if p.cmd == cmd {
			p.finish(proc.ExitCode(cmd.ProcessState))
		}
	}()
	return nil
}

func (p *hostProcess) suspend() {
	if p.cmd == nil {
		return
	}
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.ended:
	case <-time.After(handoverGrace):
		_ = p.cmd.Process.Kill()
		<-p.ended
	}
	p.cmd = nil
	fmt.Fprintln(p.output, "slipway: stopped, and standing by while a newer pod has the host")
}

// finish ends the container, and hands the host to the newest of its peers.
func (p *hostProcess) finish(code int) {
	p.cmd, p.finished = nil, true
	p.exit <- code
	peers := p.host.peers[p.spec.Peers]
	i := slices.Index(peers, p)
	if i < 0 {
		return
	}
	peers = slices.Delete(peers, i, i+1)
	p.host.peers[p.spec.Peers] = peers
	if i == len(peers) && i > 0 {
		if err := peers[i-1].launch(); err != nil {
			fmt.Fprintln(peers[i-1].output, "slipway:", err)
			peers[i-1].finish(1)
		}
	}
}

func (p *hostProcess) Signal(signal syscall.Signal) {
	p.host.mu.Lock()
	defer p.host.mu.Unlock()
	if p.cmd != nil {
		_ = p.cmd.Process.Signal(signal)
	} else if !p.finished {
		p.finish(0)
	}
}

func (p *hostProcess) Wait() int { return <-p.exit }

func (p *hostProcess) StandsBy() bool {
	p.host.mu.Lock()
	defer p.host.mu.Unlock()
	return p.cmd == nil && !p.finished
}

func (p *hostProcess) Exec(args []string, setup func(*exec.Cmd)) (*exec.Cmd, error) {
	program, err := findProgram(p.spec.Root, p.spec, args[0])
	if err != nil {
		return nil, err
	}
	cmd := p.command(append([]string{program}, args[1:]...))
	setup(cmd)
	return cmd, cmd.Start()
}

func (p *hostProcess) Limits() (limits []string) {
	if p.Unelected {
		limits = append(limits, "ran with leader election off, so that and its permissions were not checked")
	}
	for _, port := range p.fixed {
		limits = append(limits, fmt.Sprintf("had port %d of the host to itself, because no flag moves it", port))
	}
	return limits
}
