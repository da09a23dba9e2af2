package e2e

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// BenchmarkRehearse times the rehearsal of the example, in all its install modes, in one, and in the other ways of shipping,
// beside the start of bare etcd and API server. If SLIPWAY_BENCH_OTHER names another build of slipway, that is timed too.
// A first rehearsal warms the caches and gives the memory, since sampling that takes time.
func BenchmarkRehearse(b *testing.B) {
	project := testenv.Example(b).Path
	chart := onlyChart(b).Path
	watched := prepare(b, project)
	must(b, watched.Start())
	stop := watchMemory(watched.Process.Pid)
	_ = watched.Wait()
	peak := stop()
	watched.result().wantClean()

	seconds := map[string]float64{}
	measure := func(name string, i *invocation) result {
		began := time.Now()
		_ = i.Run()
		seconds[name] += time.Since(began).Seconds()
		r := i.result()
		r.wantClean()
		return r
	}
	for b.Loop() {
		seconds["bare"] += startBare(b).Seconds()
		for _, s := range measure("whole", prepare(b, project)).Stages {
			seconds[s.Name] += s.Seconds
		}
		measure("one-mode", prepare(b, project, oneMode...))
		measure("one-lane", prepare(b, project, "--lanes", "1"))
		measure("manifests", prepare(b, project, "--via", "manifests"))
		measure("helm", prepare(b, chart))
		if program := os.Getenv("SLIPWAY_BENCH_OTHER"); program != "" {
			other := prepare(b, project)
			other.Path = program
			measure("other", other)
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, total := range seconds {
		b.ReportMetric(total/float64(b.N), name+"-s")
	}
	b.ReportMetric(peak["Pss"], "peak-PSS-MB")
	b.ReportMetric(peak["Rss"], "peak-RSS-MB")
}

// watchMemory samples a process and its descendants, but for the compiler. Its result gives the
// highest sums, in MB: Rss counts a shared page in every process that maps it, and Pss once.
func watchMemory(pid int) (stop func() map[string]float64) {
	field, compiler := regexp.MustCompile(`(?m)^(Rss|Pss): +(\d+) kB`), regexp.MustCompile(`^go build |/pkg/tool/`)
	peak, done := map[string]float64{}, make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(200 * time.Millisecond):
			}
			sum := map[string]float64{}
			for id, command := range family(pid) {
				rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", id))
				for _, m := range field.FindAllStringSubmatch(string(rollup), -1) {
					if kB, _ := strconv.ParseFloat(m[2], 64); !compiler.MatchString(command) {
						sum[m[1]] += kB * 1024 / 1e6
					}
				}
			}
			for name, mb := range sum {
				peak[name] = max(peak[name], mb)
			}
		}
	}()
	return func() map[string]float64 {
		done <- struct{}{}
		return peak
	}
}

func freeAddress(t testing.TB) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	return l.Addr().String()
}

// startBare returns how long etcd and an API server take to be ready with nothing else. It gives
// them every shortcut that the sandbox does, so as not to flatter the comparison.
func startBare(t testing.TB) time.Duration {
	dir, etcd, api := t.TempDir(), freeAddress(t), freeAddress(t)
	credentials, err := controlplane.LoadCredentials(dir)
	must(t, err)
	must(t, credentials.WriteKubeconfig(filepath.Join(dir, "kubeconfig"), "bare", api))
	config, err := controlplane.LoadConfig(filepath.Join(dir, "kubeconfig"))
	must(t, err)
	client := kubernetes.NewForConfigOrDie(config).RESTClient()
	_, port, _ := net.SplitHostPort(api)

	began := time.Now()
	run := func(ready func() error, args ...string) (stop func()) {
		cmd := exec.CommandContext(t.Context(), testenv.Kube(t), args...)
		cmd.Dir = dir
		must(t, cmd.Start())
		for err := ready(); err != nil; err = ready() {
			if time.Sleep(20 * time.Millisecond); time.Since(began) > time.Minute {
				t.Fatalf("%s is not ready: %v", args[0], err)
			}
		}
		return func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	}
	defer run(func() error {
		conn, err := net.Dial("tcp", etcd)
		if err == nil {
			conn.Close()
		}
		return err
	}, "etcd", "--unsafe-no-fsync", "--heartbeat-interval=10", "--election-timeout=50",
		"--listen-client-urls=http://"+etcd, "--advertise-client-urls=http://"+etcd, "--listen-peer-urls=http://"+freeAddress(t))()
	defer run(func() error { return client.Get().AbsPath("/readyz").Do(t.Context()).Error() },
		"kube-apiserver", "--etcd-servers=http://"+etcd, "--bind-address=127.0.0.1", "--secure-port="+port,
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=serving.crt", "--tls-private-key-file=serving.key", "--client-ca-file=ca.crt",
		"--authorization-mode=RBAC", "--enable-priority-and-fairness=false", "--service-account-issuer=https://bare.invalid",
		"--service-account-key-file=tokens.key", "--service-account-signing-key-file=tokens.key")()
	return time.Since(began)
}

// reportMeans gives the mean of each total, and each ratio named "a/b".
func reportMeans(b *testing.B, totals map[string]time.Duration, ratios ...string) {
	b.ReportMetric(0, "ns/op")
	for name, total := range totals {
		b.ReportMetric(total.Seconds()/float64(b.N), name+"-s")
	}
	for _, ratio := range ratios {
		over, under, _ := strings.Cut(ratio, "/")
		b.ReportMetric(float64(totals[over])/float64(totals[under]), ratio)
	}
}

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// BenchmarkGenerate times generate after an edit, and with none, beside kubebuilder's two controller-gen calls.
func BenchmarkGenerate(b *testing.B) {
	project := customOperator(b)
	u, totals := newUser(b, project.Path), map[string]time.Duration{}
	u.run(0, "generate")
	controllerGen(b, project.Path)
	for b.Loop() {
		project.Replace(customTypes, "is how many pods", "is how many pods, again,")
		totals["edited"] += timed(func() { u.run(0, "generate").prints(customCRD) })
		totals["unchanged"] += timed(func() { u.run(0, "generate") })
		totals["peer"] += timed(func() { controllerGen(b, project.Path) })
	}
	reportMeans(b, totals, "edited/peer", "unchanged/peer")
}

// BenchmarkClusterUp times the creation of a cluster beside the start of bare etcd and API server.
func BenchmarkClusterUp(b *testing.B) {
	u, totals := newUser(b, b.TempDir()), map[string]time.Duration{}
	for b.Loop() {
		totals["bare"] += startBare(b)
		totals["up"] += timed(func() { u.run(0, "cluster up") })
		u.run(0, "cluster down --delete")
	}
	reportMeans(b, totals, "up/bare")
}

// BenchmarkDev times a save until the new code has reconciled, beside go build after the same kind of edit.
func BenchmarkDev(b *testing.B) {
	project, bare := customOperator(b), customOperator(b)
	u, totals := newUser(b, project.Path), map[string]time.Duration{}
	dev := inBackground(b, u.command("dev"))
	dev.await(waitingForSave, "Reconciling")
	edit := func(p testenv.Dir) string {
		unique := rand.Text()
		p.Replace(customController, `Info("`, `Info("`+unique)
		return unique
	}
	build := func() { peer(b, bare.Path, "go", "build", "-trimpath", "-o", "bin/manager", "./cmd") }
	b.Setenv("CGO_ENABLED", "0")
	build()
	for b.Loop() {
		time.Sleep(2 * time.Second) // for the last rollout to end
		edit(bare)
		totals["build"] += timed(build)
		totals["save"] += timed(func() { dev.await(edit(project)) })
	}
	reportMeans(b, totals, "save/build")
}

// BenchmarkStart times the commands that do nothing but start, beside operator-sdk's. Each round is 20 runs of both.
func BenchmarkStart(b *testing.B) {
	needPeer(b, "operator-sdk")
	const runs = 20
	programs, dir := map[string]string{"slipway": builtSlipway(b), "peer": "operator-sdk"}, b.TempDir()
	for _, arg := range []string{"version", "--help"} {
		b.Run(arg, func(b *testing.B) {
			totals := map[string]time.Duration{}
			for b.Loop() {
				for range runs {
					for name, program := range programs {
						totals[name] += timed(func() { peer(b, dir, program, arg) }) / runs
					}
				}
			}
			reportMeans(b, totals, "slipway/peer")
		})
	}
}
