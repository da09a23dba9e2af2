package bootstrap_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/tools/txtar"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/bootstrap"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

// shared is the package's one sandbox. The first test that needs it starts it.
var shared struct {
	once  sync.Once
	box   *sandbox.Sandbox
	err   error
	tests atomic.Int32
}

func TestMain(m *testing.M) {
	if code, ok := sandbox.Main(); ok {
		os.Exit(code)
	}
	if dir := os.Getenv(victimVariable); dir != "" {
		os.Exit(victim(dir))
	}
	ctrllog.SetLogger(logr.Discard())
	code := m.Run()
	if shared.box != nil && shared.box.Stop() != nil {
		code = 1
	}
	os.Exit(code)
}

// fixture has a name of its own, which replaces NAME in its manifests: for a namespace and an API group.
type fixture struct {
	t      testing.TB
	name   string
	config *rest.Config
	client client.Client
	// writes counts the requests through config that are not reads. before, if set, sees each first.
	writes atomic.Int32
	before func(*http.Request)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func start(t testing.TB) *fixture {
	kube := testenv.Kube(t)
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	shared.once.Do(func() { shared.box, shared.err = sandbox.Start(context.Background(), sandbox.Options{Kube: kube}) })
	must(t, shared.err)
	c, err := client.New(shared.box.Config(), client.Options{})
	must(t, err)
	f := &fixture{t: t, name: fmt.Sprint("t", shared.tests.Add(1)), config: shared.box.Config(), client: c}
	f.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet {
				if f.writes.Add(1); f.before != nil {
					f.before(r)
				}
			}
			return next.RoundTrip(r)
		})
	})
	return f
}

func (f *fixture) expand(text string) string { return strings.ReplaceAll(text, "NAME", f.name) }

// files reads a txtar archive, or takes the documents for one file.
func (f *fixture) files(documents ...string) fstest.MapFS {
	archive, fsys := txtar.Parse([]byte(f.expand(strings.Join(documents, "\n---\n")))), fstest.MapFS{}
	if len(archive.Comment) > 0 {
		fsys["all.yaml"] = &fstest.MapFile{Data: archive.Comment}
	}
	for _, file := range archive.Files {
		fsys[file.Name] = &fstest.MapFile{Data: file.Data}
	}
	return fsys
}

func (f *fixture) try(o bootstrap.Options, documents ...string) ([]bootstrap.Result, error) {
	o.Namespace = f.name
	return bootstrap.Apply(f.t.Context(), f.config, f.files(documents...), o)
}

// apply checks the actions, which are given in one string.
func (f *fixture) apply(o bootstrap.Options, actions string, documents ...string) []bootstrap.Result {
	f.t.Helper()
	results, err := f.try(o, documents...)
	must(f.t, err)
	var got []string
	for _, r := range results {
		got = append(got, string(r.Action))
	}
	if !slices.Equal(got, strings.Fields(actions)) {
		f.t.Fatalf("got %v, want %s", results, actions)
	}
	return results
}

// refuses checks for an error with the cause and the words, and that nothing was stored.
func (f *fixture) refuses(o bootstrap.Options, cause error, words string, documents ...string) {
	f.t.Helper()
	f.before = func(r *http.Request) {
		if !r.URL.Query().Has("dryRun") {
			f.t.Errorf("it sent %s %s", r.Method, r.URL)
		}
	}
	_, err := f.try(o, documents...)
	f.before = nil
	wantError(f.t, err, cause, f.expand(words))
}

func wantError(t testing.TB, err, cause error, words string) {
	t.Helper()
	if err == nil || cause != nil && !errors.Is(err, cause) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v, want %v with %q", err, cause, words)
	}
}

func (f *fixture) object(manifest string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	must(f.t, yaml.Unmarshal([]byte(f.expand(manifest)), u))
	if u.GetNamespace() == "" {
		u.SetNamespace(f.name)
	}
	return u
}

// field returns a value of the live object that a manifest names, or "absent" if there is no such object.
func (f *fixture) field(manifest string, path ...string) string {
	f.t.Helper()
	u := f.object(manifest)
	if err := f.client.Get(f.t.Context(), client.ObjectKeyFromObject(u), u); err != nil {
		return "absent"
	}
	value, _, _ := unstructured.NestedFieldNoCopy(u.Object, path...)
	return fmt.Sprint(value)
}

func (f *fixture) want(value, manifest string, path ...string) {
	f.t.Helper()
	if got := f.field(manifest, path...); got != f.expand(value) {
		f.t.Errorf("%v is %s, want %s", path, got, value)
	}
}

func (f *fixture) await(value, manifest string, path ...string) {
	f.t.Helper()
	eventually(f.t, func() bool { return f.field(manifest, path...) == value })
}

func eventually(t testing.TB, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}

// edit changes an object as someone else.
func (f *fixture) edit(manifest, patch string) {
	f.t.Helper()
	kind := types.MergePatchType
	if patch[0] == '[' {
		kind = types.JSONPatchType
	}
	must(f.t, f.client.Patch(f.t.Context(), f.object(manifest), client.RawPatch(kind, []byte(patch)), client.FieldOwner("someone")))
}

const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}"

func settings(name, data string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {%s}\n", name, data)
}

// crd has a version for each "name:field,field"; the last is stored.
func crd(kind string, versions ...string) string {
	text := fmt.Sprintf("apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: %ss.NAME.example.com}\nspec:\n"+
		"  group: NAME.example.com\n  scope: Namespaced\n  names: {kind: %s, plural: %[1]ss}\n  versions:\n", strings.ToLower(kind), kind)
	for i, version := range versions {
		name, fields, _ := strings.Cut(version, ":")
		text += fmt.Sprintf("  - {name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s: {type: integer}}}}}}}\n",
			name, i == len(versions)-1, strings.ReplaceAll(fields, ",", ": {type: integer}, "))
	}
	return text
}

func cache(version, name, spec string) string {
	return fmt.Sprintf("apiVersion: NAME.example.com/%s\nkind: Cache\nmetadata: {name: %s}\nspec: {%s}\n", version, name, spec)
}

func manyCRDs(n int) (all []string) {
	for i := range n {
		all = append(all, crd(fmt.Sprint("Kind", i), "v1:a,b,c,d,e,f,g,h"))
	}
	return all
}
