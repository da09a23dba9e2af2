// Package sandbox runs a one-node Kubernetes cluster without root, sealed in its own user,
// network, mount and PID namespaces. Only the API server and the registry are reachable from
// the host, on loopback.
//
// The program that calls Start is started again as the sandbox's supervisor and as the first
// process of each container, so it must call Main before anything else.
package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
	"github.com/slipway-dev/slipway/internal/workdir"
)

// AddOn starts something that lives as long as the sandbox, inside its supervisor. It returns
// once it is ready, and reports a later failure through died.
type AddOn func(ctx context.Context, cfg *rest.Config, images registry.Client, died func(error)) error

const (
	supervisorName = "slipway-sandbox"
	kubeconfigFile = "kubeconfig"
	supervisorLog  = "supervisor.log"
)

// The files that the supervisor inherits, after the standard three.
const (
	apiListenerFD = 3 + iota
	registryListenerFD
	lockFD
)

// settings is the first message on the supervisor's standard input. When that input ends, so
// does the sandbox, unless a second message has set Keep.
type settings struct {
	Dir, Kube, RegistryPassword string
	Keep                        bool
}

// status is a message on the supervisor's standard output: first that it is ready, then why it ended.
type status struct {
	Error string
}

// Sandbox is a running cluster. The embedded client pushes images to it.
type Sandbox struct {
	registry.Client

	dir        *workdir.Dir
	config     *rest.Config
	supervisor *exec.Cmd
	orders     *json.Encoder
	done       chan struct{}
	err        error
}

// Start brings up a sandbox with the given slipway-kube. It ends with Stop or with this process.
func Start(ctx context.Context, kube string) (*Sandbox, error) {
	dir, err := workdir.New(ctx, "sandbox")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{dir: dir, Client: registry.Client{Password: rand.Text()}, done: make(chan struct{})}
	ready, err := s.startSupervisor(kube)
	if err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	select {
	case <-ready:
		s.config, err = controlplane.LoadConfig(s.Kubeconfig())
	case <-s.done:
		err = fmt.Errorf("starting the sandbox: %w", s.err)
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Sandbox) startSupervisor(kube string) (ready chan struct{}, err error) {
	// A socket stays in the network namespace that made it, so these two are the only way in.
	api, _, err := listenOnLoopback()
	if err != nil {
		return nil, err
	}
	defer api.Close()
	images, address, err := listenOnLoopback()
	if err != nil {
		return nil, err
	}
	defer images.Close()
	s.Address = address
	logPath := filepath.Join(s.dir.Path, supervisorLog)
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{supervisorName, s.dir.Path}, Dir: "/", Env: []string{"TMPDIR=" + s.dir.Path},
		Stderr: log, ExtraFiles: []*os.File{api, images, s.dir.Lock},
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := startIsolated(cmd); err != nil {
		return nil, err
	}
	s.supervisor, s.orders = cmd, json.NewEncoder(stdin)
	_ = s.orders.Encode(settings{Dir: s.dir.Path, Kube: kube, RegistryPassword: s.Password}) // an early death is reported below

	ready = make(chan struct{})
	go func() {
		defer close(s.done)
		var last status
		messages := json.NewDecoder(stdout)
		if messages.Decode(&last) == nil && last.Error == "" {
			close(ready)
			_ = messages.Decode(&last)
		}
		exit := cmd.Wait()
		if last.Error == "" {
			last.Error = fmt.Sprintf("its supervisor ended (%v)\n%s", exit, controlplane.Tail(logPath))
		}
		s.err = errors.New(last.Error)
	}()
	return ready, nil
}

func listenOnLoopback() (*os.File, string, error) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, "", err
	}
	defer l.Close()
	file, err := l.File()
	return file, l.Addr().String(), err
}

// Config returns an administrator's client configuration.
func (s *Sandbox) Config() *rest.Config { return rest.CopyConfig(s.config) }

// Kubeconfig is the path of an administrator's kubeconfig.
func (s *Sandbox) Kubeconfig() string { return filepath.Join(s.dir.Path, kubeconfigFile) }

// PID is the supervisor's process ID. Every process of the sandbox descends from it.
func (s *Sandbox) PID() int { return s.supervisor.Process.Pid }

// Wait blocks until the sandbox has ended, and returns why.
func (s *Sandbox) Wait() error {
	<-s.done
	return s.err
}

// Stop ends every process of the sandbox and deletes its files.
func (s *Sandbox) Stop() error {
	_ = s.supervisor.Process.Kill() // the kernel ends a PID namespace with its first process
	<-s.done
	return s.dir.Remove()
}

// Keep lets the sandbox outlive this process. SIGTERM to its PID then ends it and deletes its files.
func (s *Sandbox) Keep() error {
	if err := s.orders.Encode(settings{Keep: true}); err != nil {
		return errors.Join(fmt.Errorf("keeping the sandbox: %w", err), s.Stop())
	}
	return s.dir.Lock.Close()
}
