// Package packageserver is the sandbox's PackageManifest API. It stands behind the API server,
// which has authenticated and authorised each request.
package packageserver

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/slipway-dev/slipway/internal/olm"
)

// The API that is served.
const (
	Group   = olm.PackagesGroup
	Version = "v1"
	Kind    = "PackageManifest"

	groupVersion = Group + "/" + Version
	plainIcon    = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2"><circle cx="1" cy="1" r="1" fill="gray"/></svg>`
)

var resource = schema.GroupResource{Group: Group, Resource: "packagemanifests"}

type server struct {
	all    func() []Manifest
	global string
}

// Handler serves the manifests that all returns, each in its catalog's namespace. Every namespace sees those of global.
func Handler(all func() []Manifest, global string) http.Handler {
	s, mux := server{all, global}, http.NewServeMux()
	const root = "/apis/" + groupVersion
	mux.HandleFunc("GET "+root, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: groupVersion, APIResources: []metav1.APIResource{
			{Name: resource.Resource, SingularName: "packagemanifest", Namespaced: true, Kind: Kind, Verbs: []string{"get", "list"}},
			{Name: resource.Resource + "/icon", Namespaced: true, Kind: Kind, Verbs: []string{"get"}},
		}})
	})
	mux.HandleFunc("GET "+root+"/packagemanifests", s.list)
	mux.HandleFunc("GET "+root+"/namespaces/{namespace}/packagemanifests", s.list)
	mux.HandleFunc("GET "+root+"/namespaces/{namespace}/packagemanifests/{name}", s.named(func(w http.ResponseWriter, r *http.Request, m Manifest) {
		show(w, r, m, m)
	}))
	mux.HandleFunc("GET "+root+"/namespaces/{namespace}/packagemanifests/{name}/icon", s.named(func(w http.ResponseWriter, _ *http.Request, m Manifest) {
		data, err := base64.StdEncoding.DecodeString(m.icon.Data)
		if err != nil || len(data) == 0 {
			data, m.icon.MediaType = []byte(plainIcon), "image/svg+xml"
		}
		w.Header().Set("Content-Type", m.icon.MediaType)
		_, _ = w.Write(data)
	}))
	return mux
}

// visible returns a namespace's own packages and then the global ones, all shown as its own.
func (s server) visible(namespace string) []Manifest {
	all := s.all()
	if namespace == metav1.NamespaceAll {
		return all
	}
	var seen []Manifest
	for _, from := range slices.Compact([]string{namespace, s.global}) {
		for _, m := range all {
			if m.Namespace == from {
				m.Namespace = namespace
				seen = append(seen, m)
			}
		}
	}
	return seen
}

func (s server) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	byLabel, labelErr := labels.Parse(query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
	if err := cmp.Or(labelErr, fieldErr); err != nil {
		refuse(w, apierrors.NewBadRequest(err.Error()))
		return
	}
	if watch := query.Get("watch"); watch != "" && watch != "false" && watch != "0" {
		refuse(w, apierrors.NewMethodNotSupported(resource, "watch"))
		return
	}
	items := []Manifest{}
	for _, m := range s.visible(r.PathValue("namespace")) {
		if byLabel.Matches(labels.Set(m.Labels)) && byField.Matches(fields.Set{"metadata.name": m.Name, "metadata.namespace": m.Namespace}) {
			items = append(items, m)
		}
	}
	show(w, r, struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ListMeta `json:"metadata"`
		Items           []Manifest      `json:"items"`
	}{TypeMeta: metav1.TypeMeta{APIVersion: groupVersion, Kind: Kind + "List"}, Items: items}, items...)
}

func (s server) named(handle func(http.ResponseWriter, *http.Request, Manifest)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		all := s.visible(r.PathValue("namespace"))
		if i := slices.IndexFunc(all, func(m Manifest) bool { return m.Name == r.PathValue("name") }); i >= 0 {
			handle(w, r, all[i])
		} else {
			refuse(w, apierrors.NewNotFound(resource, r.PathValue("name")))
		}
	}
}

// show replies with an object, or with its rows if the client asks for a table.
func show(w http.ResponseWriter, r *http.Request, object any, rows ...Manifest) {
	if !strings.Contains(r.Header.Get("Accept"), "as=Table") {
		reply(w, http.StatusOK, object)
		return
	}
	table := metav1.Table{
		TypeMeta: metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: "Table"}, Rows: []metav1.TableRow{},
		ColumnDefinitions: []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name"}, {Name: "Catalog", Type: "string"}, {Name: "Age", Type: "string"}},
	}
	for _, m := range rows {
		data, _ := json.Marshal(m) // it was read from JSON
		table.Rows = append(table.Rows, metav1.TableRow{
			Cells: []any{m.Name, m.Status.CatalogSourceDisplayName, duration.HumanDuration(time.Since(m.CreationTimestamp.Time))}, Object: runtime.RawExtension{Raw: data},
		})
	}
	reply(w, http.StatusOK, table)
}

func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	reply(w, int(status.Code), status)
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
