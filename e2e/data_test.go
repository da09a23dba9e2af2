package e2e

import (
	"context"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// What an upgrade does to users' objects and data, tried on examples/guestbook.

const (
	// Places in that example.
	beforeBooksOperands = "\tif err := errors.Join(r.ensureSecret("
	beforeBooksStatus   = "\treturn ctrl.Result{}, r.updateStatus("
	beforeBooksArgs     = "\t\tserver.Args ="
)

func guestbook(t testing.TB) testenv.Dir {
	p := testenv.Copy(t, filepath.Join(testenv.Root(t), "examples", "guestbook"))
	addConfig(p, "install: {mode: AllNamespaces}\n")
	return p
}

func growVolume(p testenv.Dir) { p.Replace(operandsGo, `"1Gi"`, `"2Gi"`) }

func renameVolume(p testenv.Dir) { p.Replace(operandsGo, `"data"`, `"storage"`) }

// renameSet gives the StatefulSet another name, and no claims, so that only the name is at issue.
func renameSet(p testenv.Dir) {
	p.Replace(operandsGo, "\to.SetName(book.Name)\n", "\to.SetName(book.Name)\n\tif _, is := o.(*appsv1.StatefulSet); is { o.SetName(book.Name + \"-server\") }\n")
}

func withoutClaims(p testenv.Dir) {
	p.Replace(operandsGo, "\terr := r.ensure(ctx, book, set,", `	wanted.VolumeClaimTemplates = nil
	wanted.Template.Spec.Volumes = []corev1.Volume{{Name: volumeName}}
	err := r.ensure(ctx, book, set,`)
}

// registerWebhook has the manager create a webhook for some resources, as operators do that make their own certificates.
func registerWebhook(policy string) func(testenv.Dir) {
	return func(p testenv.Dir) {
		ungenerated(p)
		grant(p, "admissionregistration.k8s.io", "validatingwebhookconfigurations", "create")
		whenLeading(p, `_ = mgr.GetClient().Create(context.Background(), &admission.ValidatingWebhookConfiguration{
			ObjectMeta: ctrl.ObjectMeta{Name: "guestbook"},
			Webhooks: []admission.ValidatingWebhook{{
				Name: "jobs.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admission.SideEffectClassNone), FailurePolicy: new(admission.`+policy+`),
				ClientConfig: admission.WebhookClientConfig{Service: &admission.ServiceReference{Namespace: "guestbook-system", Name: "hooks"}},
				Rules: []admission.RuleWithOperations{{Operations: []admission.OperationType{"CREATE"}, Rule: admission.Rule{APIGroups: []string{"batch"}, APIVersions: []string{"v1"}, Resources: []string{"jobs"}}}},
			}},
		})`, `"context"`, `admission "k8s.io/api/admissionregistration/v1"`)
	}
}

func operandBudget(unavailable string) func(testenv.Dir) {
	return func(p testenv.Dir) {
		ungenerated(p)
		grant(p, "policy", "poddisruptionbudgets", "get, list, watch, create, patch")
		insert(p, reconciler, beforeBooksStatus, `budget := &policy.PodDisruptionBudget{}
			if err := r.ensure(ctx, book, budget, func() { budget.Spec.Selector, budget.Spec.MaxUnavailable = set.Spec.Selector, new(intstr.FromInt(`+unavailable+`)) }); err != nil {
				return ctrl.Result{}, err
			}`, `policy "k8s.io/api/policy/v1"`, `"k8s.io/apimachinery/pkg/util/intstr"`)
	}
}

func TestUsersDataIsGuarded(t *testing.T) {
	t.Parallel()
	playOrReplay(t, guestbook, allLong([]scenario{{
		name: "data-loss: the claim is deleted", before: ungenerated,
		change: func(p testenv.Dir) {
			growVolume(p)
			grant(p, "", "persistentvolumeclaims", "deletecollection")
			insert(p, operandsGo, "\t\terr = client.IgnoreNotFound(r.Delete(", `if set.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String() == "1Gi" {
				_ = r.DeleteAllOf(ctx, &corev1.PersistentVolumeClaim{}, client.InNamespace(book.Namespace)) }`)
		},
		check: func(r result) {
			wantIn(r.t, r.wantFault(finding.DataLoss, "PersistentVolumeClaim data-sample-0 of Guestbook sample").Evidence, "sent deletecollection")
		},
	}, {
		name: "data-loss: a new password at each start",
		change: func(p testenv.Dir) {
			p.Replace(operandsGo, `if len(secret.Data["password"]) == 0 {`, `{`)
			p.Replace(operandsGo, "[]byte(rand.Text())", "[]byte(password)")
			p.Write(operandsGo, p.Read(operandsGo)+"\nvar password = rand.Text()\n")
		},
		check: func(r result) {
			r.wantFault(finding.DataLoss, "replaces the generated password in Secret sample")
			wantIn(r.t, r.wantChange("Secret", report.Changed).Diff, "-  password: (hidden)\n", "+  password: (hidden, and not as before)\n")
		},
	}, {
		name: "data-loss: the Secret is renamed",
		change: func(p testenv.Dir) {
			p.Replace(operandsGo, "\to.SetName(book.Name)\n", "\to.SetName(book.Name)\n\tif _, is := o.(*corev1.Secret); is { o.SetName(book.Name + \"-auth\") }\n")
			insert(p, operandsGo, beforeBooksArgs, `server.Env[0].ValueFrom.SecretKeyRef.Name = book.Name + "-auth"`)
		},
		check: fails(finding.DataLoss, "gets another value in PASSWORD"),
	}, {
		name: "data-loss: the operator rewrites the spec", before: ungenerated,
		change: func(p testenv.Dir) {
			grant(p, "apps.example.com", "guestbooks", "update")
			insert(p, reconciler, beforeBooksOperands, `if book.Spec.Title != "Guestbook" { book.Spec.Title = "Guestbook"; return ctrl.Result{}, r.Update(ctx, book) }`)
		},
		check: func(r result) {
			wantIn(r.t, r.wantFault(finding.DataLoss, "no longer has the spec.title that its user wrote").Evidence, `"Visitors" → "Guestbook"`)
		},
	}, {
		name: "data-loss: the sample is deleted", before: ungenerated,
		change: func(p testenv.Dir) {
			grant(p, "apps.example.com", "guestbooks", "delete")
			insert(p, reconciler, beforeBooksOperands, `if book.CreationTimestamp.Before(&started) { return ctrl.Result{}, client.IgnoreNotFound(r.Delete(ctx, book)) }`)
			p.Write(reconciler, p.Read(reconciler)+"\nvar started = metav1.NewTime(metav1.Now().Truncate(1e9))\n")
		},
		check: fails(finding.DataLoss, "deletes Guestbook sample"),
	}, {
		name: "near miss: the set is made again on its claim, the Secret gains a key, configuration is rendered anew, and there is a new default",
		before: func(p testenv.Dir) {
			ungenerated(p)
			insert(p, operandsGo, "\t})\n}\n\nfunc (r *Reconciler) ensureService", `secret.Data["server.conf"] = []byte("level = info\npassword = " + string(secret.Data["password"]))`)
		},
		change: func(p testenv.Dir) {
			growVolume(p)
			p.Replace(operandsGo, `secret.Data["server.conf"] = []byte("level = info`, `secret.Data["user"], secret.Data["server.conf"] = []byte("keeper"), []byte("level = warn`)
			p.Replace("config/crd/bases/apps.example.com_guestbooks.yaml", "              title:\n", "              theme: {type: string, default: light}\n              title:\n")
		},
		check: func(r result) {
			r.wantClean()
			r.wantChange("StatefulSet", report.Replaced)
			r.wantChange("PersistentVolumeClaim", report.Unchanged)
			if u := r.Upgrades[0]; u.Samples != 1 || u.Claims != 1 || u.Secrets != 1 || len(u.NeverRan) > 0 {
				r.t.Errorf("upgrade = %+v", u)
			}
			r.wantFinding(finding.Info, finding.Leftover, "PersistentVolumeClaim data-sample-0")
		},
	}, {
		name: "regression: one of two operands crashes",
		before: func(p testenv.Dir) {
			impatient(p)
			const sample = "config/samples/apps_v1alpha1_guestbook.yaml"
			p.Write(sample, p.Read(sample)+"---\n{apiVersion: apps.example.com/v1alpha1, kind: Guestbook, metadata: {name: other}, spec: {title: Others}}\n")
		},
		change: func(p testenv.Dir) {
			p.Replace(operandsGo, `"--title=" + book.Spec.Title}`, `"--title=" + book.Spec.Title}; if book.Name == "sample" { server.Args[0] = "--heading=x" }`)
		},
		args: []string{"--suggest"},
		check: func(r result) {
			wantIn(r.t, r.wantFault(finding.Regression, "breaks the pods of Guestbook sample").Evidence, "flag provided but not defined: -heading")
			if strings.Contains(r.text, "exclude") {
				r.t.Errorf("it advises excluding the sample\n%s", r.text)
			}
		},
	}, {
		name:   "near miss: the same argument for an operand that is simulated",
		before: func(p testenv.Dir) { p.Write("slipway.yaml", "install: {mode: AllNamespaces}\n") },
		change: func(p testenv.Dir) { p.Replace(operandsGo, "--title=", "--heading=") },
		check: func(r result) {
			warns(finding.Restart, "sample")(r)
			if never := r.Upgrades[0].NeverRan; !slices.Equal(never, []string{"container server of StatefulSet sample"}) {
				r.t.Errorf("neverRan = %q", never)
			}
		},
	}, {
		name: "regression: the Service selects no pod", before: impatient,
		change: func(p testenv.Dir) {
			p.Replace(operandsGo, "service.Spec.Selector = labelsOf(book)", `service.Spec.Selector = labels.Set{"app": book.Name}`)
		},
		check: fails(finding.Regression, "leaves Service sample of Guestbook sample with no endpoint"),
	}, {
		name: "regression: never Ready again", before: impatient,
		change: func(p testenv.Dir) { p.Replace(reconciler, "ReadyReplicas > 0", "ReadyReplicas > 1") },
		check:  fails(finding.Regression, "leaves condition Ready of Guestbook sample False"),
	}, {
		name: "regression: no status is written", before: impatient,
		change: func(p testenv.Dir) {
			p.Replace(reconciler, "if !meta.SetStatusCondition(", "if book.Name != \"\" || !meta.SetStatusCondition(")
		},
		check: fails(finding.Regression, "with no status"),
	}, {
		name: "near miss: Ready again only at a reconcile that comes minutes later", before: impatient,
		change: func(p testenv.Dir) {
			p.Replace(operandsGo, `"--title=" + book.Spec.Title}`, `"--title", book.Spec.Title}`)
			p.Replace(reconciler, "if set.Status.ReadyReplicas > 0 {", "if set.Status.ReadyReplicas > 0 && set.Status.ObservedGeneration == set.Generation {")
			p.Replace(reconciler, "\t\tOwns(&appsv1.StatefulSet{}).\n", "\t\tWithEventFilter(predicate.GenerationChangedPredicate{}).\n")
			p.Replace(reconciler, "return ctrl.Result{}, r.updateStatus(", "return ctrl.Result{RequeueAfter: 300e9}, r.updateStatus(")
			p.Replace(reconciler, "import (\n", "import (\n\t\"sigs.k8s.io/controller-runtime/pkg/predicate\"\n")
		},
		check: warns(finding.Restart, "sample"),
	}, {
		name: "leftover: the old set runs on", before: withoutClaims, change: renameSet,
		check: fails(finding.Leftover, "StatefulSet sample of Guestbook sample runs on beside its successor sample-server"),
	}, {
		name: "near miss: the old set is deleted", before: withoutClaims, check: result.wantClean,
		change: func(p testenv.Dir) {
			renameSet(p)
			insert(p, reconciler, beforeBooksStatus, `_ = r.Delete(ctx, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: book.Namespace, Name: book.Name}})`)
		},
	}, {
		name: "leftover: a webhook that blocks others", change: registerWebhook("Fail"),
		check: fails(finding.Leftover, "ValidatingWebhookConfiguration guestbook points at nothing", "requests for jobs"),
	}, {
		name: "near miss: a webhook that is ignored", change: registerWebhook("Ignore"),
		check: warns(finding.Leftover, "still has ValidatingWebhookConfiguration guestbook"),
	}, {
		name: "divergence: a field is set only at creation",
		change: func(p testenv.Dir) {
			p.Replace(operandsGo, "ServiceName: book.Name,", "ServiceName: book.Name, RevisionHistoryLimit: new(int32(2)),")
		},
		check: func(r result) {
			r.want(report.Pass)
			wantIn(r.t, r.wantFinding(finding.Warning, finding.Divergence, "Guestbook sample").Evidence, "StatefulSet sample: spec.revisionHistoryLimit: 10 → 2")
		},
	}, {
		name: "disruption-budget", change: operandBudget("0"), check: warns(finding.DisruptionBudget, "PodDisruptionBudget sample"),
	}, {
		name: "near miss: a budget that lets a pod go", change: operandBudget("1"), check: result.wantClean,
	}, {
		name: "operand-immutable: the refusal is ignored",
		change: func(p testenv.Dir) {
			insert(p, operandsGo, beforeBooksArgs, `set.Spec.ServiceName = book.Name + "-headless"`)
			p.Replace(operandsGo, "\treturn set, err\n", "\tif set.CreationTimestamp.IsZero() { return set, err }\n\treturn set, nil\n")
		},
		check: fails(finding.OperandImmutable, "statefulsets.apps samples/sample"),
	}, {
		name: "image: an operand's is from a retired registry",
		before: func(p testenv.Dir) {
			p.Replace(mainGo, "example.com/guestbook-server:1", "gcr.io/kubebuilder/guestbook:1")
		},
		check: warns(finding.Image, mainGo, "an operand runs gcr.io/kubebuilder/guestbook:1", "retired"),
	}, {
		name: "assertion: oldSelf", check: fails(finding.Assertion, "oldSelf.metadata.uid"),
		change: func(p testenv.Dir) {
			growVolume(p)
			addConfig(p, `timing: {patience: 6s}
assertions:
- {apiVersion: v1, kind: PersistentVolumeClaim, cel: self.metadata.uid == oldSelf.metadata.uid && true}
- {apiVersion: apps/v1, kind: StatefulSet, cel: self.metadata.uid == oldSelf.metadata.uid}
`)
		},
	}, {
		name: "assertion: one for before the upgrade does not hold",
		change: func(p testenv.Dir) {
			addConfig(p, "timing: {patience: 6s}\nassertions: [{apiVersion: v1, kind: Secret, name: none, cel: 'true', when: before-upgrade}]\n")
		},
		check: func(r result) { r.wantIncomplete("before the upgrade, an assertion does not hold") },
	}, {
		name: "near miss: an operator that takes its kind only from its own namespace",
		before: func(p testenv.Dir) {
			insert(p, reconciler, beforeBooksOperands, `if book.Namespace != "guestbook-system" { return ctrl.Result{}, nil }`)
		},
		check: func(r result) {
			r.wantClean()
			if s := r.Samples[1]; s.Namespace != "guestbook-system" || r.Upgrades[0].Claims != 1 {
				r.t.Errorf("sample = %+v, upgrades = %+v", s, r.Upgrades)
			}
		},
	}}))
}

// wantChange returns what the first upgrade did to the object of a kind.
func (r result) wantChange(kind string, change report.Change) report.ObjectChange {
	r.t.Helper()
	for _, o := range r.Upgrades[0].Objects {
		if o.Kind == kind && o.Change == change && o.Sample == "Guestbook sample" {
			return o
		}
	}
	r.t.Fatalf("no %s is %s\n%s", kind, change, r.text)
	return report.ObjectChange{}
}

func TestAConversionMustKeepWhatUsersWrote(t *testing.T) {
	t.Parallel()
	const keep = "\t\t\t\tspec[to] = spec[from]\n"
	webhooks := func(p testenv.Dir) {
		addWebhooks(t, p)
		addConfig(p, hasty)
	}
	playOrReplay(t, testenv.Example, allLong([]scenario{{
		name: "a value is changed on the way to the stored version", before: webhooks,
		change: func(p testenv.Dir) {
			p.Replace("cmd/webhooks.go", keep, keep+"if to == \"replicas\" { spec[to] = 1 }\n")
		},
		check: fails(finding.DataLoss, "converted from v1beta1 to v1alpha1 and back loses its spec.size"),
	}, {
		name: "a field that no sample has is dropped on the way to another", before: webhooks,
		change: func(p testenv.Dir) { p.Replace("cmd/webhooks.go", keep, keep+"delete(spec, \"appVersion\")\n") },
		check:  warns(finding.DataLoss, "converted from v1alpha1 to v1beta1 and back loses its spec.appVersion"),
	}}))
}

// signMain is an assertion's command. It signs the example's guestbook with a word, or reads it and fails if the word is not there.
func signMain() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	verb, word := os.Args[1], os.Args[2]
	answer, err := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Verb(verb).
		AbsPath("/api/v1/namespaces", os.Getenv("SLIPWAY_NAMESPACE"), "services/sample:http/proxy/").
		Body([]byte(word)).Timeout(time.Minute).DoRaw(context.Background())
	if err != nil || verb == http.MethodGet && !strings.Contains(string(answer), word) {
		log.Fatalf("the guestbook says %q: %v", answer, err)
	}
}

const signAndRead = `assertions:
- {when: before-upgrade, command: [test-sign, POST, hello]}
- {when: after-upgrade, command: [test-sign, GET, hello]}
`

func TestAnEntryOutlivesTheUpgrade(t *testing.T) {
	t.Parallel()
	play(t, guestbook, []scenario{{
		name: "the set is made again on its claim", long: true, args: []string{"--allow-exec"}, check: result.wantClean,
		change: func(p testenv.Dir) {
			growVolume(p)
			addConfig(p, signAndRead)
		},
	}, {
		// No rule can know that, so the assertion is all that shows it.
		name: "the server reads another file", long: true, args: []string{"--allow-exec"}, check: fails(finding.Assertion, "test-sign GET hello"),
		change: func(p testenv.Dir) {
			growVolume(p)
			p.Replace("cmd/server/main.go", "/data/entries", "/data/book")
			addConfig(p, signAndRead)
		},
	}})
}

// The README's edit, run as it is written there, must give the finding that it shows.
func TestTheREADMEsFault(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile(filepath.Join(testenv.Root(t), "README.md"))
	must(t, err)
	readme := string(data)
	play(t, guestbook, []scenario{{
		name: "data-loss",
		change: func(p testenv.Dir) {
			if _, err := exec.LookPath("sed"); err != nil {
				renameVolume(p) // with only Go on the PATH, this is the same edit by other means
				return
			}
			edit := regexp.MustCompile(`(?m)^sed -i .*$`).FindString(readme)
			cmd := exec.Command("/bin/sh", "-c", strings.ReplaceAll(edit, "examples/guestbook/", ""))
			cmd.Dir = p.Path
			must(t, cmd.Run())
		},
		check: func(r result) {
			f := r.wantFault(finding.DataLoss, "no longer use claim data-sample-0")
			for _, line := range append(strings.Split(f.Evidence, "\n"), f.String(), "fix: "+f.Fix) {
				if !strings.Contains(readme, line+"\n") {
					r.t.Errorf("the README lacks the line %q", line)
				}
			}
		},
	}})
}
