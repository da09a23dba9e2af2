package why

import (
	"cmp"
	"fmt"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/olm"
)

func (in *inquiry) source() *v1alpha1.CatalogSource {
	return named(in.Catalogs, in.sub.Spec.CatalogSourceNamespace, in.sub.Spec.CatalogSource)
}

// catalogs explains a catalog that is missing, or that does not answer. Any one that the namespace sees stops all resolution there.
func (in *inquiry) catalogs() *Diagnosis {
	spec, own := in.sub.Spec, in.source()
	if own == nil && (!in.GlobalsHidden || spec.CatalogSourceNamespace == in.Namespace) {
		d := stuck(NoCatalog, "Subscription %s names CatalogSource %s in namespace %s, which does not exist", in.sub.Name, spec.CatalogSource, spec.CatalogSourceNamespace)
		if spec.CatalogSourceNamespace != in.Namespace && spec.CatalogSourceNamespace != in.OLM.CatalogNamespace {
			d.Message = fmt.Sprintf("Subscription %s names a catalog in namespace %s, but sees only those in %s and %s", in.sub.Name, spec.CatalogSourceNamespace, in.Namespace, in.OLM.CatalogNamespace)
		}
		return in.elsewhere(d.fix("create the catalog where the Subscription sees it, or correct source and sourceNamespace"))
	}
	if own != nil {
		if d := in.catalogFault(own); d != nil {
			return d
		}
	}
	ignoresGlobals := in.Groups[0].Annotations[olm.ExcludeGlobalAnnotation] == "true"
	for i := range in.Catalogs {
		source := &in.Catalogs[i]
		if d := in.catalogFault(source); d != nil && (source.Namespace == in.Namespace || !ignoresGlobals) {
			d.Message = fmt.Sprintf("OLM resolves nothing in namespace %s while any catalog that it sees is down, and %s", in.Namespace, d.Message)
			return d.fix(d.Fix+"; or delete that catalog", fmt.Sprintf("kubectl -n %s delete catalogsource %s", source.Namespace, source.Name))
		}
	}
	return nil
}

// elsewhere points a Subscription to another catalog that has its package, if there is one.
func (in *inquiry) elsewhere(d *Diagnosis) *Diagnosis {
	for _, o := range in.Offers {
		if o.Package == in.sub.Spec.Package {
			return d.fix("take the package from catalog "+o.Catalog+", which has it", fmt.Sprintf("slipway olm subscribe %s -n %s --source %s/%s", o.Package, in.Namespace, o.CatalogNamespace, o.Catalog))
		}
	}
	return d
}

// DiagnoseCatalog says whether a CatalogSource answers, which is Installed, and otherwise why not.
func (s *Snapshot) DiagnoseCatalog(namespace, name string) Diagnosis {
	d := stuck(NoCatalog, "CatalogSource %s was deleted", name).fix("create it again")
	if source := named(s.Catalogs, namespace, name); source != nil {
		d = cmp.Or(s.catalogFault(source), &Diagnosis{State: Installed, Message: "CatalogSource " + name + " is ready"})
	}
	return *s.unlessOLMIsDown(d)
}

func (s *Snapshot) catalogFault(source *v1alpha1.CatalogSource) *Diagnosis {
	if olm.IsConnected(source) {
		return nil
	}
	subject, since := fmt.Sprintf("CatalogSource %s/%s does not answer", source.Namespace, source.Name), source.CreationTimestamp.Time
	for _, pod := range s.podsWith(source.Namespace, olm.CatalogLabel, source.Name) {
		if t := s.troubleOf(pod); t.Cause != "" && t.Final != podstate.Never {
			return s.ofPod(CatalogDown, subject, pod, t)
		}
		since = pod.CreationTimestamp.Time
	}
	switch status := source.Status; status.Reason {
	case v1alpha1.CatalogSourceSpecInvalidError:
		return stuck(CatalogDown, "%s: %s", subject, status.Message).fix("correct its spec")
	case v1alpha1.CatalogSourceRegistryServerError, v1alpha1.CatalogSourceConfigMapError:
		return s.after(since, while, stuck(CatalogDown, "%s: %s", subject, status.Message).fix("remove the cause; OLM keeps trying"))
	}
	grace := installTimeout // a large catalog is slow to pull and to load
	if source.Spec.Image == "" {
		grace = while
	}
	return s.after(since, grace, stuck(CatalogDown, "%s yet", subject).fix("check that OLM can reach "+cmp.Or(source.Spec.Address, "its pod on port 50051")))
}
