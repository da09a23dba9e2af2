package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// TestKubebuilderProject rehearses what upstream kubebuilder scaffolds, unchanged and with each fault.
func TestKubebuilderProject(t *testing.T) {
	testenv.Long(t)
	needPeer(t, "kubebuilder")
	run := func(dir, command string) {
		words := strings.Fields(command)
		execute(t, dir, nil, words[0], words[1:]...)
	}
	const memcached = " --group cache --version v1alpha1 --kind Memcached"
	dir := t.TempDir()
	run(dir, "kubebuilder init --domain example.com --repo example.com/memcached-operator --project-name memcached-operator")
	run(dir, "kubebuilder create api --plugins=deploy-image/v1-alpha --image=memcached:1.6"+memcached)
	must(t, os.RemoveAll(filepath.Join(dir, "bin")))
	withWebhooks := testenv.Copy(t, dir).Path
	run(withWebhooks, "kubebuilder create webhook --defaulting --programmatic-validation"+memcached)
	run(withWebhooks, "kubebuilder create api --group cache --version v1 --kind Memcached --resource --controller=false")
	run(withWebhooks, "kubebuilder create webhook --conversion --spoke v1"+memcached)
	run(withWebhooks, "make manifests")
	must(t, os.RemoveAll(filepath.Join(withWebhooks, "bin")))

	play(t, func(t testing.TB) testenv.Dir { return testenv.Copy(t, withWebhooks) }, []scenario{{
		name: "with webhooks",
		// The sample that kubebuilder writes for a plain API has no spec, and so is invalid.
		before: func(p testenv.Dir) {
			p.Write("config/samples/cache_v1_memcached.yaml", p.Read("config/samples/cache_v1_memcached.yaml")+"  foo: bar\n")
		},
		// The conversion that kubebuilder writes copies no field. All else about its webhooks works.
		check: func(r result) { r.wantFault(finding.DataLoss, "converted from v1 to v1alpha1", "spec.foo") },
	}})
	const controller = "internal/controller/memcached_controller.go"
	play(t, func(t testing.TB) testenv.Dir { return testenv.Copy(t, dir) }, []scenario{{
		name: "unchanged",
		check: func(r result) {
			if r.wantClean(); !slices.Equal(r.Simulated, []string{"memcached:1.6"}) {
				r.t.Errorf("simulated = %v", r.Simulated)
			}
		},
	}, {
		name: "rbac",
		change: func(p testenv.Dir) {
			p.Replace(role, "  - deployments\n  verbs:\n  - create\n", "  - deployments\n  verbs:\n")
		},
		check: func(r result) { r.wantFault(finding.RBAC, "may not create deployments in API group apps") },
	}, {
		name: "panic",
		change: func(p testenv.Dir) {
			insert(p, controller, "\tfound := &appsv1.Deployment{}", "_ = *memcached.DeletionGracePeriodSeconds")
		},
		check: func(r result) { r.wantFault(finding.Panic, controller, "Memcached memcached-sample") },
	}, {
		name: "selector",
		change: func(p testenv.Dir) {
			p.Replace(managerYAML, "    matchLabels:\n", "    matchLabels:\n      tier: one\n")
			p.Replace(managerYAML, "      labels:\n", "      labels:\n        tier: one\n")
		},
		check: func(r result) { r.wantFault(finding.Selector, "Deployment memcached-operator-controller-manager") },
	}, {
		name: "finalizer",
		change: func(p testenv.Dir) {
			p.Replace(controller, "controllerutil.RemoveFinalizer(", "controllerutil.ContainsFinalizer(")
		},
		check: func(r result) {
			r.wantFault(finding.Finalizer, "Memcached memcached-sample", "cache.example.com/finalizer")
		},
	}, {
		name: "the controller never starts",
		change: func(p testenv.Dir) {
			insert(p, controller, "\treturn ctrl.NewControllerManagedBy(", "if mgr != nil { return nil }")
		},
		check: func(r result) { r.wantFault(finding.NotReconciled, "nothing watches Memcached") },
	}, {
		name: "exits two seconds after it leads",
		change: func(p testenv.Dir) {
			insert(p, mainGo, "\tif err := mgr.Start(", "go func() { <-mgr.Elected(); time.Sleep(2 * time.Second); os.Exit(1) }()", `"time"`)
		},
		check: func(r result) { r.wantFault(finding.Crash, "container manager") },
	}})
}
