package scorecard_test

import (
	"encoding/xml"
	"path/filepath"
	"strings"
	"testing"

	"github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/scorecard"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

func run(t *testing.T, dir string) scorecard.Report {
	t.Helper()
	source, err := bundle.Read(dir)
	must(t, err)
	config, _, err := scorecard.ConfigOf(source)
	must(t, err)
	r, err := config.Run(source)
	must(t, err)
	return r
}

// states has the first letter of each test's state.
func states(r scorecard.Report) (letters string) {
	for _, t := range r.Items {
		letters += string(t.Status.Results[0].State[0])
	}
	return letters
}

func TestEachFaultFailsItsTests(t *testing.T) {
	const csv, crd = "manifests/csv.yaml", "manifests/crd.yaml"
	for name, c := range map[string]struct{ file, text, with, want, says string }{
		"none":                 {csv, "", "", "pppppp", ""},
		"examples do not read": {csv, `[{"apiVersion"`, `[{apiVersion`, "ffepee", "csv.yaml:6:5: alm-examples is not a JSON array"},
		"no spec":              {csv, `"spec": {"size": 1}, `, "", "ppppfp", "the example App sample has no spec"},
		"spec is no object":    {csv, `{"size": 1}`, "1", "ppppfp", "has no spec"},
		"no channel":           {bundle.AnnotationsFile, "stable", `""`, "pfpppp", "the bundle names no channel"},
		"no install mode":      {csv, "supported: true", "supported: false", "pfpppp", "csv.yaml:12:3"},
		"unknown spec field":   {crd, "size:", "count:", "ppfppp", "crd.yaml:9:5: the schema of App v1 lacks spec.size"},
		"unknown status field": {crd, "ready:", "done:", "ppfppp", "lacks status.ready"},
		"no resources":         {csv, "[{kind: Deployment, version: v1, name: ''}]", "[]", "pppfpp", "csv.yaml:16:7: App v1 lists no resources"},
		"descriptor of a part": {csv, "path: size", "path: size.min", "ppppfp", "no spec descriptor for size"},
		"no status descriptor": {csv, "[{path: ready}]", "[]", "pppppf", "App v1 has no status descriptors"},
		"no status":            {csv, `{"ready": true}`, "{}", "pppppp", "has no status"},
		"kind is not owned":    {csv, `"kind": "App"`, `"kind": "Db"`, "pfppff", "which the bundle does not own"},
		"CSV does not read":    {csv, "version: 1.0.0", "version: one", "ffffff", "not a semantic version"},
	} {
		t.Run(name, func(t *testing.T) {
			d := testenv.Copy(t, "testdata/bundle")
			d.Replace(c.file, c.text, c.with)
			r := run(t, d.Path)
			if states(r) != c.want || r.Failed != (c.want != "pppppp") || !strings.Contains(r.Text(), c.says) {
				t.Errorf("got %s, want %s and %q:\n%s", states(r), c.want, c.says, r.Text())
			}
		})
	}
}

func TestOnlyUpstreamsImageIsRun(t *testing.T) {
	d := testenv.Copy(t, "testdata/bundle")
	d.Write(bundle.ScorecardFile, "\ufeffstages:\r\n"+`
- tests:
  - {image: "quay.io/operator-framework/scorecard-test:master@sha256:00", entrypoint: [/usr/local/bin/scorecard-test, basic-check-spec]}
  - {image: "example.com/scorecard-test:v1", entrypoint: [scorecard-test, basic-check-spec]}
- tests:
  - {image: "quay.io/operator-framework/scorecard-test-kuttl:v2.0.0"}
`)
	r := run(t, d.Path)
	if states(r) != "pee" || r.Failed || len(r.NotRun) != 2 || r.NotRun[0].Position.Line != 5 {
		t.Errorf("got %s, and as not run %v", states(r), r.NotRun)
	}
}

func TestXUnitKeepsTextAsText(t *testing.T) {
	const text = `<a href="x"> & ]]>`
	r := scorecard.Config{{}}.List()
	r.Items[0].Status.Results = []v1alpha3.TestResult{{State: v1alpha3.FailState, Errors: []string{text}}, {State: v1alpha3.ErrorState}, {State: v1alpha3.PassState}}
	out, err := r.XUnit()
	must(t, err)
	var got struct {
		Failures []string `xml:"testsuite>testcase>failure"`
	}
	must(t, xml.Unmarshal([]byte(out), &got))
	if len(got.Failures) != 1 || got.Failures[0] != text || !strings.Contains(out, `name="testsuite-001" tests="3" skipped="0" failures="1" errors="1"`) {
		t.Errorf("got %s", out)
	}
}

// The states are those that the test functions of operator-sdk v1.42.3 give.
func TestCorpus(t *testing.T) {
	for dir, want := range map[string]string{
		"argocd-operator/0.8.0":                        "pppffp",
		"authorino-operator/0.13.0":                    "pppffp",
		"cluster-logging/6.7.0":                        "pppfpp",
		"cryostat-operator/2.4.0":                      "pppppp",
		"cryostat-operator/3.0.0":                      "pppppp",
		"cryostat-operator/3.0.1":                      "pppppp",
		"etcd/0.9.0":                                   "pfpffp",
		"etcd/0.9.2":                                   "pfpffp",
		"external-dns-operator/1.3.8":                  "pppffp",
		"grafana-operator/4.10.1":                      "pppfpp",
		"jaeger-operator/1.30.0":                       "pppppp",
		"jaeger-operator/1.31.0":                       "pppppp",
		"jaeger-operator/1.32.0":                       "pppppp",
		"kiali-operator/2.29.0":                        "ppppfp",
		"kuadrant-operator/1.0.0":                      "pfpffp",
		"limitador-operator/0.15.0":                    "pppffp",
		"limitador-operator/0.16.0":                    "pppffp",
		"limitador-operator/0.17.0":                    "pppffp",
		"metallb-operator/0.13.11":                     "pppffp",
		"metallb-operator/0.14.0":                      "pppffp",
		"metallb-operator/0.14.1":                      "pppfff",
		"node-feature-discovery-operator/master":       "ffffff",
		"node-healthcheck-operator/0.0.1":              "pppppp",
		"node-observability-operator/0.3.0":            "pppffp",
		"odf-dependencies/4.22.0":                      "pppppp",
		"opentelemetry-operator/0.100.0":               "ppppfp",
		"opentelemetry-operator/0.98.0":                "ppppfp",
		"opentelemetry-operator/0.99.0":                "ppppfp",
		"quay-operator/3.99.0-dev":                     "pppppp",
		"registry-fixtures/invalid-annotations":        "pfpffp",
		"registry-fixtures/invalid-dependency-type":    "pfpffp",
		"registry-fixtures/invalid-gvk-dependency":     "pfpffp",
		"registry-fixtures/invalid-package-dependency": "pfpffp",
		"service-telemetry-operator/1.4.2":             "ppppfp",
		"service-telemetry-operator/1.99.0":            "ppppfp",
	} {
		t.Run(dir, func(t *testing.T) {
			if r := run(t, testenv.Corpus(t, "bundles", filepath.FromSlash(dir))); states(r) != want {
				t.Errorf("got %s, want %s:\n%s", states(r), want, r.Text())
			}
		})
	}
}
