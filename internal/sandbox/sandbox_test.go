package sandbox_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/project/recipe"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

func TestMain(m *testing.M) {
	if code, ok := sandbox.Main(); ok {
		os.Exit(code)
	}
	ctrllog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// cluster is a sandbox that has the probe's image, as example.com/probe:1.
type cluster struct {
	*sandbox.Sandbox
	objects client.Client
	typed   *kubernetes.Clientset
	probe   v1.Image
}

func start(t *testing.T, o sandbox.Options) cluster {
	o.Kube, o.Isolation = testenv.Kube(t), sandbox.Namespaces
	box, err := sandbox.Start(t.Context(), o)
	must(t, err)
	t.Cleanup(func() { must(t, box.Stop()) })
	img, err := (&image.Builder{Scratch: t.TempDir()}).Build(t.Context(), &recipe.Recipe{
		Dir: testenv.Root(t), Entrypoint: []string{"/probe"},
		User:     recipe.NonRoot,
		Binaries: []recipe.Binary{{Path: "/probe", Main: []string{"./internal/sandbox/testdata/probe"}}},
	})
	must(t, err)
	must(t, box.Push(t.Context(), name.MustParseReference("example.com/probe:1").(name.Tag), img))
	objects, err := client.New(box.Config(), client.Options{})
	must(t, err)
	return cluster{box, objects, kubernetes.NewForConfigOrDie(box.Config()), img}
}

// create puts each document in namespace default.
func (c cluster) create(t *testing.T, documents ...string) (last *unstructured.Unstructured) {
	t.Helper()
	for _, document := range documents {
		last = &unstructured.Unstructured{}
		must(t, yaml.Unmarshal([]byte(document), last))
		last.SetNamespace("default")
		eventually(t, "<nil>", func() any { return c.objects.Create(t.Context(), last) })
	}
	return last
}

func get[T client.Object](t *testing.T, c cluster, name string, into T) T {
	t.Helper()
	must(t, c.objects.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: name}, into))
	return into
}

// ask puts a question to the probe behind Service probe.
func (c cluster) ask(t *testing.T, question, arg string) string {
	answer, err := c.typed.CoreV1().Services("default").ProxyGet("http", "probe", "80", question, map[string]string{"arg": arg}).DoRaw(t.Context())
	if err != nil {
		return err.Error()
	}
	return string(answer)
}

// eventually waits until a value, as text, contains want.
func eventually(t *testing.T, want string, value func() any) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		got := fmt.Sprint(value())
		if strings.Contains(got, want) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("got %q, want %q in it", got, want)
		}
	}
}

func TestSandbox(t *testing.T) {
	t.Parallel()
	c := start(t, sandbox.Options{})
	c.create(t,
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: probe}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: red}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: probe}, spec: {selector: {app: probe}, ports: [{port: 80}]}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: cache}, spec: {type: LoadBalancer, selector: {app: cache}, ports: [{port: 11211}]}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: cache, labels: {app: cache}}, spec: {containers: [{name: main, image: "memcached:1.6"}]}}`, `
apiVersion: v1
kind: Pod
metadata: {name: probe, labels: {app: probe}}
spec:
  serviceAccountName: probe
  initContainers: [{name: init, image: "busybox:1"}]
  containers:
  - name: main
    image: example.com/probe:1
    env:
    - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: GREETING, value: "hello $(POD)"}
    readinessProbe: {httpGet: {port: 80, path: /id}}
    securityContext: {readOnlyRootFilesystem: true, runAsNonRoot: true}
    volumeMounts: [{name: settings, mountPath: /etc/settings}, {name: scratch, mountPath: /scratch}]
  volumes:
  - {name: settings, configMap: {name: settings}}
  - {name: scratch, emptyDir: {}}
  - {name: unmounted, secret: {secretName: absent}}`)
	eventually(t, "uid", func() any { return c.ask(t, "id", "") })
	t.Run("version", c.testVersion)
	t.Run("what a container sees", c.testContainerView)
	t.Run("no way out", c.testNoWayOut)
	t.Run("own account", c.testOwnAccount)
	t.Run("volume update", c.testVolumeUpdate)
	t.Run("simulation", c.testSimulation)
	t.Run("exits", c.testExits)
	t.Run("garbage collection", c.testGarbageCollection)
	t.Run("history", c.testHistory)
	t.Run("registry login", c.testRegistryLogin)
}

func (c cluster) testVersion(t *testing.T) {
	if version, err := c.typed.ServerVersion(); err != nil || version.GitVersion != kubebin.Version {
		t.Errorf("version = %v, %v", version, err)
	}
}

func (c cluster) testContainerView(t *testing.T) {
	hostFile := testenv.Files(t, "-- file --\n").Path + "/file"
	for _, q := range []struct{ question, arg, want string }{
		{"id", "", "uid 65532, pid 1"},
		{"env", "GREETING", "hello probe"},
		{"read", "/etc/settings/colour", "red"},
		{"read", "/etc/ssl/certs/ca-certificates.crt", "BEGIN CERTIFICATE"},
		{"read", "/usr/share/zoneinfo/Asia/Tokyo", "TZif"},
		{"read", hostFile, "no such file"},
		{"write", "/scratch/file", "written"},
		{"write", "/tmp/file", "read-only file system"},
		{"write", "/etc/settings/file", "read-only file system"},
		{"get", "http://probe/id", "uid 65532"},
		{"get", "http://probe.default.svc.cluster.local/id", "uid 65532"},
		{"dial", "kubernetes.default.svc:443", "connected"},
		{"dial", "cache:11211", "connection refused"},
	} {
		eventually(t, q.want, func() any { return c.ask(t, q.question, q.arg) })
	}
}

func (c cluster) testNoWayOut(t *testing.T) {
	host, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer host.Close()
	eventually(t, "connection refused", func() any { return c.ask(t, "dial", host.Addr().String()) })
	eventually(t, "no such host", func() any { return c.ask(t, "dial", "outside.invalid:80") })
	if routes := c.ask(t, "read", "/proc/net/route"); !strings.Contains(routes, "eth0") || strings.Contains(routes, "eth0\t00000000") {
		t.Errorf("want routes, but no default one:\n%s", routes)
	}
}

func (c cluster) testOwnAccount(t *testing.T) {
	const account = "system:serviceaccount:default:probe"
	token := c.ask(t, "read", "/var/run/secrets/kubernetes.io/serviceaccount/token")
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if must(t, c.objects.Create(t.Context(), review)); review.Status.User.Username != account {
		t.Errorf("the token is that of %+v", review.Status)
	}

	config := rest.AnonymousClientConfig(c.Config())
	config.BearerToken = token
	if _, err := kubernetes.NewForConfigOrDie(config).CoreV1().Secrets("default").List(t.Context(), metav1.ListOptions{}); err == nil {
		t.Fatal("an account with no role may list Secrets")
	}
	ctx, found := context.WithTimeout(t.Context(), time.Minute)
	defer found()
	must(t, c.Audit(ctx, func(e *auditv1.Event) {
		if e.User.Username == account && e.Verb == "list" && e.ResponseStatus.Code == http.StatusForbidden {
			found()
		}
	}))
	if ctx.Err() != context.Canceled {
		t.Error("the denial is not in the audit log")
	}
}

func (c cluster) testVolumeUpdate(t *testing.T) {
	settings := get(t, c, "settings", &corev1.ConfigMap{})
	settings.Data["colour"] = "green"
	must(t, c.objects.Update(t.Context(), settings))
	eventually(t, "green", func() any { return c.ask(t, "read", "/etc/settings/colour") })
}

func (c cluster) testSimulation(t *testing.T) {
	c.create(t,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
		`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "migrate:1"}]}}}}`)
	eventually(t, "Bound", func() any { return get(t, c, "data", &corev1.PersistentVolumeClaim{}).Status.Phase })
	eventually(t, "1", func() any { return get(t, c, "migrate", &batchv1.Job{}).Status.Succeeded })
	eventually(t, "10.96.", func() any { return get(t, c, "cache", &corev1.Service{}).Status.LoadBalancer.Ingress })
	for pod, simulated := range map[string]bool{"cache": true, "probe": false} {
		if s := get(t, c, pod, &corev1.Pod{}).Status.ContainerStatuses[0]; !s.Ready || strings.HasPrefix(s.ImageID, node.SimulatedPrefix) != simulated {
			t.Errorf("pod %s: %+v", pod, s)
		}
	}
}

func (c cluster) testExits(t *testing.T) {
	for pod, test := range map[string]struct{ container, want string }{
		"fails":      {`args: [exit, "7"]`, "ExitCode:7"},
		"no-program": {`command: [/absent]`, "Reason:StartError"},
		"as-root":    {`securityContext: {runAsUser: 0, runAsNonRoot: true}`, "CreateContainerConfigError"},
		"no-secret":  {`envFrom: [{secretRef: {name: absent}}]`, `secret "absent" not found`},
	} {
		c.create(t, `{apiVersion: v1, kind: Pod, metadata: {name: `+pod+`}, spec: {restartPolicy: Never, containers: [{name: main, image: "example.com/probe:1", `+test.container+`}]}}`)
		eventually(t, test.want, func() any { return get(t, c, pod, &corev1.Pod{}).Status.String() })
	}
	if log, err := c.typed.CoreV1().Pods("default").GetLogs("fails", &corev1.PodLogOptions{}).DoRaw(t.Context()); string(log) != "exiting with 7\n" {
		t.Errorf("log = %q, %v", log, err)
	}
}

func (c cluster) testGarbageCollection(t *testing.T) {
	owner := c.create(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: owners.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Owner, plural: owners},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`,
		`{apiVersion: example.com/v1, kind: Owner, metadata: {name: owner}}`)
	owned := c.create(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: owned,
  ownerReferences: [{apiVersion: example.com/v1, kind: Owner, name: owner, uid: `+string(owner.GetUID())+`}]}}`)
	must(t, c.objects.Delete(t.Context(), owner))
	eventually(t, "not found", func() any { return c.objects.Get(t.Context(), client.ObjectKeyFromObject(owned), owned) })
}

func (c cluster) testHistory(t *testing.T) {
	event := c.create(t, `{apiVersion: v1, kind: Event, metadata: {name: past}, involvedObject: {namespace: default}}`)
	// The API server has no cache of Events, so etcd has to answer.
	listAsThen := func() error {
		_, err := c.typed.CoreV1().Events("default").List(t.Context(),
			metav1.ListOptions{ResourceVersion: event.GetResourceVersion(), ResourceVersionMatch: metav1.ResourceVersionMatchExact})
		return err
	}

	must(t, c.TrimHistory(t.Context()))
	if err := c.objects.Get(t.Context(), client.ObjectKeyFromObject(event), event.DeepCopy()); !apierrors.IsNotFound(err) {
		t.Errorf("getting the Event after a trim: %v", err)
	}
	must(t, listAsThen())

	// The later ones find nothing new to compact.
	for range 3 {
		must(t, c.TrimHistory(t.Context()))
	}
	if err := listAsThen(); !apierrors.IsResourceExpired(err) {
		t.Errorf("listing at a revision from before the first trim: %v", err)
	}
	get(t, c, "settings", &corev1.ConfigMap{})
}

func (c cluster) testRegistryLogin(t *testing.T) {
	response, err := http.Get("http://" + c.Address + "/v2/_catalog")
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized || !strings.HasPrefix(c.Address, "127.0.0.1:") {
		t.Errorf("%s answered %s without credentials", c.Address, response.Status)
	}
}
