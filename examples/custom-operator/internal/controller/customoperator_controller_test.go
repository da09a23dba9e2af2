package controller

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	replicav1alpha1 "github.com/slipway-dev/slipway/examples/custom-operator/api/v1alpha1"
)

var _ = Describe("CustomOperator Controller", func() {
	const namespace = "default"
	create := func(name, deploymentName string) *replicav1alpha1.CustomOperator {
		owner := &replicav1alpha1.CustomOperator{Spec: replicav1alpha1.CustomOperatorSpec{Replicas: 2, DeploymentName: deploymentName}}
		owner.Namespace, owner.Name = namespace, name
		Expect(k8sClient.Create(ctx, owner)).To(Succeed())
		return owner
	}
	reconcile := func(owner *replicav1alpha1.CustomOperator) error {
		r := &CustomOperatorReconciler{Client: operatorClient(), Scheme: k8sClient.Scheme()}
		_, err := r.Reconcile(ctx, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(owner)})
		Expect(k8sClient.Get(ctx, client.ObjectKeyFromObject(owner), owner)).To(Succeed())
		return err
	}
	deployment := func(name string) (*appsv1.Deployment, error) {
		d := &appsv1.Deployment{}
		return d, k8sClient.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, d)
	}

	It("puts back a Deployment that was scaled, and otherwise leaves it alone", func() {
		owner := create("scaled", "")
		Expect(reconcile(owner)).To(Succeed())
		Expect(reconcile(owner)).To(Succeed())
		d, err := deployment("scaled-deployment")
		Expect(d.Generation, err).To(BeEquivalentTo(1))

		Expect(k8sClient.Patch(ctx, d, client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"replicas":5}}`)))).To(Succeed())
		Eventually(reconcile).WithArguments(owner).Should(Succeed())
		Expect(deployment(d.Name)).To(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(2))))
	})

	It("does not take another's Deployment", func() {
		Expect(reconcile(create("first", "shared"))).To(Succeed())
		second := create("second", "shared")
		Expect(reconcile(second)).To(MatchError(ContainSubstring("taken")))
		Expect(second.Status.Conditions).To(ConsistOf(HaveField("Reason", "Failed")))
	})

	It("removes the old Deployment after a change of name", func() {
		owner := create("renamed", "old")
		Expect(reconcile(owner)).To(Succeed())
		owner.Spec.DeploymentName = "new"
		Expect(k8sClient.Update(ctx, owner)).To(Succeed())
		Expect(reconcile(owner)).To(Succeed())
		Expect(deployment("new")).NotTo(BeNil())
		_, err := deployment("old")
		Expect(err).To(Satisfy(errors.IsNotFound))
	})
})
