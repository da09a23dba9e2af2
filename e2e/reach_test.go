package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/suggest"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// The operator watches Certificates, and mounts the Secret of one. The suggestion is taken as it is printed.
func TestSuggestionsLeadToAPass(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := testenv.Example(t)
	addConfig(p, hasty)
	watch("cert-manager.io/v1", "Certificate", "certificates")(p)
	p.Replace(managerYAML, "        env:\n", "        envFrom: [{secretRef: {name: licence}}]\n        env:\n")
	first := rehearsal(t, p.Path, append(oneMode, "--suggest")...)
	first.want(report.Fail)
	settings, objects, _ := strings.Cut(*first.Suggestion, "---\n")
	addConfig(p, settings+"simulate: [cert-manager]\n")
	p.Write(suggest.File, objects)
	p.Write(suggest.File, p.Read(suggest.File)+`---
{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: public}, spec: {acme: {}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: web}, spec: {secretName: web, dnsNames: [web], issuerRef: {kind: ClusterIssuer, name: public}}}
`)
	addConfig(p, `assertions: [{apiVersion: v1, kind: Secret, name: web, cel: "'tls.crt' in self.data"}]`)
	r := rehearsal(t, p.Path, oneMode...)
	r.wantClean()
	r.wantFinding(finding.Info, finding.Simulated, "cert-manager is simulated")
}

func TestCoverageAndControllers(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := testenv.Example(t)
	insert(p, mainGo, beforeStart, `_ = ctrl.NewControllerManagedBy(mgr).Named("idle").WatchesRawSource(source.Channel(make(chan event.GenericEvent), &handler.EnqueueRequestForObject{})).Complete(reconciler)`,
		`"sigs.k8s.io/controller-runtime/pkg/source"`, `"sigs.k8s.io/controller-runtime/pkg/event"`, `"sigs.k8s.io/controller-runtime/pkg/handler"`)
	r := rehearsal(t, p.Path, append(oneMode, "--cover", "out/cover.out")...)
	r.wantClean()
	if c := r.Coverage; c == nil || c.Covered < c.Statements/2 || c.Covered >= c.Statements {
		t.Fatalf("coverage = %+v\n%s", c, r.text)
	}
	if profile := p.Read("out/cover.out"); !strings.Contains(profile, reconciler+":") || strings.Contains(profile, "controller-runtime") {
		t.Errorf("want the operator's own code alone:\n%s", profile)
	}
	if c := r.Controllers; len(c) != 2 || c[0] != (report.Controller{Name: "idle"}) || c[1].Reconciles == 0 {
		t.Errorf("controllers = %+v", c)
	}
}

func TestAPulledOperandRuns(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p, image := testenv.Example(t), newFaultyRegistry(t).host+"/reverse-words"
	p.Replace("slipway.yaml", "example.com/reverse-words", image)
	newUser(t, p.Path).run(0, "image build --push --image "+image+":latest")
	p.Write("slipway.yaml", "")
	addConfig(p, hasty)
	p.Replace(mainGo, `"example.com/reverse-words"`, strconv.Quote(image))
	for simulated, flags := range [][]string{{"--pull-image", image}, nil} {
		r := rehearsal(t, p.Path, slices.Concat(oneMode, flags)...)
		if r.wantClean(); min(len(r.Simulated), 1) != simulated {
			t.Errorf("with %q, simulated = %q", flags, r.Simulated)
		}
	}
}
