package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// mounts are those that the sandbox has made for a pod or a container, to be undone when that ends.
type mounts []string

func (m *mounts) add(kind, target string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(kind, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting a %s: %w", kind, err)
	}
	*m = append(*m, target)
	return nil
}

func (m *mounts) undo() {
	for _, target := range slices.Backward(*m) {
		_ = unix.Unmount(target, unix.MNT_DETACH) // one that stays goes with the sandbox
	}
	*m = nil
}

// addRoot gives a container a writable layer over its image's files, which takes no longer for a large image.
func (m *mounts) addRoot(spec Spec) error {
	lower, err := spec.Image.Files(spec.UID, spec.GID)
	if err != nil {
		return err
	}
	layer := filepath.Join(filepath.Dir(spec.Root), "layer")
	if m.addOverlay(lower, layer, spec.Root) == nil {
		return nil
	}
	// The disk may itself be an overlay, as in a container, and cannot hold another's layer.
	if m.add("tmpfs", layer, 0, "") == nil && m.addOverlay(lower, layer, spec.Root) == nil {
		return nil
	}
	// Before Linux 5.11, only the machine's root can mount an overlay.
	t, err := applyLayers(spec.Image.content, spec.Root)
	if err != nil {
		return err
	}
	if ids := spec.Image.from.ids; ids.IsWide() {
		return t.own(ids)
	}
	return t.openTo(spec.UID, spec.GID)
}

var inMountOption = strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`)

func (m *mounts) addOverlay(lower, layer, root string) error {
	top, err := os.Stat(lower)
	if err != nil {
		return err
	}
	upper, work := filepath.Join(layer, "upper"), filepath.Join(layer, "work")
	if err := errors.Join(os.MkdirAll(work, 0o700), os.Mkdir(upper, top.Mode().Perm())); err != nil {
		return err
	}
	// Without volatile, each container's end would wait for the whole disk to be synced.
	return m.add("overlay", root, 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,userxattr,volatile",
		inMountOption.Replace(lower), inMountOption.Replace(upper), inMountOption.Replace(work)))
}
