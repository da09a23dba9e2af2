package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"github.com/slipway-dev/slipway/internal/sandbox"
)

func checkNamespaces(ctx context.Context) Check {
	const name, loss = "namespaces", "the manager runs as a process of this machine, and less is checked"
	switch err := sandbox.CheckNamespaces(ctx); {
	case runtime.GOOS != "linux":
		return Check{name, Limited, "only Linux has them, so " + loss, "rehearse on Linux too, such as in CI"}
	case err != nil && sandbox.DefaultIsolation() == sandbox.Namespaces:
		return Check{name, Broken, "SLIPWAY_ISOLATION demands them, and they do not work: " + err.Error(), namespacesFix(os.DirFS("/"), err)}
	case err != nil:
		return Check{name, Limited, "they do not work (" + err.Error() + "), so " + loss, namespacesFix(os.DirFS("/"), err)}
	case sandbox.DefaultIsolation() == sandbox.None:
		return Check{name, Limited, "SLIPWAY_ISOLATION turns them off, so " + loss, "unset SLIPWAY_ISOLATION"}
	}
	return Check{Name: name, Status: OK, Message: "pods run sealed off from this machine and the network"}
}

// namespacesFix looks in a machine's files for the setting that is behind a failure.
func namespacesFix(root fs.FS, failure error) string {
	if _, lacksModule := errors.AsType[sandbox.NoBridgeError](failure); lacksModule {
		return "load the kernel's modules: sudo modprobe -a bridge veth"
	}
	for _, setting := range []struct{ name, closed, open string }{
		{"user.max_user_namespaces", "0", "15000"},
		{"kernel.unprivileged_userns_clone", "0", "1"},
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"},
	} {
		if value, _ := fs.ReadFile(root, "proc/sys/"+strings.ReplaceAll(setting.name, ".", "/")); strings.TrimSpace(string(value)) == setting.closed {
			return "sudo sysctl " + setting.name + "=" + setting.open
		}
	}
	for _, mark := range []string{".dockerenv", "run/.containerenv"} {
		if _, err := fs.Stat(root, mark); err == nil {
			return "start this container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
		}
	}
	return "allow unprivileged user namespaces; docs/sandbox.md lists the usual restrictions"
}
