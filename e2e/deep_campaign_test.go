package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// A campaign that is split, interrupted, or packed for a cluster.

func deepMessages(r *report.Report) (all []string) {
	for _, f := range r.Findings {
		if f.Stage == report.StageDeep {
			all = append(all, string(f.Severity)+": "+f.Message)
		}
	}
	slices.Sort(all)
	return all
}

func TestShardsFindWhatOneRunDoes(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := deepExample(t)
	both(serviceOnlyWithNewDeployment, replicasOnlyAtCreation)(p)
	whole := rehearsal(t, p.Path, "--deep")

	reports := testenv.Files(t, "")
	for _, shard := range []string{"1", "2"} {
		var text strings.Builder
		part := rehearsal(t, p.Path, "--deep", "--shard", shard+"/2")
		must(t, part.WriteJSON(&text))
		reports.Write(shard+".json", text.String())
	}
	u := newUser(t, reports.Path)
	var merged report.Matrix
	must(t, json.Unmarshal([]byte(u.run(1, "report merge 1.json 2.json --format json --html page.html").stdout), &merged))
	if got, want := deepMessages(merged.Runs[0].Report), deepMessages(&whole.Report); len(merged.Runs) != 1 || len(want) < 3 || !slices.Equal(got, want) {
		t.Errorf("the shards found\n%s\nand one run\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	wantIn(t, reports.Read("page.html"), "The trial's timeline", "deployments dp-sample", "The fault strikes here.")

	// The trial was saved on another machine.
	u.dir = p.Path
	u.run(1, "rehearse --replay "+merged.Runs[0].Deep.Failures[0].Replay).prints(merged.Runs[0].Deep.Failures[0].Message)
}

func TestAnInterruptedCampaignResumes(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := deepExample(t)
	replicasOnlyAtCreation(p)
	u := newUser(t, p.Path)
	first := inBackground(t, u.command("rehearse --deep"))
	first.await("trials, 1 found")
	first.interrupt()
	u.run(1, "rehearse --deep").prints("resumed a campaign that was interrupted after", "ran all of the plan", "[path-dependent]")
	if left, _ := filepath.Glob(filepath.Join(u.cache, "campaigns", "*")); len(left) > 0 {
		t.Errorf("a campaign that is over has left %v", left)
	}
}

// TestAJobNeedsNoSourceAndNoGo runs a pod's command on the files that the pod would have.
func TestAJobNeedsNoSourceAndNoGo(t *testing.T) {
	t.Parallel()
	for way, base := range map[string]func(testing.TB) testenv.Dir{"manifests": deepExample, "olm": deepExample, "helm": onlyChart} {
		t.Run(way, func(t *testing.T) {
			testenv.Long(t)
			t.Parallel()
			p := base(t)
			author := newUser(t, p.Path)
			command := "rehearse --deep --budget 10s --emit-job job.yaml --shards 3 --via " + way + " --registry " + newFaultyRegistry(t).host
			wantsNamespaces := way == "olm"
			if wantsNamespaces {
				command += " --isolation namespaces"
			}
			author.run(0, command).prints("report merge")
			objects, err := manifest.ReadObjects(filepath.Join(p.Path, "job.yaml"))
			must(t, err)
			var secret corev1.Secret
			var job batchv1.Job
			must(t, objects[0].Decode(&secret))
			must(t, objects[2].Decode(&job))
			container := job.Spec.Template.Spec.Containers[0]
			if isPrivileged := container.SecurityContext.Privileged != nil; isPrivileged != wantsNamespaces || objects[1].GetKind() != "NetworkPolicy" {
				t.Errorf("the Job comes with %s, and has %v", objects[1], container.SecurityContext)
			}
			img, err := crane.Pull(container.Image)
			must(t, err)
			files, err := image.ReadFiles(img, "/rehearsal")
			must(t, err)

			dir := testenv.Files(t, "")
			for _, each := range []map[string][]byte{files, secret.Data} {
				for name, content := range each {
					if dir.Write(name, string(content)); strings.HasSuffix(name, ".go") {
						t.Errorf("the Job has %s", name)
					}
				}
			}
			pod := newUser(t, dir.Path)
			must(t, os.Remove(filepath.Join(pod.bin, "go")))
			pod.env = append(pod.env, "JOB_COMPLETION_INDEX=2")
			logged := pod.run(0, strings.Join(container.Args, " "))
			var r report.Report
			if must(t, json.Unmarshal([]byte(logged.stdout+logged.stderr), &r)); *job.Spec.Completions != 3 || r.Deep.Shard != 3 || r.Deep.Ran == 0 {
				t.Errorf("deep = %+v", r.Deep)
			}
			if (r.Isolation == "namespaces") != wantsNamespaces {
				t.Errorf("the pod's sandbox has isolation %s", r.Isolation)
			}
		})
	}
}

func TestManifestsAreRehearsedWithoutTheirSource(t *testing.T) {
	t.Parallel()
	const installer = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: demo, namespace: demo}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec: {containers: [{name: manager, image: "registry.invalid/demo:v%[1]s"}]}
`
	dir := testenv.Files(t, "-- old.yaml --"+fmt.Sprintf(installer, "1.0.0", "demo")+"-- new.yaml --"+fmt.Sprintf(installer, "1.1.0", "renamed"))
	r := rehearsal(t, dir.Path, "--static", "--manifests", filepath.Join(dir.Path, "new.yaml"), "--from", filepath.Join(dir.Path, "old.yaml"))
	r.wantFinding(finding.Error, finding.Selector, "new.yaml:", "the upgrade from v1.0.0")
}

// BenchmarkDeep gives the median trial of the example beside the start of bare etcd and API server.
func BenchmarkDeep(b *testing.B) {
	project, totals := deepExample(b), map[string]time.Duration{}
	for b.Loop() {
		totals["bare"] += startBare(b)
		totals["trial"] += time.Duration(rehearsal(b, project.Path, "--deep", "--budget", "30s").Deep.MedianSeconds * float64(time.Second))
	}
	reportMeans(b, totals, "trial/bare")
}

// BenchmarkLongCampaign gives the time for a trial and the highest memory, in each quarter of over 1,000 trials that are alike.
func BenchmarkLongCampaign(b *testing.B) {
	const fields = 1200 // each has one trial
	project := deepExample(b)
	for i := range fields {
		addField(project, fmt.Sprint("flag", i), "{type: boolean}")
	}
	for b.Loop() {
		marks := followCampaign(b, newUser(b, project.Path).command("rehearse --deep --budget 1h"))
		// The example's own trials, with their restarts, take several times as long. Most run before or after the others.
		own := marks[len(marks)-1].planned - fields
		marks = slices.DeleteFunc(marks, func(m campaignMark) bool { return m.trials < own || m.trials > fields })
		if len(marks) < 5 {
			b.Fatalf("%d lines of progress are too few for four quarters", len(marks))
		}
		last := len(marks) - 1
		for quarter := range 4 {
			within := marks[last*quarter/4 : last*(quarter+1)/4+1]
			from, to := within[0], within[len(within)-1]
			highest := slices.MaxFunc(within[1:], func(a, b campaignMark) int { return cmp.Compare(a.memory, b.memory) })
			b.ReportMetric(to.at.Sub(from.at).Seconds()/float64(to.trials-from.trials), fmt.Sprintf("quarter%d-s", quarter+1))
			b.ReportMetric(highest.memory, fmt.Sprintf("quarter%d-MB", quarter+1))
		}
		b.ReportMetric(float64(marks[last].trials-marks[0].trials), "trials")
		b.ReportMetric(0, "ns/op")
	}
}

// campaignMark is a line of a campaign's progress. Its memory is the PSS of all processes just after that.
type campaignMark struct {
	at              time.Time
	trials, planned int
	memory          float64
}

// followCampaign runs one to its end. The lines come many seconds apart, so a count is true only at the moment when its line is printed.
func followCampaign(b *testing.B, cmd *exec.Cmd) (marks []campaignMark) {
	progress := regexp.MustCompile(`(\d+) of (\d+) trials`)
	running := inBackground(b, cmd)
	for {
		select {
		case <-running.done:
			if len(marks) == 0 || cmd.ProcessState.ExitCode() != 0 {
				b.Fatalf("the campaign has not run whole:\n%s", running)
			}
			return marks
		case <-time.After(50 * time.Millisecond):
		}
		if lines := progress.FindAllStringSubmatch(running.String(), -1); len(lines) > len(marks) {
			mark, line := campaignMark{at: time.Now()}, lines[len(marks)]
			mark.trials, _ = strconv.Atoi(line[1])
			mark.planned, _ = strconv.Atoi(line[2])
			stop := watchMemory(cmd.Process.Pid) // only briefly, since it slows the processes
			time.Sleep(time.Second)
			mark.memory = stop()["Pss"]
			marks = append(marks, mark)
		}
	}
}
