package target

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Namespace is the one that kubectl would use.
func (c *Cluster) Namespace() string {
	return cmp.Or(c.raw.Contexts[c.raw.CurrentContext].Namespace, metav1.NamespaceDefault)
}
