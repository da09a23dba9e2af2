package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

// thingsProject has the CRD of a tenant's bundle, and a manager with no pods, so that it deploys at once.
const thingsProject = tinyProject + `-- config/default/kustomization.yaml --
resources: [all.yaml]
-- config/default/all.yaml --
{apiVersion: v1, kind: Namespace, metadata: {name: NAME-system}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: NAME-system}, data: {from: project}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.NAME.example.com}
spec:
  group: NAME.example.com
  names: {kind: Thing, plural: things}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, description: From the project.}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: manager, namespace: NAME-system}
spec:
  replicas: 0
  selector: {matchLabels: {app: manager}}
  template:
    metadata: {labels: {app: manager}}
    spec: {containers: [{name: manager, image: "controller:latest"}]}
`

const (
	aThing       = "{apiVersion: NAME.example.com/v1, kind: Thing, metadata: {name: precious}}"
	getTheThing  = "kubectl -n NAME get things.NAME.example.com precious"
	deployThings = "deploy --image example.com/things:1"
)

// asOutsider returns the tenant as a user of thingsProject who has only the cluster's kubeconfig, and so no sandbox.
func (o *tenant) asOutsider() *tenant {
	outsider := *o
	outsider.u = newUser(o.t, testenv.Files(o.t, o.fill(thingsProject)).Path)
	must(o.t, o.cluster.WriteKubeconfig(filepath.Join(outsider.u.home, ".kube", "config")))
	return &outsider
}

func TestOnlyWhatSlipwayAppliedIsChangedOrDeleted(t *testing.T) {
	t.Parallel()
	newSite(t).each(t, map[string]func(*tenant){
		"a CRD that OLM manages": func(o *tenant) {
			o.trial(0, "bundle", o.bundle("1.0.0"))
			o.apply(aThing)
			outsider := o.asOutsider()
			outsider.run(0, "undeploy").says("stays", "OLM manages it")
			outsider.run(1, "install").says("OLM manages it")
			outsider.run(0, "install --adopt").prints("configured")
			outsider.run(0, "uninstall --yes").says("OLM manages it")
			o.run(0, getTheThing)
		},
		"cleanup asks": func(o *tenant) {
			o.trial(0, "bundle", o.bundle("1.0.0"))
			o.apply(aThing)
			outsider := o.asOutsider()
			outsider.run(1, "cleanup NAME -n NAME").says(o.name+"/precious", "--yes")
			outsider.run(0, "cleanup NAME -n NAME --dry-run").says(o.name+"/precious", "v1.0.0 deleted (dry run)")
			o.run(0, getTheThing)
			o.run(0, "olm why NAME -n NAME").prints("installed")
			outsider.run(0, "cleanup NAME -n NAME --yes").prints(o.fill("things.NAME.example.com deleted"))
		},
		"undeploy and uninstall ask": func(o *tenant) {
			outsider := o.asOutsider()
			outsider.run(0, deployThings)
			o.apply(aThing)
			for _, command := range []string{"undeploy", "uninstall"} {
				outsider.run(1, command).says(o.name+"/precious", "--yes")
				outsider.run(0, command+" --dry-run").says(o.name + "/precious")
			}
			o.run(0, getTheThing)
			o.run(0, "kubectl -n NAME-system get deployment manager")
			outsider.run(0, "undeploy --yes").prints(o.fill("namespace/NAME-system deleted"))
		},
		"a namespace that holds something else": func(o *tenant) {
			outsider := o.asOutsider()
			outsider.run(0, deployThings)
			o.run(0, "kubectl -n NAME-system create secret generic theirs")
			outsider.run(0, "undeploy").says("it holds Secret theirs").prints("deployment.apps/manager deleted")
			o.run(0, "kubectl -n NAME-system delete secret theirs")
			outsider.run(0, deployThings)
			outsider.run(0, "undeploy --dry-run").says(o.fill("namespace/NAME-system deleted"))
		},
		"objects that were there before": func(o *tenant) {
			o.run(0, "kubectl create namespace NAME-system")
			o.run(0, "kubectl -n NAME-system create configmap settings --from-literal from=them")
			outsider := o.asOutsider()
			outsider.run(1, deployThings).says("ConfigMap settings", "--adopt")
			o.run(1, "kubectl get crd things.NAME.example.com")

			// One that is as the manifest says needs no change, and stays theirs.
			o.run(0, `kubectl -n NAME-system patch configmap settings -p '{"data":{"from":"project"}}'`)
			outsider.run(0, deployThings).prints("configmap/settings unchanged")
			outsider.run(0, "undeploy").says("ConfigMap settings stays", "slipway did not create it")

			outsider.run(0, deployThings+" --adopt")
			outsider.run(0, "undeploy").prints("configmap/settings deleted").says("slipway did not create it")
			o.run(0, "kubectl get namespace NAME-system").prints("Active")
		},
	})
}

func kubeconfigFor(server string) string {
	return fmt.Sprintf("{current-context: theirs, contexts: [{name: theirs, context: {cluster: theirs}}], clusters: [{name: theirs, cluster: {server: %q}}]}", server)
}

func TestAStoppedSandboxHandsNoCommandToAnotherCluster(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the cluster of ~/.kube/config got %s %s", r.Method, r.URL)
		http.NotFound(w, r)
	}))
	defer other.Close()
	u := newUser(t, testenv.Files(t, strings.ReplaceAll(thingsProject, "NAME", "a")).Path)
	must(t, os.Mkdir(filepath.Join(u.home, ".kube"), 0o700))
	must(t, os.WriteFile(filepath.Join(u.home, ".kube", "config"), []byte(kubeconfigFor(other.URL)), 0o600))
	u.run(0, "cluster up")
	u.run(0, "cluster down")

	for _, command := range []string{"undeploy", "install", "cleanup a", "olm uninstall", "undeploy --context slipway-default"} {
		u.run(3, command).says("cluster default is stopped", "slipway cluster up")
	}
	u.run(1, "kubectl delete namespace a").says("cluster default is stopped")
	u.run(0, "kubectl version --client")

	must(t, os.WriteFile(filepath.Join(u.cache, "clusters", "default", "sandbox.json"), []byte("{"), 0o600))
	u.run(3, "undeploy").says("damaged")
}
