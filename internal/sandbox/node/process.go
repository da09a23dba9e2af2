package node

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/sandbox/container"
)

func (t *task) dir() string            { return filepath.Join(t.worker.dir, "containers", t.spec.Name) }
func (t *task) terminationLog() string { return filepath.Join(t.dir(), "termination-log") }

// processSpec combines the image's configuration with the container's, as a kubelet does. It writes the files that a runtime mounts over the image's.
func (t *task) processSpec(env *environment, files *container.Image) (container.Spec, error) {
	w, config := t.worker, t.config()
	security := ptr.Deref(t.spec.SecurityContext, corev1.SecurityContext{})
	spec := container.Spec{
		Image: files, Root: filepath.Join(t.dir(), "root"), ReadOnlyRoot: ptr.Deref(security.ReadOnlyRootFilesystem, false),
		Hostname: w.kernelHostname(), Dir: cmp.Or(t.spec.WorkingDir, config.WorkingDir, "/"), Sysctls: w.sysctls(),
		NoNewPrivileges: !ptr.Deref(security.AllowPrivilegeEscalation, true),
		Ports:           t.ports(), Peers: path.Join(w.pod.Namespace, w.pod.Spec.ServiceAccountName, t.spec.Name),
	}
	spec.AddCapabilities, spec.DropCapabilities = capabilities(security)
	if spec.ReadOnlyRoot {
		spec.Writable = slices.Sorted(maps.Keys(config.Volumes))
	}
	passwd := files.Text("/etc/passwd")
	id, err := identify(config.User, passwd, files.Text("/etc/group"), security, w.security())
	if err != nil {
		return spec, err
	}
	spec.UID, spec.GID, spec.Groups = id.uid, id.gid, id.groups

	command, args := env.expandAll(t.spec.Command), env.expandAll(t.spec.Args)
	if len(command) == 0 {
		command = config.Entrypoint
		if len(args) == 0 {
			args = config.Cmd
		}
	}
	if spec.Args = slices.Concat(command, args); len(spec.Args) == 0 {
		return spec, errors.New("no command specified")
	}
	spec.Env = env.over(slices.Concat([]string{
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + id.home, "HOSTNAME=" + spec.Hostname,
	}, config.Env))

	managed := map[string]string{"/etc/hosts": w.hostsFile(), "/etc/hostname": spec.Hostname + "\n", "/etc/resolv.conf": w.resolverFile()}
	if w.node.AddsAccounts && id.name == "" && passwd != "" {
		uid := w.node.Runtime.IDs().As(id.uid)
		managed["/etc/passwd"] = fmt.Sprintf("%s\n%d:x:%[2]d:%d:%[2]d user:%[4]s:/sbin/nologin\n", strings.TrimRight(passwd, "\n"), uid, id.gid, id.home)
	}
	spec.Mounts, err = t.mounts(env, spec, managed)
	return spec, err
}

// config is that of the container's image, which has been read once already.
func (t *task) config() v1.Config {
	file, err := t.image.ConfigFile()
	if err != nil {
		return v1.Config{}
	}
	return file.Config
}

func capabilities(security corev1.SecurityContext) (add, drop []string) {
	if ptr.Deref(security.Privileged, false) {
		return []string{"ALL"}, nil
	}
	asked := ptr.Deref(security.Capabilities, corev1.Capabilities{})
	for _, name := range asked.Add {
		add = append(add, string(name))
	}
	for _, name := range asked.Drop {
		drop = append(drop, string(name))
	}
	return add, drop
}

// mounts returns the container's volumes, and those of some managed files that no volume takes the place of.
func (t *task) mounts(env *environment, spec container.Spec, managed map[string]string) (mounts []container.Mount, err error) {
	for _, m := range t.spec.VolumeMounts {
		source, readOnly, err := t.worker.volumes.source(m.Name, cmp.Or(m.SubPath, env.expand(m.SubPathExpr)), spec)
		if err != nil {
			return nil, err
		}
		target := filepath.Join("/", m.MountPath)
		mounts = append(mounts, container.Mount{Source: source, Target: target, ReadOnly: readOnly || m.ReadOnly})
		delete(managed, target)
	}
	if err := os.MkdirAll(t.dir(), 0o755); err != nil {
		return nil, err
	}
	for target, content := range managed {
		source := filepath.Join(t.dir(), path.Base(target))
		if err := os.WriteFile(source, []byte(content), 0o644); err != nil {
			return nil, err
		}
		mounts = append(mounts, container.Mount{Source: source, Target: target, ReadOnly: spec.ReadOnlyRoot})
	}
	mounts = append(mounts, container.Mount{Source: t.terminationLog(), Target: cmp.Or(t.spec.TerminationMessagePath, corev1.TerminationMessagePathDefault)})
	return mounts, errors.Join(os.WriteFile(t.terminationLog(), nil, 0o600), os.Chmod(t.terminationLog(), 0o666))
}

// lackingProgram returns the program that a container starts, if its image says by ProgramsLabel that it lacks that.
func lackingProgram(img v1.Image, c corev1.Container) string {
	if img == nil {
		return ""
	}
	file, err := img.ConfigFile()
	if err != nil || file.Config.Labels[ProgramsLabel] == "" {
		return ""
	}
	command := c.Command
	if len(command) == 0 {
		command = slices.Concat(file.Config.Entrypoint, c.Args, file.Config.Cmd)
	}
	if len(command) == 0 || slices.Contains(strings.Fields(file.Config.Labels[ProgramsLabel]), path.Base(command[0])) {
		return ""
	}
	return command[0]
}
