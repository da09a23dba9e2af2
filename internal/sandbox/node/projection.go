package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// This file writes the volumes whose content comes from the API.

type token struct {
	value   string
	renewAt time.Time
}

type file struct {
	content string
	mode    int32
	owner   int
}

// files is a volume's content by path.
type files map[string]file

// refresh brings such a volume up to date.
func (v *volumes) refresh(ctx context.Context, name string, projection *corev1.ProjectedVolumeSource) error {
	content := files{}
	for _, source := range projection.Sources {
		if err := v.add(ctx, content, name, source, ptr.Deref(projection.DefaultMode, 0o644)); err != nil {
			return err
		}
	}
	if before, ok := v.written[name]; ok && maps.Equal(before, content) {
		return nil
	}
	if err := v.writeAtomically(v.paths[name], content); err != nil {
		return err
	}
	v.written[name] = content
	return nil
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
		data, err := v.configMap(source.ConfigMap.Name, source.ConfigMap.Optional, withBinary)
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
		f := file{content: value, mode: mode}
		// A kubelet closes a token to all but the pod, where it knows who that runs as.
		owner, isKnown := v.onlyUser()
		if isKnown || v.security().FSGroup != nil {
			f.mode, f.owner = 0o600, owner
		}
		content[source.ServiceAccountToken.Path] = f
		return err
	}
	return nil
}

// onlyUser returns the user that the pod's spec gives to each of its containers, if that is one and the same.
func (v *volumes) onlyUser() (uid int, ok bool) {
	users := map[int]bool{}
	for _, t := range v.tasks {
		user := cmp.Or(ptr.Deref(t.spec.SecurityContext, corev1.SecurityContext{}).RunAsUser, v.security().RunAsUser)
		if user == nil {
			return 0, false
		}
		uid = int(*user)
		users[uid] = true
	}
	if len(users) > 1 {
		return 0, false
	}
	return uid, true
}

func (f files) addKeys(data map[string][]byte, items []corev1.KeyToPath, optional *bool, mode int32) error {
	if len(items) == 0 {
		for key, value := range data {
			f[key] = file{content: string(value), mode: mode}
		}
	}
	for _, item := range items {
		if value, ok := data[item.Key]; ok {
			f[item.Path] = file{content: string(value), mode: ptr.Deref(item.Mode, mode)}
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
func (v *volumes) writeAtomically(dir string, content files) error {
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
		if err := os.WriteFile(target, []byte(f.content), 0o600); err != nil {
			return err
		}
		if err := errors.Join(v.node.Runtime.IDs().Chown(target, f.owner, 0), os.Chmod(target, fs.FileMode(f.mode))); err != nil {
			return err
		}
		top, _, _ := strings.Cut(filepath.Clean(path), "/")
		keep[top] = true
		if err := os.Symlink("..data/"+top, filepath.Join(dir, top)); err != nil && !os.IsExist(err) {
			return err
		}
	}
	if err := errors.Join(os.Chmod(version, 0o755), v.giveToGroup(version, 0o440)); err != nil {
		return err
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
