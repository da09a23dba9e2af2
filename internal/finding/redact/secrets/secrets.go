// Package secrets tells redact the values of a cluster's Secrets, so that a pod's log can be shown without them.
package secrets

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-dev/slipway/internal/finding/redact"
)

// Learn reads the Secrets of one namespace.
func Learn(ctx context.Context, client kubernetes.Interface, namespace string) error {
	// Helm keeps whole releases in Secrets, which are large and which no pod reads.
	list, err := client.CoreV1().Secrets(namespace).List(ctx, metav1.ListOptions{FieldSelector: "type!=helm.sh/release.v1"})
	if err != nil {
		return err
	}
	for i := range list.Items {
		learn(&list.Items[i])
	}
	return nil
}

// Follow learns the Secrets that exist before it returns, and each later one until ctx ends.
func Follow(ctx context.Context, client kubernetes.Interface) error {
	factory := informers.NewSharedInformerFactory(client, 0)
	handler, err := factory.Core().V1().Secrets().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(secret any) { learn(secret.(*corev1.Secret)) },
		UpdateFunc: func(_, secret any) { learn(secret.(*corev1.Secret)) },
	})
	if err != nil {
		return err
	}
	factory.Start(ctx.Done())
	cache.WaitForCacheSync(ctx.Done(), handler.HasSynced)
	return nil
}

func learn(secret *corev1.Secret) {
	for key, value := range secret.Data {
		if secret.Type == corev1.SecretTypeServiceAccountToken && key == corev1.ServiceAccountNamespaceKey {
			continue // it is only the namespace's name
		}
		redact.Learn(string(value))
	}
}
