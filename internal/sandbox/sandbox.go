// Package sandbox runs a Kubernetes cluster without root, sealed in its own user, network, mount
// and PID namespaces where the system has them. Only the API server and the registry are
// reachable from the host, on loopback.
//
// The program that calls Start is started again as the sandbox's supervisor and as the first
// process of each container, so it must call Main before anything else.
package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/host/userns"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/sandbox/apiproxy"
	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

const (
	supervisorName = "slipway-sandbox"
	supervisorLog  = "supervisor.log"
	nodeDir        = "node"
)

// Options say how to start a sandbox.
type Options struct {
	// Kube is the path of slipway-kube, and Kubernetes its version.
	Kube, Kubernetes string
	// Isolation is Auto if empty, unless SLIPWAY_ISOLATION says otherwise.
	Isolation Isolation
	Profile   Profile
	Nodes     int
	// With names further add-ons, which a named sandbox keeps from then on. Without names those to leave out.
	With, Without []string
	// Rehearsal is for a sandbox that lasts a minute and that no person looks into. It spends memory and
	// disk to save time, and its pods reach the API server through package apiproxy.
	Rehearsal bool
	// Trial is for a sandbox that is given an operator's own builds. Those come before the store's images of the same names.
	Trial bool
	// Exact has the node keep a cluster's waits, and lack the storage that a cluster would. A named sandbox always does.
	Exact bool
	// Store is the directory of an image store, in which the node looks too. It may be empty.
	Store string
	// Online, if set, has the host pull any other image that a pod asks for.
	Online *Online
	// SimulateNothing has a pod wait for an image that is not to be had, unless Simulate names that.
	SimulateNothing bool
	Simulate        []string
	// OneUser does without a range of user IDs, as on a machine that gives none.
	OneUser bool
	// RunsCommands lets Run be called.
	RunsCommands bool
}

// noNamespaces is why a sandbox cannot be isolated.
type noNamespaces struct{ error }

// Sandbox is a cluster that this process started.
type Sandbox struct {
	*Handle

	lock       *os.File
	supervisor *exec.Cmd
	orders     *json.Encoder
	answers    chan answer
	done       chan struct{}
	err        error
}

// Start brings up a throw-away sandbox. It ends with Stop or with this process.
func Start(ctx context.Context, o Options) (*Sandbox, error) {
	dir, err := workdir.New(ctx, "sandbox")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Handle: &Handle{Dir: dir.Path}, lock: dir.Lock}
	if err := s.start(ctx, o); err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	return s, nil
}

// KeptDir holds what pods have written to node.KeptVolume.
func (s *Sandbox) KeptDir() string { return filepath.Join(s.Dir, nodeDir, node.KeptVolume) }

// DefaultIsolation is Auto, or what SLIPWAY_ISOLATION says.
func DefaultIsolation() Isolation { return cmp.Or(Isolation(os.Getenv("SLIPWAY_ISOLATION")), Auto) }

func (s *Sandbox) start(ctx context.Context, o Options) error {
	s.Kubernetes, s.Profile, s.Nodes = cmp.Or(o.Kubernetes, kubebin.Version), cmp.Or(o.Profile, Plain), cmp.Or(o.Nodes, o.Profile.nodes())
	s.With = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.With, o.With))))
	s.RegistryPassword = cmp.Or(s.RegistryPassword, rand.Text())
	wanted := cmp.Or(o.Isolation, DefaultIsolation())
	switch wanted {
	case None:
		s.Isolation = None
	case Auto, Namespaces:
		s.Isolation = Namespaces
	default:
		return fmt.Errorf("SLIPWAY_ISOLATION is %q: choose auto, namespaces or none", wanted)
	}
	isNew := s.FormatVersion == 0
	if isNew {
		_, err := userns.Find()
		s.UserIDs = err == nil && !o.OneUser && s.Isolated()
	}
	s.Online, s.SimulatesNothing = o.Online != nil, o.SimulateNothing
	err := s.boot(ctx, o)
	if _, failed := errors.AsType[noNamespaces](err); failed && isNew && s.UserIDs {
		s.UserIDs = false
		err = s.boot(ctx, o)
	}
	if why, ok := errors.AsType[noNamespaces](err); ok && wanted == Auto {
		s.Isolation, s.Fallback = None, why.Error()
		return s.boot(ctx, o)
	} else if ok {
		return fmt.Errorf("this system does not allow the sandbox its namespaces (%w); docs/sandbox.md says how to allow them", why.error)
	}
	return err
}

func (s *Sandbox) boot(ctx context.Context, o Options) error {
	ready, err := s.startSupervisor(o)
	if err != nil {
		return err
	}
	select {
	case <-ready:
	case <-s.done:
	case <-ctx.Done():
		s.kill()
		return context.Cause(ctx)
	}
	select {
	case <-ready:
	default:
		return fmt.Errorf("starting the sandbox: %w", s.err)
	}
	if err := errors.Join(s.connect(), s.save()); err != nil {
		s.kill()
		return err
	}
	return nil
}

func (s *Sandbox) startSupervisor(o Options) (ready chan struct{}, err error) {
	// A socket stays in the network namespace that made it, so these two are the only way in.
	api, err := listenOnLoopback(&s.APIPort)
	if err != nil {
		return nil, err
	}
	defer api.Close()
	images, err := listenOnLoopback(&s.RegistryPort)
	if err != nil {
		return nil, err
	}
	defer images.Close()
	log, err := os.Create(filepath.Join(s.Dir, supervisorLog))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	first := settings{Options: o, State: s.State, Dir: s.Dir}
	cmd := &exec.Cmd{
		Args: []string{supervisorName, s.Dir}, Dir: s.Dir, Env: []string{"TMPDIR=" + s.Dir, "GORACE=" + os.Getenv("GORACE")},
		Stderr: log, ExtraFiles: []*os.File{api, images, s.lock, nil, nil, nil}, // as protocol.go lists them
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // Ctrl-C is for the command, which then stops the sandbox
	}
	if o.RunsCommands {
		copy(cmd.ExtraFiles[stdoutFD-apiListenerFD:], outputs)
	}
	if o.Online != nil {
		puller, err := startPuller(*o.Online)
		if err != nil {
			return nil, err
		}
		defer puller.Close()
		cmd.ExtraFiles[pullerFD-apiListenerFD] = puller
	}
	if cmd.Path, err = os.Executable(); err != nil {
		return nil, err
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.launch(cmd); err != nil {
		return nil, err
	}
	s.answers = make(chan answer, 1)
	s.supervisor, s.PID, s.orders, s.done = cmd, cmd.Process.Pid, json.NewEncoder(stdin), make(chan struct{})
	_ = s.orders.Encode(first) // an early death is reported by follow
	ready = make(chan struct{})
	go s.follow(json.NewDecoder(stdout), ready)
	return ready, nil
}

func (s *Sandbox) launch(supervisor *exec.Cmd) (err error) {
	if !s.Isolated() {
		return supervisor.Start()
	}
	ids := userns.One()
	if s.UserIDs {
		if ids, err = userns.Find(); err != nil {
			return fmt.Errorf("its files belong to a range of user IDs, and %w", err)
		}
	}
	if err := startIsolated(supervisor, ids); err != nil {
		return noNamespaces{err}
	}
	return nil
}

// follow reads the supervisor's messages until it has ended.
func (s *Sandbox) follow(messages *json.Decoder, ready chan struct{}) {
	defer close(s.done)
	var last status
	if messages.Decode(&last) == nil && last.Error == "" {
		close(ready)
		for messages.Decode(&last) == nil && last.Answer != nil {
			s.answers <- *last.Answer
			last = status{}
		}
	}
	ending := s.supervisor.Wait()
	if !s.Isolated() { // otherwise the kernel has ended the rest of its PID namespace
		endGroup(s.PID)
	}
	switch {
	case last.NoNamespaces:
		s.err = noNamespaces{errors.New(last.Error)}
	case last.Error != "":
		s.err = errors.New(last.Error)
	default:
		s.err = fmt.Errorf("its supervisor ended (%w)\n%s", ending, controlplane.Tail(filepath.Join(s.Dir, supervisorLog)))
	}
}

// listenOnLoopback listens on the port if it is free, and otherwise sets it to another.
func listenOnLoopback(port *int) (*os.File, error) {
	l, err := proc.Listen(*port)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	*port = l.Addr().(*net.TCPAddr).Port
	return l.File()
}

// ask gives the supervisor an order, and waits for its answer. Only one may be under way.
func (s *Sandbox) ask(ctx context.Context, o order) (answer, error) {
	if err := s.orders.Encode(o); err != nil {
		return answer{}, fmt.Errorf("the sandbox ended: %w", s.Wait())
	}
	select {
	case a := <-s.answers:
		if a.Error != "" {
			return a, errors.New(a.Error)
		}
		return a, nil
	case <-s.done:
		return answer{}, fmt.Errorf("the sandbox ended: %w", s.err)
	case <-ctx.Done():
		return answer{}, context.Cause(ctx)
	}
}

// Disturb sets the fault that a pod of an isolated rehearsal is to meet, or none. It reports whether the one before has struck.
func (s *Sandbox) Disturb(ctx context.Context, fault apiproxy.Fault) (hasStruck bool, err error) {
	a, err := s.ask(ctx, order{Fault: &fault})
	return a.HasStruck, err
}

// TrimHistory deletes all Events, and the cluster's revisions from before the last such call.
func (s *Sandbox) TrimHistory(ctx context.Context) error {
	_, err := s.ask(ctx, order{TrimHistory: true})
	return err
}

// Wait blocks until the sandbox has ended, and returns why.
func (s *Sandbox) Wait() error {
	<-s.done
	return s.err
}

// IsUp reports whether the sandbox has not ended.
func (s *Sandbox) IsUp() bool {
	select {
	case <-s.done:
		return false
	default:
		return true
	}
}

func (s *Sandbox) kill() {
	_ = s.supervisor.Process.Kill()
	<-s.done
}

// Stop ends every process of a throw-away sandbox and deletes its files.
func (s *Sandbox) Stop() error {
	s.kill()
	return errors.Join(removeBusy(s.Dir), s.lock.Close())
}

// Keep lets the sandbox outlive this process. SIGTERM to its PID then ends it.
func (s *Sandbox) Keep() error {
	if err := s.orders.Encode(order{Keep: true}); err != nil {
		s.kill()
		return errors.Join(fmt.Errorf("keeping the sandbox: %w", err), s.lock.Close())
	}
	return s.lock.Close()
}
