package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm"
)

const webhookHashLabel = "olm.webhook-description-hash"

// checkWebhooks refuses the definitions that upstream does.
func checkWebhooks(csv *v1alpha1.ClusterServiceVersion) error {
	seen := map[string]bool{}
	for _, w := range csv.Spec.WebhookDefinitions {
		if seen[w.GenerateName] {
			return errors.New("CSV contains repeated WebhookDescription name")
		}
		seen[w.GenerateName] = true
		for _, rule := range w.Rules {
			switch {
			case slices.Contains(rule.APIGroups, "*"):
				return errors.New("webhook rules cannot include all groups")
			case slices.Contains(rule.APIGroups, v1alpha1.GroupName):
				return errors.New("webhook rules cannot include the OLM group")
			case slices.Contains(rule.APIGroups, admissionv1.GroupName) && slices.ContainsFunc(rule.Resources, func(r string) bool {
				return r == "*" || r == "MutatingWebhookConfiguration" || r == "ValidatingWebhookConfiguration" // kinds, so the resources pass
			}):
				return errors.New("webhook rules cannot include MutatingWebhookConfiguration or ValidatingWebhookConfiguration resources")
			}
		}
	}
	return nil
}

// webhooks returns the CSV's definitions, with their defaults.
func (l *lifecycle) webhooks() []v1alpha1.WebhookDescription {
	all := slices.Clone(l.csv.Spec.WebhookDefinitions)
	for i := range all {
		all[i].ContainerPort = cmp.Or(all[i].ContainerPort, defaultPort)
	}
	return all
}

func (l *lifecycle) registerWebhooks(ctx context.Context, to writer, authorities map[string][]byte) error {
	selector, err := l.group.NamespaceLabelSelector()
	for _, w := range l.webhooks() {
		ca := authorities[w.DeploymentName]
		meta := metav1.ObjectMeta{Name: w.GenerateName + "-" + hash(l.csv.UID)[:5], GenerateName: w.GenerateName + "-", Labels: labels.Merge(olm.OwnerLabels(l.csv.Namespace, l.csv.Name), webhookLabels(w))}
		switch {
		case err != nil:
		case ca == nil:
			err = fmt.Errorf("the install strategy is missing deployment %s for webhook %s", w.DeploymentName, w.GenerateName)
		case w.Type == v1alpha1.ConversionWebhook:
			err = l.registerConversion(ctx, to, w, ca)
		case w.Type == v1alpha1.MutatingAdmissionWebhook:
			err = to.putAll(ctx, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.MutatingWebhook{w.GetMutatingWebhook(l.csv.Namespace, selector, ca)}})
		default:
			err = to.putAll(ctx, &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.ValidatingWebhook{w.GetValidatingWebhook(l.csv.Namespace, selector, ca)}})
		}
	}
	return err
}

func webhookLabels(w v1alpha1.WebhookDescription) map[string]string {
	return map[string]string{managedLabel: "true", olm.WebhookNameLabel: w.GenerateName, webhookHashLabel: hash(w)}
}

// webhookHealth looks for the registration of each webhook, and removes those that the CSV no longer has.
func (l *lifecycle) webhookHealth(ctx context.Context) (health, error) {
	webhooks, registered := l.webhooks(), map[string]bool{}
	for _, kind := range []client.Object{&admissionv1.MutatingWebhookConfiguration{}, &admissionv1.ValidatingWebhookConfiguration{}} {
		if err := l.removeAll(ctx, kind, func(o client.Object) bool {
			registered[o.GetLabels()[webhookHashLabel]] = true
			return slices.ContainsFunc(webhooks, func(w v1alpha1.WebhookDescription) bool { return w.GenerateName == o.GetLabels()[olm.WebhookNameLabel] })
		}, l.owned()); err != nil {
			return health{}, err
		}
	}
	for _, w := range webhooks {
		if w.Type != v1alpha1.ConversionWebhook {
			if !registered[hash(w)] {
				return health{message: "webhooks not installed"}, nil
			}
			continue
		}
		for _, name := range w.ConversionCRDs {
			var crd apiextensionsv1.CustomResourceDefinition
			if err := l.Get(ctx, client.ObjectKey{Name: name}, &crd); err != nil {
				return health{}, err
			}
			if c := crd.Spec.Conversion; c == nil || c.Webhook == nil || c.Webhook.ClientConfig == nil || len(c.Webhook.ClientConfig.CABundle) == 0 {
				return health{message: "the conversion webhook of " + name + " is not set", outdated: true}, nil
			}
		}
	}
	return health{}, nil
}

func (l *lifecycle) registerConversion(ctx context.Context, to writer, w v1alpha1.WebhookDescription, ca []byte) error {
	for _, mode := range l.csv.Spec.InstallModes {
		if mode.Supported != (mode.Type == v1alpha1.InstallModeTypeAllNamespaces) {
			return errors.New("CSVs with a ConversionWebhook must support only AllNamespaces")
		}
	}
	if len(w.ConversionCRDs) == 0 {
		return fmt.Errorf("conversion webhook %s must have at least one CRD specified", w.GenerateName)
	}
	for _, name := range w.ConversionCRDs {
		if !l.csv.OwnsCRD(name) {
			return fmt.Errorf("csv %s does not own CRD %s", l.csv.Name, name)
		}
		if err := to.setConversion(ctx, name, &apiextensionsv1.CustomResourceConversion{
			Strategy: apiextensionsv1.WebhookConverter,
			Webhook: &apiextensionsv1.WebhookConversion{ConversionReviewVersions: w.AdmissionReviewVersions, ClientConfig: &apiextensionsv1.WebhookClientConfig{
				CABundle: ca,
				Service:  &apiextensionsv1.ServiceReference{Namespace: l.csv.Namespace, Name: frontName(w.DeploymentName), Path: cmp.Or(w.WebhookPath, new("/")), Port: &w.ContainerPort},
			}},
		}); err != nil {
			return err
		}
	}
	return nil
}

// resetConversion keeps stored objects readable once their webhook has gone.
func (l *lifecycle) resetConversion(ctx context.Context) error {
	for _, w := range l.csv.Spec.WebhookDefinitions {
		for _, name := range w.ConversionCRDs {
			if err := l.setConversion(ctx, name, &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

func (w writer) setConversion(ctx context.Context, name string, conversion *apiextensionsv1.CustomResourceConversion) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := w.Get(ctx, client.ObjectKey{Name: name}, &crd); err != nil {
			return err
		}
		crd.Spec.Conversion = conversion
		return w.Update(ctx, &crd)
	})
}
