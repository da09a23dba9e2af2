package container

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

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
	if err := mountSystem(oldRoot); err != nil {
		return unavailable{err}
	}
	mounts := slices.Clone(spec.Mounts)
	slices.SortStableFunc(mounts, func(a, b Mount) int { return len(a.Target) - len(b.Target) }) // parents first
	readOnly := []string{"/proc/sys"}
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

func mountSystem(oldRoot string) error {
	for _, m := range []struct{ kind, target, options string }{
		{"proc", "/proc", ""}, {"tmpfs", "/dev", "mode=755"}, {"tmpfs", "/dev/shm", "mode=1777,size=64m"},
	} {
		if err := os.MkdirAll(m.target, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(m.kind, m.target, m.kind, unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, m.options); err != nil {
			return fmt.Errorf("mounting %s: %w", m.target, err)
		}
	}
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"} {
		if err := bind(oldRoot+device, device); err != nil {
			return err
		}
	}
	for link, target := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		if err := os.Symlink("/proc/self/fd"+target, "/dev/"+link); err != nil {
			return err
		}
	}
	return bind("/proc/sys", "/proc/sys")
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
	var fs unix.Statfs_t
	if err := unix.Statfs(path, &fs); err != nil {
		return err
	}
	kept := uintptr(fs.Flags) & (unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	return unix.Mount("", path, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|kept, "")
}

func execute(spec Spec) error {
	program, err := findProgram("/", spec, spec.Args[0])
	if err != nil {
		return err
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	return fmt.Errorf("exec: %q: %w", program, unix.Exec(program, spec.Args, spec.Env))
}

// dropCapabilities leaves a root user the power over files that a container runtime does, and others none.
func dropCapabilities() error {
	kept := []uintptr{unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_KILL, unix.CAP_SETGID, unix.CAP_SETUID}
	for c := uintptr(0); c <= unix.CAP_LAST_CAP; c++ {
		if !slices.Contains(kept, c) {
			_ = unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0) // an older kernel lacks the last ones
		}
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}
