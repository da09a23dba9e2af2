package e2e

import (
	"bufio"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// family returns the command lines of a process and its descendants, by process ID.
func family(pid int) map[int]string {
	found := map[int]string{}
	if command, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline"); len(command) > 0 {
		found[pid] = strings.ReplaceAll(string(command), "\x00", " ")
	}
	lists, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			id, _ := strconv.Atoi(child)
			maps.Copy(found, family(id))
		}
	}
	return found
}

// startUntil starts slipway and returns its processes once its progress has shown the text.
func (i *invocation) startUntil(text string) map[int]string {
	i.t.Helper()
	progress, writer, err := os.Pipe()
	must(i.t, err)
	i.t.Cleanup(func() { progress.Close() })
	i.Stderr = writer
	must(i.t, i.Start())
	writer.Close()
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		if strings.Contains(lines.Text(), text) {
			go func() { _, _ = io.Copy(io.Discard, progress) }()
			return family(i.Process.Pid)
		}
	}
	_ = i.Wait()
	i.t.Fatalf("slipway ended before it showed %q\n%s", text, &i.stdout)
	return nil
}

func wantRunning(t *testing.T, processes map[int]string, programs ...string) (pid int) {
	t.Helper()
next:
	for _, program := range programs {
		for id, command := range processes {
			if strings.Contains(command, program) {
				pid = id
				continue next
			}
		}
		t.Fatalf("%s is not among the processes: %v", program, processes)
	}
	return pid
}

// wantGone checks that the processes have ended, or do within the time, and that no mount of theirs is visible.
func (i *invocation) wantGone(processes map[int]string, within time.Duration) {
	i.t.Helper()
	deadline := time.Now().Add(within)
	for pid, command := range processes {
		for family(pid)[pid] == command {
			if time.Now().After(deadline) {
				i.t.Fatalf("process %d still runs: %s", pid, command)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	if mounts, _ := os.ReadFile("/proc/self/mountinfo"); strings.Contains(string(mounts), i.cache) {
		i.t.Errorf("a mount is left:\n%s", mounts)
	}
}

func startExample(t *testing.T, args ...string) (*invocation, map[int]string) {
	i := prepare(t, testenv.Example(t).Path, args...)
	processes := i.startUntil("✓ Creating the samples")
	wantRunning(t, processes, " etcd ", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "/manager")
	return i, processes
}

func TestTwoRehearsalsSideBySideLeaveNothing(t *testing.T) {
	first, firstProcesses := startExample(t)
	second := prepare(t, first.Dir)
	second.cache, second.Env = first.cache, first.Env // the second one's sweep must spare the first
	secondProcesses := second.startUntil("✓ Reading the project")
	wantRunning(t, family(first.Process.Pid), "kube-apiserver")
	_, _ = first.Wait(), second.Wait()
	first.result().wantClean()
	second.result().wantClean()
	first.wantGone(firstProcesses, 0)
	second.wantGone(secondProcesses, 0)
	first.wantNothingLeft()
}

func TestInterrupt(t *testing.T) {
	t.Parallel()
	i, processes := startExample(t, "--keep")
	must(t, i.Process.Signal(os.Interrupt))
	_ = i.Wait()
	r := i.result()
	if r.want(report.Incomplete); r.Reason != "interrupted" || r.Kept != nil {
		t.Errorf("reason = %q, kept = %v", r.Reason, r.Kept)
	}
	i.wantGone(processes, 0)
	i.wantNothingLeft()
}

func TestKill(t *testing.T) {
	t.Parallel()
	for _, isolation := range []string{"namespaces", "none"} {
		t.Run(isolation, func(t *testing.T) { testKill(t, isolation) })
	}
}

func testKill(t *testing.T, isolation string) {
	i, processes := startExample(t, "--isolation", isolation)
	must(t, i.Process.Kill())
	_ = i.Wait()
	i.wantGone(processes, 30*time.Second)

	// Any later run sweeps up the files, even one that gets nowhere.
	later := prepare(t, t.TempDir())
	later.Env = i.Env
	_ = later.Run()
	i.wantNothingLeft()
}

func TestADeadControlPlaneIsNotTheOperatorsFault(t *testing.T) {
	t.Parallel()
	// The node runs in the supervisor.
	for program, reason := range map[string]string{" kube-apiserver ": "kube-apiserver stopped", " etcd ": "etcd stopped", "slipway-sandbox ": "its supervisor ended (signal: killed)"} {
		t.Run(strings.TrimSpace(program), func(t *testing.T) {
			t.Parallel()
			i, processes := startExample(t)
			must(t, syscall.Kill(wantRunning(t, processes, program), syscall.SIGKILL))
			_ = i.Wait()
			r := i.result()
			if r.want(report.Incomplete); !strings.Contains(r.Reason, reason) || len(r.of(finding.Warning)) > 0 {
				t.Errorf("want %q, and no warning\n%s", reason, r.text)
			}
			i.wantGone(processes, 0)
			i.wantNothingLeft()
		})
	}
}

func TestKeep(t *testing.T) {
	t.Parallel()
	i := prepare(t, testenv.Example(t).Path, "--keep")
	_ = i.Run()
	r := i.result()
	if r.Kept == nil {
		t.Fatalf("no sandbox was kept\n%s", r.text)
	}
	processes := family(r.Kept.PID)
	defer func() {
		must(t, syscall.Kill(r.Kept.PID, syscall.SIGTERM))
		i.wantGone(processes, 30*time.Second)
		i.wantNothingLeft()
	}()
	r.wantClean()

	later := prepare(t, t.TempDir())
	later.Env = i.Env
	_ = later.Run() // its sweep must spare the kept sandbox
	config, err := clientcmd.BuildConfigFromFlags("", r.Kept.Kubeconfig)
	must(t, err)
	deployment, err := kubernetes.NewForConfigOrDie(config).AppsV1().Deployments("samples").Get(t.Context(), "dp-sample", metav1.GetOptions{})
	must(t, err)
	if deployment.Status.ReadyReplicas != 1 {
		t.Errorf("the sample's Deployment is not running: %+v", deployment.Status)
	}
}

func TestACompileErrorStopsTheCluster(t *testing.T) {
	t.Parallel()
	project := testenv.Example(t)
	project.Replace(mainGo, "flag.Parse()", "flag.Parse(")
	r := rehearsal(t, project.Path)
	r.want(report.Fail)
	r.wantFinding(finding.Error, finding.Compile, mainGo+":")
	for _, s := range r.Stages[3:] {
		if s.Status != report.Skipped || s.Reason != "stage build did not pass" {
			t.Errorf("stage = %+v", s)
		}
	}
}

// A user namespace that may have no children is how some systems restrict them.
func TestFallbackWhereNamespacesAreRefused(t *testing.T) {
	needPeer(t, "unshare")
	t.Parallel()
	u := newUser(t, t.TempDir())
	restricted := func(command string) (string, error) {
		cmd := exec.Command("unshare", "--user", "--map-root-user", "/bin/sh", "-c", "echo 0 >/proc/sys/user/max_user_namespaces && "+command)
		cmd.Env = u.env
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	if output, err := restricted("slipway cluster up --isolation namespaces"); err == nil || !strings.Contains(output, "docs/sandbox.md") {
		t.Errorf("namespaces were asked for: %v\n%s", err, output)
	}
	if output, err := restricted("slipway cluster up"); err != nil || !strings.Contains(output, "namespaces are not available") {
		t.Fatalf("%v\n%s", err, output)
	}
	u.run(0, "cluster status").prints("isolation:  none")
}
