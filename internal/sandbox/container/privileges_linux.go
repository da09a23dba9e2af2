package container

import (
	"errors"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// usualCapabilities are those that container runtimes leave to root.
var usualCapabilities = map[string]uintptr{
	"AUDIT_WRITE": unix.CAP_AUDIT_WRITE, "CHOWN": unix.CAP_CHOWN, "DAC_OVERRIDE": unix.CAP_DAC_OVERRIDE, "FOWNER": unix.CAP_FOWNER,
	"FSETID": unix.CAP_FSETID, "KILL": unix.CAP_KILL, "MKNOD": unix.CAP_MKNOD, "NET_BIND_SERVICE": unix.CAP_NET_BIND_SERVICE,
	"NET_RAW": unix.CAP_NET_RAW, "SETFCAP": unix.CAP_SETFCAP, "SETGID": unix.CAP_SETGID, "SETPCAP": unix.CAP_SETPCAP,
	"SETUID": unix.CAP_SETUID, "SYS_CHROOT": unix.CAP_SYS_CHROOT,
}

// furtherCapabilities are those that a container may ask for. With any other, such as SYS_ADMIN, it could undo its mounts.
var furtherCapabilities = map[string]uintptr{
	"IPC_LOCK": unix.CAP_IPC_LOCK, "NET_ADMIN": unix.CAP_NET_ADMIN, "SYS_NICE": unix.CAP_SYS_NICE,
	"SYS_PTRACE": unix.CAP_SYS_PTRACE, "SYS_RESOURCE": unix.CAP_SYS_RESOURCE,
}

func names(list []string, capability string) bool {
	return slices.ContainsFunc(list, func(name string) bool {
		name = strings.TrimPrefix(strings.ToUpper(name), "CAP_")
		return name == capability || name == "ALL"
	})
}

func capabilitiesOf(spec Spec) (kept []uintptr) {
	for name, c := range usualCapabilities {
		if !names(spec.DropCapabilities, name) || names(spec.AddCapabilities, name) {
			kept = append(kept, c)
		}
	}
	for name, c := range furtherCapabilities {
		if names(spec.AddCapabilities, name) {
			kept = append(kept, c)
		}
	}
	return kept
}

// restrict limits what a program can gain that this thread starts: as root the container's capabilities, and otherwise none.
// The thread itself keeps its own.
func restrict(spec Spec) error {
	kept := capabilitiesOf(spec)
	for c := uintptr(0); c < 64; c++ {
		if !slices.Contains(kept, c) {
			if err := unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) { // which is for one that the kernel lacks
				return err
			}
		}
	}
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0 // which clears the ambient ones too
	if err := unix.Capset(header, &sets[0]); err != nil || !spec.NoNewPrivileges {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

// become has this process be the container's user, and gives that its standard streams.
func become(spec Spec) error {
	for fd := range 3 {
		var stream unix.Stat_t
		if unix.Fstat(fd, &stream) == nil && stream.Mode&unix.S_IFMT == unix.S_IFIFO {
			_ = unix.Fchown(fd, spec.UID, spec.GID) // it matters only to a program that opens /dev/stdout
		}
	}
	if err := syscall.Setgroups(spec.Groups); err != nil {
		return err
	}
	if err := syscall.Setgid(spec.GID); err != nil {
		return err
	}
	return syscall.Setuid(spec.UID)
}
