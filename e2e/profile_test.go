package e2e

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestTheNodeOperatorIsRehearsed(t *testing.T) {
	t.Run("openshift", func(t *testing.T) {
		t.Parallel()
		r := rehearsal(t, testenv.Copy(t, nodeObservability(t)).Path, "--profile", "openshift")
		r.wantClean()
		if r.wantFinding(finding.Info, finding.Simulated, "OpenShift is simulated"); r.Profile != "openshift" {
			t.Errorf("the profile is %q", r.Profile)
		}
	})
	t.Run("kubernetes", func(t *testing.T) {
		t.Parallel()
		r := rehearsal(t, testenv.Copy(t, nodeObservability(t)).Path, "--profile", "kubernetes")
		r.want(report.Incomplete)
		r.wantFinding(finding.Warning, finding.OptionalAPI, "needs MachineConfig", "(machineconfiguration.openshift.io/v1)", "--profile openshift")
	})
}

// Each of these passes on plain Kubernetes.
func TestFaultsThatOnlyOpenShiftShows(t *testing.T) {
	testenv.Long(t)
	t.Run("no permission on finalizers", func(t *testing.T) {
		t.Parallel()
		project := testenv.Example(t)
		project.Replace(role, "reversewordsapps/finalizers", "reversewordsapps/status")
		ungenerated(project)
		rehearsal(t, project.Path, "--profile", "openshift").wantFault(finding.OwnerRBAC, "which an owner reference needs", "resources=reversewordsapps/finalizers,verbs=update")
	})
	t.Run("a fixed user", func(t *testing.T) {
		t.Parallel()
		project := testenv.Example(t)
		project.Replace(managerYAML, "runAsNonRoot: true", "runAsUser: 65532")
		rehearsal(t, project.Path, "--profile", "openshift").wantFault(finding.PodSecurity, "65532: must be in the ranges")
	})
	t.Run("none", func(t *testing.T) {
		t.Parallel()
		rehearsal(t, testenv.Example(t).Path, "--profile", "openshift", "--install-mode", "OwnNamespace").wantClean()
	})
}

func TestAnOpenShiftCluster(t *testing.T) {
	testenv.Long(t)
	for _, isolation := range []string{"namespaces", "none"} {
		t.Run(isolation, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, testenv.Copy(t, nodeObservability(t)).Path)
			u.run(2, "cluster up --profile okd").says("choose kubernetes or openshift")
			u.run(0, "cluster up --profile openshift --isolation "+isolation).says("OpenShift is simulated")
			u.run(1, "cluster up --profile kubernetes").says("has profile openshift")
			u.run(0, "olm status --format json").prints(`"catalogNamespace": "openshift-marketplace"`)
			u.run(0, "kubectl get operatorgroups -n openshift-operators").prints("global-operators")

			// The service CA serves the conversion webhook, and still does after a restart.
			u.run(0, "deploy")
			u.run(0, "kubectl apply -f config/samples/v1alpha1.yaml")
			u.run(0, "kubectl wait nobmc/cluster --for condition=Ready --timeout 2m")
			const ca = "kubectl get secret signing-key -n openshift-service-ca -o yaml"
			before := u.run(0, ca).stdout
			u.run(0, "cluster down")
			u.run(0, "cluster up").says("OpenShift is simulated")
			if u.run(0, ca).stdout != before || !strings.Contains(u.run(0, "cluster status").stdout, "openshift") {
				t.Error("the cluster came back as another")
			}
			u.run(0, "deploy")
			u.run(0, "undeploy")
			if pools := u.run(0, "kubectl get mcp").prints("worker").stdout; strings.Contains(pools, "nodeobservability") {
				t.Errorf("the pool is still there:\n%s", pools)
			}
		})
	}
}
