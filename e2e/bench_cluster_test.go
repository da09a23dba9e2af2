package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/slipway-dev/slipway/internal/testenv"
)

// startedCluster is a real cluster that a benchmark starts and deletes.
type startedCluster struct {
	givenCluster
	b *testing.B
}

func benchCluster(b *testing.B) startedCluster {
	if os.Getenv("SLIPWAY_BENCH_CLUSTER_UP") == "" || os.Getenv("SLIPWAY_BENCH_CLUSTER_DOWN") == "" {
		b.Skip("needs a real cluster to start: set SLIPWAY_BENCH_CLUSTER_UP and SLIPWAY_BENCH_CLUSTER_DOWN")
	}
	return startedCluster{realCluster(b), b}
}

func (c startedCluster) up() {
	c.run(exec.Command("/bin/sh", "-c", os.Getenv("SLIPWAY_BENCH_CLUSTER_UP")))
}
func (c startedCluster) down() {
	c.run(exec.Command("/bin/sh", "-c", os.Getenv("SLIPWAY_BENCH_CLUSTER_DOWN")))
}

func (c startedCluster) slipway(args ...string) {
	cmd := exec.Command("slipway", args...)
	cmd.Env = append(os.Environ(), c.env...)
	c.run(reaching(cmd))
}

func (c startedCluster) run(cmd *exec.Cmd) {
	// Not a pipe, which the cluster's own processes would hold open.
	log, err := os.CreateTemp(c.b.TempDir(), "log")
	must(c.b, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Run(); err != nil {
		text, _ := os.ReadFile(log.Name())
		c.b.Fatalf("%s: %v\n%s", cmd, err, text)
	}
}

func reaching(cmd *exec.Cmd) *exec.Cmd {
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", os.Getenv("SLIPWAY_BENCH_CLUSTER_EXEC") + ` "$@"`, "sh", cmd.Path}, cmd.Args[1:]...)
	return cmd
}

// BenchmarkRehearseBesideARealCluster times a warm rehearsal in the sandbox beside what it spares: starting
// a real cluster, installing upstream OLM, and the same rehearsal there. Beside SLIPWAY_TEST_KUBECONFIG and
// SLIPWAY_TEST_REGISTRY, it needs:
//
//	SLIPWAY_BENCH_CLUSTER_UP     a shell command that starts the cluster, with OLM's images in reach of its nodes
//	SLIPWAY_BENCH_CLUSTER_DOWN   one that deletes it
//	SLIPWAY_BENCH_OLM_MANIFESTS  a directory of upstream OLM's manifests
//	SLIPWAY_BENCH_CLUSTER_EXEC   optionally, words to put before a command for it to reach the cluster
func BenchmarkRehearseBesideARealCluster(b *testing.B) {
	manifests := os.Getenv("SLIPWAY_BENCH_OLM_MANIFESTS")
	if manifests == "" {
		b.Skip("needs upstream OLM: set SLIPWAY_BENCH_OLM_MANIFESTS")
	}
	c := benchCluster(b)
	project, _ := c.example(b)
	rehearsal(b, project.Path).wantClean() // which warms Go's cache for both

	totals := map[string]time.Duration{}
	onRealCluster := func() {
		start := timed(c.up)
		defer c.down()
		install := timed(func() { c.slipway("olm", "install", "--kubeconfig", c.kubeconfig, "--manifests", manifests) })
		i := c.prepare(b, project)
		there := timed(func() { _ = reaching(i.Cmd).Run() })
		i.result().wantClean()
		totals["cluster-up"] += start
		totals["olm-install"] += install
		totals["rehearsal-there"] += there
		totals["real"] += start + install + there
	}
	for b.Loop() {
		totals["sandbox"] += timed(func() { rehearsal(b, project.Path).wantClean() })
		onRealCluster()
	}
	reportMeans(b, totals, "sandbox/real")
}

// BenchmarkPodsBesideARealCluster times the way from nothing to 20 Ready pods of Redis, which each cluster pulls from a registry on
// its loopback. It needs the same as the benchmark above, but for OLM. The push to the real cluster's registry does not count.
func BenchmarkPodsBesideARealCluster(b *testing.B) {
	c, dir, img := benchCluster(b), testenv.Files(b, ""), redisImage(b)
	here, there := newFaultyRegistry(b).host+"/redis:1", c.registry+"/redis:1"
	must(b, errors.Join(crane.Push(img, here), crane.Save(img, there, filepath.Join(dir.Path, "redis.tar"))))
	c.env = []string{"SLIPWAY_CACHE=" + b.TempDir()}
	deploy := func(image string, kubectl func(args string)) {
		dir.Write("redis.yaml", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: redis}, spec: {replicas: 20, selector: {matchLabels: {app: redis}},
  template: {metadata: {labels: {app: redis}}, spec: {volumes: [{name: data, emptyDir: {}}], containers: [{name: redis, image: "`+image+`",
    volumeMounts: [{name: data, mountPath: /data}], readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 1}}]}}}}`)
		kubectl("apply -f " + filepath.Join(dir.Path, "redis.yaml"))
		kubectl("rollout status deployment/redis --timeout 5m")
	}

	totals := map[string]time.Duration{}
	for b.Loop() {
		u := newUser(b, dir.Path)
		totals["sandbox"] += timed(func() {
			u.run(0, "cluster up --online --simulate-nothing")
			deploy(here, func(args string) { u.run(0, "kubectl "+args) })
		})
		u.run(0, "cluster down --delete")

		func() {
			totals["real"] += timed(c.up)
			defer c.down()
			c.slipway("image", "load", filepath.Join(dir.Path, "redis.tar"))
			c.slipway("image", "push", there)
			totals["real"] += timed(func() {
				deploy(there, func(args string) { c.slipway(strings.Fields("kubectl --kubeconfig " + c.kubeconfig + " " + args)...) })
			})
		}()
	}
	reportMeans(b, totals, "sandbox/real")
}

// BenchmarkContainerStart times a pod to its end whose image has been unpacked: a shell alone, and one with 20,000 further files of 400 MB in all.
func BenchmarkContainerStart(b *testing.B) {
	registry, u := newFaultyRegistry(b), newUser(b, b.TempDir())
	u.run(0, "cluster up --online --simulate-nothing")
	run := func(size string) {
		pod := "pod-" + strings.ToLower(rand.Text())
		u.run(0, "kubectl run --restart Never --image "+registry.host+"/shell:"+size+" "+pod)
		u.run(0, "kubectl wait --timeout 5m --for jsonpath={.status.phase}=Succeeded pod/"+pod)
	}
	for size, files := range map[string]int{"small": 0, "large": 20_000} {
		i := newHostImage(b)
		for n := range files {
			i.write(fmt.Sprintf("/files/%d/%d", n/100, n), strings.Repeat("x", 20_000))
		}
		must(b, crane.Push(i.finish("/bin/sh", "-c", "true"), registry.host+"/shell:"+size))
		run(size)
	}
	totals := map[string]time.Duration{}
	for b.Loop() {
		for _, size := range []string{"small", "large"} {
			totals[size] += timed(func() { run(size) })
		}
	}
	reportMeans(b, totals, "large/small")
}
