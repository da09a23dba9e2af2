package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// skipping has three releases, of which the oldest has another selector, and a new one that can be reached from all.
func skipping(t *testing.T) testenv.Dir {
	p := testenv.Example(t)
	ungenerated(p)
	manager := p.Read(managerYAML)
	p.Replace(managerYAML, selectorLabel, "    matchLabels:\n")
	p.Commit("v1.0.0")
	p.Write(managerYAML, strings.Replace(manager, "kind: Deployment\nmetadata:\n  name: controller-manager", "kind: Deployment\nmetadata:\n  name: interim", 1))
	p.Commit("v1.1.0")
	p.Write(managerYAML, manager)
	p.Commit("v1.2.0")
	p.Replace(baseCSV, "  annotations:\n", "  annotations:\n    olm.skipRange: '>=1.1.0 <1.2.1'\n")
	return p
}

func TestShardsOfAMatrixAreMerged(t *testing.T) {
	t.Parallel()
	p := skipping(t)
	u := newUser(t, p.Path)
	u.run(0, "rehearse --static --all-edges").prints("pass        reverse-words v1.2.0 → v1.2.1\npass        reverse-words v1.1.0 → v1.2.1\npass        reverse-words v1.0.0 → v1.1.0 → v1.2.1\nPASS: 3 of 3")

	// The last release is fine. Only the edge that skips the rename breaks.
	p.Replace(baseCSV, ">=1.1.0", ">=1.0.0")
	u.run(0, "rehearse --static")
	for i, code := range []int{0, 0, 1, 0} {
		p.Write(fmt.Sprint(i+1, ".json"), u.run(code, fmt.Sprintf("rehearse --static --all-edges --format json --shard %d/4", i+1)).stdout)
	}
	u.run(1, "report merge 3.json 1.json 2.json 4.json --html all.html").prints("[selector]", "fail        reverse-words v1.0.0 → v1.2.1\nFAIL: 2 of 3")
	wantIn(t, p.Read("all.html"), `<a href="#run-2">reverse-words v1.0.0 → v1.2.1</a>`, `id="run-2"`)
	u.run(3, "report merge 1.json 2.json --format junit").prints(`errors="1"`, "there is no result for reverse-words v1.0.0 → v1.2.1")
	u.run(1, "report merge 1.json 3.json --format sarif").prints(`"ruleId": "selector"`)

	p.Write("merged.json", u.run(3, "report merge 1.json 2.json --format json").stdout)
	u.run(1, "report merge merged.json 3.json").prints("FAIL: 2 of 3")
	p.Write("single.json", u.run(0, "rehearse --static --format json").stdout)
	u.run(0, "report merge single.json").prints("PASS: 1 of 1")
	p.Write("other.json", u.run(0, "rehearse --static --shard 1/1 --format json").stdout)
	p.Write("empty.json", "")
	u.fails(1, "report merge 1.json other.json", "other.json:", "another matrix")
	u.fails(1, "report merge 1.json 1.json", "pass each shard once")
	u.fails(1, "report merge empty.json", "empty.json:1", "not the report")
	u.fails(1, "report merge PROJECT", "not the report")
	u.fails(2, "rehearse --shard 3/2", "1/3")
	u.fails(2, "rehearse --kubernetes 1.20.0", "or later")
	u.run(1, "rehearse --all-edges --from nowhere").prints("--from nowhere")
}

func TestEveryEdgeIsRehearsed(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := skipping(t)
	p.Replace(baseCSV, ">=1.1.0", ">=1.0.0")
	i := prepare(t, p.Path, "--all-edges", "--from", "v1.0.0", "--from", "v1.1.0", "--kubernetes", kubebin.Version, "--install-mode", "AllNamespaces")
	_ = i.Run()
	i.wantNothingLeft()
	var m report.Matrix
	must(t, json.Unmarshal(i.stdout.Bytes(), &m))
	var got []string
	for _, run := range m.Runs {
		got = append(got, run.Releases[0].Version+" "+string(run.Verdict))
	}
	if !slices.Equal(got, []string{"1.1.0 pass", "1.0.0 fail"}) || i.ProcessState.ExitCode() != 1 {
		t.Errorf("got %q\n%s%s", got, &i.stderr, &i.stdout)
	}
}
