package container

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	reportFD = 3
	specFD   = 4
	// exitUnavailable is for systems that allow namespaces, and then nothing in them.
	exitUnavailable = 2
)

// Init sets up the container that start describes to it, and becomes its program.
// It returns only on failure.
func Init() int {
	runtime.LockOSThread() // capabilities belong to a thread
	unix.CloseOnExec(reportFD)
	unix.CloseOnExec(specFD)
	var spec Spec
	err := json.NewDecoder(os.NewFile(specFD, "spec")).Decode(&spec)
	if err == nil {
		err = enter(spec)
	}
	if err == nil {
		err = execute(spec)
	}
	fmt.Fprint(os.NewFile(reportFD, "report"), err)
	if IsUnavailable(err) {
		return exitUnavailable
	}
	return 1
}

func enter(spec Spec) error {
	if err := unix.Sethostname([]byte(spec.Hostname)); err != nil {
		return unavailable{fmt.Errorf("setting the host name: %w", err)}
	}
	// The node's files are here while the container is set up. Mounting after the change of root keeps an image's
	// symbolic links from pointing a mount outside it, as long as they cannot guess this name.
	oldRoot := "/.node-" + rand.Text()
	if err := changeRoot(spec.Root, oldRoot); err != nil {
		return fmt.Errorf("changing the root directory: %w", err)
	}
	if err := mountSystem(); err != nil {
		return unavailable{err}
	}
	for name, value := range spec.Sysctls {
		_ = os.WriteFile("/proc/sys/"+strings.ReplaceAll(name, ".", "/"), []byte(value), 0) // an older kernel keeps some to the machine's root
	}
	readOnly, err := shieldMachine(oldRoot)
	if err != nil {
		return unavailable{err}
	}
	for _, dir := range spec.Writable {
		// As a mount of its own, it is not made read-only with the root.
		if err := errors.Join(os.MkdirAll(dir, 0o755), bind(dir, dir)); err != nil {
			return err
		}
	}
	mounts := slices.Clone(spec.Mounts)
	slices.SortStableFunc(mounts, func(a, b Mount) int { return len(a.Target) - len(b.Target) }) // parents first
	for _, m := range mounts {
		if err := bind(oldRoot+m.Source, m.Target); err != nil {
			return err
		}
		if m.ReadOnly {
			readOnly = append(readOnly, m.Target)
		}
	}
	if err := unix.Unmount(oldRoot, unix.MNT_DETACH); err != nil {
		return fmt.Errorf("hiding the node's files: %w", err)
	}
	if err := os.Remove(oldRoot); err != nil {
		return err
	}
	if err := os.MkdirAll(spec.Dir, 0o755); err != nil {
		return err
	}
	if spec.ReadOnlyRoot {
		readOnly = append(readOnly, "/")
	}
	for _, path := range readOnly {
		if err := makeReadOnly(path); err != nil {
			return fmt.Errorf("making %s read-only: %w", path, err)
		}
	}
	return os.Chdir(spec.Dir)
}

func changeRoot(root, oldRoot string) error {
	if err := unix.Mount(root, root, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return err
	}
	if err := os.Mkdir(root+oldRoot, 0o700); err != nil {
		return err
	}
	if err := unix.PivotRoot(root, root+oldRoot); err != nil {
		return err
	}
	return os.Chdir("/")
}

func mountSystem() error {
	const plain = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	for _, m := range []struct {
		kind, target, options string
		flags                 uintptr
	}{
		{"proc", "/proc", "", plain},
		{"tmpfs", "/dev", "mode=755", plain},
		{"tmpfs", "/dev/shm", "mode=1777,size=64m", plain},
		{"devpts", "/dev/pts", "newinstance,ptmxmode=0666,mode=0620", plain &^ unix.MS_NODEV},
	} {
		if err := os.MkdirAll(m.target, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(m.kind, m.target, m.kind, m.flags, m.options); err != nil {
			return fmt.Errorf("mounting %s: %w", m.target, err)
		}
	}
	for link, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2", "ptmx": "pts/ptmx",
	} {
		if err := os.Symlink(target, "/dev/"+link); err != nil {
			return err
		}
	}
	return nil
}

// shieldMachine mounts the machine's devices and settings each on its own, and returns them to be made read-only. A device can still be written to then.
func shieldMachine(oldRoot string) (mounted []string, err error) {
	for source, names := range map[string][]string{
		oldRoot: {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"},
		"":      {"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs", "/proc/acpi", "/proc/scsi", "/proc/asound"},
	} {
		for _, name := range names {
			if err := bind(source+name, name); err == nil {
				mounted = append(mounted, name)
			} else if !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	return mounted, nil
}

func bind(source, target string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if _, missing := os.Stat(target); missing != nil {
		if info.IsDir() {
			err = os.MkdirAll(target, 0o755)
		} else if err = os.MkdirAll(filepath.Dir(target), 0o755); err == nil {
			err = os.WriteFile(target, nil, 0o644)
		}
	}
	if err == nil {
		err = unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	return nil
}

// makeReadOnly repeats the mount's other flags, which a user namespace may not clear.
func makeReadOnly(path string) error {
	var mount unix.Statfs_t
	if err := unix.Statfs(path, &mount); err != nil {
		return err
	}
	kept := uintptr(mount.Flags) & (unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	return unix.Mount("", path, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|kept, "")
}

func execute(spec Spec) error {
	program, err := findProgram("/", spec, spec.Args[0])
	if err != nil {
		return err
	}
	if err := restrict(spec); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if spec.SharesIDs {
		if err := become(spec); err != nil {
			return fmt.Errorf("becoming user %d: %w", spec.UID, err)
		}
	}
	return fmt.Errorf("exec: %q: %w", program, unix.Exec(program, spec.Args, spec.Env))
}
