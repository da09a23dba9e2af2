package e2e

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

// BenchmarkRehearseBesideARealCluster times a warm rehearsal in the sandbox beside what it spares: starting
// a real cluster, installing upstream OLM, and the same rehearsal there. Beside SLIPWAY_TEST_KUBECONFIG and
// SLIPWAY_TEST_REGISTRY, it needs:
//
//	SLIPWAY_BENCH_CLUSTER_UP     a shell command that starts the cluster, with OLM's images in reach of its nodes
//	SLIPWAY_BENCH_CLUSTER_DOWN   one that deletes it
//	SLIPWAY_BENCH_OLM_MANIFESTS  a directory of upstream OLM's manifests
//	SLIPWAY_BENCH_CLUSTER_EXEC   optionally, words to put before a command for it to reach the cluster
func BenchmarkRehearseBesideARealCluster(b *testing.B) {
	up, down, manifests := os.Getenv("SLIPWAY_BENCH_CLUSTER_UP"), os.Getenv("SLIPWAY_BENCH_CLUSTER_DOWN"), os.Getenv("SLIPWAY_BENCH_OLM_MANIFESTS")
	if up == "" || down == "" || manifests == "" {
		b.Skip("needs a real cluster to start: set SLIPWAY_BENCH_CLUSTER_UP, SLIPWAY_BENCH_CLUSTER_DOWN and SLIPWAY_BENCH_OLM_MANIFESTS")
	}
	c := realCluster(b)
	run := func(cmd *exec.Cmd) {
		// Not a pipe, which the cluster's own processes would hold open.
		log, err := os.CreateTemp(b.TempDir(), "log")
		must(b, err)
		defer log.Close()
		cmd.Stdout, cmd.Stderr = log, log
		if err := cmd.Run(); err != nil {
			text, _ := os.ReadFile(log.Name())
			b.Fatalf("%s: %v\n%s", cmd, err, text)
		}
	}
	reaching := func(cmd *exec.Cmd) *exec.Cmd {
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", os.Getenv("SLIPWAY_BENCH_CLUSTER_EXEC") + ` "$@"`, "sh", cmd.Path}, cmd.Args[1:]...)
		return cmd
	}
	project, _ := c.example(b)
	rehearsal(b, project.Path).wantClean() // which warms Go's cache for both

	totals := map[string]time.Duration{}
	onRealCluster := func() {
		start := timed(func() { run(exec.Command("/bin/sh", "-c", up)) })
		defer run(exec.Command("/bin/sh", "-c", down))
		install := timed(func() {
			run(reaching(exec.Command("slipway", "olm", "install", "--kubeconfig", c.kubeconfig, "--manifests", manifests)))
		})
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
