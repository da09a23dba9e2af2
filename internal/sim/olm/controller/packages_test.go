package controller_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// Without isolation, a catalog's own server would listen on every address of the host, and the package server's port is on its loopback.
func TestCatalogsWithoutIsolation(t *testing.T) {
	box, err := sandbox.Start(t.Context(), sandbox.Options{Kube: testenv.Kube(t), Isolation: sandbox.None})
	must(t, err)
	defer func() { must(t, box.Stop()) }()
	scheme := olm.Scheme()
	must(t, apiregistrationv1.AddToScheme(scheme))
	c, err := client.New(box.Config(), client.Options{Scheme: scheme})
	must(t, err)
	f := &fixture{Operator: olm.Operator{Client: c, Namespace: "default", Package: "app"}, t: t, ctx: t.Context(), box: box}
	f.list(f.release(1))()
	f.push("example.com/catalog:1", func() (v1.Image, error) { return oci.Bare(f.catalog) })
	f.create(&v1alpha1.CatalogSource{ObjectMeta: f.meta("app"), Spec: v1alpha1.CatalogSourceSpec{SourceType: v1alpha1.SourceTypeGrpc, Image: "example.com/catalog:1", DisplayName: "Apps"}})
	must(t, f.Subscribe(f.ctx, channel, nil))
	f.awaitProgress(1, done)
	var pods corev1.PodList
	must(t, c.List(f.ctx, &pods, client.MatchingLabels{"olm.catalogSource": "app"}))
	equal(t, "the catalog's container", pods.Items[0].Status.ContainerStatuses[0].ImageID, "simulated://example.com/catalog:1")

	const path = "/apis/packages.operators.coreos.com/v1/namespaces/default/packagemanifests"
	core, err := kubernetes.NewForConfig(box.Config())
	must(t, err)
	data, err := core.RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(f.ctx)
	must(t, err)
	var table metav1.Table
	must(t, json.Unmarshal(data, &table))
	equal(t, "the first row", table.Rows[0].Cells[:2], []any{"app", "Apps"})

	port := *get[apiregistrationv1.APIService](f, "v1.packages.operators.coreos.com").Spec.Service.Port
	stranger := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	response, err := stranger.Get(fmt.Sprintf("https://127.0.0.1:%d%s", port, path))
	if err == nil {
		response.Body.Close()
	}
	if err == nil || strings.Contains(err.Error(), "connection refused") {
		t.Errorf("a client with no certificate got %v, want a refusal in TLS", err)
	}
}
