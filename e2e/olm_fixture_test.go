package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/kubeapi/target"
	"github.com/slipway-dev/slipway/internal/olm/why"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// site is a cluster with OLM, and a registry that it pulls from: a sandbox, unless
// SLIPWAY_TEST_KUBECONFIG and SLIPWAY_TEST_REGISTRY name others.
type site struct {
	user     *user
	cluster  *target.Cluster
	registry string
	remote   store.Remote
	// image stands for an operator: a catalog's server, which runs until it is stopped, or exits if it has no catalog.
	image  string
	isReal bool
}

func newSite(t *testing.T) *site {
	kubeconfig := os.Getenv("SLIPWAY_TEST_KUBECONFIG")
	s := &site{user: newUser(t, t.TempDir()), registry: os.Getenv("SLIPWAY_TEST_REGISTRY"), isReal: kubeconfig != ""}
	if !s.isReal {
		s.user.run(0, "cluster up")
		dir := filepath.Join(s.user.cache, "clusters", "default")
		var state sandbox.State
		text, err := os.ReadFile(filepath.Join(dir, "sandbox.json"))
		must(t, cmp.Or(err, json.Unmarshal(text, &state)))
		kubeconfig, s.registry = filepath.Join(dir, "kubeconfig"), fmt.Sprint("127.0.0.1:", state.RegistryPort)
		s.remote.Logins = map[string]authn.Basic{s.registry: {Username: registry.User, Password: state.RegistryPassword}}
	}
	s.user.env = append(s.user.env, "KUBECONFIG="+kubeconfig)
	var err error
	s.cluster, err = target.Choice{Kubeconfig: kubeconfig}.Resolve()
	must(t, err)
	built, err := oci.Build(t.Context(), catalog.Files{"empty.yaml": nil}, oci.Options{}, func(string) {})
	must(t, err)
	s.image = s.push(t, "stand-in:1", built)
	return s
}

func (s *site) push(t testing.TB, ref string, built store.Artifact) string {
	tag, err := name.NewTag(s.registry + "/" + ref)
	must(t, err)
	must(t, s.remote.Push(t.Context(), tag, built))
	return tag.String()
}

// each runs the cases side by side, however few the processors, since they mostly wait.
func (s *site) each(t *testing.T, cases map[string]func(*tenant)) {
	var group sync.WaitGroup
	slots := make(chan struct{}, 6)
	for title, run := range cases {
		group.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			t.Run(title, func(t *testing.T) { run(s.newTenant(t)) })
		})
	}
	group.Wait()
}

// tenant has a namespace, a package and an API group, all of one name. In the texts that its methods take, NAME stands for that.
type tenant struct {
	*site
	t       *testing.T
	u       *user
	name    string
	reader  *why.Reader
	content catalog.Catalog
}

func (s *site) newTenant(t *testing.T) *tenant {
	u := *s.user
	u.t = t
	o := &tenant{site: s, t: t, u: &u, name: fmt.Sprintf("try%06x", rand.N(1<<24))}
	var err error
	o.reader, err = why.NewReader(s.cluster.Config, o.name)
	must(t, err)
	o.run(0, "kubectl create namespace NAME")
	t.Cleanup(func() {
		if s.isReal {
			o.run(0, "kubectl delete namespace NAME --wait=false")
			o.run(0, "kubectl delete crd things.NAME.example.com things.lib.NAME.example.com --ignore-not-found --wait=false")
			o.run(0, "kubectl delete operator NAME.NAME NAME-lib.NAME absent.NAME --ignore-not-found --wait=false")
		}
	})
	return o
}

func (o *tenant) fill(text string) string {
	return strings.NewReplacer("OPERATOR_IMAGE", o.image, "NAME", o.name).Replace(text)
}

func (o *tenant) run(code int, args string) output {
	o.t.Helper()
	return o.u.run(code, o.fill(args))
}

func (o *tenant) apply(text string) {
	o.t.Helper()
	cmd := o.u.command("kubectl apply -f - -n " + o.name)
	cmd.Stdin = strings.NewReader("---\n" + o.fill(text))
	if shown, err := cmd.CombinedOutput(); err != nil {
		o.t.Fatalf("%v\n%s", err, shown)
	}
}

const standIn = `-- metadata/annotations.yaml --
annotations:
  operators.operatorframework.io.bundle.mediatype.v1: registry+v1
  operators.operatorframework.io.bundle.manifests.v1: manifests/
  operators.operatorframework.io.bundle.metadata.v1: metadata/
  operators.operatorframework.io.bundle.package.v1: NAME
  operators.operatorframework.io.bundle.channels.v1: stable
-- manifests/crd.yaml --
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.NAME.example.com}
spec:
  group: NAME.example.com
  names: {kind: Thing, plural: things}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
-- manifests/csv.yaml --
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: NAME.vVERSION}
spec:
  displayName: Things
  version: VERSION
  installModes:
  - {type: OwnNamespace, supported: true}
  - {type: SingleNamespace, supported: false}
  customresourcedefinitions:
    owned: [{name: things.NAME.example.com, kind: Thing, version: v1}]
    required: []
  install:
    strategy: deployment
    spec:
      permissions:
      - {serviceAccountName: manager, rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]}
      deployments:
      - name: manager
        spec:
          selector: {matchLabels: {app: manager}}
          template:
            metadata: {labels: {app: manager}}
            spec:
              serviceAccountName: manager
              terminationGracePeriodSeconds: 1
              containers:
              - name: manager
                image: OPERATOR_IMAGE
                args: [serve, /configs]
                readinessProbe: {tcpSocket: {port: 50051}, periodSeconds: 1}
`

// bundle writes a version's files, with each of the odd edits replaced by the next.
func (o *tenant) bundle(version string, edits ...string) string {
	o.t.Helper()
	text := standIn
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(text, edits[i]) {
			o.t.Fatalf("the bundle has no %q", edits[i])
		}
		text = strings.ReplaceAll(text, edits[i], edits[i+1])
	}
	dir, err := os.MkdirTemp(o.u.dir, "bundle")
	must(o.t, err)
	must(o.t, os.CopyFS(dir, os.DirFS(testenv.Files(o.t, o.fill(strings.ReplaceAll(text, "VERSION", version))).Path)))
	return dir
}

// withFile is the edit that adds a file to a bundle.
func withFile(path, text string) []string {
	return []string{"-- manifests/crd.yaml --", "-- " + path + " --\n" + text + "\n-- manifests/crd.yaml --"}
}

// release adds a version to the tenant's catalog, replacing the last, and has its CatalogSource serve that.
func (o *tenant) release(version string, edits ...string) {
	o.t.Helper()
	o.add(version, edits...)
	o.publish()
}

func (o *tenant) add(version string, edits ...string) {
	o.t.Helper()
	b, err := bundle.Load(o.bundle(version, edits...))
	must(o.t, err)
	img, err := b.Image()
	must(o.t, err)
	rendered, err := render.Bundle(b, o.push(o.t, b.Package()+"-bundle:"+version, img))
	must(o.t, err)
	replaces := ""
	if channel, ok := o.content.Channel(b.Package(), "stable"); ok {
		replaces = channel.Heads()[0]
	}
	o.content = o.content.WithBundle(rendered, "stable", replaces)
}

func (o *tenant) publish() {
	o.t.Helper()
	img, err := oci.Bare(o.content)
	must(o.t, err)
	o.catalog("main", o.push(o.t, fmt.Sprintf("%s-catalog:%d", o.name, rand.Int()), img))
}

func (o *tenant) catalog(name, image string) {
	o.t.Helper()
	o.apply(fmt.Sprintf(`{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: %s},
  spec: {sourceType: grpc, image: "%s", grpcPodConfig: {extractContent: {catalogDir: /configs}}}}`, name, image))
}

func (o *tenant) group(name, targets string) {
	o.t.Helper()
	o.apply("{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {name: " + name + "}, spec: {targetNamespaces: [" + targets + "]}}")
}

// subscription is made as kubectl's users make it, with no check beforehand.
func (o *tenant) subscription(name, spec string) {
	o.t.Helper()
	o.apply("{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: " + name + "}, spec: {" + cmp.Or(spec, "name: NAME, source: main, sourceNamespace: NAME") + "}}")
}

// install leaves version 1.0.0 running.
func (o *tenant) install(edits ...string) {
	o.t.Helper()
	o.release("1.0.0", edits...)
	o.run(0, "olm subscribe NAME -n NAME --timeout 10m").prints("installed: " + o.fill("NAME.v1.0.0"))
}

// await returns the first diagnosis that is neither Progressing nor passed over. later is added to the clock.
func (o *tenant) await(later time.Duration, passOver func(why.Diagnosis) bool) why.Diagnosis {
	o.t.Helper()
	d, err := o.reader.Await(o.t.Context(), patience, func(string) {}, func(s *why.Snapshot) (why.Diagnosis, error) {
		s.Now = s.Now.Add(later)
		d := s.Diagnose(why.Question{Name: o.name})
		if passOver(d) {
			d.State = why.Progressing
		}
		return d, nil
	})
	must(o.t, err)
	return d
}

// is checks the first verdict other than Installed, so that a wrong one on the way fails too.
func (o *tenant) is(cause why.Cause, words ...string) why.Diagnosis {
	o.t.Helper()
	return o.check(o.await(0, func(d why.Diagnosis) bool { return d.State == why.Installed }), cause, words)
}

// becomes is for a verdict that takes minutes, or that follows another.
func (o *tenant) becomes(cause why.Cause, words ...string) why.Diagnosis {
	o.t.Helper()
	return o.check(o.await(time.Hour, func(d why.Diagnosis) bool { return d.Cause != cause }), cause, words)
}

func (o *tenant) check(d why.Diagnosis, cause why.Cause, words []string) why.Diagnosis {
	o.t.Helper()
	text := fmt.Sprintf("%s: %s [%s]\n%s\nfix: %s\n%s", d.State, d.Message, d.Cause, strings.Join(d.Evidence, "\n"), d.Fix, strings.Join(d.Commands, "\n"))
	if o.t.Log(text); d.Cause != cause || d.State == why.Progressing || d.Fix == "" {
		o.t.Fatalf("want cause %s, with a fix", cause)
	}
	for _, word := range words {
		wantIn(o.t, text, o.fill(word))
	}
	return d
}

// recovers runs the commands of a diagnosis as they are written, and waits for a version.
func (o *tenant) recovers(d why.Diagnosis, version string) {
	o.t.Helper()
	for _, command := range d.Commands {
		o.u.run(0, strings.TrimPrefix(command, "slipway "))
	}
	o.reaches(version)
}

func (o *tenant) reaches(version string) {
	o.t.Helper()
	isThere := func(d why.Diagnosis) bool {
		return d.State == why.Installed && strings.HasPrefix(d.Message, o.name+".v"+version)
	}
	if d := o.await(0, func(d why.Diagnosis) bool { return !isThere(d) }); !isThere(d) {
		o.t.Fatalf("want %s installed: %+v", version, d)
	}
}
