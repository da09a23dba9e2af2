package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/sandbox/container"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
)

// KeptVolume names a volume that all pods share, and that outlives them as a directory of that name in Options.Dir.
const KeptVolume = "slipway-kept"

// volumes keeps the directories of one pod's volumes.
type volumes struct {
	*worker

	lock sync.Mutex // guards what follows
	// paths has each volume that is set up, and images those that are an image's files.
	paths   map[string]string
	images  map[string]*container.Image
	tokens  map[string]token
	written map[string]files
}

func newVolumes(w *worker) *volumes {
	return &volumes{worker: w, paths: map[string]string{}, images: map[string]*container.Image{}, tokens: map[string]token{}, written: map[string]files{}}
}

// project brings every volume that a container uses up to date. As on a kubelet, the others are ignored.
func (v *volumes) project(ctx context.Context) error {
	tasks := v.allTasks()
	v.lock.Lock()
	defer v.lock.Unlock()
	for _, volume := range v.pod.Spec.Volumes {
		if !slices.ContainsFunc(tasks, func(t *task) bool { return t.uses(volume.Name) }) {
			continue
		}
		var err error
		if _, isSetUp := v.paths[volume.Name]; !isSetUp {
			err = v.setUp(ctx, volume)
		}
		if projection := asProjection(volume); projection != nil && err == nil {
			err = v.refresh(ctx, volume.Name, projection)
		}
		if err != nil {
			return fmt.Errorf("MountVolume.SetUp failed for volume %q: %w", volume.Name, err)
		}
	}
	return nil
}

func (t *task) uses(volume string) bool {
	return slices.ContainsFunc(t.spec.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume }) ||
		slices.ContainsFunc(t.spec.Env, func(e corev1.EnvVar) bool {
			return e.ValueFrom != nil && e.ValueFrom.FileKeyRef != nil && e.ValueFrom.FileKeyRef.VolumeName == volume
		})
}

func (v *volumes) setUp(ctx context.Context, volume corev1.Volume) (err error) {
	path := filepath.Join(v.dir, "volumes", volume.Name)
	switch {
	case volume.HostPath != nil:
		path, err = v.node.hostPath(*volume.HostPath)
	case volume.Name == KeptVolume:
		path = filepath.Join(v.node.Dir, KeptVolume)
		err = makeDir(path, 0o777)
	case volume.PersistentVolumeClaim != nil:
		path, err = v.claim(volume.PersistentVolumeClaim.ClaimName)
	case volume.Ephemeral != nil:
		path, err = v.claim(v.pod.Name + "-" + volume.Name)
	case volume.Image != nil:
		err = v.openImage(ctx, volume)
	case volume.CSI != nil && !v.node.AnyStorage:
		err = fmt.Errorf("driver name %s not found in the list of registered CSI drivers", volume.CSI.Driver)
	default:
		if dir := volume.EmptyDir; dir != nil && dir.Medium == corev1.StorageMediumMemory && v.home != nil {
			size := ptr.Deref(dir.SizeLimit, resource.Quantity{})
			err = v.home.MountMemory(path, size.Value())
		}
		err = errors.Join(err, makeDir(path, 0o777), v.giveToGroup(path, 0o660))
	}
	if err == nil {
		v.paths[volume.Name] = path
	}
	return err
}

// makeDir gives a directory exactly a mode.
func makeDir(path string, mode fs.FileMode) error {
	return errors.Join(os.MkdirAll(path, 0o755), os.Chmod(path, mode))
}

// usualFiles are those that every node has, and that pods mount without saying that they are files.
var usualFiles = map[string]string{
	"/etc/hosts":       "127.0.0.1\tlocalhost\n",
	"/etc/localtime":   "",
	"/etc/timezone":    "Etc/UTC\n",
	"/etc/machine-id":  "00000000000000000000000000000001\n",
	"/etc/os-release":  "ID=slipway\n",
	"/etc/resolv.conf": "",
}

// hostPath returns a file or a directory that stands for one of the node's. It is the sandbox's, and never the host's.
func (n *Node) hostPath(source corev1.HostPathVolumeSource) (string, error) {
	path, err := securejoin.SecureJoin(filepath.Join(n.Dir, "host"), source.Path)
	if _, missing := os.Stat(path); err != nil || missing == nil {
		return path, err
	}
	if text, isUsual := usualFiles[filepath.Clean(source.Path)]; isUsual {
		return path, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	switch ptr.Deref(source.Type, "") {
	case corev1.HostPathFile, corev1.HostPathFileOrCreate, corev1.HostPathSocket:
		return path, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644))
	default:
		return path, os.MkdirAll(path, 0o755)
	}
}

// claim returns the directory of the volume that a claim is bound to. As on a new disk, it is root's.
func (v *volumes) claim(name string) (string, error) {
	claim, err := v.node.claims.PersistentVolumeClaims(v.pod.Namespace).Get(name)
	if err != nil {
		return "", err
	}
	volume, err := v.node.persistentVolumes.Get(claim.Spec.VolumeName)
	if err != nil {
		return "", fmt.Errorf("claim %s is not bound", name)
	}
	place := placeOf(volume)
	path, err := v.node.hostPath(place)
	// A kubelet applies fsGroup to disks, and not to the node's own directories.
	if err != nil || volume.Spec.HostPath != nil && place.Path != simulatedDisks+volume.Name {
		return path, err
	}
	return path, v.giveToGroup(path, 0o660)
}

// giveToGroup hands a tree to the pod's fsGroup, if it has one, and adds some permissions to each file.
func (v *volumes) giveToGroup(dir string, added fs.FileMode) error {
	security, ids := v.security(), v.node.Runtime.IDs()
	if security.FSGroup == nil || !ids.IsWide() {
		return nil
	}
	// Another pod may be changing the files, and a root keeps its links from leading outside.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	gid := ids.Fit(int(*security.FSGroup))
	onlyOnce := ptr.Deref(security.FSGroupChangePolicy, "") == corev1.FSGroupChangeOnRootMismatch
	return fs.WalkDir(root.FS(), ".", func(path string, d fs.DirEntry, _ error) error {
		info, err := root.Lstat(path)
		if err != nil || info.Mode().Type() == fs.ModeSymlink {
			return nil //nolint:nilerr // it has been deleted meanwhile
		}
		mode := info.Mode() | added
		if info.IsDir() {
			mode |= fs.ModeSetgid | 0o110
		}
		if path == "." && onlyOnce && mode == info.Mode() && int(info.Sys().(*syscall.Stat_t).Gid) == gid {
			return fs.SkipAll
		}
		return errors.Join(root.Lchown(path, -1, gid), root.Chmod(path, mode))
	})
}

func (v *volumes) openImage(ctx context.Context, volume corev1.Volume) error {
	if v.home == nil {
		return nil // no process will look
	}
	img, err := v.pull(ctx, volume.Image.Reference)
	if errors.Is(err, registry.ErrNotFound) && v.node.MaySimulate(volume.Image.Reference) {
		v.node.events.Eventf(v.pod, corev1.EventTypeNormal, ReasonSkipped, "volume %s is empty, since its image is not in the sandbox", volume.Name)
		img, err = empty.Image, nil
	}
	if err != nil {
		return err
	}
	files, err := v.node.Runtime.Open(img)
	if err == nil {
		v.images[volume.Name] = files
	}
	return err
}

func (v *volumes) close() {
	for _, files := range v.images {
		files.Close()
	}
}

// source returns what to mount in a container for a volume, or for a path in it.
func (v *volumes) source(name, subPath string, user container.Spec) (path string, readOnly bool, err error) {
	v.lock.Lock()
	defer v.lock.Unlock()
	volume := v.pod.Spec.Volumes[slices.IndexFunc(v.pod.Spec.Volumes, func(vol corev1.Volume) bool { return vol.Name == name })]
	path = v.paths[name]
	readOnly = asProjection(volume) != nil || volume.Image != nil || volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ReadOnly
	if files := v.images[name]; files != nil {
		if path, err = files.Files(user.UID, user.GID); err != nil {
			return "", false, err
		}
	}
	if subPath != "" {
		if err := prepareSubPath(path, subPath, volume.Image == nil); err != nil {
			return "", false, fmt.Errorf("preparing subPath of volume %q: %w", name, err)
		}
	}
	return filepath.Join(path, subPath), readOnly, nil
}

// prepareSubPath makes a path that a volume lacks, with the mode of the volume itself.
func prepareSubPath(volume, subPath string, mayCreate bool) error {
	// Going through a root refuses a path or link that leaves the volume.
	root, err := os.OpenRoot(volume)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Stat(subPath); err == nil || !mayCreate {
		return err
	}
	top, err := root.Stat(".")
	if err != nil {
		return err
	}
	return errors.Join(root.MkdirAll(subPath, 0o755), root.Chmod(subPath, top.Mode()))
}

// read returns a file that a container has written into a volume.
func (v *volumes) read(name, path string) ([]byte, error) {
	v.lock.Lock()
	defer v.lock.Unlock()
	root, err := os.OpenRoot(v.paths[name])
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(path); err == nil && !info.Mode().IsRegular() { // a pipe would never end
		return nil, fmt.Errorf("%s is not a file", path)
	}
	return root.ReadFile(path)
}
