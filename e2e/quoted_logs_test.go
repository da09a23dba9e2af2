package e2e

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func wantNotIn(t *testing.T, all string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(all, secret) {
			t.Errorf("%q is shown in:\n%s", secret, all)
		}
	}
}

// TestALogIsQuotedWithoutItsSecrets uses a Secret that only the cluster has.
func TestALogIsQuotedWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	const password = "correct-horse-9"
	project := customOperator(t)
	project.Replace(managerYAML, "        env:\n", "        envFrom: [{secretRef: {name: db}}]\n        env:\n")
	insert(project, mainGo, "\tif err := mgr.AddHealthzCheck", `if password := os.Getenv("password"); password != "" { panic("cannot log in with " + password) }`)
	u := newUser(t, project.Path)
	u.run(0, "cluster up")
	u.run(0, "kubectl create namespace custom-operator-system")
	u.run(0, system+"create secret generic db --from-literal password="+password)
	wantNotIn(t, u.run(1, "deploy").says("cannot log in with [secret]").stderr, password)

	dev := inBackground(t, u.command("dev"))
	wantNotIn(t, dev.await("manager | panic: cannot log in with [secret]"), password)
}

func TestThePageHasNoPartOfASecret(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := testenv.Example(t)
	p.Write("secret.yaml", `{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {
  password: "in<escaped>json", url: "postgres://app:in-a-url@db/shop", account: '{"key": "in-a-field"}'}}`)
	p.Replace(managerYAML, "        env:\n", "        envFrom: [{secretRef: {name: db}}]\n        env:\n")
	header := base64.StdEncoding.EncodeToString([]byte("app:in<escaped>json"))
	whenLeading(p, `fmt.Println("shown:", "in\\u003cescaped\\u003ejson", "in-a-url", "in-a-field", "Basic `+header+`", os.Getenv("TOKEN"))`)
	p.Write("slipway.yaml", p.Read("slipway.yaml")+hasty+"prerequisites: [secret.yaml]\ninstall: {env: {TOKEN: in-install-env}}\n")

	r := rehearsal(t, p.Path, "--install-mode", "AllNamespaces", "--html", "report.html")
	r.want(report.Pass)
	page := p.Read("report.html")
	wantIn(t, page, "shown: [secret] [secret] [secret] Basic [secret] [secret]")
	wantNotIn(t, page+r.text, "u003cescaped", "in-a-url", "in-a-field", header, "in-install-env")
}
