package report_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func text(t *testing.T, r *report.Report) string {
	t.Helper()
	r.Package, r.Releases = "op", []report.Release{{Version: "1.0.0"}, {Version: "1.1.0"}}
	r.Conclude()
	var out strings.Builder
	testenv.Must(t, r.WriteText(&out))
	return out.String()
}

func TestVerdict(t *testing.T) {
	for _, c := range []struct {
		name, reason string
		severity     finding.Severity
		want         string
	}{
		{"pass", "", finding.Warning, "PASS: op v1.0.0 → v1.1.0 installs, upgrades and uninstalls, 1 warning\n"},
		{"incomplete", "no cert-manager", finding.Info, "INCOMPLETE: op v1.0.0 → v1.1.0: no cert-manager\n"},
		{"an error outweighs what was not tried", "no cert-manager", finding.Error, "FAIL: op v1.0.0 → v1.1.0: 1 error\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := report.New()
			r.Reason = c.reason
			r.Add("install", finding.New(c.severity, finding.RBAC, "denied"))
			if got := text(t, r); !strings.HasSuffix(got, c.want) {
				t.Errorf("got %q, want %q last", got, c.want)
			}
		})
	}
}

func TestOneCauseIsOneFindingWhereItWasFirstGravest(t *testing.T) {
	for _, severities := range [][]finding.Severity{{finding.Info, finding.Warning, finding.Info}, {finding.Warning, finding.Error, finding.Error}} {
		r := report.New()
		for i, stage := range []string{"install", "samples", "upgrade"} {
			r.Add(stage, finding.New(severities[i], finding.RBAC, "denied"))
		}
		if len(r.Findings) != 1 || r.Findings[0].Severity != severities[1] || r.Findings[0].Stage != "samples" {
			t.Errorf("%s gave %#v", severities, r.Findings)
		}
	}
}

func TestText(t *testing.T) {
	r := report.New()
	r.Add("upgrade",
		finding.New(finding.Error, finding.Panic, "boom").At(finding.Position{File: "a.go", Line: 3}).WithEvidence("\x1b[31mred\x1b[0m", "\x1b[2Jclear").WithFix("do not"),
		finding.New(finding.Info, finding.Dropped, "dropped"))
	for _, stage := range []string{"samples", "upgrade", "upgrade"} {
		r.Samples = append(r.Samples, report.Sample{APIVersion: "a/v1", Kind: "A", Name: "x", Stage: stage, Outcome: report.Reconciled})
	}
	r.Simulated, r.Kept = []string{"memcached:1.6"}, &report.Sandbox{Kubeconfig: "/it's here/config", PID: 7}
	want := `info: dropped [dropped]
sample: A x (a/v1) is reconciled in samples, upgrade
simulated (Ready, but no process ran): memcached:1.6
a.go:3: error: boom [panic]
    red
    ` + "\ufffd" + `[2Jclear
    fix: do not
The sandbox is still up.
    use it:  export KUBECONFIG='/it'\''s here/config'
    stop it: kill 7
FAIL: op v1.0.0 → v1.1.0: 1 error
`
	if got := text(t, r); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTextSaysWhatWasCovered(t *testing.T) {
	r := report.New()
	r.Stages = []report.Stage{
		{Name: "samples", InstallMode: "AllNamespaces", Status: report.Skipped}, {Name: "fresh-install", InstallMode: "AllNamespaces", Status: report.Passed},
		{Name: "install-mode", InstallMode: "OwnNamespace", Status: report.Skipped}, {Name: "cleanup", Status: report.Passed},
	}
	r.Skipped, r.OLMv1 = []report.Check{{Check: "rbac", Reason: "no audit stream"}}, report.OLMv1{Install: report.Passed, Upgrade: report.Failed}
	want := `install modes: AllNamespaces, OwnNamespace (skipped)
skipped: rbac: no audit stream
OLM v1: would install this bundle; would refuse the upgrade of its CRDs
`
	if got := text(t, r); !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestJSONKeepsItsFields(t *testing.T) {
	r := report.New()
	r.Stages = append(r.Stages, report.Stage{Name: "upgrade", Status: report.Passed})
	r.Add("samples", finding.New(finding.Info, finding.RBAC, "<a>"))
	r.Conclude()
	var out strings.Builder
	testenv.Must(t, r.WriteJSON(&out))
	got := strings.Join(strings.Fields(out.String()), "")
	for _, want := range []string{
		`"formatVersion":1,"verdict":"pass"`, `"simulated":[]`, `"skipped":[]`, `"olmV1":{"install":"skipped","upgrade":"skipped"}`,
		`"stages":[{"name":"upgrade","status":"passed","seconds":0,"reason":""`,
		`"findings":[{"rule":"rbac","severity":"info","stage":"samples","message":"<a>","position":{"file":"","line":0},"evidence":"","fix":""`,
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "null") || !json.Valid([]byte(got)) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}
