package olmv1

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"math/big"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/bundle"
)

// clusterWide are those of the kinds in a bundle that have no namespace.
var clusterWide = []string{
	bundle.CRDKind, "ClusterRole", "ClusterRoleBinding", "PriorityClass",
	"ConsoleYAMLSample", "ConsoleQuickStart", "ConsoleCLIDownload", "ConsoleLink", "ConsolePlugin",
}

// Convert returns the plain objects that OLM v1 makes of a bundle, for an operator in a namespace. No CSV is among them.
// Its error for a bundle that it refuses is the first of the reasons that Bundle gives.
func Convert(b *bundle.Bundle, namespace string) ([]*unstructured.Unstructured, error) {
	if refusals := unsupported(b); len(refusals) > 0 {
		return nil, errors.New("unsupported bundle: " + refusals[0].Cause.Quote)
	}
	c := &converter{csv: b.CSV.DeepCopy(), namespace: namespace}
	c.addAccounts()
	c.addRoles()
	for _, o := range b.Objects {
		file := o.DeepCopy()
		if !slices.Contains(clusterWide, file.GetKind()) {
			file.SetNamespace(namespace)
		}
		if file.GetKind() == bundle.CRDKind {
			c.setConversion(file)
		}
		c.objects = append(c.objects, file)
	}
	c.addDeployments()
	c.addWebhooks()
	return c.objects, c.err
}

type converter struct {
	csv       *v1alpha1.ClusterServiceVersion
	namespace string
	objects   []*unstructured.Unstructured
	err       error
}

func (c *converter) add(kind schema.GroupVersionKind, typed any) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	o := &unstructured.Unstructured{Object: content}
	o.SetGroupVersionKind(kind)
	c.objects, c.err = append(c.objects, o), errors.Join(c.err, err)
}

func (c *converter) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: c.namespace, Name: name}
}

func (c *converter) strategy() v1alpha1.StrategyDetailsDeployment {
	return c.csv.Spec.InstallStrategy.StrategySpec
}

const defaultAccount = "default"

func (c *converter) addAccounts() {
	names := map[string]bool{}
	for _, p := range slices.Concat(c.strategy().Permissions, c.strategy().ClusterPermissions) {
		names[cmp.Or(p.ServiceAccountName, defaultAccount)] = true
	}
	delete(names, defaultAccount)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		c.add(corev1.SchemeGroupVersion.WithKind(rbacv1.ServiceAccountKind), &corev1.ServiceAccount{ObjectMeta: c.meta(name)})
	}
}

// addRoles makes every permission cluster-wide, since the operator serves all namespaces.
func (c *converter) addRoles() {
	all := slices.Clone(c.strategy().ClusterPermissions)
	for _, p := range c.strategy().Permissions {
		readNamespaces := rbacv1.PolicyRule{Verbs: []string{"get", "list", "watch"}, APIGroups: []string{corev1.GroupName}, Resources: []string{"namespaces"}}
		p.Rules = append(slices.Clip(p.Rules), readNamespaces)
		all = append(all, p)
	}
	for _, p := range all {
		account := cmp.Or(p.ServiceAccountName, defaultAccount)
		meta := metav1.ObjectMeta{Name: withSuffix(c.csv.Name+"-"+account, hashOf(p))}
		c.add(rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: p.Rules})
		c.add(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), &rbacv1.ClusterRoleBinding{
			ObjectMeta: meta,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: meta.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: c.namespace, Name: account}},
		})
	}
}

// hashOf is the SHA-224 of a permission as a line of JSON, in base 36.
func hashOf(p v1alpha1.StrategyDeploymentPermissions) string {
	data, _ := json.Marshal(p) // API types always marshal
	sum := sha256.Sum224(append(data, '\n'))
	return new(big.Int).SetBytes(sum[:]).Text(36)
}

// withSuffix joins two parts of a name, and cuts the first if they are too long. Like upstream, it does not count the dash at first.
func withSuffix(name, suffix string) string {
	const longest = 63
	if len(name)+len(suffix) > longest {
		name = name[:longest-len(suffix)-1]
	}
	return name + "-" + suffix
}

func (c *converter) addDeployments() {
	for _, written := range c.strategy().DeploymentSpecs {
		d := &appsv1.Deployment{ObjectMeta: c.meta(written.Name), Spec: written.Spec}
		d.Labels = written.Label
		d.Spec.RevisionHistoryLimit = new(int32(1))
		// The template's own annotations win over the CSV's, which is the reverse of OLM v0.
		annotations := map[string]string{}
		maps.Copy(annotations, c.csv.Annotations)
		maps.Copy(annotations, d.Spec.Template.Annotations)
		annotations["olm.targetNamespaces"], annotations["olm.operatorNamespace"] = "", c.namespace
		d.Spec.Template.Annotations = annotations
		if len(c.servedBy(d.Name)) > 0 {
			mountCertificate(&d.Spec.Template.Spec, certificateOf(d.Name))
		}
		c.add(appsv1.SchemeGroupVersion.WithKind("Deployment"), d)
	}
}
