package node

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/sandbox/container"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

func (t *task) dir() string            { return filepath.Join(t.worker.dir, "containers", t.spec.Name) }
func (t *task) terminationLog() string { return filepath.Join(t.dir(), "termination-log") }

// processSpec combines the image's configuration with the container's, as a kubelet does.
func (t *task) processSpec(env *environment) (container.Spec, error) {
	file, err := t.image.ConfigFile()
	if err != nil {
		return container.Spec{}, err
	}
	config := file.Config
	security := ptr.Deref(t.spec.SecurityContext, corev1.SecurityContext{})
	spec := container.Spec{
		Root: filepath.Join(t.dir(), "root"), ReadOnlyRoot: ptr.Deref(security.ReadOnlyRootFilesystem, false),
		Hostname: hostname(t.worker.pod), Dir: cmp.Or(t.spec.WorkingDir, config.WorkingDir, "/"),
	}
	if spec.UID, spec.GID, err = identity(config.User, security, ptr.Deref(t.worker.pod.Spec.SecurityContext, corev1.PodSecurityContext{})); err != nil {
		return spec, err
	}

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
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/", "HOSTNAME=" + spec.Hostname,
	}, config.Env))

	spec.Ports, spec.Peers = t.ports(), path.Join(t.worker.pod.Namespace, t.worker.pod.Spec.ServiceAccountName, t.spec.Name)
	spec.Mounts = []container.Mount{
		{Source: filepath.Join(t.dir(), "hosts"), Target: "/etc/hosts"},
		{Source: filepath.Join(t.dir(), "hostname"), Target: "/etc/hostname"},
		{Source: filepath.Join(t.dir(), "resolv.conf"), Target: "/etc/resolv.conf"},
		{Source: t.terminationLog(), Target: cmp.Or(t.spec.TerminationMessagePath, corev1.TerminationMessagePathDefault)},
	}
	for _, m := range t.spec.VolumeMounts {
		source, readOnly, err := t.worker.volumes.source(m.Name, cmp.Or(m.SubPath, env.expand(m.SubPathExpr)))
		if err != nil {
			return spec, err
		}
		spec.Mounts = append(spec.Mounts, container.Mount{Source: source, Target: filepath.Join("/", m.MountPath), ReadOnly: readOnly || m.ReadOnly})
	}
	return spec, nil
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

func identity(imageUser string, c corev1.SecurityContext, pod corev1.PodSecurityContext) (uid, gid int, err error) {
	user, group, _ := strings.Cut(imageUser, ":")
	uid, notNumeric := strconv.Atoi(cmp.Or(user, "0"))
	gid, _ = strconv.Atoi(group)
	if id := cmp.Or(c.RunAsUser, pod.RunAsUser); id != nil {
		uid, gid, notNumeric = int(*id), 0, nil
	}
	if id := cmp.Or(c.RunAsGroup, pod.RunAsGroup); id != nil {
		gid = int(*id)
	}
	switch {
	case notNumeric != nil:
		return 0, 0, fmt.Errorf("image has non-numeric user (%s)", user)
	case uid == 0 && ptr.Deref(cmp.Or(c.RunAsNonRoot, pod.RunAsNonRoot), false):
		return 0, 0, errors.New("container has runAsNonRoot and image will run as root")
	}
	return uid, gid, nil
}

// unpack writes the container's root directory and the files that a runtime mounts over it.
func (t *task) unpack(spec container.Spec) error {
	var err error
	if cache := t.worker.node.Unpacked; cache != nil {
		err = cache.Unpack(t.image, spec)
	} else {
		err = container.Unpack(t.image, spec.Root, spec.UID, spec.GID)
	}
	if err != nil {
		return err
	}
	pod := t.worker.pod
	hosts := fmt.Sprintf("127.0.0.1 localhost\n::1 localhost\n%s %s\n", t.worker.ip, spec.Hostname)
	for _, alias := range pod.Spec.HostAliases {
		hosts += alias.IP + " " + strings.Join(alias.Hostnames, " ") + "\n"
	}
	for name, content := range map[string]string{
		"hosts": hosts, "hostname": spec.Hostname + "\n", "termination-log": "",
		"resolv.conf": fmt.Sprintf("search %s.svc.%[2]s svc.%[2]s %[2]s\nnameserver %s\noptions ndots:5\n", pod.Namespace, network.Domain, t.worker.node.Addresses.Node),
	} {
		if err := os.WriteFile(filepath.Join(t.dir(), name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}
