package why

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/olm/extension"
)

// This file explains a ClusterExtension of OLM v1.

// The causes that only OLM v1 has.
const (
	AmbiguousCatalogs Cause = "ambiguous-catalogs"
	UnsupportedBundle Cause = "unsupported-bundle"
	UnsafeCRD         Cause = "unsafe-crd-change"
	AlreadyOwned      Cause = "already-owned"
	NoNamespace       Cause = "no-namespace"
	Forbidden         Cause = "forbidden"
	ApplyFailed       Cause = "apply-failed"
)

// ExtensionSnapshot is what the public API shows of one.
type ExtensionSnapshot struct {
	Now       time.Time
	Extension *extension.ClusterExtension
	Catalogs  []*extension.ClusterCatalog
	// Deployments are those that it has installed, and Pods theirs.
	Deployments []appsv1.Deployment
	Pods        []corev1.Pod
}

// ExplainAll is Explain for whichever versions of OLM the cluster has.
func (r *Reader) ExplainAll(ctx context.Context, name string) ([]Diagnosis, error) {
	extensions, err := r.explainExtensions(ctx, name)
	if err != nil || name != "" && len(extensions) > 0 {
		return extensions, err
	}
	_, noV0 := r.Client.RESTMapper().RESTMapping(v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.SubscriptionKind).GroupKind())
	_, noV1 := r.Client.RESTMapper().RESTMapping(extension.Version.WithKind(extension.Kind).GroupKind())
	switch {
	case noV0 == nil || noV1 != nil:
		subscriptions, err := r.Explain(ctx, name)
		return append(subscriptions, extensions...), err
	case name != "":
		d := stuck(NotFound, "there is no ClusterExtension of that name or package").fix("list them", "kubectl get clusterextensions")
		d.Name, d.Evidence = name, []string{}
		return []Diagnosis{*d}, nil
	}
	return append([]Diagnosis{}, extensions...), nil
}

// explainExtensions explains the ClusterExtensions with a name or a package, or all if name is empty. A cluster without OLM v1 has none.
func (r *Reader) explainExtensions(ctx context.Context, name string) (all []Diagnosis, err error) {
	extensions, err := extension.List[extension.ClusterExtension](ctx, r.Client)
	if meta.IsNoMatchError(err) || apierrors.IsForbidden(err) { // someone who has only a namespace cannot have made one
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, e := range extensions {
		if name != "" && name != e.Name && name != e.Spec.Source.Catalog.PackageName {
			continue
		}
		s, err := r.extensionSnapshot(ctx, e)
		if err != nil {
			return nil, err
		}
		d := s.Diagnose()
		if log := d.trouble.Tail(ctx, r.typed, e.Spec.Namespace); log != "" {
			d.Evidence = append(d.Evidence, log)
		}
		d.Message = redact.Text(d.Message)
		for i, line := range d.Evidence {
			d.Evidence[i] = redact.Text(line)
		}
		all = append(all, d)
	}
	return all, nil
}

func (r *Reader) extensionSnapshot(ctx context.Context, e *extension.ClusterExtension) (s *ExtensionSnapshot, err error) {
	s = &ExtensionSnapshot{Now: time.Now(), Extension: e}
	if s.Catalogs, err = extension.List[extension.ClusterCatalog](ctx, r.Client); err != nil {
		return nil, err
	}
	var deployments appsv1.DeploymentList
	if err := r.Client.List(ctx, &deployments, client.InNamespace(e.Spec.Namespace), client.MatchingLabels{extension.OwnerNameLabel: e.Name}); err != nil {
		return nil, err
	}
	s.Deployments = deployments.Items
	for _, d := range s.Deployments {
		selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
		var pods corev1.PodList
		if err == nil {
			err = r.Client.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabelsSelector{Selector: selector})
		}
		if err != nil {
			return nil, err
		}
		s.Pods = append(s.Pods, pods.Items...)
	}
	return s, nil
}

// Diagnose follows the extension to its catalogs, or to its Deployments and their pods.
func (s *ExtensionSnapshot) Diagnose() Diagnosis {
	e := s.Extension
	d := s.diagnose()
	d.Name, d.Message = e.Name, "ClusterExtension "+e.Name+" "+d.Message
	d.Evidence, d.Commands = append([]string{}, d.Evidence...), append([]string{}, d.Commands...)
	if deprecation := meta.FindStatusCondition(e.Status.Conditions, extension.Deprecated); d.State == Installed && deprecation != nil && deprecation.Status == metav1.ConditionTrue {
		d.Fix = "it is deprecated: " + strings.TrimSpace(deprecation.Message)
	}
	return *d
}

func (s *ExtensionSnapshot) diagnose() *Diagnosis {
	e := s.Extension
	progress := meta.FindStatusCondition(e.Status.Conditions, extension.Progressing)
	switch {
	case progress == nil && s.Now.Sub(e.CreationTimestamp.Time) > backlog:
		return stuck(OLMDown, "has never been looked at by OLM").fix("see that operator-controller runs", "kubectl get pods -n olmv1-system")
	case progress == nil || progress.ObservedGeneration < e.Generation || progress.Reason == extension.RollingOut:
		return progressing("is being installed")
	case progress.Reason != extension.Succeeded:
		d := s.failure(progress.Message).saying(progress.Message)
		d.Evidence = append([]string{fmt.Sprintf("%s: %s: %s", progress.Type, progress.Reason, progress.Message)}, d.Evidence...)
		if installed := e.InstalledBundle(); installed.Name != "" {
			d.Evidence = append(d.Evidence, installed.Name+" stays installed")
		}
		return d
	}
	return s.workloads()
}

// failure explains what OLM retries.
func (s *ExtensionSnapshot) failure(message string) *Diagnosis {
	e := s.Extension
	edit := "kubectl edit clusterextension " + e.Name
	switch extension.TroubleOf(message) {
	case extension.CatalogUnread:
		return s.catalogDown()
	case extension.NoBundle:
		return s.noBundle(edit)
	case extension.Ambiguous:
		return stuck(AmbiguousCatalogs, "finds its package in several catalogs of one priority").
			fix("give one of them a higher spec.priority, or select one by the label "+extension.NameLabel, edit)
	case extension.BadRange:
		return stuck(Unresolvable, "has a version or a selector that cannot be read").fix("correct it", edit)
	case extension.HasDependency:
		return stuck(MissingDependency, "would install a bundle with a dependency, which OLM v1 does not resolve").
			fix("install it under OLM v0, or pin a version that declares none")
	case extension.Unpullable:
		return stuck(Unpack, "cannot pull its bundle's image").fix("see that the image exists, and that OLM's global pull secret can read it")
	case extension.Unsupported:
		return stuck(UnsupportedBundle, "would install a bundle that OLM v1 does not support").
			fix("install it under OLM v0; its author sees all the reasons with `slipway rehearse --static --olm v1`")
	case extension.UnsafeCRD:
		return stuck(UnsafeCRD, "would change a CRD in a way that OLM v1 calls unsafe").
			fix("if every stored object fits the new CRD, turn the check off for this upgrade",
				"kubectl patch clusterextension "+e.Name+` --type merge -p '{"spec":{"install":{"preflight":{"crdUpgradeSafety":{"enforcement":"None"}}}}}'`)
	case extension.Taken:
		return stuck(AlreadyOwned, "would install an object that exists already").
			fix("uninstall whatever has it; mind that deleting a CRD deletes every object of its kind")
	case extension.NoNamespace:
		return stuck(NoNamespace, "is for namespace %s, which does not exist", e.Spec.Namespace).fix("create it, since OLM does not", "kubectl create namespace "+e.Spec.Namespace)
	case extension.NoAPI:
		return stuck(MissingAPI, "would install an object of a kind that the cluster lacks").fix("install that API first; a bundle with webhooks needs cert-manager")
	case extension.Forbidden:
		return stuck(Forbidden, "installs with a ServiceAccount that is missing or lacks a permission").fix("create the account that spec.serviceAccount names, with all that the message lists")
	case extension.Immutable:
		return stuck(Selector, "would change a field that cannot change").fix("delete the object that the message names, and OLM creates it anew")
	case extension.Other:
	}
	return stuck(ApplyFailed, "cannot be installed").fix("remove the cause that the message names, and OLM tries again")
}

func (s *ExtensionSnapshot) selected() []*extension.ClusterCatalog {
	return slices.DeleteFunc(slices.Clone(s.Catalogs), func(c *extension.ClusterCatalog) bool {
		return !s.Extension.Selects(c) || c.Spec.AvailabilityMode == extension.Unavailable
	})
}

func (s *ExtensionSnapshot) catalogDown() *Diagnosis {
	for _, c := range s.selected() {
		if progress := meta.FindStatusCondition(c.Status.Conditions, extension.Progressing); progress != nil && progress.Reason != extension.Succeeded {
			d := stuck(CatalogDown, "cannot read ClusterCatalog %s, and one such catalog stops every extension that selects it", c.Name).
				fix("correct its image, or take it out of use", "kubectl patch clustercatalog "+c.Name+` --type merge -p '{"spec":{"availabilityMode":"Unavailable"}}'`)
			d.Evidence = []string{"ClusterCatalog " + c.Name + ": " + progress.Message}
			return d
		}
	}
	return progressing("waits for its catalogs to be served")
}

func (s *ExtensionSnapshot) noBundle(edit string) *Diagnosis {
	filter, installed := s.Extension.Spec.Source.Catalog, s.Extension.InstalledBundle()
	switch {
	case len(s.selected()) == 0:
		return stuck(NoCatalog, "selects no ClusterCatalog that is available").fix("create one, or correct its selector", "kubectl get clustercatalogs --show-labels")
	case installed.Name != "" && filter.UpgradeConstraintPolicy != extension.SelfCertified:
		return stuck(NoUpgrade, "asks for a version to which no edge leads from %s", installed.Version).
			fix("ask for each version on the way in turn; upgradeConstraintPolicy: SelfCertified allows any jump, at your own risk", edit)
	}
	return stuck(NotOffered, "finds no bundle of package %s that fits its version and its channels", filter.PackageName).fix("correct the package, the version or the channels", edit)
}

// workloads looks at what OLM v1 does not: it calls a bundle installed whether or not its pods run.
func (s *ExtensionSnapshot) workloads() *Diagnosis {
	bundle := s.Extension.InstalledBundle().Name
	for i := range s.Pods {
		trouble := podstate.Of(&s.Pods[i], nil)
		if trouble.Cause == "" || s.Pods[i].DeletionTimestamp != nil {
			continue
		}
		cause := NotReady
		if trouble.Kind == podstate.Crash {
			cause = Crash
		}
		d := stuck(cause, "has installed %s, but pod %s does not run: %s", bundle, s.Pods[i].Name, trouble.Cause).fix("remove that cause, or go on to a release that mends it")
		d.trouble = trouble
		return d
	}
	for _, d := range s.Deployments {
		if d.Status.AvailableReplicas >= ptr.Deref(d.Spec.Replicas, 1) {
			continue
		}
		for _, c := range d.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure || c.Reason == "ProgressDeadlineExceeded" {
				return stuck(NotReady, "has installed %s, but Deployment %s has no pod: %s", bundle, d.Name, c.Message).fix("remove that cause", "kubectl describe deployment -n "+d.Namespace+" "+d.Name)
			}
		}
		return progressing("has installed %s, and Deployment %s is starting", bundle, d.Name)
	}
	return &Diagnosis{State: Installed, Message: "runs " + bundle}
}
