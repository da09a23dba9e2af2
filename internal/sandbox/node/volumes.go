package node

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// volumes keeps the directories of one pod's volumes.
type volumes struct {
	*worker
	tokens  map[string]token
	written map[string]files
}

type token struct {
	value   string
	renewAt time.Time
}

type file struct {
	content string
	mode    int32
}

// files is a volume's content by path.
type files map[string]file

// project brings every volume that a container mounts up to date. As on a kubelet, the others are ignored.
func (v *volumes) project(ctx context.Context) error {
	for _, volume := range v.pod.Spec.Volumes {
		if !slices.ContainsFunc(v.tasks, func(t *task) bool {
			return slices.ContainsFunc(t.spec.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name })
		}) {
			continue
		}
		if err := v.projectOne(ctx, volume); err != nil {
			return fmt.Errorf("MountVolume.SetUp failed for volume %q: %w", volume.Name, err)
		}
	}
	return nil
}

func (v *volumes) projectOne(ctx context.Context, volume corev1.Volume) error {
	dir := v.path(volume)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	projection := asProjection(volume)
	if projection == nil {
		return nil
	}
	content := files{}
	for _, source := range projection.Sources {
		if err := v.add(ctx, content, volume.Name, source, ptr.Deref(projection.DefaultMode, 0o644)); err != nil {
			return err
		}
	}
	if before, ok := v.written[volume.Name]; ok && maps.Equal(before, content) {
		return nil
	}
	if err := writeAtomically(dir, content); err != nil {
		return err
	}
	v.written[volume.Name] = content
	return nil
}

// KeptVolume names a volume that all pods share, and that outlives them as a directory of that name in Options.Dir.
const KeptVolume = "slipway-kept"

// path is a volume's directory. A hostPath is a directory of the sandbox, never of the host.
func (v *volumes) path(volume corev1.Volume) string {
	switch {
	case volume.HostPath != nil:
		return filepath.Join(v.node.Dir, "host", filepath.Clean("/"+volume.HostPath.Path))
	case volume.Name == KeptVolume:
		return filepath.Join(v.node.Dir, KeptVolume)
	case volume.PersistentVolumeClaim != nil:
		return filepath.Join(v.node.Dir, "claims", v.pod.Namespace, filepath.Base(volume.PersistentVolumeClaim.ClaimName))
	}
	return filepath.Join(v.dir, "volumes", volume.Name)
}

// source returns what to mount for a volume, or for a path in it.
func (v *volumes) source(name, subPath string) (path string, readOnly bool, err error) {
	volume := v.pod.Spec.Volumes[slices.IndexFunc(v.pod.Spec.Volumes, func(vol corev1.Volume) bool { return vol.Name == name })]
	path = v.path(volume)
	if subPath != "" {
		// Going through a root refuses a path or link that leaves the volume.
		root, err := os.OpenRoot(path)
		if err != nil {
			return "", false, err
		}
		defer root.Close()
		if _, missing := root.Stat(subPath); missing != nil {
			if err := root.MkdirAll(subPath, 0o777); err != nil {
				return "", false, fmt.Errorf("preparing subPath of volume %q: %w", name, err)
			}
		}
	}
	return filepath.Join(path, subPath), asProjection(volume) != nil, nil
}

// asProjection expresses a volume whose content comes from the API in the most general form, or returns nil.
func asProjection(volume corev1.Volume) *corev1.ProjectedVolumeSource {
	one := func(mode *int32, source corev1.VolumeProjection) *corev1.ProjectedVolumeSource {
		return &corev1.ProjectedVolumeSource{DefaultMode: mode, Sources: []corev1.VolumeProjection{source}}
	}
	switch {
	case volume.Secret != nil:
		s := volume.Secret
		return one(s.DefaultMode, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: s.SecretName}, Items: s.Items, Optional: s.Optional,
		}})
	case volume.ConfigMap != nil:
		c := volume.ConfigMap
		return one(c.DefaultMode, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: c.LocalObjectReference, Items: c.Items, Optional: c.Optional,
		}})
	case volume.DownwardAPI != nil:
		return one(volume.DownwardAPI.DefaultMode, corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: volume.DownwardAPI.Items}})
	}
	return volume.Projected
}

func (v *volumes) add(ctx context.Context, content files, volume string, source corev1.VolumeProjection, mode int32) error {
	switch {
	case source.Secret != nil:
		data, err := v.secret(source.Secret.Name, source.Secret.Optional)
		if err != nil {
			return err
		}
		return content.addKeys(data, source.Secret.Items, source.Secret.Optional, mode)
	case source.ConfigMap != nil:
		data, err := v.configMap(source.ConfigMap.Name, source.ConfigMap.Optional)
		if err != nil {
			return err
		}
		return content.addKeys(data, source.ConfigMap.Items, source.ConfigMap.Optional, mode)
	case source.DownwardAPI != nil:
		for _, item := range source.DownwardAPI.Items {
			f := file{mode: ptr.Deref(item.Mode, mode)}
			if item.FieldRef != nil {
				f.content = v.field(item.FieldRef.FieldPath)
			} else if item.ResourceFieldRef != nil {
				f.content = v.resourceField(item.ResourceFieldRef, "")
			}
			content[item.Path] = f
		}
	case source.ServiceAccountToken != nil:
		value, err := v.token(ctx, volume, source.ServiceAccountToken)
		content[source.ServiceAccountToken.Path] = file{value, mode}
		return err
	}
	return nil
}

func (f files) addKeys(data map[string][]byte, items []corev1.KeyToPath, optional *bool, mode int32) error {
	if len(items) == 0 {
		for key, value := range data {
			f[key] = file{string(value), mode}
		}
	}
	for _, item := range items {
		if value, ok := data[item.Key]; ok {
			f[item.Path] = file{string(value), ptr.Deref(item.Mode, mode)}
		} else if !ptr.Deref(optional, false) {
			return fmt.Errorf("references non-existent key: %s", item.Key)
		}
	}
	return nil
}

func (v *volumes) token(ctx context.Context, volume string, p *corev1.ServiceAccountTokenProjection) (string, error) {
	key := volume + "/" + p.Path
	if t := v.tokens[key]; time.Now().Before(t.renewAt) {
		return t.value, nil
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: p.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: v.pod.Name, UID: v.pod.UID},
	}}
	if p.Audience != "" {
		request.Spec.Audiences = []string{p.Audience}
	}
	request, err := v.node.Client.CoreV1().ServiceAccounts(v.pod.Namespace).CreateToken(ctx, v.pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("failed to fetch token: %w", err)
	}
	v.tokens[key] = token{request.Status.Token, time.Now().Add(time.Until(request.Status.ExpirationTimestamp.Time) / 2)}
	return request.Status.Token, nil
}

// writeAtomically lays out a volume as a kubelet does, behind a ..data link that is swapped in
// one step. Programs that reload certificates or configuration watch for exactly that.
func writeAtomically(dir string, content files) error {
	version, err := os.MkdirTemp(dir, "..version")
	if err != nil {
		return err
	}
	keep := map[string]bool{"..data": true, filepath.Base(version): true}
	for path, f := range content {
		target := filepath.Join(version, path)
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(target, []byte(f.content), fs.FileMode(f.mode)); err != nil {
			return err
		}
		top, _, _ := strings.Cut(filepath.Clean(path), "/")
		keep[top] = true
		if err := os.Symlink("..data/"+top, filepath.Join(dir, top)); err != nil && !os.IsExist(err) {
			return err
		}
	}
	next := filepath.Join(dir, "..data_tmp")
	if err := os.Symlink(filepath.Base(version), next); err != nil {
		return err
	}
	if err := os.Rename(next, filepath.Join(dir, "..data")); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !keep[entry.Name()] {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name())) // a mount point stays
		}
	}
	return err
}
