package conformance

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-dev/slipway/internal/olm"
)

const copiedFromLabel = "olm.copiedFrom"

func object(f fields) *unstructured.Unstructured { return &unstructured.Unstructured{Object: f} }

func (r *run) kind(name string) kind {
	k, ok := kinds()[name]
	if !ok {
		r.t.Fatalf("%s\nadd the kind %s to testdata/kinds.yaml", r.plain(r.doing), name)
	}
	return k
}

func (r *run) client(kind, namespace string) dynamic.ResourceInterface {
	k := r.kind(kind)
	if k.ClusterScoped {
		namespace = ""
	}
	return r.api.Resource(k.resource(kind, r.prefix)).Namespace(namespace)
}

// check fails the step on an error.
func (r *run) check(err error) {
	if err != nil {
		r.t.Fatalf("%s\n%s", r.plain(r.doing), r.plain(err.Error()))
	}
}

// list returns the objects of a kind, of every namespace if that is empty. They must not be changed.
func (r *run) list(kind, namespace string) (all []*unstructured.Unstructured, err error) {
	if store, ok := r.stores[kind]; ok {
		for _, item := range store.List() {
			if o := item.(*unstructured.Unstructured); namespace == "" || o.GetNamespace() == "" || o.GetNamespace() == namespace {
				all = append(all, o)
			}
		}
		return all, nil
	}
	list, err := r.client(kind, namespace).List(r.ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for i := range list.Items {
		all = append(all, &list.Items[i])
	}
	return all, nil
}

// owns tells the scenario's objects from those of others, and from what Kubernetes puts in every namespace.
func (r *run) owns(o *unstructured.Unstructured) bool {
	namespace, name := o.GetNamespace(), o.GetName()
	if strings.HasPrefix(namespace, r.prefix) {
		foreign := o.GetKind() == "PackageManifest" || o.GetLabels()[copiedFromLabel] != ""
		return strings.Contains(name, r.prefix) || !foreign && name != "default" && name != "kube-root-ca.crt"
	}
	return strings.Contains(name, r.prefix) && (namespace == "" || namespace == metav1.NamespaceSystem || namespace == olm.GlobalNamespace)
}

// own returns the scenario's objects of a kind. For one that is not watched, those are the ones in $home.
func (r *run) own(kind string) (own []*unstructured.Unstructured) {
	namespace := r.home
	if r.stores[kind] != nil {
		namespace = ""
	}
	all, err := r.list(kind, namespace)
	r.check(err)
	for _, o := range all {
		if r.owns(o) {
			own = append(own, o)
		}
	}
	return own
}

// lookUp returns the objects that KIND/NAME or KIND/NAMESPACE/NAME stands for.
func (r *run) lookUp(ref string) (found []*unstructured.Unstructured, err error) {
	kind, rest, _ := strings.Cut(ref, "/")
	namespace, pattern := path.Split(rest)
	all, err := r.list(kind, cmp.Or(strings.TrimSuffix(namespace, "/"), r.home))
	for _, o := range all {
		if glob(pattern, o.GetName()) && (o.GetName() == pattern || r.owns(o)) {
			found = append(found, o)
		}
	}
	return found, err
}

func (r *run) find(ref string) []*unstructured.Unstructured {
	found, err := r.lookUp(ref)
	r.check(err)
	return found
}

// await returns an object of that name once one matches. It outlasts errors, as an API may be starting.
func (r *run) await(ref string, want fields) (match *unstructured.Unstructured) {
	r.until(func() string {
		found, err := r.lookUp(ref)
		if err != nil {
			return err.Error()
		}
		complaint := fmt.Sprintf("%d objects are named %s", len(found), ref)
		for _, match = range found {
			problem := mismatch(match.Object, want)
			if problem == "" {
				return ""
			}
			complaint += fmt.Sprintf("\n  %s: %s", match.GetName(), problem)
		}
		return complaint
	})
	return match
}

func (r *run) awaitPhase(csv, state string) {
	phase, reason, hasReason := strings.Cut(state, "/")
	want := fields{"status.phase": phase}
	if hasReason {
		want["status.reason"] = reason
	}
	r.await("ClusterServiceVersion/"+csv, want)
}

// tryCreate fills in the apiVersion and the namespace $home, where the object has none.
func (r *run) tryCreate(f fields, options metav1.CreateOptions) error {
	o := object(merge(nil, f))
	k := r.kind(o.GetKind())
	o.SetAPIVersion(cmp.Or(o.GetAPIVersion(), r.fill(k.APIVersion)))
	if !k.ClusterScoped {
		o.SetNamespace(cmp.Or(o.GetNamespace(), r.home))
	}
	k.APIVersion, options.FieldValidation = o.GetAPIVersion(), metav1.FieldValidationStrict
	_, err := r.api.Resource(k.resource(o.GetKind(), r.prefix)).Namespace(o.GetNamespace()).Create(r.ctx, o, options)
	return err
}

// create outlasts a CRD or a webhook that is not served yet.
func (r *run) create(f fields) {
	r.until(func() string {
		err := r.tryCreate(f, metav1.CreateOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsInternalError(err) {
			return err.Error()
		}
		r.check(err)
		return ""
	})
}

func (r *run) awaitRefusal(f fields, words string) {
	r.until(func() string {
		err := r.tryCreate(f, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return unless(err != nil && strings.Contains(err.Error(), words), fmt.Sprint("the error is ", err))
	})
}

func (r *run) patch(ref string, patch fields) {
	o := r.await(ref, nil)
	_, err := r.client(o.GetKind(), o.GetNamespace()).Patch(r.ctx, o.GetName(), types.MergePatchType, []byte(compact(patch)), metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict})
	r.check(err)
}

// delete returns once the objects are gone, though others of their names may have come.
func (r *run) delete(ref string) {
	r.await(ref, nil)
	deleted := map[types.UID]bool{}
	for _, o := range r.find(ref) {
		r.check(r.remove(o))
		deleted[o.GetUID()] = true
	}
	r.until(func() string {
		for _, o := range r.find(ref) {
			if deleted[o.GetUID()] {
				return o.GetName() + " is still there"
			}
		}
		return ""
	})
}

func (r *run) remove(o *unstructured.Unstructured) error {
	err := r.client(o.GetKind(), o.GetNamespace()).Delete(r.ctx, o.GetName(), metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
