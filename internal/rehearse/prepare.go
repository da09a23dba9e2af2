package rehearse

import (
	"context"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/sim/certmanager"
)

// prepare gives the cluster what must be there before the operator.
func (d *driver) prepare(ctx context.Context) error {
	for _, namespace := range d.setup.namespaces() {
		if err := d.ensureNamespace(ctx, namespace); err != nil {
			return err
		}
	}
	if err := d.prepareScraper(ctx); err != nil {
		return fmt.Errorf("creating an account that reads metrics: %w", err)
	}
	if d.Survey {
		if err := d.liftDenials(ctx); err != nil {
			return err
		}
	}
	if err := d.createPrerequisites(ctx); err != nil {
		return err
	}
	if slices.Contains(d.setup.supplied, supply.CertManager) {
		if err := certmanager.Start(ctx, d.cluster.Config()); err != nil {
			return err
		}
	}
	if err := d.addNodes(ctx); err != nil {
		return err
	}
	if err := d.copyPrerequisites(ctx); err != nil {
		return err
	}
	return d.recorder.Discover(ctx)
}

// add creates an object, which on a shared cluster is removed again at the end.
func (d *driver) add(ctx context.Context, o client.Object) error {
	if d.shared() {
		return d.footprint.create(ctx, d.client, o)
	}
	return d.client.Create(ctx, o)
}

func (d *driver) ensureNamespace(ctx context.Context, name string) error {
	if err := d.add(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("creating namespace %s: %w", name, err)
	}
	return nil
}

func (d *driver) prepareScraper(ctx context.Context) error {
	metricsReader := d.setup.reader
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: d.setup.namespace, Name: metricsReader}}
	for _, o := range []client.Object{
		account,
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: metricsReader}, Rules: []rbacv1.PolicyRule{{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}}}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: metricsReader},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: metricsReader},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
		},
	} {
		if err := d.add(ctx, o); err != nil {
			return err
		}
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64((d.Timeout + time.Hour).Seconds()))}}
	err := d.client.SubResource("token").Create(ctx, account, request)
	d.scraper = record.Scraper{Config: d.cluster.Config(), Token: request.Status.Token}
	return err
}

// copyPrerequisites puts the operator's Secrets and ConfigMaps beside the samples too, which may name them.
func (d *driver) copyPrerequisites(ctx context.Context) error {
	for _, o := range d.setup.prerequisites {
		if o.GetAPIVersion() != "v1" || o.GetKind() != "Secret" && o.GetKind() != "ConfigMap" || o.GetNamespace() != "" && o.GetNamespace() != d.setup.home {
			continue
		}
		o = o.Copy()
		o.SetNamespace("")
		if err := d.create(ctx, o, d.sampleNamespace()); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("copying prerequisite %s: %w", o, err)
		}
	}
	return nil
}

func (d *driver) createPrerequisites(ctx context.Context) error {
	rank := func(o manifest.Object) int { return -slices.Index([]string{"Namespace", bundle.CRDKind}, o.GetKind()) }
	for _, o := range slices.SortedStableFunc(slices.Values(slices.Concat(d.setup.prerequisites, d.setup.standIns)), func(a, b manifest.Object) int { return rank(a) - rank(b) }) {
		if err := d.await(ctx, func(now moment) (string, error) {
			err := client.IgnoreAlreadyExists(d.create(ctx, o.Copy(), d.setup.namespace))
			if meta.IsNoMatchError(err) && now.waited < crdDelay {
				return "the CRD of " + o.String(), nil
			}
			if err != nil {
				return "", fault(finding.New(finding.Error, finding.Config, "prerequisite %s cannot be created: %v", o, err).At(o.Source.At()).WithFix("correct it, or list what it needs before it"))
			}
			return "", nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// crdDelay is how long a new CRD may take to be served.
const crdDelay = 5 * time.Second

// create puts an object in the namespace that it names, creating that, or else in fallback.
func (d *driver) create(ctx context.Context, o manifest.Object, fallback string) error {
	namespaced, err := d.client.IsObjectNamespaced(o.Unstructured)
	switch {
	case err != nil:
		return err
	case !namespaced:
		o.SetNamespace("")
	case o.GetNamespace() == "":
		o.SetNamespace(fallback)
	case o.GetNamespace() == d.setup.home:
		o.SetNamespace(d.setup.namespace)
	default:
		if err := d.ensureNamespace(ctx, o.GetNamespace()); err != nil {
			return err
		}
	}
	subjects, _ := o.Object["subjects"].([]any) // of a binding
	for _, subject := range subjects {
		if fields, _ := subject.(map[string]any); fields["namespace"] == d.setup.home {
			fields["namespace"] = d.setup.namespace
		}
	}
	o.SetResourceVersion("") // a sample may have been copied out of a cluster
	return d.add(ctx, o.Unstructured)
}
