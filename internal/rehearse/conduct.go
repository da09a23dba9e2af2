package rehearse

import (
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

// judgeConduct reports what an operator with settled samples does that works here, and would not everywhere.
func (d *driver) judgeConduct(ctx context.Context) error {
	if d.step.earlier {
		return nil
	}
	all := d.recorder.Snapshot()
	op := d.subject(all)
	if f, found := check.Memory(op); found {
		d.charge(f)
	}
	var own []schema.GroupResource
	for _, crd := range d.setup.crds[d.step.release] {
		if crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
			own = append(own, resourceOf(&crd))
		}
	}
	if f, found := check.Scope(all, op, own, d.targets()); found && !d.outOfScope {
		// Samples that name the operator's namespace tell users to keep their objects there.
		if len(d.targets()) == 0 && slices.ContainsFunc(d.setup.samples[d.step.release], func(o manifest.Object) bool { return o.GetNamespace() == d.setup.namespace }) {
			f.Severity = finding.Warning
		}
		if d.outOfScope = f.Severity == finding.Error; d.outOfScope {
			f.Message = d.step.qualify(f.Message)
		}
		d.charge(f)
	}
	if d.step.name == stageFreshInstall { // after an upgrade, they may be as the old release made them
		d.judgeOperands(all)
	}
	if d.Survey {
		return d.survey(ctx)
	}
	return d.judgeOwners(ctx, all, op)
}

// judgeOperands looks at the pods that the samples own.
func (d *driver) judgeOperands(all *record.Record) {
	for _, s := range d.samples {
		for _, key := range all.Owned(s.GetUID()) {
			pod, isPod := all.Pods[all.Objects[key].UID]
			if !isPod {
				continue
			}
			d.noteImages(all, pod)
			if reasons := static.Unrestricted(&pod.ObjectMeta, &pod.Spec); len(reasons) > 0 {
				d.charge(finding.New(finding.Warning, finding.PodSecurity, "a namespace that enforces the restricted level would refuse the pods of a %s", s.GetKind()).
					At(d.inSourceOf(s.GetKind(), "corev1.PodSpec{")).WithEvidence(reasons...).WithFix(static.SecurityFix))
			}
		}
	}
}

// noteImages keeps the images of an operand that nothing supplied.
func (d *driver) noteImages(all *record.Record, pod record.Pod) {
	simulated := all.Simulated()
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if slices.Contains(simulated, c.Image) && !slices.Contains(d.operandImages, c.Image) {
			d.operandImages = append(d.operandImages, c.Image)
		}
	}
}

// judgeOwners asks on plain Kubernetes what only OpenShift enforces.
func (d *driver) judgeOwners(ctx context.Context, all *record.Record, op check.Subject) error {
	if d.Profile != sandbox.Plain {
		return nil
	}
	severity := finding.Warning
	if d.step.release.Bundle.Annotations[supply.VersionsAnnotation] != "" {
		severity = finding.Error
	}
	lacking, err := d.lacking(ctx, check.OwnerNeeds(all, op.Operator), "system:serviceaccounts:"+d.setup.namespace)
	for _, m := range permission.Markers(lacking) {
		d.charge(finding.New(severity, finding.OwnerRBAC, "ServiceAccount %s may not update %s, which an owner reference needs on OpenShift", m.Account, m.Resource).At(d.rules).
			WithEvidence("it creates objects with blockOwnerDeletion, which plain Kubernetes lets pass").WithFix("add `%s` and regenerate the manifests", m))
	}
	return err
}

// read returns a recorded object whole, or nil if it cannot be had.
func (d *driver) read(ctx context.Context, all *record.Record, key record.Key) *unstructured.Unstructured {
	kind, err := d.client.RESTMapper().KindFor(key.WithVersion(all.Objects[key].Version))
	live := &unstructured.Unstructured{}
	if live.SetGroupVersionKind(kind); err != nil || d.client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: key.Name}, live) != nil {
		return nil
	}
	return live
}
