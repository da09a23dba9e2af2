package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// withCertManager completes the webhooks' manifests, which OLM needs only in part, for a cluster that has cert-manager.
func withCertManager(t *testing.T, p testenv.Dir) {
	const file, inject = "config/default/webhooks.yaml", "cert-manager.io/inject-ca-from: reverse-words-system/reverse-words-serving-cert"
	addWebhooks(t, p)
	p.Replace(file, "spec: {secretName: from-cert-manager}", `spec:
  secretName: from-cert-manager
  dnsNames: [reverse-words-webhook-service.reverse-words-system.svc]
  issuerRef: {name: reverse-words-issuer}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: issuer}, spec: {selfSigned: {}}}`)
	p.Replace(file, "{name: validating}", "{name: validating, annotations: {"+inject+"}}")
	p.Replace(crdYAML, "  annotations:\n", "  annotations:\n    "+inject+"\n")
}

func TestPlainManifests(t *testing.T) {
	t.Parallel()
	scenarios := []scenario{{
		name: "the example",
		check: func(r result) {
			r.wantClean()
			for _, s := range r.Stages {
				if s.Via != "manifests" || s.InstallMode != "" {
					r.t.Errorf("stage = %+v", s)
				}
			}
			if r.Releases[1].Kustomization != "config/default" || r.OLMv1.Install != "skipped" {
				r.t.Errorf("releases = %+v, OLM v1 = %+v", r.Releases, r.OLMv1)
			}
		},
	}, {
		name: "a write is denied", long: true, change: denyCreatingServices,
		check: func(r result) {
			if f := r.wantFault(finding.RBAC, role+":", "may not create services"); f.Via != "manifests" {
				r.t.Errorf("via = %q", f.Via)
			}
		},
	}, {
		name: "the selector changes", long: true,
		change: func(p testenv.Dir) { p.Replace(managerYAML, selectorLabel, "    matchLabels:\n") },
		check: func(r result) {
			wantIn(r.t, r.wantFault(finding.Selector, managerYAML+":13:").Evidence, "the cluster: spec.selector: field is immutable")
		},
	}, {
		name: "the Deployment is renamed, and the old one stays", long: true, check: fails(finding.Leftover, "Deployment reverse-words-controller-manager", "stays at work"),
		change: func(p testenv.Dir) {
			p.Replace(managerYAML, "kind: Deployment\nmetadata:\n  name: controller-manager", "kind: Deployment\nmetadata:\n  name: manager")
			p.Replace(mainGo, "reverse-words.linuxera.org", "manager.linuxera.org")
		},
	}, {
		name: "an object that the cluster refuses", long: true,
		change: func(p testenv.Dir) {
			addObject(p, "{apiVersion: v1, kind: Service, metadata: {name: metrics}, spec: {ports: [{port: 70000}]}}")
		},
		check: fails(finding.Install, "Service reverse-words-metrics", "65535"),
	}, {
		name: "an API that the earlier release did not need", long: true, change: holdMonitor,
		check: fails(finding.OptionalAPI, "extra.yaml:1:", "needs ServiceMonitor", "which v0.0.1 did not"),
	}, {
		name: "near miss: webhooks, with certificates from cert-manager", long: true,
		before: func(p testenv.Dir) { withCertManager(t, p) },
		check: func(r result) {
			warns(finding.Sample, "too-many is invalid", "at most 9 replicas")(r)
			r.wantFinding(finding.Info, finding.Simulated, "cert-manager is simulated")
		},
	}, {
		name: "near miss: a stricter schema, which only OLM checks the stored objects against", long: true, before: ungenerated, check: result.wantClean,
		change: func(p testenv.Dir) { p.Replace(crdYAML, "minimum: 0", "minimum: 1") },
	}, {
		name: "an operator with no CRDs", long: true,
		before: func(p testenv.Dir) {
			ungenerated(p)
			p.Replace("config/default/kustomization.yaml", "- ../crd\n", "")
			p.Replace(mainGo, "reconciler.SetupWithManager(mgr), ", "")
			p.Replace(mainGo, "reconciler := ", "_ = ")
		},
		check: func(r result) {
			r.want(report.Pass)
			wantIn(r.t, fmt.Sprint(r.Skipped), "samples", "it was given nothing to act on")
		},
	}, {
		name: "the committed installer lacks a permission that config has", long: true,
		change: func(p testenv.Dir) {
			granted := p.Read(role)
			denyCreatingServices(p)
			p.Write("dist/install.yaml", newUser(t, p.Path).run(0, "kubectl kustomize config/default").stdout)
			p.Write(role, granted)
		},
		check: func(r result) {
			r.wantFault(finding.RBAC, "dist/install.yaml:", "may not create services")
			if r.Releases[1].Manifests != "dist/install.yaml" {
				r.t.Errorf("releases = %+v", r.Releases)
			}
		},
	}}
	for i := range scenarios {
		scenarios[i].args = []string{"--via", "manifests"}
	}
	playOrReplay(t, testenv.Example, scenarios)
}

func TestWhatNeedsOLMDoesNotGoWithManifests(t *testing.T) {
	t.Parallel()
	u := newUser(t, testenv.Example(t).Path)
	u.run(2, "rehearse --via manifests --install-mode OwnNamespace").says("--install-mode needs OLM")
	u.run(2, "rehearse --via manifests --kubeconfig config --registry localhost:5000").says("--kubeconfig needs OLM")
	u.run(2, "rehearse --lanes 0").says("give 1 or more")
	u.run(0, "generate bundle")
	u.run(1, "rehearse --via manifests --static --from bundle").prints("only OLM installs a bundle")
}

func TestLanesChangeNothingInTheReport(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := testenv.Example(t)
	outline := func(r result) (lines []string) {
		r.wantClean()
		for _, s := range r.Stages {
			lines = append(lines, s.Name+" "+s.InstallMode)
		}
		for _, s := range r.Samples {
			lines = append(lines, strings.Join([]string{s.Stage, s.Namespace, s.Name, string(s.Outcome)}, " "))
		}
		return lines
	}
	one, five := outline(rehearsal(t, p.Path, "--lanes", "1")), outline(rehearsal(t, p.Path, "--lanes", "5"))
	if !slices.Equal(one, five) {
		t.Errorf("one lane gives %q, and five give %q", one, five)
	}
	outline(rehearsal(t, p.Path, "--lanes", "1", "--via", "manifests"))
}
