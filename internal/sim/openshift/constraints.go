package openshift

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const constraintResource = "securitycontextconstraints"

var constraintKind = schema.GroupVersionKind{Group: "security.openshift.io", Version: "v1", Kind: "SecurityContextConstraints"}

// constraint has the fields of a SecurityContextConstraints that are simulated.
type constraint struct {
	metav1.ObjectMeta `json:"metadata"`
	Priority          int64         `json:"priority"`
	RunAsUser         userStrategy  `json:"runAsUser"`
	FSGroup           groupStrategy `json:"fsGroup"`
	// MayEscalate is true if it is absent.
	MayEscalate *bool               `json:"allowPrivilegeEscalation,omitempty"`
	Dropped     []corev1.Capability `json:"requiredDropCapabilities,omitempty"`
	Seccomp     []string            `json:"seccompProfiles,omitempty"`
	Privileged  bool                `json:"allowPrivilegedContainer"`
	HostPaths   bool                `json:"allowHostDirVolumePlugin"`
	HostNetwork bool                `json:"allowHostNetwork"`
	HostPorts   bool                `json:"allowHostPorts"`
	HostPID     bool                `json:"allowHostPID"`
	HostIPC     bool                `json:"allowHostIPC"`
	Users       []string            `json:"users"`
	Groups      []string            `json:"groups"`
}

type userStrategy struct {
	Type string `json:"type"`
	UID  *int64 `json:"uid,omitempty"`
	Min  *int64 `json:"uidRangeMin,omitempty"`
	Max  *int64 `json:"uidRangeMax,omitempty"`
}

type groupStrategy struct {
	Type   string       `json:"type"`
	Ranges []groupRange `json:"ranges,omitempty"`
}

type groupRange struct {
	Min int64 `json:"min"`
	Max int64 `json:"max"`
}

const defaultSeccomp = "runtime/default"

const oneUser, inRange, nonRoot, anyUser = "MustRunAs", "MustRunAsRange", "MustRunAsNonRoot", "RunAsAny"

func builtInConstraints() map[string]constraint {
	ranged, unlimited := userStrategy{Type: inRange}, userStrategy{Type: anyUser}
	all := map[string]constraint{
		"restricted-v2":    {RunAsUser: ranged, Groups: []string{"system:authenticated"}},
		"restricted":       {RunAsUser: ranged},
		"nonroot":          {RunAsUser: userStrategy{Type: nonRoot}},
		"nonroot-v2":       {RunAsUser: userStrategy{Type: nonRoot}},
		"anyuid":           {RunAsUser: unlimited, Priority: 10},
		"hostmount-anyuid": {RunAsUser: unlimited, HostPaths: true},
		"hostnetwork":      {RunAsUser: ranged, HostNetwork: true, HostPorts: true},
		"hostnetwork-v2":   {RunAsUser: ranged, HostNetwork: true, HostPorts: true},
		"hostaccess":       {RunAsUser: ranged, HostPaths: true, HostNetwork: true, HostPorts: true, HostPID: true, HostIPC: true},
		"privileged":       {RunAsUser: unlimited, HostPaths: true, HostNetwork: true, HostPorts: true, HostPID: true, HostIPC: true, Privileged: true},
	}
	for name, c := range all {
		if c.FSGroup.Type = anyUser; c.RunAsUser.Type == inRange {
			c.FSGroup.Type = oneUser
		}
		if strings.HasSuffix(name, "-v2") {
			c.MayEscalate, c.Dropped, c.Seccomp = new(false), []corev1.Capability{"ALL"}, []string{defaultSeccomp}
		}
		all[name] = c
	}
	return all
}

// seedConstraints creates the built-in ones, each with the role that grants it.
func (s *simulator) seedConstraints(ctx context.Context) error {
	for name, c := range builtInConstraints() {
		c.Name = name
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&c)
		if err != nil {
			return err
		}
		object := &unstructured.Unstructured{Object: fields}
		object.SetGroupVersionKind(constraintKind)
		for _, o := range []client.Object{object, &rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: "system:openshift:scc:" + name},
			Rules:      []rbacv1.PolicyRule{{APIGroups: []string{constraintKind.Group}, Resources: []string{constraintResource}, ResourceNames: []string{name}, Verbs: []string{"use"}}},
		}} {
			if err := s.Create(ctx, o); client.IgnoreAlreadyExists(err) != nil {
				return err
			}
		}
	}
	return nil
}

// constraints returns all, in the order in which they are tried: by priority, and then the strictest first.
func (s *simulator) constraints(ctx context.Context) (all []constraint, err error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(constraintKind)
	err = s.List(ctx, &list)
	for _, item := range list.Items {
		var c constraint
		if runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &c) == nil {
			all = append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b constraint) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.leniency(), b.leniency()), cmp.Compare(b.Name, a.Name)) // a -v2 before its elder
	})
	return all, err
}

func (c constraint) leniency() int {
	points := slices.Index([]string{oneUser, inRange, nonRoot, anyUser}, c.RunAsUser.Type)
	for i, allowed := range []bool{c.HostPID || c.HostIPC, c.HostPaths, c.HostNetwork, c.HostPorts, c.Privileged} {
		if allowed {
			points += 4 << i
		}
	}
	return points
}

// users returns the IDs that a constraint holds a pod to, if it has a range.
func (c constraint) users(ofNamespace idRange) (idRange, bool) {
	switch u := c.RunAsUser; {
	case u.Type == oneUser && u.UID != nil:
		return idRange{*u.UID, 1}, true
	case u.Type == inRange && u.Min != nil && u.Max != nil:
		return idRange{*u.Min, *u.Max - *u.Min + 1}, true
	}
	return ofNamespace, c.RunAsUser.Type == inRange
}

// groups returns those that a pod's fsGroup has to be among. Of the namespace's range, that is only the first.
func (c constraint) groups(ofNamespace idRange) []groupRange {
	if len(c.FSGroup.Ranges) > 0 {
		return c.FSGroup.Ranges
	}
	return []groupRange{{ofNamespace.first, ofNamespace.first}}
}

func containersOf(pod *corev1.PodSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// objection says why the constraint does not allow a pod, or returns "".
func (c constraint) objection(pod *corev1.PodSpec, ofNamespace idRange) string {
	switch {
	case pod.HostNetwork && !c.HostNetwork:
		return "hostNetwork is not allowed"
	case pod.HostPID && !c.HostPID, pod.HostIPC && !c.HostIPC:
		return "hostPID and hostIPC are not allowed"
	case !c.HostPaths && slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil }):
		return "hostPath volumes are not allowed"
	}
	if group := ptr.Deref(pod.SecurityContext, corev1.PodSecurityContext{}).FSGroup; group != nil && c.FSGroup.Type == oneUser {
		if !slices.ContainsFunc(c.groups(ofNamespace), func(r groupRange) bool { return r.Min <= *group && *group <= r.Max }) {
			return fmt.Sprintf("fsGroup: Invalid value: %d: is not an allowed group", *group)
		}
	}
	users, ranged := c.users(ofNamespace)
	for _, container := range containersOf(pod) {
		security := ptr.Deref(container.SecurityContext, corev1.SecurityContext{})
		switch user := cmp.Or(security.RunAsUser, ptr.Deref(pod.SecurityContext, corev1.PodSecurityContext{}).RunAsUser); {
		case !c.Privileged && ptr.Deref(security.Privileged, false):
			return "privileged containers are not allowed"
		case !c.HostPorts && slices.ContainsFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 }):
			return "host ports are not allowed"
		case user != nil && ranged && !users.has(*user):
			return fmt.Sprintf("runAsUser: Invalid value: %d: must be in the ranges: [%d, %d]", *user, users.first, users.first+users.size-1)
		case user != nil && *user == 0 && c.RunAsUser.Type == nonRoot:
			return "running with the root UID is forbidden"
		}
	}
	return ""
}

// impose fills in the security contexts of a pod that the constraint allows.
func (c constraint) impose(pod *corev1.PodSpec, ofNamespace idRange) {
	pod.SecurityContext = cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
	whole := pod.SecurityContext
	users, ranged := c.users(ofNamespace)
	if c.FSGroup.Type == oneUser || c.FSGroup.Type == "" && ranged {
		whole.FSGroup = cmp.Or(whole.FSGroup, &c.groups(ofNamespace)[0].Min)
	}
	if slices.Contains(c.Seccomp, defaultSeccomp) {
		whole.SeccompProfile = cmp.Or(whole.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
	}
	for _, container := range containersOf(pod) {
		security := ptr.Deref(container.SecurityContext, corev1.SecurityContext{})
		if ranged && cmp.Or(security.RunAsUser, whole.RunAsUser) == nil {
			security.RunAsUser = &users.first
		}
		user := cmp.Or(security.RunAsUser, whole.RunAsUser)
		if cmp.Or(security.RunAsNonRoot, whole.RunAsNonRoot) == nil && (ranged || c.RunAsUser.Type == nonRoot) && ptr.Deref(user, 1) != 0 {
			security.RunAsNonRoot = new(true)
		}
		if !ptr.Deref(c.MayEscalate, true) {
			security.AllowPrivilegeEscalation = cmp.Or(security.AllowPrivilegeEscalation, c.MayEscalate)
		}
		for _, name := range c.Dropped {
			if security.Capabilities = cmp.Or(security.Capabilities, &corev1.Capabilities{}); !slices.Contains(security.Capabilities.Drop, name) {
				security.Capabilities.Drop = append(security.Capabilities.Drop, name)
			}
		}
		if security != (corev1.SecurityContext{}) {
			container.SecurityContext = &security
		}
	}
}
