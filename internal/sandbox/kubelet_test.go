package sandbox_test

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/host/userns"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// The ways in which a pod can tell the sandbox's node from a kubelet, or once could.

// podCase is a pod with one container, main, and what has to show in its log, its status or its events.
type podCase struct {
	name string
	// pod and container are further fields of each, and tag is that of the probe's image.
	pod, container, tag string
	want                string
	// needsIDs is set for one that holds only with a range of user IDs.
	needsIDs bool
}

const (
	secretAt0400 = `volumes: [{name: v, secret: {secretName: key, defaultMode: 0400}}]`
	mounted      = `volumeMounts: [{name: v, mountPath: /mnt/deep/v}], `
	withGroup    = `, securityContext: {fsGroup: 2000}`
	restarting   = `restartPolicy: Always, `
	denied       = "permission denied"
)

func withClaim(fields string) string {
	return `volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, ` + fields + `}}}}]`
}

// stopped is a container that the node stops, some time after it has started.
const stopped = `args: [await], livenessProbe: {tcpSocket: {port: 1}, initialDelaySeconds: 3, failureThreshold: 1}, `

var podCases = []podCase{
	{name: "a closed Secret", pod: secretAt0400, container: mounted + `args: [read, /mnt/deep/v/key]`, want: denied, needsIDs: true},
	{name: "a closed Secret, with fsGroup", pod: secretAt0400 + withGroup, container: mounted + `args: [read, /mnt/deep/v/key]`, want: "sesame"},
	{name: "a claim", pod: withClaim(""), container: mounted + `args: [write, /mnt/deep/v/file]`, want: denied, needsIDs: true},
	{name: "a claim, with fsGroup", pod: withClaim("") + withGroup, container: mounted + `args: [write, /mnt/deep/v/file]`, want: "written"},
	{name: "a hostPath", pod: `volumes: [{name: v, hostPath: {path: /data}}]` + withGroup, container: mounted + `args: [write, /mnt/deep/v/file]`, want: denied, needsIDs: true},
	{name: "an emptyDir", pod: `volumes: [{name: v, emptyDir: {}}]`, container: mounted + `args: [mode, /mnt/deep/v]`, want: "drwxrwxrwx"},
	{name: "an emptyDir in memory", pod: `volumes: [{name: v, emptyDir: {medium: Memory}}]`, container: mounted + `args: [read, /proc/mounts]`, want: "/mnt/deep/v tmpfs"},
	{name: "an image as a volume", pod: `volumes: [{name: v, image: {reference: "example.com/probe:1"}}]`, container: mounted + `args: [read, /mnt/deep/v/etc/passwd]`, want: "nonroot"},
	{name: "a new working directory", container: `workingDir: /work, args: [write, file]`, want: denied, needsIDs: true},
	{name: "above a mount point", pod: `volumes: [{name: v, emptyDir: {}}]`, container: mounted + `args: [write, /mnt/deep/file]`, want: denied, needsIDs: true},
	{name: "writing to the hosts", container: `args: [write, /etc/hosts]`, want: denied, needsIDs: true},
	{name: "the hosts", pod: `hostname: one, subdomain: peers`, container: `args: [read, /etc/hosts]`, want: "\tone.peers.default.svc.cluster.local\tone\n"},
	{name: "a file of the node", pod: `volumes: [{name: v, hostPath: {path: /etc/hosts}}]`, container: mounted + `args: [read, /mnt/deep/v]`, want: "localhost"},
	{name: "a class that does not exist", pod: withClaim("storageClassName: gp2"), container: mounted, want: "unbound immediate PersistentVolumeClaims"},
	{name: "a CSI volume with no driver", pod: `volumes: [{name: v, csi: {driver: secrets.example.com}}]`, container: mounted, want: "FailedMount"},

	{name: "a readiness gate", pod: `readinessGates: [{conditionType: example.com/open}]`, want: "ReadinessGatesNotReady"},
	{name: "a probe that has to pass twice", container: `readinessProbe: {httpGet: {port: 80, path: /flap}, successThreshold: 2, periodSeconds: 1}`, want: "ContainersNotReady.*Readiness probe failed"},
	{name: "a probe that is redirected", container: `readinessProbe: {httpGet: {port: 80, path: /moved}}`, want: "GET /broken answered 500"},
	{name: "a probe of the node's loopback", container: `readinessProbe: {httpGet: {host: 127.0.0.1, port: 80, path: /id}}`, want: "the node's loopback"},
	{name: "the same on the host's network", pod: `hostNetwork: true`, container: `readinessProbe: {httpGet: {host: 127.0.0.1, port: 80, path: /id}}`, want: "Ready:true"},
	{name: "an exec probe that fails", container: `readinessProbe: {exec: {command: [/probe, exit, "3"]}}`, want: "exited with 3: exiting with 3"},
	{name: "an exec probe that passes", container: `readinessProbe: {exec: {command: [/probe, dial, "localhost:80"]}}`, want: "Ready:true"},
	{name: "an exec probe with no program", container: `readinessProbe: {exec: {command: [cat]}}`, want: "Readiness probe failed: exec"},
	{name: "the same in a partial image", tag: "partial", container: `readinessProbe: {exec: {command: [cat]}}`, want: "Ready:true.*" + node.ReasonSkipped},
	{name: "a port that opens late", container: `args: [late], livenessProbe: {tcpSocket: {port: 80}, failureThreshold: 1, periodSeconds: 3}, readinessProbe: {tcpSocket: {port: 80}}`, want: "Ready:true,RestartCount:0"},
	{name: "a hook that fails", container: `lifecycle: {postStart: {exec: {command: [/probe, exit, "4"]}}}`, want: "Phase:Failed.*FailedPostStartHook"},
	{
		name: "a hook before the stop", want: "said goodbye",
		container: stopped + `lifecycle: {preStop: {exec: {command: [/probe, write, /proc/1/fd/1, "said goodbye\n"]}}}`, needsIDs: true,
	},
	{name: "the image's signal", tag: "configured", container: stopped, want: "user defined signal 1"},
	{name: "a deadline", pod: `activeDeadlineSeconds: 2`, container: `args: [await]`, want: "DeadlineExceeded"},
	{name: "a rule for restarts", container: `args: [exit, "42"], restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}]`, want: "RestartCount:[1-9]"},
	{name: "the log as the last words", container: `args: [exit, "1"], terminationMessagePolicy: FallbackToLogsOnError`, want: "Message:exiting with 1"},
	{name: "an init container that fails", pod: `initContainers: [{name: init, image: "example.com/probe:1", args: [exit, "1"]}]`, want: `incomplete status: \[init\].*PodInitializing`},

	{name: "a Service on the host's network", pod: `hostNetwork: true`, container: `args: [host, kubernetes.default.svc]`, want: "lookup kubernetes.default.svc"},
	{name: "a Service with the node's DNS", pod: `dnsPolicy: Default`, container: `args: [host, kubernetes.default.svc]`, want: "lookup kubernetes.default.svc"},
	{name: "a further domain", pod: `dnsConfig: {searches: [peers.default.svc.cluster.local]}`, container: restarting + `args: [host, named]`, want: `\[10.245.`},
	{name: "an SRV record", container: restarting + `args: [srv, _web._tcp.peers.default.svc.cluster.local]`, want: `peers.default.svc.cluster.local.:8080`},
	{name: "an endpoint with no name", container: restarting + `args: [srv, _web._tcp.unnamed.default.svc.cluster.local]`, want: `10-245-\d+-\d+.unnamed.default`},
	{name: "a pod's record", container: `args: [host, 10-1-2-3.default.pod.cluster.local]`, want: `\[10.1.2.3\]`},

	{name: "a variable from binary data", container: `env: [{name: A, valueFrom: {configMapKeyRef: {name: binary, key: a}}}]`, want: "CreateContainerConfigError"},
	{name: "a variable from a missing file", pod: `volumes: [{name: v, emptyDir: {}}]`, container: fromFile, want: "couldn't find key A in file env"},
	{
		name: "a variable from a file", container: fromFile, want: "A=one two",
		pod: `volumes: [{name: v, emptyDir: {}}], initContainers: [{name: init, image: "example.com/probe:1", ` + mounted + `args: [write, /mnt/deep/v/env, "A='one two'"]}]`,
	},
	{name: "a Service's variables", container: `args: [env, KUBERNETES_PORT_443_TCP_ADDR]`, want: "=10.96.0.1"},

	{name: "a terminal", container: `args: [terminal]`, want: "/dev/pts/0"},
	{name: "a full device", container: `args: [write, /dev/full, x]`, want: "no space left"},
	{name: "the kernel's files", container: `args: [read, /sys/class/net/eth0/mtu]`, want: "1500"},
	{name: "a sysctl", pod: `securityContext: {sysctls: [{name: kernel.shm_rmid_forced, value: "1"}]}`, container: `args: [read, /proc/sys/kernel/shm_rmid_forced]`, want: "^1\n"},
	{name: "a named user", tag: "configured", container: `args: [id]`, want: "uid 65532, pid 1, gid 65532"},
	{name: "a named user's home", tag: "configured", container: `args: [env, HOME]`, want: "HOME=/home/nonroot"},
	{name: "a named user that must not be root", tag: "configured", container: `securityContext: {runAsNonRoot: true}`, want: "non-numeric user"},
	{name: "the image's volume", tag: "configured", container: `args: [write, /tmp/file], securityContext: {readOnlyRootFilesystem: true}`, want: "written"},
	{name: "root drops its privileges", container: `args: [drop, /tmp], securityContext: {runAsUser: 0}`, want: "now 999", needsIDs: true},
	{name: "root that may not", container: `args: [drop, /tmp], securityContext: {runAsUser: 0, capabilities: {drop: [ALL]}}`, want: "operation not permitted", needsIDs: true},
	{name: "no privilege changes a mount", container: `args: [mount, /proc/sys], securityContext: {runAsUser: 0, privileged: true}`, want: "operation not permitted"},
	{name: "no new privileges", container: `args: [read, /proc/self/status], securityContext: {allowPrivilegeEscalation: false}`, want: `CapEff:\s+0+\n.*NoNewPrivs:\s+1`},
}

const fromFile = `args: [env, A], env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: env, key: A}}}]`

// pushVariants adds the probe's image under further tags.
func (c cluster) pushVariants(t *testing.T) {
	file, err := c.probe.ConfigFile()
	must(t, err)
	config := file.Config
	config.User, config.StopSignal, config.Volumes = "nonroot", "SIGUSR1", map[string]struct{}{"/tmp": {}}
	configured, err := mutate.Config(c.probe, config)
	must(t, err)
	partial, err := node.Labelled(c.probe, node.PartialLabel, "true")
	must(t, err)
	for tag, img := range map[string]v1.Image{"configured": configured, "partial": partial} {
		must(t, c.Push(t.Context(), name.MustParseReference("example.com/probe").Context().Tag(tag), img))
	}
}

func (c cluster) createPod(t *testing.T, podName string, p podCase) {
	pod := strings.TrimSuffix(`restartPolicy: Never, `+p.pod, ", ")
	container := strings.TrimSuffix(fmt.Sprintf(`name: main, image: "example.com/probe:%s", %s`, cmp.Or(p.tag, "1"), p.container), ", ")
	c.create(t, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {%s, containers: [{%s}]}}`, podName, pod, container))
}

// describe returns a pod's log, its status and its events.
func (c cluster) describe(t *testing.T, podName string) string {
	log, _ := c.typed.CoreV1().Pods("default").GetLogs(podName, &corev1.PodLogOptions{Container: "main"}).DoRaw(t.Context())
	text := string(log) + get(t, c, podName, &corev1.Pod{}).Status.String()
	events, err := c.typed.CoreV1().Events("default").List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + podName})
	must(t, err)
	for _, e := range events.Items {
		text += "\n" + e.Reason + ": " + e.Message
	}
	return text
}

func (c cluster) await(t *testing.T, podName, pattern string) {
	t.Helper()
	want := regexp.MustCompile("(?s)" + pattern)
	for deadline := time.Now().Add(time.Minute); !want.MatchString(c.describe(t, podName)); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("want %q in:\n%s", pattern, c.describe(t, podName))
		}
	}
}

func (c cluster) patch(t *testing.T, podName, patch string, subresources ...string) {
	_, err := c.typed.CoreV1().Pods("default").Patch(t.Context(), podName, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	must(t, err)
}

func TestTheNodeBehavesAsAKubelet(t *testing.T) {
	t.Parallel()
	for name, oneUser := range map[string]bool{"with a range of IDs": false, "with one ID": true} {
		t.Run(name, func(t *testing.T) {
			if _, err := userns.Find(); err != nil && !oneUser {
				t.Skip(err)
			}
			c := start(t, sandbox.Options{Exact: true, OneUser: oneUser})
			c.pushVariants(t)
			c.create(t,
				`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: sesame}}`,
				`{apiVersion: v1, kind: ConfigMap, metadata: {name: binary}, binaryData: {a: YQ==}}`,
				`{apiVersion: v1, kind: Service, metadata: {name: peers}, spec: {clusterIP: None, selector: {app: peer}, ports: [{name: web, port: 8080}]}}`,
				`{apiVersion: v1, kind: Service, metadata: {name: unnamed}, spec: {clusterIP: None, selector: {app: peer}, ports: [{name: web, port: 8080}]}}`,
				`{apiVersion: v1, kind: Pod, metadata: {name: peer, labels: {app: peer}}, spec: {hostname: named, subdomain: peers, containers: [{name: main, image: simulated}]}}`)
			for i, p := range podCases {
				c.createPod(t, fmt.Sprint("case-", i), p)
			}
			for i, p := range podCases {
				if !p.needsIDs || !oneUser {
					t.Run(p.name, func(t *testing.T) { c.await(t, fmt.Sprint("case-", i), p.want) })
				}
			}
			t.Run("a pod is changed", c.testChanges)
			t.Run("a probe's delay is kept", c.testProbeDelay)
			t.Run("what one container writes does not reach the next", func(t *testing.T) {
				c.createPod(t, "first", podCase{container: `args: [write, /etc/passwd, changed], securityContext: {runAsUser: 0}`})
				c.await(t, "first", "written")
				c.createPod(t, "second", podCase{container: `args: [read, /etc/passwd], securityContext: {runAsUser: 0}`})
				c.await(t, "second", "^root:")
			})
			t.Run("a claim is made again", c.testNewClaim)
			t.Run("an image was never pushed", func(t *testing.T) {
				c.create(t, `{apiVersion: v1, kind: Pod, metadata: {name: unpushed}, spec: {containers: [{name: main, image: "`+c.Address+`/absent:1"}]}}`)
				c.await(t, "unpushed", "ErrImagePull")
			})
		})
	}
}

func (c cluster) testChanges(t *testing.T) {
	c.createPod(t, "changed", podCase{pod: `readinessGates: [{conditionType: example.com/open}]`, container: `resources: {requests: {cpu: 10m}}`})
	c.await(t, "changed", "ReadinessGatesNotReady")
	c.patch(t, "changed", `{"status": {"conditions": [{"type": "example.com/open", "status": "True"}]}}`, "status")
	c.await(t, "changed", "Type:Ready,Status:True")

	c.patch(t, "changed", `{"spec": {"containers": [{"name": "main", "image": "example.com/probe:partial"}]}}`)
	c.await(t, "changed", "RestartCount:1,Image:example.com/probe:partial.*ObservedGeneration:2,")

	c.patch(t, "changed", `{"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "20m"}}}]}}`, "resize")
	eventually(t, "20m", func() any {
		return get(t, c, "changed", &corev1.Pod{}).Status.ContainerStatuses[0].AllocatedResources.Cpu()
	})

	c.patch(t, "changed", `{"spec": {"ephemeralContainers": [{"name": "debug", "image": "example.com/probe:1", "args": ["dial", "localhost:80"]}]}}`, "ephemeralcontainers")
	c.await(t, "changed", "Name:debug,.*ExitCode:0")
}

func (c cluster) testProbeDelay(t *testing.T) {
	c.createPod(t, "delayed", podCase{container: `readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 3}`})
	c.await(t, "delayed", "Type:Ready,Status:True")
	status := get(t, c, "delayed", &corev1.Pod{}).Status
	for _, condition := range status.Conditions {
		if took := condition.LastTransitionTime.Sub(status.ContainerStatuses[0].State.Running.StartedAt.Time); condition.Type == corev1.PodReady && took < 3*time.Second {
			t.Errorf("it was Ready after %s", took)
		}
	}
}

func (c cluster) testNewClaim(t *testing.T) {
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	use := func(podName, args, want string) {
		c.createPod(t, podName, podCase{pod: `volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]` + withGroup, container: mounted + "args: " + args})
		c.await(t, podName, want)
		must(t, c.objects.Delete(t.Context(), get(t, c, podName, &corev1.Pod{})))
	}
	first := c.create(t, claim)
	use("writer", "[write, /mnt/deep/v/row, kept]", "written")
	use("reader", "[read, /mnt/deep/v/row]", "^kept")
	must(t, c.objects.Patch(t.Context(), first, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"resources": {"requests": {"storage": "2Gi"}}}}`))))
	eventually(t, "2Gi", func() any { return get(t, c, "data", &corev1.PersistentVolumeClaim{}).Status.Capacity.Storage() })
	must(t, c.objects.Delete(t.Context(), first))
	c.create(t, claim)
	use("next-reader", "[read, /mnt/deep/v/row]", "no such file")
	eventually(t, "not found", func() any {
		return c.objects.Get(t.Context(), client.ObjectKey{Name: "pvc-" + string(first.GetUID())}, &corev1.PersistentVolume{})
	})
}

func TestOnOpenShiftAnArbitraryUserHasAnAccount(t *testing.T) {
	t.Parallel()
	c := start(t, sandbox.Options{Profile: sandbox.OpenShift})
	c.createPod(t, "arbitrary", podCase{container: `args: [read, /etc/passwd], securityContext: {runAsUser: 1000650000}`})
	c.await(t, "arbitrary", `nonroot:.*\n\d+:x:\d+:0:\d+ user:/:`)
}
