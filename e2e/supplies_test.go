package e2e

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// watch has the controller watch a kind of another project, and so not start without it.
func watch(apiVersion, kind, resource string) func(testenv.Dir) {
	return func(p testenv.Dir) {
		insert(p, reconciler, "\treturn ctrl.NewControllerManagedBy", `other := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "`+apiVersion+`", "kind": "`+kind+`"}}`,
			`"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"`)
		p.Replace(reconciler, "Owns(&corev1.Service{}).", "Owns(&corev1.Service{}).Owns(other).")
		group, _, _ := strings.Cut(apiVersion, "/")
		grant(p, group, resource, "list, watch")
		ungenerated(p)
	}
}

func holdMonitor(p testenv.Dir) {
	addObject(p, "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: metrics}, spec: {}}")
}

func TestTheSandboxHasWhatTheOperatorNeeds(t *testing.T) {
	t.Parallel()
	undeclared := func(title string) func(result) {
		return func(r result) {
			warns(finding.OptionalAPI, "needs "+title, "does not declare")(r)
			if len(r.of(finding.Warning)) != 1 {
				r.t.Errorf("one cause gave several warnings\n%s", r.text)
			}
		}
	}
	scenarios := []scenario{{
		name: "OpenShift versions and a ServiceMonitor", long: true,
		before: all(holdMonitor, func(p testenv.Dir) {
			newUser(t, p.Path).run(0, "generate bundle")
			p.Replace("bundle/metadata/annotations.yaml", "annotations:\n", "annotations:\n  com.redhat.openshift.versions: v4.16\n")
		}),
		check: func(r result) {
			r.wantClean()
			r.wantFinding(finding.Info, finding.Simulated, "annotations.yaml:2", "profile openshift")
			if before, _, _ := strings.Cut(r.text, "Building the images"); r.Profile != "openshift" || !strings.Contains(before, "profile openshift") {
				r.t.Errorf("want the profile chosen before the build\n%s", r.text)
			}
		},
	}, {
		name: "a ServiceMonitor alone", long: true, before: holdMonitor,
		check: func(r result) {
			warns(finding.OptionalAPI, "extra.yaml:1:", "ServiceMonitor")(r)
			r.wantFinding(finding.Info, finding.Simulated, "Prometheus operator's API is simulated")
		},
	}, {
		name: "a ServiceMonitor that the earlier release did not have", long: true, change: holdMonitor,
		check: fails(finding.OptionalAPI, "extra.yaml:1:", "needs ServiceMonitor", "which v0.0.1 did not"),
	}, {
		name: "a watch that the earlier release did not have", long: true, change: watch("route.openshift.io/v1", "Route", "routes"),
		check: fails(finding.OptionalAPI, "needs Route (route.openshift.io/v1)", "which v0.0.1 did not"),
	}, {
		name: "a watch of Gateway API", before: watch("gateway.networking.k8s.io/v1", "Gateway", "gateways"), check: undeclared("Gateway API"),
	}, {
		name: "a watch of cert-manager, with no log", long: true, before: all(impatient, watch("cert-manager.io/v1", "Certificate", "certificates"), logNothing), check: undeclared("cert-manager"),
	}, {
		name: "a watch of any other project's kind", long: true, before: watch("acme.example/v2", "Vault", "vaults"), check: undeclared("the API acme.example"),
	}, {
		name: "a setting wins", long: true,
		before: all(watch("cert-manager.io/v1", "Certificate", "certificates"), func(p testenv.Dir) { addConfig(p, "simulate: []\n") }),
		check:  func(r result) { r.wantIncomplete("needs Certificate", "list cert-manager under simulate") },
	}, {
		name: "near miss: a permission that it never uses", long: true,
		before: all(ungenerated, func(p testenv.Dir) { grant(p, "route.openshift.io", "routes", "create") }),
		check: func(r result) {
			if r.wantClean(); r.Profile != "kubernetes" {
				r.t.Errorf("profile = %s", r.Profile)
			}
		},
	}, {
		name: "a node that the sample names", long: true,
		before: func(p testenv.Dir) {
			ungenerated(p)
			addField(p, "nodeName", "{type: string}")
			p.Write(sampleYAML, p.Read(sampleYAML)+"  nodeName: worker-7\n")
			p.Replace(operandsGo, "\t\tAutomountServiceAccountToken:", "\t\tNodeSelector: map[string]string{corev1.LabelHostname: \"worker-7\"},\n\t\tAutomountServiceAccountToken:")
		},
		check: func(r result) {
			r.wantClean()
			r.wantFinding(finding.Info, finding.Simulated, "a node worker-7")
		},
	}, {
		name: "its own CRD is not in the bundle", long: true,
		before: func(p testenv.Dir) {
			p.Replace("config/crd/kustomization.yaml", "- bases/apps.linuxera.org_reversewordsapps.yaml", "- ../../notes.yaml")
			p.Write("notes.yaml", noteYAML)
		},
		args: []string{"--suggest"},
		check: func(r result) {
			r.wantFault(finding.Install, "config/crd/kustomization.yaml", "bases/apps.linuxera.org_reversewordsapps.yaml")
			if *r.Suggestion != "" {
				r.t.Errorf("the suggestion would hide it:\n%s", *r.Suggestion)
			}
		},
	}}
	for i := range scenarios {
		scenarios[i].args = append(scenarios[i].args, oneMode...)
	}
	playOrReplay(t, testenv.Example, scenarios)
}

func TestAnUnmetDependencyIsSaidBeforeCompiling(t *testing.T) {
	t.Parallel()
	p := testenv.Example(t)
	p.Replace(baseCSV, "  customresourcedefinitions:\n", "  customresourcedefinitions:\n    required: [{name: vaults.acme.example, kind: Vault, version: v1}]\n")
	p.Write(mainGo, "this does not compile")
	r := rehearsal(t, p.Path, "--suggest")
	r.wantIncomplete("depends on API acme.example/v1 Vault", "--dependency")
	if r.Stages[1].Status != report.Skipped || !strings.Contains(*r.Suggestion, "--dependency") {
		t.Errorf("want no build, and the step suggested\n%s", r.text)
	}
}

func TestPodsThatMustRunApartGetNodes(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := testenv.Example(t)
	p.Replace(sampleYAML, "replicas: 1", "replicas: 3")
	p.Replace(operandsGo, "d.Spec.Template.Spec = podSpec()", `d.Spec.Template.Spec = podSpec()
		d.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: d.Spec.Selector}},
		}}
		d.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: d.Spec.Selector},
		}`)
	r := rehearsal(t, p.Path, "--via", "manifests")
	r.wantClean()
	r.wantFinding(finding.Info, finding.Simulated, "added nodes")
}
