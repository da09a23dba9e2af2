package openshift_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sim/openshift"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

// shared is the package's one sandbox: a master and three workers. The first test that needs it starts it.
var shared struct {
	once  sync.Once
	box   *sandbox.Sandbox
	err   error
	tests atomic.Int32
}

func TestMain(m *testing.M) {
	if code, ok := sandbox.Main(openshift.AddOn); ok {
		os.Exit(code)
	}
	ctrllog.SetLogger(logr.Discard())
	code := m.Run()
	if shared.box != nil && shared.box.Stop() != nil {
		code = 1
	}
	os.Exit(code)
}

// fixture has a namespace of its own, which replaces NAME in its texts.
type fixture struct {
	client.Client
	t    *testing.T
	name string
}

func start(t *testing.T) *fixture {
	kube := testenv.Kube(t)
	shared.once.Do(func() {
		shared.box, shared.err = sandbox.Start(context.Background(), sandbox.Options{Kube: kube, Profile: sandbox.OpenShift, Nodes: 4})
	})
	must(t, shared.err)
	c, err := client.New(shared.box.Config(), client.Options{})
	must(t, err)
	f := &fixture{c, t, fmt.Sprint("t", shared.tests.Add(1))}
	f.create("{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}")
	f.await("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}", "{.metadata.name}", "default")
	return f
}

func (f *fixture) object(manifest string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	must(f.t, yaml.Unmarshal([]byte(strings.ReplaceAll(manifest, "NAME", f.name)), u))
	if namespaced, _ := f.IsObjectNamespaced(u); namespaced && u.GetNamespace() == "" {
		u.SetNamespace(f.name)
	}
	return u
}

func (f *fixture) create(manifest string) *unstructured.Unstructured {
	f.t.Helper()
	u := f.object(manifest)
	must(f.t, f.Create(f.t.Context(), u))
	return u
}

func (f *fixture) refused(manifest, words string) {
	f.t.Helper()
	if err := f.Create(f.t.Context(), f.object(manifest)); err == nil || !strings.Contains(err.Error(), words) {
		f.t.Errorf("got %v, want an error with %q", err, words)
	}
}

func (f *fixture) patch(manifest, patch string) {
	f.t.Helper()
	must(f.t, f.Patch(f.t.Context(), f.object(manifest), client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (f *fixture) delete(manifest string) {
	f.t.Helper()
	must(f.t, f.Delete(f.t.Context(), f.object(manifest)))
}

// read fills in a JSONPath template from the live object that a manifest names.
func (f *fixture) read(manifest, template string) string {
	u, path := f.object(manifest), jsonpath.New("").AllowMissingKeys(true)
	if err := f.Get(f.t.Context(), client.ObjectKeyFromObject(u), u); err != nil {
		return err.Error()
	}
	var text strings.Builder
	must(f.t, path.Parse(template))
	must(f.t, path.Execute(&text, u.Object))
	return text.String()
}

func (f *fixture) await(manifest, template, want string) {
	f.t.Helper()
	f.eventually(func() error {
		if got := f.read(manifest, template); got != strings.ReplaceAll(want, "NAME", f.name) {
			return fmt.Errorf("%s is %q, want %q", template, got, want)
		}
		return nil
	})
}

func (f *fixture) eventually(try func() error) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); try() != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			must(f.t, try())
		}
	}
}
