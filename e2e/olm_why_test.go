package e2e

import (
	"encoding/json"
	"testing"

	"github.com/slipway-dev/slipway/internal/olm/why"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// Edits of the stand-in's bundle.
var (
	needsAPI     = []string{"required: []", "required: [{name: gadgets.absent.example.com, kind: Gadget, version: v1}]"}
	needsPackage = withFile("metadata/dependencies.yaml", `dependencies: [{type: olm.package, value: {packageName: NAME-lib, version: ">=1.0.0"}}]`)
	crashes      = []string{"[serve, /configs]", "[serve, /absent]"}
	newSelector  = []string{"{app: manager}", "{app: renamed}"}
	// library makes the stand-in a package that needsPackage asks for.
	library = []string{"v1: NAME\n", "v1: NAME-lib\n", "NAME.vVERSION", "NAME-lib.vVERSION", "NAME.example", "lib.NAME.example", "manager", "lib"}
)

// TestWhy brings about each way to be stuck, and recovers with the commands that the diagnosis gives.
func TestWhy(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	newSite(t).each(t, whyCases)
}

// offers waits until the catalog serves a version.
func (o *tenant) offers(version string) {
	o.t.Helper()
	o.until("kubectl -n NAME get packagemanifest NAME -o yaml", "currentCSV: NAME.v"+version)
}

// subscribed has OLM try version 1.0.0.
func (o *tenant) subscribed(edits ...string) {
	o.t.Helper()
	o.release("1.0.0", edits...)
	o.group("own", "NAME")
	o.subscription("NAME", "")
}

var whyCases = map[string]func(*tenant){
	"no group, then two, then none": func(o *tenant) {
		o.release("1.0.0")
		o.subscription("NAME", "")
		d := o.is(why.NoGroup)
		o.run(1, "olm why -n NAME").prints("stuck: namespace "+o.name+" has no OperatorGroup", "[no-operator-group]", d.Commands[0])
		o.recovers(d, "1.0.0")
		o.group("another", "NAME")
		o.recovers(o.is(why.ManyGroups, "another, slipway", "delete operatorgroup another"), "1.0.0")
		o.run(0, "kubectl -n NAME delete operatorgroup slipway")
		o.recovers(o.is(why.NoGroup), "1.0.0")
		var all []why.Diagnosis
		if must(o.t, json.Unmarshal([]byte(o.run(0, "olm why NAME.v1.0.0 -n NAME --format json").stdout), &all)); len(all) != 1 || all[0].State != why.Installed {
			o.t.Errorf("got %+v", all)
		}
	},
	"manual approval": func(o *tenant) {
		o.release("1.0.0")
		o.run(0, "olm subscribe NAME -n NAME --approval Manual").prints("waiting: InstallPlan")
		o.run(3, "olm why NAME -n NAME")
		o.recovers(o.is(why.Approval, "NAME.v1.0.0"), "1.0.0")
		o.release("2.0.0")
		o.is(why.Approval, "NAME.v2.0.0")
		o.run(0, "olm approve -n NAME").prints("v2.0.0 is installed")
		o.run(0, "olm approve -n NAME").prints("no InstallPlan")
	},
	"unknown channel": func(o *tenant) {
		o.release("1.0.0")
		o.run(1, "olm subscribe NAME -n NAME --channel beta").says("no channel beta, only stable")
		o.run(1, "olm subscribe absent -n NAME").says("has package absent")
		o.group("own", "NAME")
		o.subscription("NAME", "name: NAME, channel: beta, source: main, sourceNamespace: NAME")
		o.recovers(o.is(why.NotOffered, "no channel beta, only stable"), "1.0.0")
	},
	"missing API in an upgrade": func(o *tenant) {
		o.install()
		o.release("2.0.0", needsAPI...)
		o.is(why.MissingDependency, "NAME.v2.0.0", "absent.example.com/v1 Gadget")
	},
	"changed selector": func(o *tenant) {
		o.install()
		o.release("2.0.0", newSelector...)
		o.recovers(o.is(why.Selector, "Deployment manager"), "2.0.0")
	},
	"new pod crashes": func(o *tenant) {
		o.install()
		o.release("2.0.0", crashes...)
		d := o.is(why.Crash, "NAME.v2.0.0", "code 1", "/absent")
		o.release("3.0.0")
		o.becomes(why.Crash)
		o.offers("3.0.0")
		o.recovers(d, "3.0.0")
	},
	"unsupported mode": func(o *tenant) {
		o.release("1.0.0")
		o.group("all", "")
		o.run(1, "olm subscribe NAME -n NAME").says("targets all namespaces", "supports only OwnNamespace")
		o.subscription("NAME", "")
		o.recovers(o.is(why.InstallMode, "targets all namespaces", "only OwnNamespace"), "1.0.0")
	},
	"mode dropped in an upgrade": func(o *tenant) {
		o.release("1.0.0", "SingleNamespace, supported: false", "SingleNamespace, supported: true")
		o.run(0, "olm subscribe NAME -n NAME --install-mode SingleNamespace=default")
		o.release("2.0.0")
		o.recovers(o.is(why.InstallMode, "targets default", "NAME.v2.0.0 supports only"), "2.0.0")
	},
	"missing package": func(o *tenant) {
		o.subscribed(needsPackage...)
		o.is(why.MissingDependency, "NAME-lib", ">=1.0.0")
		o.release("1.0.0", library...)
		o.reaches("1.0.0")
	},
	"missing API": func(o *tenant) {
		o.subscribed(needsAPI...)
		o.is(why.MissingDependency, "absent.example.com", "kind: Gadget")
	},
	"no edge": func(o *tenant) {
		o.install()
		o.content.Bundles, o.content.Channels = nil, nil
		o.release("2.0.0")
		o.becomes(why.NoUpgrade, "NAME.v1.0.0 is not upgraded to NAME.v2.0.0", "slipway catalog graph")
	},
	"another Subscription is wrong": func(o *tenant) {
		o.install()
		o.subscription("typo", "name: absent, source: main, sourceNamespace: NAME")
		o.is(why.NotOffered, "Subscription typo blocks", "no package absent")
	},
	"unknown startingCSV": func(o *tenant) {
		o.release("1.0.0")
		o.group("own", "NAME")
		o.subscription("NAME", "name: NAME, channel: stable, startingCSV: NAME.v0.1.0, source: main, sourceNamespace: NAME")
		o.recovers(o.is(why.NotOffered, "startingCSV, NAME.v0.1.0"), "1.0.0")
	},
	"catalog out of sight": func(o *tenant) {
		o.release("1.0.0")
		o.offers("1.0.0")
		o.group("own", "NAME")
		o.subscription("NAME", "name: NAME, source: main, sourceNamespace: default")
		o.recovers(o.is(why.NoCatalog, "sees only those in NAME and olm"), "1.0.0")
	},
	"another catalog is down": func(o *tenant) {
		o.catalog("broken", o.registry+"/absent:1")
		o.subscribed()
		o.recovers(o.is(why.CatalogDown, "NAME/broken", "absent:1"), "1.0.0")
	},
	"bundle was never pushed": func(o *tenant) {
		o.add("1.0.0")
		o.content.Bundles[0].Image += "-absent"
		o.publish()
		o.group("own", "NAME")
		o.subscription("NAME", "")
		o.is(why.Unpack, "1.0.0-absent")
	},
	"unsupported kind": func(o *tenant) {
		o.subscribed(withFile("manifests/extra.yaml", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: extra}}")...)
		d := o.is(why.UnsupportedResource, "Deployment extra")
		o.release("2.0.0")
		o.offers("2.0.0")
		o.recovers(d, "2.0.0")
	},
	"kind that the cluster lacks": func(o *tenant) {
		o.subscribed(withFile("manifests/extra.yaml", "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: extra}}")...)
		o.is(why.MissingAPI, "ServiceMonitor extra")
	},
	"stored object is invalid": func(o *tenant) {
		o.install()
		o.apply("{apiVersion: NAME.example.com/v1, kind: Thing, metadata: {name: big}, size: 9}")
		o.release("2.0.0", "{type: integer}", "{type: integer, maximum: 5}")
		d := o.is(why.InvalidStoredObject, "NAME/big")
		o.apply("{apiVersion: NAME.example.com/v1, kind: Thing, metadata: {name: big}, size: 5}")
		o.recovers(d, "2.0.0")
		o.run(0, "kubectl -n NAME get things.NAME.example.com big")
	},
	"stored version dropped": func(o *tenant) {
		o.install()
		o.release("2.0.0", "{name: v1,", "{name: v2,", "version: v1}", "version: v2}")
		o.is(why.DroppedVersion, "storedVersions")
	},
	"new pod exits after a while": func(o *tenant) {
		o.install()
		o.release("2.0.0", "readinessProbe: {tcpSocket: {port: 50051}", "livenessProbe: {tcpSocket: {port: 1}, initialDelaySeconds: 4, failureThreshold: 1")
		o.is(why.Crash, "NAME.v2.0.0 crashes")
	},
	"new pod is never ready": func(o *tenant) {
		o.subscribed("port: 50051", "port: 1")
		o.until("kubectl -n NAME logs deployment/manager", "Serving")
		o.becomes(why.NotReady, "Serving /configs")
	},
	"operator holds back its upgrade": func(o *tenant) {
		o.install()
		o.run(0, `kubectl -n NAME patch operatorcondition NAME.v1.0.0 --type merge -p '{"spec":{"conditions":[
			{"type":"Upgradeable","status":"False","reason":"Busy","message":"migrating","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}'`)
		o.release("2.0.0")
		o.recovers(o.is(why.NotUpgradeable, "migrating"), "2.0.0")
	},
	"Kubernetes is too old": func(o *tenant) {
		o.subscribed("  displayName:", "  minKubeVersion: 9.0.0\n  displayName:")
		o.is(why.Requirements, "9.0.0")
	},
	"CSV deleted, then Subscription": func(o *tenant) {
		o.install()
		o.run(0, "kubectl -n NAME delete csv NAME.v1.0.0")
		o.recovers(o.is(why.CSVDeleted), "1.0.0")
		o.run(0, "kubectl -n NAME delete subscription NAME")
		o.is(why.NoSubscription, "gets no upgrades")
		o.run(1, "olm subscribe NAME -n NAME").says("--reinstall")
		o.subscription("NAME", "")
		o.recovers(o.is(why.NoSubscription, "left from an earlier Subscription"), "1.0.0")
		o.run(0, "olm why -n NAME").prints("does not poll")
	},
}
