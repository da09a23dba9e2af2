package node

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
)

// Volumes get a ConfigMap's binaryData too, and variables do not.
const (
	withBinary = true
	textOnly   = false
)

func (w *worker) configMap(name string, optional *bool, hasBinary bool) (map[string][]byte, error) {
	configMap, err := w.node.configMaps.ConfigMaps(w.pod.Namespace).Get(name)
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	data := map[string][]byte{}
	if hasBinary {
		maps.Copy(data, configMap.BinaryData)
	}
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	return data, nil
}

func (w *worker) secret(name string, optional *bool) (map[string][]byte, error) {
	secret, err := w.node.secrets.Secrets(w.pod.Namespace).Get(name)
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	return secret.Data, nil
}

func unlessOptional(err error, optional *bool) error {
	if apierrors.IsNotFound(err) && ptr.Deref(optional, false) {
		return nil
	}
	return err
}

// field reads a path of the downward API. The API server has checked that it is one.
func (w *worker) field(path string) string {
	pod := w.current()
	for prefix, values := range map[string]map[string]string{"metadata.labels": pod.Labels, "metadata.annotations": pod.Annotations} {
		if key, ok := strings.CutPrefix(path, prefix+"['"); ok {
			return values[strings.TrimSuffix(key, "']")]
		}
		if path == prefix {
			var lines []string
			for _, key := range slices.Sorted(maps.Keys(values)) {
				lines = append(lines, fmt.Sprintf("%s=%q", key, values[key]))
			}
			return strings.Join(lines, "\n")
		}
	}
	return map[string]string{
		"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "metadata.uid": string(pod.UID),
		"spec.nodeName": pod.Spec.NodeName, "spec.serviceAccountName": pod.Spec.ServiceAccountName,
		"status.hostIP": w.node.Addresses.Node.String(), "status.hostIPs": w.node.Addresses.Node.String(),
		"status.podIP": w.ip.String(), "status.podIPs": w.ip.String(),
	}[path]
}

func (w *worker) resourceField(ref *corev1.ResourceFieldSelector, containerName string) string {
	if ref.ContainerName != "" {
		containerName = ref.ContainerName
	}
	var resources corev1.ResourceRequirements
	if t := w.task(containerName); t != nil {
		resources = t.spec.Resources
	}
	kind, name, _ := strings.Cut(ref.Resource, ".")
	amount := resources.Requests[corev1.ResourceName(name)]
	if kind == "limits" {
		if amount = resources.Limits[corev1.ResourceName(name)]; amount.IsZero() {
			amount = capacity[corev1.ResourceName(name)]
		}
	}
	divisor := int64(1000)
	if !ref.Divisor.IsZero() {
		divisor = ref.Divisor.MilliValue()
	}
	return strconv.FormatInt(int64(math.Ceil(float64(amount.MilliValue())/float64(divisor))), 10)
}
