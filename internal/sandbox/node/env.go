package node

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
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
				e.addServiceLink(svc.Name, svc.Spec.ClusterIP, svc.Spec.Ports)
			}
		}
	}
	e.addServiceLink("kubernetes", w.node.API.Addr().String(), []corev1.ServicePort{{Name: "https", Protocol: corev1.ProtocolTCP, Port: int32(w.node.API.Port())}})
	for _, from := range t.spec.EnvFrom {
		var data map[string][]byte
		var err error
		if ref := from.ConfigMapRef; ref != nil {
			data, err = w.configMap(ref.Name, ref.Optional, textOnly)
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

// addServiceLink adds the variables that Docker's links had.
func (e *environment) addServiceLink(service, ip string, ports []corev1.ServicePort) {
	asVariable := func(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
	prefix := asVariable(service)
	e.values[prefix+"_SERVICE_HOST"] = ip
	for i, p := range ports {
		number, protocol := strconv.Itoa(int(p.Port)), strings.ToLower(string(p.Protocol))
		url := protocol + "://" + net.JoinHostPort(ip, number)
		if i == 0 {
			e.values[prefix+"_SERVICE_PORT"], e.values[prefix+"_PORT"] = number, url
		}
		if p.Name != "" {
			e.values[prefix+"_SERVICE_PORT_"+asVariable(p.Name)] = number
		}
		link := prefix + "_PORT_" + number + "_" + string(p.Protocol)
		e.values[link], e.values[link+"_PROTO"], e.values[link+"_PORT"], e.values[link+"_ADDR"] = url, protocol, number, ip
	}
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
		data, err := w.configMap(ref.Name, ref.Optional, textOnly)
		return keyOf(data, err, ref.Key, "ConfigMap "+w.pod.Namespace+"/"+ref.Name, ref.Optional)
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		data, err := w.secret(ref.Name, ref.Optional)
		return keyOf(data, err, ref.Key, "Secret "+w.pod.Namespace+"/"+ref.Name, ref.Optional)
	case from.FileKeyRef != nil && t.image != nil:
		ref := from.FileKeyRef
		text, err := w.volumes.read(ref.VolumeName, ref.Path)
		if errors.Is(err, fs.ErrNotExist) {
			err = nil // it then lacks the key
		}
		data := map[string][]byte{}
		for _, m := range slices.Backward(assignment.FindAllSubmatch(text, -1)) { // the first counts
			data[string(m[1])] = m[2]
		}
		return keyOf(data, err, ref.Key, "file "+ref.Path, ref.Optional)
	}
	return "", false, nil
}

// assignment is a variable in a file that a container has written.
var assignment = regexp.MustCompile(`(?m)^[ \t]*([^\s=#]+)='([^']*)'`)

func keyOf(data map[string][]byte, err error, key, object string, optional *bool) (string, bool, error) {
	value, ok := data[key]
	if err == nil && !ok && !ptr.Deref(optional, false) {
		err = fmt.Errorf("couldn't find key %s in %s", key, object)
	}
	return string(value), ok, err
}
