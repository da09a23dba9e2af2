package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// The kinds of fault that faults_test.go does not have, and their near misses.

const (
	crdYAML    = "config/crd/bases/apps.linuxera.org_reversewordsapps.yaml"
	sampleYAML = "config/samples/apps_v1alpha1_reversewordsapp.yaml"
	operandsGo = "internal/controller/operands.go"
	leaderRole = "config/rbac/leader_election_role.yaml"
	hasty      = "timing: {patience: 10s}\n"
)

var (
	static  = []string{"--static"}
	oneMode = []string{"--install-mode", "AllNamespaces"}
)

func ungenerated(p testenv.Dir) { addConfig(p, "generators: {disabled: true}\n") }

func addField(p testenv.Dir, name, schema string) {
	p.Replace(crdYAML, "              replicas:\n", "              "+name+": "+schema+"\n              replicas:\n")
}

func grant(p testenv.Dir, group, resource, verbs string) {
	p.Write(role, p.Read(role)+fmt.Sprintf("- {apiGroups: [%q], resources: [%s], verbs: [%s]}\n", group, resource, verbs))
}

func addObject(p testenv.Dir, yaml string) {
	p.Write("config/default/extra.yaml", yaml)
	p.Replace("config/default/kustomization.yaml", "- ../manager\n", "- ../manager\n- extra.yaml\n")
}

func addVersion(p testenv.Dir, version string) {
	p.Write(crdYAML, p.Read(crdYAML)+"  - {"+version+", schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n")
}

// noise is text that does not compress.
func noise(size int) string {
	var out strings.Builder
	for sum := sha256.Sum256(nil); out.Len() < size; sum = sha256.Sum256(sum[:]) {
		out.WriteString(base64.RawURLEncoding.EncodeToString(sum[:]))
	}
	return out.String()
}

func fails(rule finding.Rule, words ...string) func(result) {
	return func(r result) { r.wantFault(rule, words...) }
}

func warns(rule finding.Rule, words ...string) func(result) {
	return func(r result) {
		r.want(report.Pass)
		r.wantFinding(finding.Warning, rule, words...)
	}
}

const nestedLoop = `x-kubernetes-validations: [{rule: "self.all(a, self.exists_one(b, a == b))"}]`

func TestFaultsThatTheFilesShow(t *testing.T) {
	t.Parallel()
	sidecar := func(image string) func(testenv.Dir) {
		return func(p testenv.Dir) {
			p.Write(managerYAML, p.Read(managerYAML)+"      - {name: proxy, image: '"+image+"', securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}\n")
		}
	}
	edge := func(skipRange string) func(testenv.Dir) {
		return func(p testenv.Dir) {
			p.Replace(baseCSV, "  version: 0.0.0", "  version: 0.0.2")
			p.Replace(baseCSV, "  annotations:\n", "  annotations:\n    olm.skipRange: '"+skipRange+"'\n")
		}
	}
	template := func(metadata string) func(testenv.Dir) {
		return func(p testenv.Dir) {
			addField(p, "template", "{type: object, properties: {metadata: {type: object"+metadata+"}}}")
			p.Write(sampleYAML, p.Read(sampleYAML)+"  template: {metadata: {labels: {team: a}}}\n")
		}
	}
	budget := func(version string) func(testenv.Dir) {
		return func(p testenv.Dir) {
			addObject(p, "{apiVersion: policy/"+version+", kind: PodDisruptionBudget, metadata: {name: manager}, spec: {maxUnavailable: 1}}")
		}
	}
	monitor := func(p testenv.Dir) {
		addObject(p, "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: metrics}, spec: {}}")
	}
	storeBeta := func(p testenv.Dir) {
		p.Replace(crdYAML, "storage: true", "storage: false")
		addVersion(p, "name: v1beta1, served: true, storage: true")
	}
	const reader = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}\n---\n"
	binding := func(name, role string) string {
		return reader + "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: " + name + "}, " +
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: " + role + "}, subjects: [{kind: Group, name: readers}]}"
	}
	bind := func(name, role string) func(testenv.Dir) {
		return func(p testenv.Dir) { addObject(p, binding(name, role)) }
	}
	rebind := func(name, role string) func(testenv.Dir) {
		return func(p testenv.Dir) { p.Write("config/default/extra.yaml", binding(name, role)) }
	}
	onHostNetwork := func(strategy string) func(testenv.Dir) {
		return func(p testenv.Dir) {
			p.Replace(managerYAML, "      containers:\n", "      hostNetwork: true\n      containers:\n")
			p.Replace(managerYAML, "  replicas: 1\n", "  replicas: 1\n  strategy: {type: "+strategy+"}\n")
		}
	}
	policy := func(rule string) func(testenv.Dir) {
		return func(p testenv.Dir) {
			addWebhooks(t, p)
			p.Write("config/default/webhooks.yaml", p.Read("config/default/webhooks.yaml")+
				"---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: manager}, spec: {podSelector: {}, ingress: ["+rule+"]}}\n")
		}
	}
	managersBudget := func(rule string) func(testenv.Dir) {
		return func(p testenv.Dir) {
			addObject(p, "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: manager}, spec: {"+rule+", selector: {matchLabels: {control-plane: controller-manager}}}}")
		}
	}
	scenarios := []scenario{
		{name: "role-ref", before: bind("readers", "reader"), change: rebind("readers", "view"), check: fails(finding.RoleRef, "extra.yaml:3:", "has changed")},
		{name: "role-ref, near miss", before: bind("readers", "reader"), change: rebind("viewers", "view"), check: result.wantClean},
		{name: "role-ref, to nothing", change: bind("readers", "raeder"), check: warns(finding.RoleRef, "ClusterRole raeder", "grants nothing")},
		{name: "host-port", change: onHostNetwork("RollingUpdate"), check: warns(finding.HostPort, managerYAML, "port 8081", "Recreate")},
		{name: "host-port, near miss", change: onHostNetwork("Recreate"), check: result.wantClean},
		{name: "network-policy", before: policy("{from: [{namespaceSelector: {}}]}"), check: warns(finding.NetworkPolicy, "webhooks.yaml", "port 9443")},
		{name: "network-policy, for the Service's port", before: policy("{ports: [{port: 443}]}"), check: warns(finding.NetworkPolicy, "port 9443")},
		{name: "network-policy, near miss", before: policy("{ports: [{port: 9443}]}"), check: result.wantClean},
		{name: "disruption-budget", change: managersBudget("minAvailable: 1"), check: warns(finding.DisruptionBudget, "extra.yaml:1:")},
		{name: "disruption-budget, near miss", change: managersBudget("maxUnavailable: 10%"), check: result.wantClean},
		{name: "image", change: sidecar("gcr.io/kubebuilder/kube-rbac-proxy:v0.13.1"), check: warns(finding.Image, managerYAML, "retired")},
		{name: "image, near miss", change: sidecar("quay.io/brancz/kube-rbac-proxy:v0.19.0"), check: result.wantClean},
		{name: "graph", change: edge(">0.0.1 <0.0.2"), check: warns(finding.Graph, "none from reverse-words.v0.0.1")},
		{name: "graph, near miss", change: edge(">=0.0.1 <0.0.2"), check: result.wantClean},
		{name: "selector", change: func(p testenv.Dir) { p.Replace(managerYAML, selectorLabel, "    matchLabels:\n") }, check: fails(finding.Selector, managerYAML+":13:")},
		{name: "removed-api", change: budget("v1beta1"), check: fails(finding.RemovedAPI, "extra.yaml:1:", "1.25", "policy/v1")},
		{name: "removed-api, near miss", change: budget("v1"), check: result.wantClean},
		{name: "optional-api", change: monitor, check: warns(finding.OptionalAPI, "extra.yaml:1:", "ServiceMonitor")},
		{name: "optional-api, near miss", check: result.wantClean, change: func(p testenv.Dir) {
			monitor(p)
			p.Write(baseCSV, p.Read(baseCSV)+"  nativeAPIs: [{group: monitoring.coreos.com, version: v1, kind: ServiceMonitor}]\n")
		}},
		{
			name: "install-mode", check: fails(finding.InstallMode, baseCSV, "no longer supports OwnNamespace"),
			change: func(p testenv.Dir) {
				p.Replace(baseCSV, "OwnNamespace, supported: true", "OwnNamespace, supported: false")
			},
		},
		{
			name: "install-mode, near miss", check: result.wantClean,
			before: func(p testenv.Dir) {
				p.Replace(baseCSV, "OwnNamespace, supported: true", "OwnNamespace, supported: false")
			},
			change: func(p testenv.Dir) {
				p.Replace(baseCSV, "OwnNamespace, supported: false", "OwnNamespace, supported: true")
			},
		},
		{
			name: "cel", check: fails(finding.CEL, crdYAML, "spec.hosts"),
			change: func(p testenv.Dir) { addField(p, "hosts", "{type: array, items: {type: string}, "+nestedLoop+"}") },
		},
		{
			name: "cel, near miss", check: result.wantClean,
			change: func(p testenv.Dir) {
				addField(p, "hosts", "{type: array, maxItems: 16, items: {type: string, maxLength: 253}, "+nestedLoop+"}")
			},
		},
		{name: "pruned", change: template(""), check: fails(finding.Pruned, "spec.template.metadata.labels", "embeddedMetadata")},
		{name: "pruned, near miss", change: template(", properties: {labels: {type: object, additionalProperties: {type: string}}}"), check: result.wantClean},
		{name: "stored-version", check: fails(finding.StoredVersion, crdYAML, "drops version v1beta1"), before: storeBeta, change: func(p testenv.Dir) {
			p.Write(crdYAML, testenv.Example(t).Read(crdYAML))
		}},
		{name: "stored-version, near miss", check: result.wantClean, before: storeBeta, change: func(p testenv.Dir) {
			p.Replace(crdYAML, "storage: false", "storage: true")
			p.Replace(crdYAML, "served: true, storage: true", "served: false, storage: false")
		}},
		{
			name: "size", check: fails(finding.Size, crdYAML, "compressed"),
			change: func(p testenv.Dir) { addField(p, "notes", "{type: string, description: "+noise(1200<<10)+"}") },
		},
		{
			name: "size, near miss", check: result.wantClean,
			change: func(p testenv.Dir) {
				addField(p, "notes", "{type: string, description: "+strings.Repeat("words ", 200<<10)+"}")
			},
		},
		{
			name: "schema", check: warns(finding.Schema, "reversewordsapp_types.go:15:", "spec.replicas"),
			change: func(p testenv.Dir) { p.Replace(crdYAML, "minimum: 0", "minimum: 1") },
		},
		{name: "schema, near miss", check: result.wantClean, change: func(p testenv.Dir) {
			p.Replace(crdYAML, "minimum: 0", "minimum: -1")
			addField(p, "colour", "{type: string, enum: [red]}")
		}},
		{
			name: "pod-security", check: warns(finding.PodSecurity, managerYAML, "restricted"),
			change: func(p testenv.Dir) { p.Replace(managerYAML, "          allowPrivilegeEscalation: false\n", "") },
		},
		{
			name: "pod-security, near miss", check: result.wantClean,
			change: func(p testenv.Dir) { p.Replace(managerYAML, "allowPrivilegeEscalation: false", "privileged: true") },
		},
	}
	for i := range scenarios {
		scenarios[i].args = static
	}
	play(t, func(t testing.TB) testenv.Dir {
		p := testenv.Example(t)
		ungenerated(p)
		return p
	}, scenarios)
}

func TestFaultsThatOnlyARunShows(t *testing.T) {
	t.Parallel()
	webhooks := func(p testenv.Dir) {
		addWebhooks(t, p)
		addConfig(p, hasty)
	}
	storedOnly := func(p testenv.Dir) {
		webhooks(p)
		p.Replace("config/samples/kustomization.yaml", ", more.yaml", "")
		newUser(t, p.Path).run(0, "generate bundle")
	}
	playOrReplay(t, testenv.Example, allLong([]scenario{{
		name: "owner-rbac", args: oneMode, before: ungenerated,
		change: func(p testenv.Dir) { p.Replace(role, "reversewordsapps/finalizers", "reversewordsapps/status") },
		check:  warns(finding.OwnerRBAC, role, "resources=reversewordsapps/finalizers,verbs=update"),
	}, {
		name: "rbac, to create a Lease that the earlier release has left", args: oneMode, before: func(p testenv.Dir) { addConfig(p, hasty) },
		change: func(p testenv.Dir) { p.Replace(leaderRole, "[get, create, update]", "[get, update]") },
		check:  fails(finding.RBAC, leaderRole, "may not create leases"),
	}, {
		name: "leader", before: func(p testenv.Dir) { addConfig(p, hasty) }, change: readyWhenLeading,
		check: fails(finding.Leader, mainGo+":", "deadlocks"),
	}, {
		name: "hot-loop", args: oneMode, before: func(p testenv.Dir) { addConfig(p, hasty) },
		change: func(p testenv.Dir) {
			p.Replace("internal/controller/status.go", "\tif failure != nil {", "\tmessage += metav1.Now().String()\n\tif failure != nil {")
		},
		check: func(r result) {
			wantIn(r.t, r.wantFault(finding.HotLoop, "reversewordsapp_types.go:", "reversewordsapps.apps.linuxera.org sample").Evidence, "status.conditions[0].message")
		},
	}, {
		name: "panic, on an object that no sample is like", args: oneMode,
		change: func(p testenv.Dir) {
			insert(p, reconciler, beforeOperands, `_ = map[bool]*v1alpha1.ReverseWordsApp{true: app}[app.Name == "sample"].Spec.AppVersion[:1]`)
		},
		check: func(r result) {
			wantIn(r.t, r.wantFault(finding.Panic, reconciler+":63:").Evidence, "was derived from the schema")
		},
	}, {
		name: "removed-api", before: ungenerated,
		change: func(p testenv.Dir) {
			insert(p, reconciler, beforeOperands, `if err := r.Create(ctx, &policy.PodDisruptionBudget{ObjectMeta: ctrl.ObjectMeta{Namespace: app.Namespace, Name: app.Name}}); err != nil { return ctrl.Result{}, err }`,
				`policy "k8s.io/api/policy/v1beta1"`)
			grant(p, "policy", "poddisruptionbudgets", "create")
		},
		check: fails(finding.RemovedAPI, reconciler+":5:", "policy/v1beta1", "1.25"),
	}, {
		name: "memory", args: oneMode, before: ungenerated, change: watchSecrets, check: warns(finding.Memory, mainGo+":", "all secrets", "256Mi"),
	}, {
		name: "webhook-cert", before: webhooks,
		change: func(p testenv.Dir) {
			insert(p, mainGo, "\tconfig, err := ctrl.GetConfig()", `options.WebhookServer = webhook.NewServer(webhook.Options{CertDir: "/etc/webhook/certs"})`, `"sigs.k8s.io/controller-runtime/pkg/webhook"`)
		},
		check: fails(finding.WebhookCert, mainGo+":", "/etc/webhook/certs/tls.crt"),
	}, {
		name: "restart", args: oneMode,
		change: func(p testenv.Dir) {
			insert(p, operandsGo, "\t\td.Spec.Replicas =", `d.Spec.Template.Annotations = map[string]string{"operator": "v2"}`)
		},
		check: warns(finding.Restart, "deployments.apps dp-sample"),
	}, {
		name: "schema, with a field that every sample has", args: oneMode,
		before: func(p testenv.Dir) {
			ungenerated(p)
			addField(p, "colour", "{type: string}")
			p.Write(sampleYAML, p.Read(sampleYAML)+"  colour: red\n")
		},
		change: func(p testenv.Dir) {
			p.Replace(crdYAML, "            - replicas\n", "            - replicas\n            - colour\n")
		},
		check: fails(finding.Schema, "without spec.colour"),
	}, {
		// It shows in the upgrade, or at the uninstall if the old CSV has been quick enough to mend the new CRD.
		name: "conversion", before: storedOnly, change: undeclareConversion, check: fails(finding.Conversion, "as a webhookdefinition of type ConversionWebhook"),
	}, {
		name: "conversion, which the manager registers itself", change: undeclareConversion, check: fails(finding.Conversion, "after the uninstall"),
		before: func(p testenv.Dir) {
			grant(p, "apiextensions.k8s.io", "customresourcedefinitions", "patch")
			whenLeading(p, `cert, _ := os.ReadFile("/tmp/k8s-webhook-server/serving-certs/tls.crt")
				crd := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}}
				crd.SetName("reversewordsapps.apps.linuxera.org")
				patch := fmt.Sprintf("{'spec': {'conversion': {'strategy': 'Webhook', 'webhook': {'conversionReviewVersions': ['v1'], 'clientConfig': {'caBundle': %q, "+
					"'service': {'namespace': 'reverse-words-system', 'name': 'reverse-words-controller-manager-service', 'path': '/convert'}}}}}}", base64.StdEncoding.EncodeToString(cert))
				_ = mgr.GetClient().Patch(context.Background(), crd, client.RawPatch("application/merge-patch+json", []byte(strings.ReplaceAll(patch, "'", "\""))))`,
				`"context"`, `"encoding/base64"`, `"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"`)
			storedOnly(p)
		},
	}, {
		name: "watch-scope", args: oneMode,
		change: func(p testenv.Dir) { p.Replace(mainGo, `os.Getenv("WATCH_NAMESPACE")`, `"reverse-words-system"`) },
		check:  fails(finding.WatchScope, mainGo+":", "ignores objects in any but its own"),
	}}))
}

func undeclareConversion(p testenv.Dir) {
	const csv = "bundle/manifests/reverse-words.clusterserviceversion.yaml"
	head, definitions, _ := strings.Cut(p.Read(csv), "  webhookdefinitions:\n")
	kept := slices.DeleteFunc(strings.Split("\n"+definitions, "\n  - ")[1:], func(d string) bool { return strings.Contains(d, "ConversionWebhook") })
	p.Write(csv, head+"  webhookdefinitions:\n  - "+kept[0]+"\n")
}

func readyWhenLeading(p testenv.Dir) {
	p.Replace(mainGo, `mgr.AddReadyzCheck("ping", healthz.Ping)`, `mgr.AddReadyzCheck("leader", func(*http.Request) error {
		select { case <-mgr.Elected(): return nil; default: return errors.New("not leading") } })`)
	p.Replace(mainGo, "import (\n", "import (\n\t\"net/http\"\n")
}

func watchSecrets(p testenv.Dir) {
	p.Replace(reconciler, "Owns(&corev1.Service{}).", "Owns(&corev1.Service{}).Owns(&corev1.Secret{}).")
	grant(p, "", "secrets", "list, watch")
}

func TestNearMissesOfARun(t *testing.T) {
	t.Parallel()
	playOrReplay(t, testenv.Example, allLong([]scenario{{
		name: "Ready only as the leader, and recreated; only its own Secrets cached", args: oneMode, before: ungenerated, check: result.wantClean,
		change: func(p testenv.Dir) {
			readyWhenLeading(p)
			p.Replace(managerYAML, "  replicas: 1\n", "  replicas: 1\n  strategy: {type: Recreate}\n")
			watchSecrets(p)
			insert(p, mainGo, "\tconfig, err := ctrl.GetConfig()", `options.Cache.ByObject[&corev1.Secret{}] = cache.ByObject{Label: labels.SelectorFromSet(controller.ManagedBy)}`)
		},
	}, {
		name: "probes for a removed and an optional API, a retried conflict, and a new label outside the pods", args: oneMode, check: result.wantClean,
		change: func(p testenv.Dir) {
			whenLeading(p, `_, _ = mgr.GetRESTMapper().RESTMapping(schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}, "v1beta1")
				_, _ = mgr.GetRESTMapper().RESTMapping(schema.GroupKind{Group: "route.openshift.io", Kind: "Route"}, "v1")`, `"k8s.io/apimachinery/pkg/runtime/schema"`)
			insert(p, reconciler, beforeOperands, `if attempts++; attempts%2 == 1 {
				stale := app.DeepCopy()
				stale.ResourceVersion = "1"
				return ctrl.Result{}, r.Patch(ctx, stale, client.MergeFromWithOptions(stale.DeepCopy(), client.MergeFromWithOptimisticLock{}))
			}`)
			p.Write(reconciler, p.Read(reconciler)+"\nvar attempts int\n")
			insert(p, operandsGo, "\t\td.Spec.Replicas =", `d.Labels["operator"] = "v2"`)
		},
	}, {
		name: "an operator that works only in its own namespace, as its sample says", args: oneMode, check: warns(finding.WatchScope, "ignores objects in any but its own"),
		before: func(p testenv.Dir) {
			p.Replace(mainGo, `os.Getenv("WATCH_NAMESPACE")`, `"reverse-words-system"`)
			p.Replace(sampleYAML, "  name: sample\n", "  name: sample\n  namespace: reverse-words-system\n")
		},
	}, {
		name: "two samples of a kind that another program serves", args: oneMode,
		before: func(p testenv.Dir) {
			ungenerated(p)
			addObject(p, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: words.apps.linuxera.org}, spec: {group: apps.linuxera.org, scope: Namespaced,
  names: {kind: Word, plural: words}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
			for _, name := range []string{"one", "two"} {
				p.Write(sampleYAML, p.Read(sampleYAML)+"---\napiVersion: apps.linuxera.org/v1\nkind: Word\nmetadata: {name: "+name+"}\n")
			}
		},
		check: func(r result) {
			warns(finding.Sample, "Word one is blocked: no controller watches its kind", "and 1 more like it")(r)
			if blocked := slices.DeleteFunc(r.Findings, func(f finding.Finding) bool { return f.Rule != finding.Sample }); len(blocked) != 1 {
				r.t.Errorf("one cause gave %v", blocked)
			}
		},
	}, {
		name: "a CRD whose deletion stalls", args: oneMode, check: result.wantClean,
		before: func(p testenv.Dir) {
			ungenerated(p)
			p.Replace(crdYAML, "\nmetadata:\n", "\nmetadata:\n  finalizers: [example.com/keep]\n")
		},
	}, {
		name: "a status refresh every few seconds, and an invented value that is refused", args: oneMode, check: result.wantClean,
		change: func(p testenv.Dir) {
			p.Replace("internal/controller/status.go", "\tif failure != nil {", "\tmessage += fmt.Sprint(metav1.Now().Unix() / 3)\n\tif failure != nil {")
			p.Replace(reconciler, "return ctrl.Result{}, errors.Join(err,", "return ctrl.Result{RequeueAfter: 3e9}, errors.Join(err,")
			insert(p, reconciler, beforeOperands, `if app.Name != "sample" { return ctrl.Result{}, errors.New("no such version") }`)
		},
	}}))
}
