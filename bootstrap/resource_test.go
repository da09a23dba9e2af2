package bootstrap_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/fake"

	"github.com/slipway-dev/slipway/bootstrap"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")

func TestResourceFromFile(t *testing.T) {
	f := start(t)
	f.apply(none, "created", namespace)
	dir, client := testenv.Files(t, ""), dynamic.NewForConfigOrDie(f.config)
	a := f.expand(settings("a, namespace: NAME", "k: v"))
	good := "# A comment alone.\n---\nnull\n---\n" + a
	saved := strings.Replace(a, "name: a,", "name: a, uid: other, resourceVersion: '1',", 1)
	const last = 42
	for _, c := range []struct {
		name, content, err string
		last, hash         uint64
		writes             int32
	}{
		{name: "empty", hash: 0xef46db3751d8e999},
		{name: "a late syntax error", content: a + "---\n[", last: last, hash: last, err: "x.yaml:6: yaml"},
		{name: "a late value of the wrong type", content: a + "---\n" + settings("b", "k: 1"), last: last, hash: last, err: "x.yaml:6: ConfigMap b"},
		{name: "another kind", content: a + "---\n" + secret, last: last, hash: last, err: "only for configmaps"},
		{name: "a typo", content: strings.Replace(a, "\ndata:", "\ndate:", 1), last: last, hash: last, writes: 1, err: ".date: field not declared"},
		{name: "saved from a cluster", content: saved, hash: xxhash.Sum64String(saved), writes: 1},
		{name: "the same hash", content: good, last: xxhash.Sum64String(good), hash: xxhash.Sum64String(good)},
		{name: "a new hash", content: good, last: last, hash: xxhash.Sum64String(good), writes: 1},
	} {
		dir.Write("x.yaml", c.content)
		f.writes.Store(0)
		hash, err := bootstrap.ResourceFromFile[*corev1.ConfigMap](t.Context(), "test", configMaps, client, filepath.Join(dir.Path, "x.yaml"), c.last)
		if hash != c.hash || f.writes.Load() != c.writes || (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("%s: got hash %x, %d writes and error %v", c.name, hash, f.writes.Load(), err)
		}
	}
	f.want("v", a, "data", "k")

	for _, path := range []string{"", filepath.Join(dir.Path, "absent")} {
		if hash, err := bootstrap.ResourceFromFile[*corev1.ConfigMap](t.Context(), "test", configMaps, client, path, last); hash != 0 || err != nil {
			t.Errorf("%q: got %x, %v", path, hash, err)
		}
	}

	// Through its Go type, this would claim the Deployment's template and selector as empty.
	f.apply(none, "created", deployment)
	dir.Write("x.yaml", f.expand("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: NAME}, spec: {minReadySeconds: 3}}"))
	_, err := bootstrap.ResourceFromFile[*appsv1.Deployment](t.Context(), "test", appsv1.SchemeGroupVersion.WithResource("deployments"), client, filepath.Join(dir.Path, "x.yaml"), 0)
	must(t, err)
	f.want("3", deployment, "spec", "minReadySeconds")
	f.apply(none, "unchanged", deployment)
}

func TestResourceFromFileUpdatesWithTheFakeClient(t *testing.T) {
	dir, client := testenv.Files(t, ""), fake.NewSimpleDynamicClient(runtime.NewScheme())
	for _, value := range []string{"one", "two"} {
		dir.Write("x.yaml", settings("a, namespace: test", "k: "+value))
		_, err := bootstrap.ResourceFromFile[*corev1.ConfigMap](t.Context(), "test", configMaps, client, filepath.Join(dir.Path, "x.yaml"), 0)
		must(t, err)
		live, err := client.Resource(configMaps).Namespace("test").Get(t.Context(), "a", metav1.GetOptions{})
		if must(t, err); live.Object["data"].(map[string]any)["k"] != value {
			t.Errorf("got %v, want %s", live.Object["data"], value)
		}
	}
}
