package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// `slipway e2e`, with shell scripts for users' suites.

const (
	createApp = `kubectl -n "$SLIPWAY_NAMESPACE" apply -f ` + sampleYAML + "\n"
	awaitApp  = `kubectl -n "$SLIPWAY_NAMESPACE" wait --for condition=Ready reversewordsapps --all --timeout 1m` + "\n"
	// absentPod names an image that no one has.
	absentPod = "kubectl run absent --image example.com/absent:1\n"
)

// withSuite gives a project the script suite.sh, and returns someone who can run it.
func withSuite(t *testing.T, p testenv.Dir, script string) *user {
	testenv.Kube(t)
	must(t, os.WriteFile(filepath.Join(p.Path, "suite.sh"), []byte("#!/bin/sh\nset -e\n"+script), 0o755))
	u := newUser(t, p.Path)
	u.give("sleep")
	return u
}

// suite returns the report of a run.
func (u *user) suite(t *testing.T, code int, args string) result {
	out := u.run(code, "e2e --format json "+args+" -- ./suite.sh")
	r := result{t: t, code: code, text: out.stdout + out.stderr}
	must(t, json.Unmarshal([]byte(out.stdout), &r.Report))
	return r
}

func TestASuiteReachesTheOperatorAndItsServices(t *testing.T) {
	t.Parallel()
	p := testenv.Example(t)
	u := withSuite(t, p, createApp+awaitApp+`
echo "installed through $SLIPWAY_VIA in $SLIPWAY_OPERATOR_NAMESPACE"
service=$(kubectl -n "$SLIPWAY_NAMESPACE" get services -o 'jsonpath={.items[0].metadata.name}')
curl -sS --retry 5 --retry-connrefused -d '{"word": "slipway"}' "http://$service.$SLIPWAY_NAMESPACE.svc:8080/"
`+absentPod+`kubectl wait pod/absent --for 'jsonpath={.status.containerStatuses[0].state.waiting.reason}=ErrImagePull'
`)
	u.give("curl")
	u.run(0, "e2e --via manifests --cover cover.out --html report.html -- ./suite.sh").prints(
		"installed through manifests in reverse-words-system", "yawpils", "pod absent never ran, for want of image example.com/absent:1",
		"PASS: reverse-words v0.0.1 passes its tests through plain manifests")
	wantIn(t, p.Read("cover.out"), "internal/controller/")
	wantIn(t, p.Read("report.html"), "suite")
}

func TestMistakesInTheCommandLineOfASuite(t *testing.T) {
	t.Parallel()
	u := newUser(t, testenv.Example(t).Path)
	u.run(2, "e2e").says("name the tests after --")
	u.run(2, "e2e go test").says("slipway e2e -- go test")
	u.run(2, "e2e -- ./absent.sh").says("absent.sh", "no such file")
	u.run(2, "e2e --simulate Not::An:Image -- kubectl version").says("is not an image")
	u.run(2, "rbac --simulate redis").says("come after --")
}

func TestWhatHappensDuringASuiteIsFound(t *testing.T) {
	t.Parallel()
	const aMoment = "sleep 3\n"
	for name, c := range map[string]struct {
		change       func(testenv.Dir)
		args, script string
		code         int
		check        func(result)
	}{
		"it fails for want of an image": {
			script: absentPod + "kubectl wait pod/absent --for condition=Ready --timeout 3s", code: 1,
			check: func(r result) {
				r.wantFault(finding.Suite, "`./suite.sh` exits with 1")
				r.wantFinding(finding.Warning, finding.Image, "example.com/absent:1")
			},
		},
		"the user lets that be simulated": {
			args: "--simulate example.com/absent", script: absentPod + "kubectl wait pod/absent --for condition=Ready", check: result.wantClean,
		},
		"the operator's own pod lacks an image": {
			change: func(p testenv.Dir) {
				p.Replace(managerYAML, "      containers:\n", "      containers:\n      - {name: proxy, image: example.com/proxy:1}\n")
			},
			code: 3, check: func(r result) { r.wantFinding(finding.Warning, finding.Image, "for want of an image") },
		},
		"a panic": {
			change: func(p testenv.Dir) {
				insert(p, reconciler, beforeOperands, `if app.Spec.Replicas > 0 { panic("no licence") }`)
			},
			script: createApp + aMoment, code: 1, check: fails(finding.Panic, "no licence"),
		},
		"a denial": {change: denyCreatingServices, script: createApp + aMoment, code: 1, check: fails(finding.RBAC, "may not create services")},
		"near miss: the suite takes the role away": {
			script: createApp + awaitApp + "kubectl delete clusterrolebinding reverse-words-manager-rolebinding\n" +
				`kubectl -n "$SLIPWAY_NAMESPACE" delete services --all` + "\n" + aMoment,
			args: "--via manifests", check: func(r result) { r.want(report.Pass) },
		},
		"a hot loop": {
			change: func(p testenv.Dir) {
				insert(p, reconciler, beforeOperands, `before := app.DeepCopy()
					app.Annotations = map[string]string{"seen": time.Now().String()}
					if err := r.Patch(ctx, app, client.MergeFrom(before)); err != nil || true { return ctrl.Result{RequeueAfter: time.Millisecond}, err }`, `"time"`)
			},
			script: createApp + aMoment, code: 1, check: fails(finding.HotLoop, "never stops changing"),
		},
		"after an upgrade, in each way": {
			args: "--from HEAD --via olm,olm-v1,helm", script: createApp + awaitApp,
			check: func(r result) {
				r.wantClean()
				var stages []string
				for _, s := range r.Stages {
					if s.Version != "" {
						stages = append(stages, s.Name+" "+s.Version)
					}
				}
				if got := strings.Join(stages, ", ") + ", "; got != strings.Repeat("install 0.0.1, upgrade 0.0.2, suite 0.0.2, ", 3) {
					r.t.Errorf("stages: %s", got)
				}
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Long(t)
			t.Parallel()
			p := withChart(t)
			ungenerated(p)
			u := withSuite(t, p, c.script)
			p.Commit()
			if c.change != nil {
				c.change(p)
			}
			c.check(u.suite(t, c.code, c.args))
		})
	}
}

func TestPermissionsAreCountedDuringASuite(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := testenv.Example(t)
	insert(p, reconciler, beforeOperands, `if app.Name == "special" { _ = r.Get(ctx, request.NamespacedName, &corev1.ConfigMap{}) }`)
	p.Write("special.yaml", "{apiVersion: apps.linuxera.org/v1alpha1, kind: ReverseWordsApp, metadata: {name: special}, spec: {replicas: 1}}")
	u := withSuite(t, p, strings.Replace(createApp, sampleYAML, "special.yaml", 1)+awaitApp)
	u.run(1, "rbac -- ./suite.sh").prints("resources=configmaps,verbs=get;list;watch")
}
