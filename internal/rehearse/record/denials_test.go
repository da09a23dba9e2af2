package record

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

func TestDenialsAreReadFromLogs(t *testing.T) {
	for line, want := range map[string]string{
		`ERROR Reconciler error {"error": "services is forbidden: User \"system:serviceaccount:ns:op\" cannot create resource \"services\" in API group \"\" in the namespace \"a\""}`:              "ns op create services a  false",
		`"Failed to watch" err="failed to list *v1.Node: nodes is forbidden: User \"system:serviceaccount:ns:op\" cannot list resource \"nodes\" in API group \"\" at the cluster scope"`:           "ns op list nodes   true",
		`kubernetes.client.ApiException: apps.example.com "x" is forbidden: User "system:serviceaccount:ns:op" cannot patch resource "apps/status" in API group "example.com" in the namespace "a"`: "ns op patch apps.example.com a/x status false",
		`pods "x" is forbidden: violates PodSecurity "restricted:latest"`:                               "",
		`pods is forbidden: User "jo" cannot list resource "pods" in API group "" at the cluster scope`: "",
	} {
		got := ""
		if c, ok := claimOf("pod", Line{Text: line}); ok {
			got = fmt.Sprintf("%s %s %s %s %s %t", c.namespace, c.Account, c.Verb, c.Key, c.Subresource, c.FillsCache)
		}
		if got != want {
			t.Errorf("got %q, want %q, from %s", got, want, line)
		}
	}
}

func TestWhatIsNotTheOperatorsIsLeftOut(t *testing.T) {
	r := newRecorder()
	r.scope = Scope{Namespaces: []string{"ns"}, Groups: []string{"example.com"}}
	r.podChanged(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{node.SimulatedAnnotation: "true"}},
		Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{ImageID: node.SimulatedPrefix + "catalog:1"}}},
	}, false)
	change := func(group, namespace string) {
		resource := corev1.SchemeGroupVersion.WithResource("things")
		resource.Group = group
		r.objectChanged(resource, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "x", UID: "x"}}, false)
	}
	change("example.com", "")
	change("someone.else", "")
	change("operators.coreos.com", "ns")
	if last, _ := r.Snapshot().LastChange(); last.Group != "example.com" || len(r.Snapshot().Simulated()) > 0 {
		t.Errorf("the last change is of %s, and %s are simulated", last, r.Snapshot().Simulated())
	}
}
