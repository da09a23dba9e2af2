package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/bootstrap"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	profilingLabel = "node-role.kubernetes.io/nodeobservability"
	mcoPrefix      = "machineconfiguration.openshift.io/"
	profilingPool  = "MachineConfigPool/nodeobservability"
	profilingMC    = "MachineConfig/10-crio-nodeobservability"
	reasons        = `{.status.conditions[?(@.type=="DebugEnabled")].reason} {.status.conditions[?(@.type=="Ready")].reason}`
	readyMessage   = `{.status.conditions[?(@.type=="Ready")].message}`
)

// machines is a simulated OpenShift of a master and five workers, and the example's manager under its own role.
// Objects are named KIND/NAME, and a resource of the operator by its name alone.
type machines struct {
	client.Client
	t                   *testing.T
	program, kubeconfig string
	manager             *exec.Cmd
	log                 *os.File

	mu       sync.Mutex
	requests []*auditv1.Event
}

func nodeObservability(t testing.TB) string {
	return filepath.Join(testenv.Root(t), "examples", "node-observability")
}

func startMachines(t *testing.T) *machines {
	example, dir := nodeObservability(t), t.TempDir()
	readTree(t, "examples/node-observability")
	box, err := sandbox.Start(t.Context(), sandbox.Options{Kube: testenv.Kube(t), Profile: sandbox.OpenShift, Nodes: 6})
	must(t, err)
	t.Cleanup(func() { must(t, box.Stop()) })
	m := &machines{t: t, program: filepath.Join(dir, "manager"), kubeconfig: filepath.Join(dir, "kubeconfig")}
	m.Client, err = client.New(box.Config(), client.Options{})
	must(t, err)

	build := exec.Command("go", "build", "-trimpath", "-ldflags=-w", "-o", m.program, "./cmd")
	build.Dir, build.Env = example, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	objects := []bootstrap.Object{{Unstructured: m.parse("{apiVersion: v1, kind: Namespace, metadata: {name: system}}")}}
	for _, path := range []string{"crd/bases", "rbac/role.yaml", "rbac/role_binding.yaml", "rbac/service_account.yaml"} {
		more, err := bootstrap.Load(os.DirFS(filepath.Join(example, "config")), path)
		must(t, err)
		objects = append(objects, more...)
	}
	_, err = bootstrap.ApplyObjects(t.Context(), box.Config(), objects, bootstrap.Options{})
	must(t, err)

	token := &authenticationv1.TokenRequest{}
	must(t, m.SubResource("token").Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "controller-manager"}}, token))
	config, err := clientcmd.LoadFromFile(box.Kubeconfig())
	must(t, err)
	for _, user := range config.AuthInfos {
		user.ClientCertificateData, user.ClientKeyData, user.Token = nil, nil, token.Status.Token
	}
	must(t, clientcmd.WriteToFile(*config, m.kubeconfig))
	go func() {
		_ = box.Audit(t.Context(), func(e *auditv1.Event) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.requests = append(m.requests, e.DeepCopy())
		})
	}()
	m.log, err = os.Create(filepath.Join(dir, "log"))
	must(t, err)
	t.Cleanup(m.kill)
	m.restart()
	return m
}

func (m *machines) kill() {
	if m.manager != nil {
		_ = m.manager.Process.Kill()
		_, m.manager = m.manager.Wait(), nil
	}
}

func (m *machines) restart() {
	m.kill()
	m.manager = exec.Command(m.program, "--metrics-bind-address=0", "--health-probe-bind-address=0")
	m.manager.Env, m.manager.Stderr = []string{"KUBECONFIG=" + m.kubeconfig, "ENABLE_WEBHOOKS=false"}, m.log
	must(m.t, m.manager.Start())
}

// run runs a scenario, and then checks that deleting its resources puts everything back, with no request denied.
func (m *machines) run(name string, scenario func()) {
	parent := m.t
	ok := parent.Run(name, func(t *testing.T) {
		m.t = t
		scenario()
		must(t, m.DeleteAllOf(t.Context(), m.named("any")))
		m.eventually("no resource", "", func() string {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(m.named("any").GroupVersionKind())
			must(t, m.List(t.Context(), list))
			return strings.Repeat("one ", len(list.Items))
		})
		m.want(profilingPool, "", "absent")
		m.want(profilingMC, "", "absent")
		m.awaitProfiled("")
		if denied := m.count(func(e *auditv1.Event) bool { return e.ResponseStatus != nil && e.ResponseStatus.Code == 403 }); denied > 0 {
			t.Errorf("%d requests were denied", denied)
		}
	})
	if m.t = parent; !ok {
		log, _ := os.ReadFile(m.log.Name())
		parent.Fatalf("the manager's log ends\n%s", log[max(0, len(log)-4000):])
	}
}

func (m *machines) count(matches func(*auditv1.Event) bool) (n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.requests {
		if matches(e) {
			n++
		}
	}
	return n
}

func isWrite(e *auditv1.Event) bool {
	return !slices.Contains([]string{"get", "list", "watch"}, e.Verb)
}

// wantNoWrites pokes every watch, and restarts the manager.
func (m *machines) wantNoWrites(resource string) {
	m.t.Helper()
	time.Sleep(time.Second)
	writes, watches := m.count(isWrite), func() int {
		return m.count(func(e *auditv1.Event) bool { return e.Verb == "watch" && e.Stage == auditv1.StageResponseStarted })
	}
	before := watches()
	m.restart()
	m.eventually("the manager's watches", "true", func() string { return fmt.Sprint(watches() >= before+4) })
	for _, object := range []string{resource, "Node/sandbox-2", "MachineConfigPool/worker"} {
		m.annotate(object, "poked", time.Now().String())
	}
	if time.Sleep(time.Second); m.count(isWrite) != writes {
		m.t.Errorf("it made %d writes once settled", m.count(isWrite)-writes)
	}
}

func (m *machines) parse(manifest string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	must(m.t, yaml.Unmarshal([]byte(manifest), u))
	return u
}

func (m *machines) named(object string) *unstructured.Unstructured {
	kind, name, ok := strings.Cut(object, "/")
	version := mcoPrefix + "v1"
	if !ok {
		version, kind, name = "nodeobservability.olm.openshift.io/v1alpha2", "NodeObservabilityMachineConfig", object
	} else if kind == "Node" {
		version = "v1"
	}
	return m.parse(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}}", version, kind, name))
}

func (m *machines) create(object, fields string) {
	m.t.Helper()
	u := m.named(object)
	name := u.GetName()
	must(m.t, yaml.Unmarshal([]byte(fields), &u.Object))
	u.SetName(name)
	must(m.t, m.Create(context.Background(), u))
}

func (m *machines) enable(name, selector string) {
	m.create(name, "spec: {debug: {enableCrioProfiling: true}, nodeSelector: {"+selector+"}}")
}

func (m *machines) patch(object, patch string) {
	m.t.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	must(m.t, err)
	must(m.t, m.Patch(context.Background(), m.named(object), client.RawPatch(types.MergePatchType, data)))
}

func (m *machines) annotate(object, key, value string) {
	if value != "null" {
		value = fmt.Sprintf("%q", value)
	}
	m.patch(object, "metadata: {annotations: {"+key+": "+value+"}}")
}

func (m *machines) delete(object string, options ...client.DeleteOption) {
	m.t.Helper()
	must(m.t, m.Delete(context.Background(), m.named(object), options...))
}

func (m *machines) read(object, template string) string {
	u, path := m.named(object), jsonpath.New("").AllowMissingKeys(true)
	if m.Get(context.Background(), client.ObjectKeyFromObject(u), u) != nil {
		return "absent"
	}
	var text strings.Builder
	must(m.t, path.Parse(template))
	must(m.t, path.Execute(&text, u.Object))
	return text.String()
}

func (m *machines) want(object, template, want string) {
	m.t.Helper()
	if got := m.read(object, template); got != want {
		m.t.Errorf("%s of %s is %q, want %q", template, object, got, want)
	}
}

// await waits for a text that the whole of a regular expression matches.
func (m *machines) await(object, template, pattern string) {
	m.t.Helper()
	m.eventually(object+" "+template, pattern, func() string { return m.read(object, template) })
}

func (m *machines) eventually(what, pattern string, get func() string) {
	m.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if got := get(); regexp.MustCompile("^(?s:" + pattern + ")$").MatchString(got) {
			return
		} else if time.Now().After(deadline) {
			m.t.Fatalf("%s is %q, want %q", what, got, pattern)
		}
	}
}

// awaitProfiled waits until just these nodes have the pool's label and config, and every node is done.
func (m *machines) awaitProfiled(numbers string) {
	m.t.Helper()
	m.eventually("the profiled nodes", numbers, func() string {
		var nodes corev1.NodeList
		must(m.t, m.List(context.Background(), &nodes))
		var found []string
		for _, n := range nodes.Items {
			_, labelled := n.Labels[profilingLabel]
			current := n.Annotations[mcoPrefix+"currentConfig"]
			if n.Annotations[mcoPrefix+"state"] != "Done" || current != n.Annotations[mcoPrefix+"desiredConfig"] || labelled != strings.HasPrefix(current, "rendered-nodeobservability-") {
				return fmt.Sprint(n.Name, n.Labels, n.Annotations)
			} else if labelled {
				found = append(found, strings.TrimPrefix(n.Name, "sandbox-"))
			}
		}
		return strings.Join(found, " ")
	})
}

// events returns the type and message of each event about a resource.
func (m *machines) events(name string) string {
	var list corev1.EventList
	must(m.t, m.List(context.Background(), &list, client.MatchingFields{"involvedObject.name": name}))
	var lines []string
	for _, e := range list.Items {
		lines = append(lines, fmt.Sprintf("%s %s %s x%d: %s", e.Source.Component, e.Reason, e.Type, e.Count, e.Message))
	}
	return strings.Join(lines, "\n")
}
