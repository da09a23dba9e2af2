package bootstrap_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/bootstrap"
)

var none bootstrap.Options

const (
	secret     = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {user: a, password: b}}"
	deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, creationTimestamp: null}
spec:
  replicas: 0
  strategy: {}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: false
      volumes: []
      containers: [{name: web, image: web, ports: [{containerPort: 80}], resources: {}}]
status: {}
`
)

func TestKindsAreAppliedInOrderAndOnlyOnce(t *testing.T) {
	f := start(t)
	set := []string{deployment, cache("v1", "one", "size: 1"), secret, crd("Cache", "v1:size"), namespace}
	results := f.apply(none, "created created created created created", set...)
	if got, want := fmt.Sprint(results), f.expand("[Namespace NAME created CustomResourceDefinition caches.NAME.example.com created Cache NAME/one created Secret NAME/login created Deployment NAME/web created]"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	f.writes.Store(0)
	f.apply(none, "unchanged unchanged unchanged unchanged unchanged", set...)
	if n := f.writes.Load(); n != 0 {
		t.Errorf("it made %d writes with nothing to change", n)
	}

	set[1], set[2], set[3] = cache("v1", "one", "depth: 2"), strings.Replace(secret, "user: a, ", "", 1), crd("Cache", "v1:size,depth")
	f.apply(none, "unchanged configured configured configured created unchanged", append(set, cache("v1", "two", "depth: 3"))...)
	f.want("map[depth:2]", set[1], "spec")
	f.want("map[password:Yg==]", secret, "data")
}

func TestDriftIsRepaired(t *testing.T) {
	f := start(t)
	set := []string{namespace, crd("Cache", "v1:size"), settings("a", "k: v"), settings("b", "k: v"), secret}
	f.apply(none, "created created created created created", set...)
	f.edit(set[1], `[{"op":"add","path":"/spec/versions/0/schema/openAPIV3Schema/properties/more","value":{"type":"string"}}]`)
	f.edit(set[2], `{"data":{"k":"edited","theirs":"kept"}}`)
	must(t, f.client.Delete(t.Context(), f.object(set[3])))
	f.edit(secret, `{"stringData":{"user":"z"}}`)

	f.refuses(bootstrap.Options{NoForce: true}, nil, `conflict with "someone"`, set...)
	f.apply(none, "unchanged configured configured created configured", set...)
	f.want("map[k:v theirs:kept]", set[2], "data")
	f.want("YQ==", secret, "data", "user")
}

func TestDriftFromAnEmptyValueIsRepaired(t *testing.T) {
	f := start(t)
	const (
		denyAll = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {podSelector: {}, ingress: []}}"
		account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, automountServiceAccountToken: false}"
	)
	f.apply(none, "created created created", namespace, denyAll, account)
	f.edit(denyAll, `{"spec":{"ingress":[{}]}}`)
	f.edit(account, `{"automountServiceAccountToken":null}`)
	f.apply(none, "configured configured", denyAll, account)
}

func TestASecretsValuesAreNotHashed(t *testing.T) {
	f := start(t)
	f.apply(none, "created created", namespace, secret)
	hash := f.field(secret, "metadata", "annotations", bootstrap.HashAnnotation)
	f.apply(none, "configured", strings.Replace(secret, "password: b", "password: c", 1))
	f.want(hash, secret, "metadata", "annotations", bootstrap.HashAnnotation)
}

func TestABadSetChangesNothing(t *testing.T) {
	f := start(t)
	f.apply(none, "created created", namespace, settings("a", "k: v"))
	change, impatient := settings("a", "k: new"), bootstrap.Options{RetryFor: -1}
	f.refuses(none, bootstrap.ErrInvalid, "all.yaml:7: yaml: line 8", change, "a: b\n c: d: e")
	f.refuses(none, nil, "all.yaml:7: ConfigMap NAME/b: failed to create typed patch object", change, strings.Replace(settings("b", "k: v"), "\ndata:", "\ndate:", 1))
	f.refuses(none, nil, "all.yaml:7: ConfigMap NAME/B: ", change, settings("B", ""))
	f.refuses(none, nil, "all.yaml:7: ConfigMap NAME/a: it is also at all.yaml:1", change, strings.Replace(change, "name: a", "name: a, namespace: NAME", 1))
	f.refuses(none, bootstrap.ErrInvalid, "generateName", change, strings.Replace(change, "name:", "generateName:", 1))
	f.refuses(none, nil, "must be strings", strings.Replace(change, "name: a", "name: a, annotations: {version: 1.0}", 1))
	f.refuses(none, nil, "its CRD does not serve version v2", change, crd("Cache", "v1:size"), cache("v2", "one", ""))
	f.refuses(impatient, bootstrap.ErrUnknownKind, "Cache one: the cluster does not serve this kind in NAME.example.com/v1", change, cache("v1", "one", ""))
	f.refuses(bootstrap.Options{Version: "latest"}, nil, "Options.Version", change)
	f.refuses(bootstrap.Options{Inventory: "all"}, bootstrap.ErrAbsent, "", "# nothing")
}

func TestADryRunStoresNothing(t *testing.T) {
	f := start(t)
	dry := bootstrap.Options{DryRun: true, Inventory: "all"}
	f.apply(dry, "created created created created", namespace, crd("Cache", "v1:size"), cache("v1", "one", ""), settings("a", ""))
	f.want("absent", namespace)

	f.apply(bootstrap.Options{Inventory: "all"}, "created created created", namespace, settings("a", "k: v"), settings("b", ""))
	results := f.apply(dry, "unchanged configured pruned", namespace, settings("a", "k: new"))
	if got := fmt.Sprint(results[1].Before.Object["data"], results[1].After.Object["data"]); got != "map[k:v] map[k:new]" {
		t.Errorf("before and after are %s", got)
	}
	f.want("v", settings("a", ""), "data", "k")
	f.want("b", settings("b", ""), "metadata", "name")
}

func TestPruning(t *testing.T) {
	f := start(t)
	o := bootstrap.Options{Inventory: "all", Version: "2.0.0"}
	kept, dropped, replaced, definition := settings("kept", ""), cache("v1", "dropped", ""), settings("replaced", ""), crd("Cache", "v1:size")
	f.apply(o, "created created created created created created", namespace, definition, kept, dropped, replaced, settings("moved", ""))
	f.apply(bootstrap.Options{Inventory: "other", Version: "2.0.0"}, "configured", settings("moved", ""))
	must(t, f.client.Delete(t.Context(), f.object(replaced)))
	must(t, f.client.Create(t.Context(), f.object(replaced)))

	f.refuses(bootstrap.Options{Inventory: "all", Version: "1.0.0"}, bootstrap.ErrDowngrade, "ConfigMap NAME/all", settings("older", ""))
	f.refuses(bootstrap.Options{Inventory: "kept", Version: "2.0.0"}, nil, "it is not an inventory", settings("other", ""))
	f.apply(o, "unchanged pruned orphaned orphaned", kept)
	f.want("absent", dropped)
	f.want("replaced", replaced, "metadata", "name")
	f.want("<nil>", definition, "metadata", "deletionTimestamp")
	f.writes.Store(0)
	if f.apply(o, "unchanged", kept); f.writes.Load() != 0 {
		t.Error("it wrote the inventory again")
	}
}

func TestADowngradeIsRefused(t *testing.T) {
	f := start(t)
	older, newer := crd("Cache", "v1:size"), crd("Cache", "v1:size,depth")
	f.apply(bootstrap.Options{Version: "v1.10.0"}, "created", newer)
	f.refuses(bootstrap.Options{Version: "1.9.0"}, bootstrap.ErrDowngrade, "it was applied by version v1.10.0, and this is 1.9.0", namespace, older)
	f.refuses(none, bootstrap.ErrDowngrade, "", strings.Replace(older, "metadata: {", "metadata: {annotations: {"+bootstrap.VersionAnnotation+": 1.10.0-rc.1}, ", 1))
	f.refuses(none, bootstrap.ErrDowngrade, "this has none", older)
	f.apply(bootstrap.Options{Version: "1.9.0", AllowDowngrade: true}, "configured", older)
}

func TestAnOldReplicaLosesARace(t *testing.T) {
	for name, exists := range map[string]bool{"to create": false, "to update": true} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			if exists {
				f.apply(bootstrap.Options{Version: "1.0.0"}, "created", crd("Cache", "v1:a"))
			}
			f.before = func(*http.Request) { // after the old replica has looked
				f.before = nil
				if _, err := f.try(bootstrap.Options{Version: "3.0.0"}, crd("Cache", "v1:a,b,c")); err != nil {
					t.Error(err)
				}
			}
			_, err := f.try(bootstrap.Options{Version: "2.0.0"}, crd("Cache", "v1:a,b"))
			wantError(t, err, bootstrap.ErrDowngrade, "3.0.0")
		})
	}
}

func TestWhatIsNotThereYetIsWaitedFor(t *testing.T) {
	f := start(t)
	done := make(chan error)
	go func() {
		_, err := f.try(bootstrap.Options{RetryFor: time.Minute}, cache("v1", "one", ""))
		done <- err
	}()
	hook := `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NAME}, webhooks: [{name: a.example.com,
  admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: NAME, name: none}},
  rules: [{apiGroups: [NAME.example.com], apiVersions: [v1], resources: [caches], operations: [CREATE]}]}]}`
	_, err := bootstrap.Apply(t.Context(), shared.box.Config(), f.files(hook), none)
	must(t, err)
	for _, next := range []string{crd("Cache", "v1:size"), namespace} {
		_, err := bootstrap.Apply(t.Context(), shared.box.Config(), f.files(next), none)
		must(t, err)
		seen := f.writes.Load()
		eventually(t, func() bool { return f.writes.Load() > seen+1 })
	}
	must(t, f.client.Delete(t.Context(), f.object(hook)))
	must(t, <-done)
}

func TestATimeoutSaysWhatFailed(t *testing.T) {
	f := start(t)
	_, err := f.try(bootstrap.Options{Timeout: 3 * time.Second}, settings("a", ""))
	wantError(t, err, context.DeadlineExceeded, "all.yaml:1: ConfigMap")
}
