package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// The ways in which Helm breaks a release, and their near misses.

const (
	chartDir     = "charts/reverse-words/"
	chartValues  = chartDir + "values.yaml"
	chartManager = chartDir + "templates/manager.yaml"
	chartRole    = chartDir + "templates/role.yaml"
	chartCRD     = chartDir + "templates/crd.yaml"
	chartExtra   = chartDir + "templates/extra.yaml"
	crdsDirFile  = chartDir + "crds/crd.yaml"
	keepLine     = "    helm.sh/resource-policy: keep\n"
)

// withChart is the example with a chart beside its config/.
func withChart(t testing.TB) testenv.Dir {
	p := testenv.Example(t)
	archive, err := os.ReadFile("testdata/chart.txtar")
	must(t, err)
	p.Add(string(archive))
	p.Write(chartCRD, strings.Replace(p.Read(crdYAML), "  annotations:\n", "  annotations:\n"+keepLine, 1))
	p.Write(chartRole, strings.Replace(p.Read(role), "name: manager-role", "name: {{ .Release.Name }}-manager", 1))
	return p
}

// onlyChart has only that rehearsed.
func onlyChart(t testing.TB) testenv.Dir {
	p := withChart(t)
	addConfig(p, "via: [helm]\n")
	return p
}

func remove(p testenv.Dir, name string) {
	if err := os.RemoveAll(filepath.Join(p.Path, name)); err != nil {
		panic(err)
	}
}

func dropKeep(p testenv.Dir) { p.Replace(chartCRD, keepLine, "") }

func moveToCRDsDir(p testenv.Dir) {
	p.Write(crdsDirFile, p.Read(crdYAML))
	remove(p, chartCRD)
}

func extra(yaml string) func(testenv.Dir) { return func(p testenv.Dir) { p.Write(chartExtra, yaml) } }

func both(changes ...func(testenv.Dir)) func(testenv.Dir) {
	return func(p testenv.Dir) {
		for _, change := range changes {
			change(p)
		}
	}
}

// hook is a Job for an event, with further fields of its pod.
func hook(event, pod string) string {
	return `apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "` + event + `"}
spec:
  backoffLimit: 0
  template:
    spec: {restartPolicy: Never, ` + pod + "}\n"
}

const (
	managersImage = `"{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"`
	kubectlPod    = "containers: [{name: kubectl, image: example.com/kubectl}]"
	hookAccount   = "---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {name: hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '-1'}}\n"
	crdWriter     = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: crds, annotations: {helm.sh/hook: pre-upgrade}}\n" +
		"rules: [{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [patch]}]\n"
)

func addChartField(file string) func(testenv.Dir) {
	return func(p testenv.Dir) {
		p.Replace(file, "              replicas:\n", "              colour: {type: string}\n              replicas:\n")
	}
}

func versionInSelector(p testenv.Dir) {
	p.Replace(chartDir+"templates/_helpers.tpl", "control-plane: controller-manager\n", "control-plane: controller-manager\nchart: {{ .Chart.Version | quote }}\n")
}

func readsNewValue(template string) func(testenv.Dir) {
	return func(p testenv.Dir) {
		p.Write(chartValues, p.Read(chartValues)+"metrics: {port: 8080}\n")
		p.Write(chartExtra, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: metrics}\ndata:\n  port: {{ "+template+" | quote }}\n")
	}
}

func oversize(p testenv.Dir) { p.Write(chartDir+"dashboard.json", noise(1200_000)) }

func TestFaultsThatAChartShows(t *testing.T) {
	t.Parallel()
	inCRDsDir := both(ungenerated, moveToCRDsDir)
	scenarios := []scenario{
		{name: "the chart as it is", check: result.wantClean},

		{name: "crds/ changes", before: inCRDsDir, change: addChartField(crdsDirFile), check: warns(finding.ChartCRDs, "crds/crd.yaml:", "never get spec.colour")},
		{name: "crds/ changes, near miss: users apply it", before: inCRDsDir, check: result.wantClean,
			change: both(addChartField(crdsDirFile), func(p testenv.Dir) { addConfig(p, "helm: {applyCRDs: true}\n") })},
		{name: "crds/ changes, near miss: a hook applies it", before: inCRDsDir, check: result.wantClean,
			change: both(addChartField(crdsDirFile), extra(hook("pre-upgrade", kubectlPod)+crdWriter))},
		{name: "crds/ changes, near miss: a template does", before: ungenerated, change: addChartField(chartCRD), check: result.wantClean},

		{name: "an uninstall deletes the CRD", before: dropKeep, check: warns(finding.DataLoss, "templates/crd.yaml:4:", "`helm uninstall` deletes")},
		{name: "an upgrade deletes the CRD", before: dropKeep, change: moveToCRDsDir, check: fails(finding.DataLoss, "crds/crd.yaml:", "the upgrade to v0.0.2 deletes")},
		{name: "an upgrade deletes the CRD, near miss: it was to be kept", change: moveToCRDsDir, check: result.wantClean},
		{name: "an upgrade deletes the CRD, whose switch has another name",
			before: func(p testenv.Dir) {
				dropKeep(p)
				p.Write(chartCRD, "{{- if .Values.installCRDs }}\n"+p.Read(chartCRD)+"{{- end }}\n")
				p.Write(chartValues, p.Read(chartValues)+"installCRDs: false\n")
			},
			change: func(p testenv.Dir) {
				p.Replace(chartCRD, ".Values.installCRDs", ".Values.crds.enabled")
				p.Replace(chartValues, "installCRDs: false", "crds: {enabled: false}")
			},
			check: func(r result) {
				r.wantFinding(finding.Info, finding.Chart, "installed with --set crds.enabled=true")
				wantIn(r.t, r.wantFault(finding.DataLoss, "deletes CustomResourceDefinition").Evidence, "no longer renders it")
			}},

		{name: "ownership", before: moveToCRDsDir, check: fails(finding.Ownership, "templates/crd.yaml:", "cannot be imported"),
			change: func(p testenv.Dir) {
				p.Write(chartCRD, strings.Replace(p.Read(crdYAML), "  annotations:\n", "  annotations:\n"+keepLine, 1))
				remove(p, crdsDirFile)
			}},

		{name: "the role is behind the markers", change: func(p testenv.Dir) {
			p.Replace(chartRole, "  - services\n  verbs:\n  - create\n", "  - services\n  verbs:\n")
		},
			check: warns(finding.RBAC, "templates/role.yaml:6:", "create on services")},
		{name: "the role is behind the markers, and a Role hides that",
			change: func(p testenv.Dir) {
				p.Replace(chartRole, "  - services\n  verbs:\n  - create\n", "  - services\n  verbs:\n")
				p.Replace(chartDir+"templates/account.yaml", "resources: [events]", "resources: [events, services]")
			},
			check: warns(finding.RBAC, "create on services")},

		{name: "the selector has the chart's version", before: versionInSelector, check: fails(finding.Selector, "templates/manager.yaml:6:")},

		{name: "a hook needs the manifest's account", change: extra(hook("pre-install", "serviceAccountName: reverse-words, "+kubectlPod)),
			check: fails(finding.Hook, "extra.yaml:6:", "needs ServiceAccount reverse-words")},
		{name: "a hook needs a Secret that is new in this release", check: fails(finding.Hook, "pre-upgrade", "needs Secret token"),
			change: extra(hook("pre-upgrade", "volumes: [{name: token, secret: {secretName: token}}], "+kubectlPod) + "---\n{apiVersion: v1, kind: Secret, metadata: {name: token}}\n")},
		{name: "a hook, near miss: it has an account of its own", check: result.wantClean,
			change: extra(hook("pre-install,pre-upgrade", "serviceAccountName: hook, "+kubectlPod) + hookAccount)},
		{name: "a hook, near miss: it comes after the manifest", change: extra(hook("post-install,pre-upgrade", "serviceAccountName: reverse-words, "+kubectlPod)), check: result.wantClean},

		{name: "the release is too large", change: oversize, check: warns(finding.Size, "Helm stores about")},
		{name: "the release is too large, near miss: Helm ignores the file", check: result.wantClean,
			change: both(oversize, func(p testenv.Dir) { p.Write(chartDir+".helmignore", "*.json\n") })},

		{name: "reuse-values: a new value is read", change: readsNewValue(".Values.metrics.port"), check: warns(finding.ReuseValues, "extra.yaml:5:", "fails")},
		{name: "reuse-values, near miss: the template does without it", change: readsNewValue("(.Values.metrics).port | default 8080"), check: result.wantClean},
		{name: "reuse-values: the old tag stays", check: warns(finding.ReuseValues, "manager.yaml:18:", "still runs example.com/reverse-words-operator:1.0"),
			before: func(p testenv.Dir) { p.Replace(chartValues, `tag: ""`, `tag: "1.0"`) },
			change: func(p testenv.Dir) { p.Replace(chartValues, `tag: "1.0"`, `tag: "1.1"`) }},

		{name: "a CRD that is too large for kubectl apply", args: []string{"--via", "manifests"}, check: warns(finding.Size, "plain `kubectl apply` refuses"),
			before: both(ungenerated, func(p testenv.Dir) { addField(p, "notes", "{type: string, description: "+noise(270_000)+"}") })},
		{name: "a CRD that is too large for kubectl apply, near miss", args: []string{"--via", "manifests"}, check: result.wantClean,
			before: both(ungenerated, func(p testenv.Dir) { addField(p, "notes", "{type: string, description: "+noise(200_000)+"}") })},

		{name: "the chart is new in this release", before: func(p testenv.Dir) { remove(p, chartDir+"Chart.yaml") },
			change: func(p testenv.Dir) {
				p.Write(chartDir+"Chart.yaml", "{apiVersion: v2, name: reverse-words, version: 0.0.2}\n")
			},
			check: func(r result) {
				r.wantClean()
				r.wantFinding(finding.Info, finding.Version, "HEAD did not ship through Helm")
			}},
		{name: "the CRDs have a chart of their own",
			before: func(p testenv.Dir) {
				p.Write("charts/crds/Chart.yaml", "{apiVersion: v2, name: crds, version: 0.0.0}\n")
				p.Write("charts/crds/templates/crd.yaml", p.Read(chartCRD))
				remove(p, chartCRD)
			},
			check: func(r result) {
				r.wantClean()
				r.wantFinding(finding.Info, finding.Chart, "charts/crds", "applied before each install")
			}},
	}
	for i := range scenarios {
		scenarios[i].args = append(scenarios[i].args, static...)
	}
	play(t, onlyChart, scenarios)
}

// No Go tool is on this user's PATH, so nothing can have been compiled.
func TestABrokenChartIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	dependsOn := func(repository string) func(testenv.Dir) {
		return func(p testenv.Dir) {
			p.Write(chartDir+"Chart.yaml", p.Read(chartDir+"Chart.yaml")+"dependencies:\n- {name: redis, version: 1.x, repository: "+repository+"}\n")
		}
	}
	for name, c := range map[string]struct {
		change func(testenv.Dir)
		args   string
		code   int
		want   []string
	}{
		"an action that is not closed": {change: extra("a: b\nc: {{ .Values.x\n"), code: 1, want: []string{"templates/extra.yaml:", "unclosed action"}},
		"a value that is not there":    {change: extra("a: b\nc: {{ .Values.x.y }}\n"), code: 1, want: []string{"templates/extra.yaml:2:", ".Values.x.y is read"}},
		"a value that is required":     {change: extra("\n\nc: {{ required \"give a licence\" .Values.licence }}\n"), code: 1, want: []string{"templates/extra.yaml:3:", "give a licence", "--set"}},
		"output that is no YAML": {
			change: extra("{{/* one\ntwo */}}\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a: {{ .Release.Name }}\n"),
			code:   1, want: []string{"templates/extra.yaml:6:", "rendered as:   name: a: reverse-words"},
		},
		"defaults that are no YAML": {change: func(p testenv.Dir) { p.Write(chartValues, "a: b\n\tc: d\n") }, code: 1, want: []string{"values.yaml:2:", "tabs"}},
		"a version that is none":    {change: func(p testenv.Dir) { p.Replace(chartDir+"Chart.yaml", "0.0.0", "next") }, code: 1, want: []string{"Chart.yaml:3:", "next"}},
		"values that the schema refuses": {
			change: func(p testenv.Dir) {
				p.Write(chartDir+"values.schema.json", `{"properties": {"image": {"properties": {"tag": {"type": "string"}}}}}`)
				p.Write("mine.yaml", "args: []\nimage:\n  tag: 1.10\n")
			},
			args: "--values mine.yaml", code: 1, want: []string{"mine.yaml:3:", "image.tag", "want string"},
		},
		"values that are not there":      {args: "--values mine.yaml", code: 1, want: []string{"mine.yaml", "no such file"}},
		"an assignment with no value":    {args: "--set image", code: 1, want: []string{`cannot set "image"`}},
		"a dependency on another host":   {change: dependsOn("https://charts.example.com"), code: 3, want: []string{"Chart.yaml:6:", "pass --online"}},
		"a dependency that is not there": {change: dependsOn("http://127.0.0.1:1"), code: 3, want: []string{"Chart.yaml:6:", "connection refused", "helm dependency build"}},
		"a dependency in no directory":   {change: dependsOn("file://../redis"), code: 1, want: []string{"Chart.yaml:6:", "is not in ../redis"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := withChart(t)
			if c.change != nil {
				c.change(p)
			}
			u := newUser(t, p.Path)
			must(t, os.Remove(filepath.Join(u.bin, "go")))
			args := c.args
			if c.code == 3 { // an obstacle in one way does not hold up the others
				args += " --via helm"
			}
			u.run(c.code, "rehearse "+args).prints(c.want...)
		})
	}
}

// withChartWebhook has the manager serve a webhook for some rule, with a certificate that the chart makes.
func withChartWebhook(t *testing.T, rule string) func(testenv.Dir) {
	return func(p testenv.Dir) {
		settings := p.Read("slipway.yaml")
		addWebhooks(t, p)
		p.Write("slipway.yaml", settings)
		p.Write("config/samples/kustomization.yaml", "resources: [apps_v1alpha1_reversewordsapp.yaml]\n")
		p.Write(chartManager, p.Read(chartManager)+"        volumeMounts: [{name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs}]\n      volumes: [{name: cert, secret: {secretName: cert}}]\n")
		p.Write(chartDir+"templates/webhook.yaml", `{{- $cert := genSelfSignedCert "hooks" nil (list (printf "hooks.%s.svc" .Release.Namespace)) 30 }}
{{- $data := dict "tls.crt" (b64enc $cert.Cert) "tls.key" (b64enc $cert.Key) }}
{{- $data = (lookup "v1" "Secret" .Release.Namespace "cert").data | default $data }}
apiVersion: v1
kind: Secret
metadata: {name: cert}
data: {{ toJson $data }}
---
apiVersion: v1
kind: Service
metadata: {name: hooks}
spec: {selector: {control-plane: controller-manager}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hooks}
webhooks:
- name: hooks.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: {{ .Release.Namespace }}, name: hooks, path: /validate}, caBundle: {{ get $data "tls.crt" }}}
  `+rule+"\n")
	}
}

const (
	forApps = "rules: [{apiGroups: [apps.linuxera.org], apiVersions: [v1alpha1], resources: [reversewordsapps], operations: [CREATE]}]"
	forPods = `rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]`
	ownApp  = "apiVersion: apps.linuxera.org/v1alpha1\nkind: ReverseWordsApp\nmetadata: {name: own}\nspec: {replicas: 1}\n"
)

func TestHelm(t *testing.T) {
	t.Parallel()
	const widgets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.apps.linuxera.org}, spec: {group: apps.linuxera.org, scope: Namespaced,
  names: {kind: Widget, plural: widgets}, versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	needsWidgets := func(p testenv.Dir) {
		p.Write(chartDir+"crds/widgets.yaml", widgets)
		insert(p, mainGo, beforeStart, `if _, err := mgr.GetRESTMapper().RESTMapping(v1alpha1.GroupVersion.WithKind("Widget").GroupKind(), "v1alpha1"); err != nil { return err }`)
	}
	aggregated := func(rules string) func(testenv.Dir) {
		return extra("apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: viewer}\n" +
			"aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}]}\n" + rules)
	}
	password := func(value string) func(testenv.Dir) {
		return extra("apiVersion: v1\nkind: Secret\nmetadata: {name: admin}\ndata:\n  password: {{ " + value + " }}\n")
	}
	managerHook := func(arg string) func(testenv.Dir) {
		return extra(hook("pre-upgrade", "containers: [{name: migrate, image: "+managersImage+", args: ["+arg+"]}]"))
	}
	scenarios := []scenario{{
		name: "the example",
		check: func(r result) {
			r.wantClean()
			var stages []string
			for _, s := range r.Stages[3:] {
				stages = append(stages, s.Name+" "+s.Version+" "+s.Via)
			}
			want := []string{
				"install 0.0.1 helm", "samples 0.0.1 helm", "upgrade 0.0.2 helm", "same-chart 0.0.2 helm", "uninstall 0.0.2 helm",
				"fresh-install 0.0.2 helm", "reinstall 0.0.1 helm", "reuse-values 0.0.2 helm", "rollback 0.0.1 helm",
			}
			if !slices.Equal(stages, want) || r.Releases[0].Chart != "HEAD:charts/reverse-words" {
				r.t.Errorf("stages = %q, releases = %+v", stages, r.Releases)
			}
		},
	}, {
		name: "chart-crds: the manager needs a new kind", before: moveToCRDsDir, change: needsWidgets,
		check: fails(finding.ChartCRDs, "crds/widgets.yaml:", "stops for want of Widget"),
	}, {
		name: "near miss: users apply the new kind", before: moveToCRDsDir, check: result.wantClean,
		change: both(needsWidgets, func(p testenv.Dir) { addConfig(p, "helm: {applyCRDs: true}\n") }),
	}, {
		name: "chart-crds: a new field is dropped", check: fails(finding.ChartCRDs, "writes status.note"),
		before: moveToCRDsDir,
		change: func(p testenv.Dir) {
			p.Replace(crdsDirFile, "              conditions:\n", "              note: {type: string}\n              conditions:\n")
			insert(p, reconciler, beforeOperands, "_ = r.Status().Patch(ctx, app.DeepCopy(), client.RawPatch(\"application/merge-patch+json\", []byte(`{\"status\":{\"note\":\"hello\"}}`)))")
		},
	}, {
		name: "data-loss: the CRD moves to its directory", before: dropKeep, change: moveToCRDsDir,
		check: func(r result) {
			if f := r.wantFault(finding.DataLoss, "crds/crd.yaml:", "deletes CustomResourceDefinition"); f.Stage != report.StageUpgrade {
				r.t.Errorf("only the files show it: %+v", f)
			}
		},
	}, {
		name: "ownership: the chart takes over what the operator made", check: fails(finding.Ownership, "extra.yaml:3:", "ConfigMap settings exists and cannot be imported"),
		before: func(p testenv.Dir) {
			p.Write(chartRole, p.Read(chartRole)+"- {apiGroups: [''], resources: [configmaps], verbs: [create]}\n")
			whenLeading(p, `_ = mgr.GetClient().Create(context.Background(), &corev1.ConfigMap{ObjectMeta: ctrl.ObjectMeta{Namespace: "reverse-words-system", Name: "settings"}})`, `"context"`)
		},
		change: extra("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"),
	}, {
		name: "rbac: a write is denied", check: fails(finding.RBAC, "templates/role.yaml:6:", "resources: [services], verbs: [create]"),
		change: func(p testenv.Dir) {
			p.Replace(chartRole, "  - services\n  verbs:\n  - create\n", "  - services\n  verbs:\n")
		},
	}, {
		name: "selector: it has the chart's version", before: versionInSelector,
		check: func(r result) {
			wantIn(r.t, r.wantFault(finding.Selector, "manager.yaml:6:").Evidence, "Helm: spec.selector: field is immutable")
		},
	}, {
		name: "field-conflict: an aggregated role has empty rules", change: aggregated("rules: []\n"),
		check: fails(finding.FieldConflict, "extra.yaml:5:", "the same chart", "clusterrole-aggregation-controller"),
	}, {
		name: "near miss: an aggregated role has no rules", change: aggregated(""), check: result.wantClean,
	}, {
		name: "data-loss: a password is generated each time", change: password("randAlphaNum 24 | b64enc"),
		check: fails(finding.DataLoss, "extra.yaml:", "the same chart replaces the generated password"),
	}, {
		name: "near miss: the password is looked up", check: result.wantClean,
		before: password(`((lookup "v1" "Secret" .Release.Namespace "admin").data).password | default (randAlphaNum 24 | b64enc)`),
	}, {
		name: "webhook-cert: a certificate is generated each time", check: warns(finding.WebhookCert, "webhook.yaml:", "new certificate into Secret cert"),
		before: both(withChartWebhook(t, forApps), func(p testenv.Dir) {
			p.Replace(chartDir+"templates/webhook.yaml", `(lookup "v1" "Secret" .Release.Namespace "cert").data | default `, "")
		}),
	}, {
		name: "near miss: the certificate is looked up, and the webhook for pods passes over the operator's", check: result.wantClean,
		before: withChartWebhook(t, forPods+"\n  objectSelector: {matchExpressions: [{key: control-plane, operator: DoesNotExist}]}"),
	}, {
		name: "webhook: it has to admit its own pods", before: impatient, change: withChartWebhook(t, forPods),
		check: fails(finding.Webhook, "webhook.yaml:17:", "its own webhook has to admit them"),
	}, {
		name: "webhook: it has to admit an object of the chart", before: moveToCRDsDir, change: both(withChartWebhook(t, forApps), extra(ownApp)),
		check: fails(finding.Webhook, "the chart's own webhook"),
	}, {
		name: "hook: it fails", change: managerHook("--nonsense"),
		check: func(r result) {
			wantIn(r.t, r.wantFault(finding.Hook, "extra.yaml:1:", "hook migrate of v0.0.2 fails").Evidence, "flag provided but not defined")
		},
	}, {
		name: "hook: it never starts", change: extra(hook("pre-install", "serviceAccountName: reverse-words, "+kubectlPod)),
		check: func(r result) {
			if f := r.wantFault(finding.Hook, "never starts"); f.Stage != report.StageFreshInstall {
				r.t.Errorf("only the files show it: %+v", f)
			}
		},
	}, {
		name: "near miss: one hook runs, and another is simulated",
		change: both(managerHook("--help"), func(p testenv.Dir) {
			p.Write(chartDir+"templates/clean-up.yaml", strings.Replace(hook("pre-delete", kubectlPod), "migrate", "clean-up", 1))
		}),
		check: func(r result) {
			r.wantClean()
			r.wantFinding(finding.Info, finding.Simulated, "hook Job clean-up was not run")
			if strings.Contains(r.text, "hook Job migrate") {
				r.t.Errorf("the hook that ran is named too\n%s", r.text)
			}
		},
	}, {
		name: "size: Helm cannot store the release", change: oversize, check: fails(finding.Size, "Helm cannot store v0.0.2"),
	}, {
		name: "reuse-values: the old arguments no longer do", check: warns(finding.ReuseValues, "with `helm upgrade --reuse-values`"),
		change: func(p testenv.Dir) {
			p.Replace(mainGo, `"leader-elect"`, `"elect"`)
			p.Replace(chartValues, "--leader-elect", "--elect")
		},
	}, {
		name: "rollback: the old CRD lacks the stored version", check: warns(finding.Rollback, "after `helm rollback`", "storedVersions"),
		change: func(p testenv.Dir) {
			p.Replace(chartCRD, "storage: true", "storage: false")
			p.Write(chartCRD, p.Read(chartCRD)+"  - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n")
		},
	}, {
		name: "finalizer: an uninstall would strand the samples", before: dropKeep,
		check: warns(finding.Finalizer, "templates/crd.yaml:", "Terminating for good"),
	}, {
		name: "finalizer: an uninstall strands the chart's own object", before: both(moveToCRDsDir, extra(ownApp)),
		check: fails(finding.Finalizer, "extra.yaml:1:", "ReverseWordsApp own Terminating"),
	}, {
		name: "values: the manager crashes with those of CI", check: fails(finding.Crash, "with ci/debug-values.yaml"),
		change: func(p testenv.Dir) {
			p.Write(chartDir+"ci/alone-values.yaml", "args: []\n")
			p.Write(chartDir+"ci/debug-values.yaml", "args: [--debug]\n")
		},
	}}
	allLong(scenarios[1:])
	playOrReplay(t, func(t testing.TB) testenv.Dir {
		p := onlyChart(t)
		ungenerated(p)
		return p
	}, scenarios)
}
