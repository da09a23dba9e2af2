package suggest_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/suggest"
)

func TestEachNeedGetsItsCure(t *testing.T) {
	missing := func(group, kind string) finding.Cause {
		return finding.Cause{Kind: finding.MissingAPI, Needs: finding.Object{Group: group, Version: "v1", Kind: kind}}
	}
	said := func(text string) finding.Cause { return finding.Cause{Quote: text} }
	sought := finding.Cause{Kind: finding.MissingObject, Needs: finding.Object{Kind: "ConfigMap", Name: "b"}}
	dependency := func(group string) finding.Cause {
		return finding.Cause{Kind: finding.UnmetDependency, Needs: finding.Object{Group: group}}
	}
	for cause, want := range map[finding.Cause]string{
		missing("cert-manager.io", "Certificate"):                  "simulate:\n- cert-manager\n",
		missing("route.openshift.io", "Route"):                     "profile: openshift",
		missing("acme.example", "Policy"):                          "name: policies.acme.example",
		missing("gateway.networking.k8s.io", "HTTPRoute"):          "simulate:\n- gateway-api\n",
		dependency("monitoring.coreos.com"):                        "simulate:\n- prometheus\n",
		dependency("acme.example"):                                 "",
		sought:                                                     "kind: ConfigMap\nmetadata:\n  name: b\n",
		said(`Secret \"db\" not found`):                            "kind: Secret\nmetadata:\n  name: db\n",
		said("couldn't find key token in Secret a/db"):             "token: CHANGE-ME",
		said(`nodes "worker-7" not found`):                         "kind: Node\nmetadata:\n  name: worker-7\n",
		said("OPERAND_IMAGE must be set"):                          "OPERAND_IMAGE: CHANGE-ME",
		said(`missing environment variable "REGION"`):              "REGION: CHANGE-ME",
		said("dial tcp 10.96.0.7:80: connect: connection refused"): "name: example.com/db:1",
		said("lookup db.example.invalid: no such host"):            "",
	} {
		r := report.New()
		r.Profile, r.Simulated = "kubernetes", []string{"example.com/db:1"}
		r.Add("install", finding.Finding{Severity: finding.Warning, Rule: finding.Sample, Cause: cause})
		if got := suggest.For(r); !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("%+v: got\n%s\nwant %q", cause, got, want)
		}
	}
}

func TestAnOperandThatNeverAnsweredGetsAStub(t *testing.T) {
	r := report.New()
	r.Simulated = []string{"example.com/db:1", "quay.io/brancz/kube-rbac-proxy:v0.16.0"}
	r.Skipped = []report.Check{{Check: "operand", Cause: finding.Cause{Quote: "dial tcp 10.245.0.6:9999: connect: connection refused"}}}
	if got := suggest.For(r); !strings.HasSuffix(got, "images:\n- main: ./hack/stub\n  name: example.com/db:1\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestASampleIsLeftOutOnlyBesideOneThatWorks(t *testing.T) {
	r := report.New()
	r.Samples = []report.Sample{{Kind: "Backup", Name: "s3", Outcome: report.Blocked, Cause: finding.Cause{Quote: "no such host"}}}
	if got := suggest.For(r); got != "" {
		t.Errorf("with no sample left, nothing would be tried:\n%s", got)
	}
	r.Samples = append(r.Samples, report.Sample{Kind: "Database", Name: "small", Outcome: report.Reconciled})
	if got := suggest.For(r); !strings.HasSuffix(got, "exclude:\n  - Backup/s3\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestNoSuggestionHidesAFault(t *testing.T) {
	r := report.New()
	r.Profile = "kubernetes"
	r.Samples = []report.Sample{
		{Kind: "Database", Name: "small", Outcome: report.Reconciled},
		{Kind: "Backup", Name: "daily", Outcome: report.Blocked, Cause: finding.Cause{Quote: "index out of range"}},
	}
	r.Add("upgrade", finding.New(finding.Error, finding.Install, "the bundle lacks its CRD").
		Needing(finding.MissingAPI, finding.Object{Group: "acme.example", Version: "v1", Kind: "Backup"}))
	if got := suggest.For(r); got != "" {
		t.Errorf("got\n%s", got)
	}
}

func TestTheNextStepIsSuggestedWhereNoSettingHelps(t *testing.T) {
	r := report.New()
	r.Next = "rehearse on a real cluster"
	if got := suggest.For(r); !strings.HasPrefix(got, "# ") || !strings.HasSuffix(got, r.Next+"\n") {
		t.Errorf("got %q", got)
	}
}
