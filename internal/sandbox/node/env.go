package node

import (
	"fmt"
	"maps"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// environment is the variables that Kubernetes gives a container.
type environment struct{ values map[string]string }

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) where NAME is set, and $$ by $.
func (e *environment) expand(s string) string {
	return reference.ReplaceAllStringFunc(s, func(ref string) string {
		if ref == "$$" {
			return "$"
		}
		if value, ok := e.values[ref[2:len(ref)-1]]; ok {
			return value
		}
		return ref
	})
}

func (e *environment) expandAll(words []string) (expanded []string) {
	for _, word := range words {
		expanded = append(expanded, e.expand(word))
	}
	return expanded
}

// over returns the variables as NAME=value, with those of defaults that they do not replace.
func (e *environment) over(defaults []string) (list []string) {
	all := map[string]string{}
	for _, variable := range defaults {
		name, value, _ := strings.Cut(variable, "=")
		all[name] = value
	}
	maps.Copy(all, e.values)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list = append(list, name+"="+all[name])
	}
	return list
}

func (t *task) environment() (*environment, error) {
	w, e := t.worker, &environment{values: map[string]string{}}
	if ptr.Deref(w.pod.Spec.EnableServiceLinks, true) {
		services, _ := w.node.services.Services(w.pod.Namespace).List(labels.Everything())
		for _, svc := range services {
			if net.ParseIP(svc.Spec.ClusterIP) != nil && len(svc.Spec.Ports) > 0 {
				e.addServiceLink(svc.Name, svc.Spec.ClusterIP, int(svc.Spec.Ports[0].Port))
			}
		}
	}
	e.addServiceLink("kubernetes", w.node.API.Addr().String(), int(w.node.API.Port()))
	for _, from := range t.spec.EnvFrom {
		var data map[string][]byte
		var err error
		if ref := from.ConfigMapRef; ref != nil {
			data, err = w.configMap(ref.Name, ref.Optional)
		} else if ref := from.SecretRef; ref != nil {
			data, err = w.secret(ref.Name, ref.Optional)
		}
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			e.values[from.Prefix+key] = string(value)
		}
	}
	for _, variable := range t.spec.Env {
		value, ok := e.expand(variable.Value), true
		if variable.ValueFrom != nil {
			var err error
			if value, ok, err = t.valueFrom(variable.ValueFrom); err != nil {
				return nil, err
			}
		}
		if ok {
			e.values[variable.Name] = value
		}
	}
	return e, nil
}

func (e *environment) addServiceLink(service, ip string, port int) {
	prefix := strings.ToUpper(strings.ReplaceAll(service, "-", "_"))
	e.values[prefix+"_SERVICE_HOST"] = ip
	e.values[prefix+"_SERVICE_PORT"] = strconv.Itoa(port)
	e.values[prefix+"_PORT"] = "tcp://" + net.JoinHostPort(ip, strconv.Itoa(port))
}

func (t *task) valueFrom(from *corev1.EnvVarSource) (value string, ok bool, err error) {
	w := t.worker
	switch {
	case from.FieldRef != nil:
		return w.field(from.FieldRef.FieldPath), true, nil
	case from.ResourceFieldRef != nil:
		return w.resourceField(from.ResourceFieldRef, t.spec.Name), true, nil
	case from.ConfigMapKeyRef != nil:
		ref := from.ConfigMapKeyRef
		data, err := w.configMap(ref.Name, ref.Optional)
		return keyOf(data, err, ref.Key, "ConfigMap "+w.pod.Namespace+"/"+ref.Name, ref.Optional)
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		data, err := w.secret(ref.Name, ref.Optional)
		return keyOf(data, err, ref.Key, "Secret "+w.pod.Namespace+"/"+ref.Name, ref.Optional)
	}
	return "", false, nil
}

func keyOf(data map[string][]byte, err error, key, object string, optional *bool) (string, bool, error) {
	value, ok := data[key]
	if err == nil && !ok && !ptr.Deref(optional, false) {
		err = fmt.Errorf("couldn't find key %s in %s", key, object)
	}
	return string(value), ok, err
}

func (w *worker) configMap(name string, optional *bool) (map[string][]byte, error) {
	configMap, err := w.node.configMaps.ConfigMaps(w.pod.Namespace).Get(name)
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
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

func (w *worker) task(name string) *task {
	if i := slices.IndexFunc(w.tasks, func(t *task) bool { return t.spec.Name == name }); i >= 0 {
		return w.tasks[i]
	}
	return nil
}
