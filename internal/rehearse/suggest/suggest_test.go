package suggest_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/suggest"
)

func TestEachNeedGetsItsCure(t *testing.T) {
	for cause, want := range map[string]string{
		"the operator needs Certificate (cert-manager.io/v1), which the cluster does not serve": "simulate:\n- cert-manager\n",
		"the operator needs Route (route.openshift.io/v1), which the cluster does not serve":    "profile: openshift",
		"the operator needs Policy (acme.example/v2), which the cluster does not serve":         "name: policies.acme.example",
		`Secret \"db\" not found`:                         "kind: Secret\nmetadata:\n  name: db\n",
		"(the operator keeps looking for configmaps a/b)": "kind: ConfigMap\nmetadata:\n  name: b\n",
		"couldn't find key token in Secret a/db":          "token: CHANGE-ME",
		`nodes "worker-7" not found`:                      "kind: Node\nmetadata:\n  name: worker-7\n",
		"the operator needs HTTPRoute (gateway.networking.k8s.io/v1), which the cluster does not serve": "simulate:\n- gateway-api\n",
		"OPERAND_IMAGE must be set":                          "OPERAND_IMAGE: CHANGE-ME",
		`missing environment variable "REGION"`:              "REGION: CHANGE-ME",
		"dial tcp 10.96.0.7:80: connect: connection refused": "name: example.com/db:1",
		"lookup db.example.invalid: no such host":            "",
	} {
		r := report.New()
		r.Profile, r.Simulated = "kubernetes", []string{"example.com/db:1"}
		r.Add("install", finding.New(finding.Warning, finding.Sample, "%s", cause))
		if got := suggest.For(r); !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("%s: got\n%s\nwant %q", cause, got, want)
		}
	}
}

func TestAnOperandThatNeverAnsweredGetsAStub(t *testing.T) {
	r := report.New()
	r.Simulated = []string{"example.com/db:1", "quay.io/brancz/kube-rbac-proxy:v0.16.0"}
	r.Skipped = []report.Check{{Check: "operand", Reason: "dial tcp 10.245.0.6:9999: connect: connection refused"}}
	if got := suggest.For(r); !strings.HasSuffix(got, "images:\n- main: ./hack/stub\n  name: example.com/db:1\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestASampleIsLeftOutOnlyBesideOneThatWorks(t *testing.T) {
	r := report.New()
	r.Samples = []report.Sample{{Kind: "Backup", Name: "s3", Outcome: report.Blocked, Detail: "no such host"}}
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
		{Kind: "Backup", Name: "daily", Outcome: report.Blocked, Detail: "its reconciler keeps failing: index out of range"},
	}
	r.Add("upgrade", finding.New(finding.Error, finding.Install, "the bundle lacks its CRD").
		WithEvidence("the operator needs Backup (acme.example/v1), which the cluster does not serve"))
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
