package controller

import (
	"bytes"
	"errors"
	"io"
	"os"

	. "github.com/onsi/gomega"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// operatorClient has the permissions in config/rbac/role.yaml and no others. A reconciler that
// is tested with it fails where an RBAC marker is missing, as it would in a cluster.
func operatorClient() client.Client {
	const user = "operator"
	data, err := os.ReadFile("../../config/rbac/role.yaml")
	Expect(err).NotTo(HaveOccurred())

	// Access to /ready is granted along with the rest, and shows when that has taken effect.
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: user},
		Rules:      []rbacv1.PolicyRule{{NonResourceURLs: []string{"/ready"}, Verbs: []string{"get"}}},
	}
	for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); ; {
		var generated rbacv1.ClusterRole
		err := documents.Decode(&generated)
		if errors.Is(err, io.EOF) {
			break
		}
		Expect(err).NotTo(HaveOccurred())
		role.Rules = append(role.Rules, generated.Rules...)
	}
	Expect(client.IgnoreAlreadyExists(k8sClient.Create(ctx, role))).To(Succeed())
	Expect(client.IgnoreAlreadyExists(k8sClient.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: user},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}))).To(Succeed())
	Eventually(func() (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:                  user,
			NonResourceAttributes: &authorizationv1.NonResourceAttributes{Path: "/ready", Verb: "get"},
		}}
		err := k8sClient.Create(ctx, review)
		return review.Status.Allowed, err
	}, "30s").Should(BeTrue())

	config := rest.CopyConfig(cfg)
	config.Impersonate.UserName = user
	operator, err := client.New(config, client.Options{Scheme: k8sClient.Scheme()})
	Expect(err).NotTo(HaveOccurred())
	return operator
}
