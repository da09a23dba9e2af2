package report_test

import (
	"encoding/json"
	"encoding/xml"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const markup = `</pre></title>"><img src=x onerror="document.body.remove()"><script>document.body.remove()</script>]]>`

// hostile has markup in every text that a user or an operator can choose.
func hostile() *report.Report {
	r := report.New()
	r.Package, r.Seconds, r.Simulated = markup, 10, []string{markup}
	r.Releases = []report.Release{{Version: "1.0.0", Source: markup}, {Version: "1.1.0"}}
	r.Stages = []report.Stage{
		{Name: "install", Status: report.Passed, Seconds: 5}, {Name: "upgrade", Version: "1.1.0", Status: report.Failed, Reason: markup, Began: 5, Seconds: 5},
		{Name: "uninstall", Status: report.Skipped, Reason: markup},
	}
	r.Samples = []report.Sample{{Kind: "App", Name: markup, Outcome: report.Blocked, Detail: markup}}
	r.Upgrades = []report.Upgrade{{From: "1.0.0", To: "1.1.0", Via: "olm", Blocked: []string{markup}, Objects: []report.ObjectChange{
		{Sample: markup, Kind: markup, Name: markup, Change: report.Changed, Diff: "--- before\n+++ after\n@@ -1 +1 @@\n-a\n+" + markup + "\n"},
		{Sample: markup, Kind: "Service", Name: markup, Change: report.Unchanged},
	}}}
	r.Add("upgrade", finding.New(finding.Error, finding.Panic, "%s", markup).At(finding.Position{File: "my dir/" + markup, Line: 3}).WithEvidence("\x00\x1b[31m"+markup).WithFix("`%s`", markup))
	r.Add("project", finding.Finding{Severity: finding.Info, Rule: finding.Restart, Accepted: markup}, finding.Finding{Severity: finding.Info, Rule: finding.Dropped})
	r.Details = report.Details{
		Changes:  []report.Changes{{From: "v1.0.0", To: "v1.1.0", CRDs: []string{"+ " + markup}}},
		Requests: []report.Request{{At: time.Second, Verb: "get", Resource: markup, Code: 403}},
		Logs:     []report.Log{{Title: markup, Lines: []string{"log " + markup, strings.Repeat("x", 500)}}},
	}
	r.Conclude()
	return r
}

func written(t *testing.T, write func(io.Writer) error) []byte {
	var out strings.Builder
	testenv.Must(t, write(&out))
	return []byte(out.String())
}

func TestJUnit(t *testing.T) {
	var got struct {
		Suite struct {
			Failures int `xml:"failures,attr"`
			Errors   int `xml:"errors,attr"`
			Cases    []struct {
				Name    string `xml:"name,attr"`
				Failure string `xml:"failure"`
			} `xml:"testcase"`
		} `xml:"testsuite"`
	}
	testenv.Must(t, xml.Unmarshal(written(t, hostile().WriteJUnit), &got))
	if s := got.Suite; s.Failures != 2 || len(s.Cases) != 4 || s.Cases[1].Name != "upgrade v1.1.0" || !strings.Contains(s.Cases[1].Failure, markup) {
		t.Errorf("got %+v", s)
	}
	incomplete := report.New()
	incomplete.Reason = "no OLM"
	incomplete.Conclude()
	if testenv.Must(t, xml.Unmarshal(written(t, incomplete.WriteJUnit), &got)); got.Suite.Errors != 1 {
		t.Errorf("an incomplete rehearsal looks green: %+v", got.Suite)
	}
}

func TestSARIF(t *testing.T) {
	var got struct {
		Runs []struct {
			Results []struct {
				RuleID, Level string
				Suppressions  []struct{ Justification string }
				Locations     []struct {
					PhysicalLocation struct {
						ArtifactLocation struct{ URI string }
						Region           *struct{ StartLine int }
					}
				}
			}
		}
	}
	testenv.Must(t, json.Unmarshal(written(t, hostile().WriteSARIF), &got))
	results := got.Runs[0].Results
	if len(results) != 2 || results[0].RuleID != "panic" || results[0].Level != "error" || results[1].Suppressions[0].Justification != markup {
		t.Fatalf("got %+v", results)
	}
	if at := results[0].Locations[0].PhysicalLocation; !strings.HasPrefix(at.ArtifactLocation.URI, "my%20dir/") || at.Region.StartLine != 3 {
		t.Errorf("the error is at %+v", at)
	}
	if at := results[1].Locations[0].PhysicalLocation; at.Region != nil {
		t.Errorf("a finding with no line has the region %+v", at.Region)
	}
}

// probe shows the report in a wide light frame and a narrow dark one, and writes down what the browser made of each.
const probe = `<iframe src=report style="width: 1100px; color-scheme: light"></iframe><iframe src=report style="width: 340px; color-scheme: dark"></iframe>
<script>onload = () => {
	const seen = [...document.querySelectorAll("iframe")].map(({contentDocument: d, contentWindow: w}) => {
		d.querySelectorAll("details").forEach(e => e.open = true)
		const box = e => e.getBoundingClientRect(), bar = d.querySelector(".failed .track i"), style = w.getComputedStyle(d.body)
		const grey = colour => colour.match(/\d+/g).slice(0, 3).reduce((sum, c) => sum + c / 3, 0)
		return {
			text: d.body.innerText, foreign: d.querySelectorAll("img, script, link, a").length, overflow: d.documentElement.scrollWidth - d.documentElement.clientWidth,
			ink: grey(style.color), paper: grey(style.backgroundColor), start: (box(bar).left - box(bar.parentNode).left) / box(bar.parentNode).width,
		}
	})
	document.body.innerHTML = "<output></output>"
	document.querySelector("output").textContent = JSON.stringify(seen)
}</script>`

func TestThePageInABrowser(t *testing.T) {
	testenv.NeedPeer(t, "chromium")
	pages := map[string][]byte{"/": []byte(probe), "/report": written(t, hostile().WriteHTML)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if pages[r.URL.Path] == nil && r.URL.Path != "/favicon.ico" {
			t.Errorf("the page asks for %s", r.URL)
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(pages[r.URL.Path])
	}))
	defer server.Close()
	profile, err := os.MkdirTemp("", "chromium") // its children may write there for a moment after it has gone
	testenv.Must(t, err)
	defer os.RemoveAll(profile)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + profile, "--dump-dom", server.URL,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	dom, err := exec.CommandContext(t.Context(), "chromium", args...).Output()
	output := regexp.MustCompile(`<output>(.*)</output></body>`).FindSubmatch(dom)
	if output == nil {
		t.Fatalf("chromium: %v\n%s", err, dom)
	}
	var seen [2]struct {
		Text                                 string
		Foreign, Overflow, Ink, Paper, Start float64
	}
	testenv.Must(t, json.Unmarshal([]byte(html.UnescapeString(string(output[1]))), &seen))
	for i, s := range seen {
		if !strings.Contains(s.Text, "log "+markup) || !strings.Contains(s.Text, "App "+markup) || !strings.HasPrefix(s.Text, "FAIL") {
			t.Errorf("frame %d shows:\n%s", i, s.Text)
		}
		s.Text = ""
		if contrast := []float64{s.Paper - s.Ink, s.Ink - s.Paper}[i]; s.Foreign > 0 || s.Overflow > 0 || contrast < 180 || s.Start < 0.49 || s.Start > 0.51 {
			t.Errorf("frame %d: %+v", i, s)
		}
	}
}
