package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

// DefaultName is the named sandbox that commands use unless told otherwise.
const DefaultName = "default"

const stopTimeout = 30 * time.Second

// ErrNone means that no sandbox has the name.
var ErrNone = errors.New("there is no such cluster")

// Named is a sandbox that outlives commands, and keeps its objects and images across a stop.
type Named struct {
	*Handle
	Running bool
}

// CheckName says what is wrong with a name for a sandbox.
func CheckName(name string) error {
	if validation.IsDNS1123Label(name) != nil {
		return fmt.Errorf("%q cannot name a cluster: use lower-case letters, digits and dashes", name)
	}
	return nil
}

func namedDir(name string) (string, error) {
	all, err := workdir.Cache("clusters")
	return filepath.Join(all, name), errors.Join(CheckName(name), err)
}

// Open returns the sandbox with a name, or ErrNone.
func Open(name string) (Named, error) {
	dir, err := namedDir(name)
	if err != nil {
		return Named{}, err
	}
	h, err := load(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return Named{}, fmt.Errorf("cluster %s: %w", name, ErrNone)
	} else if err != nil {
		return Named{}, err
	}
	n := Named{h, h.PID != 0 && workdir.InUse(dir)}
	if n.Running {
		err = h.connect()
	}
	return n, err
}

// KubeconfigOf returns the kubeconfig's path if there is a sandbox with the name, even a stopped or damaged one, and otherwise "".
func KubeconfigOf(name string) string {
	dir, err := namedDir(name)
	if err != nil {
		return ""
	}
	if _, err := os.Stat(filepath.Join(dir, stateFile)); err != nil {
		return ""
	}
	return (&Handle{Dir: dir}).Kubeconfig()
}

// List returns the named sandboxes that can be read, and what is wrong with the others.
func List() (all []Named, err error) {
	dir, err := workdir.Cache("clusters")
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() || CheckName(entry.Name()) != nil {
			continue
		}
		if n, problem := Open(entry.Name()); problem == nil {
			all = append(all, n)
		} else if !errors.Is(problem, ErrNone) {
			err = errors.Join(err, problem)
		}
	}
	return all, err
}

// changing keeps other processes from starting or stopping named sandboxes.
func changing(ctx context.Context, name string) (dir string, lock *os.File, err error) {
	if dir, err = namedDir(name); err != nil {
		return "", nil, err
	}
	locks, err := workdir.Cache("locks", "cluster-"+name)
	if err != nil {
		return "", nil, err
	}
	lock, err = workdir.Lock(ctx, locks, nil)
	return dir, lock, err
}

// Up creates or starts the sandbox with a name, and reports whether it was running already.
// Options that are unset keep the values that it was created with. o.Kube is found or built.
func Up(ctx context.Context, name string, o Options, progress func(string)) (h *Handle, wasUp bool, err error) {
	dir, lock, err := changing(ctx, name)
	if err != nil {
		return nil, false, err
	}
	defer lock.Close()
	before, err := Open(name)
	isNew := errors.Is(err, ErrNone)
	switch {
	case isNew && holdsForeignFiles(dir):
		return nil, false, Conflict(fmt.Sprintf("cluster %s would replace %s, which slipway did not make: choose another --name, or set SLIPWAY_CACHE to another directory", name, dir))
	case isNew:
		before.Handle = &Handle{Dir: dir, State: State{Name: name}}
	case err != nil:
		return nil, false, err
	default:
		if err := before.allows(o); err != nil || before.Running {
			return before.Handle, before.Running, err
		}
		o.Kubernetes, o.Isolation, o.Profile, o.Nodes = before.Kubernetes, before.Isolation, before.Profile, cmp.Or(o.Nodes, before.Nodes)
	}
	if o.Kube, err = kubebin.Ensure(ctx, cmp.Or(o.Kubernetes, kubebin.Version), func(text string) { progress("building the control plane, once: " + text) }); err != nil {
		return nil, false, err
	}

	progress("")
	s := &Sandbox{Handle: before.Handle}
	if isNew {
		err = errors.Join(workdir.RemoveAll(dir), os.Mkdir(dir, 0o700)) // what a start that was killed has left
	} else {
		s.PID = 0 // so that no one takes it for running before it is ready
		err = s.save()
	}
	if err != nil {
		return nil, false, err
	}
	if s.lock, err = workdir.Lock(ctx, dir, nil); err != nil {
		return nil, false, err
	}
	if err := s.start(ctx, o); err != nil {
		s.lock.Close()
		if isNew {
			_ = removeBusy(dir)
		}
		return nil, false, err
	}
	return s.Handle, false, s.Keep()
}

// holdsForeignFiles reports whether the place of a new sandbox has anything but what a killed start has left.
// SLIPWAY_CACHE may name a directory in which the user has a clusters/ too.
func holdsForeignFiles(dir string) bool {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return false
	}
	// The log is the first file that a start writes.
	_, err = os.Stat(filepath.Join(dir, supervisorLog))
	return err != nil
}

// Conflict is the error for an option that an existing sandbox cannot take.
type Conflict string

func (c Conflict) Error() string { return string(c) }

func (n Named) allows(o Options) error {
	recreate := fmt.Sprintf("choose another --name, or delete it with `slipway cluster down --name %s --delete`", n.Name)
	switch {
	case o.Kubernetes != "" && o.Kubernetes != n.Kubernetes:
		return Conflict(fmt.Sprintf("cluster %s runs Kubernetes %s: %s", n.Name, n.Kubernetes, recreate))
	case o.Isolation != "" && o.Isolation != Auto && o.Isolation != n.Isolation:
		return Conflict(fmt.Sprintf("cluster %s has isolation %s: %s", n.Name, n.Isolation, recreate))
	case o.Profile != "" && o.Profile != n.Profile:
		return Conflict(fmt.Sprintf("cluster %s has profile %s: %s", n.Name, n.Profile, recreate))
	case n.Running && slices.ContainsFunc(o.With, func(name string) bool { return !slices.Contains(n.With, name) }):
		return Conflict(fmt.Sprintf("cluster %s is running without %s: stop it first, with `slipway cluster down --name %[1]s`", n.Name, strings.Join(o.With, " and ")))
	case n.Running && (o.Online != nil && !n.Online || o.SimulateNothing && !n.SimulatesNothing):
		return Conflict(fmt.Sprintf("cluster %s is running with other settings for images: stop it first, with `slipway cluster down --name %[1]s`", n.Name))
	case o.Nodes != 0 && o.Nodes != n.Nodes && n.Running:
		return Conflict(fmt.Sprintf("cluster %s is running with --nodes %d: stop it first, with `slipway cluster down --name %[1]s`", n.Name, n.Nodes))
	}
	return nil
}

// Down stops the sandbox with a name, and deletes its objects and images too if asked.
func Down(ctx context.Context, name string, deleteIt bool) error {
	dir, lock, err := changing(ctx, name)
	if err != nil {
		return err
	}
	defer lock.Close()
	n, err := Open(name)
	if err != nil && (!deleteIt || errors.Is(err, ErrNone) || workdir.InUse(dir)) { // a damaged one can still be deleted
		return err
	}
	if n.Running {
		if err := syscall.Kill(n.PID, syscall.SIGTERM); err != nil {
			return fmt.Errorf("stopping process %d: %w", n.PID, err)
		}
		ctx, cancel := context.WithTimeoutCause(ctx, stopTimeout, fmt.Errorf("process %d has not stopped after %s", n.PID, stopTimeout))
		defer cancel()
		free, err := workdir.Lock(ctx, dir, nil)
		if err != nil {
			return err
		}
		free.Close()
		endGroup(n.PID)
	}
	if !deleteIt {
		return nil
	}
	err = removeBusy(dir)
	if n.Handle != nil {
		err = errors.Join(err, n.unmerge())
	}
	return err
}
