package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	everyWorker = "node-role.kubernetes.io/worker: ''"
	hold, fault = "slipway.dev/mco-hold", "slipway.dev/mco-fault"
	nodeState   = `{.metadata.annotations.machineconfiguration\.openshift\.io/state}`
	disable     = "spec: {debug: {enableCrioProfiling: false}}"
	reenable    = "spec: {debug: {enableCrioProfiling: true}}"
)

func TestNodeObservability(t *testing.T) {
	t.Parallel()
	m := startMachines(t)
	for _, n := range []string{"2", "3"} {
		m.patch("Node/sandbox-"+n, "metadata: {labels: {zone: a}}")
	}

	m.run("enable and disable", func() {
		m.enable("all", everyWorker)
		m.await("all", reasons, "Enabled Ready")
		m.awaitProfiled("2 3 4 5 6")
		m.want("all", readyMessage+" {.metadata.finalizers[*]}", "profiling is on, on 5 nodes; left out, as not in the worker pool: sandbox nodeobservability.olm.openshift.io/machine-config")
		m.want(profilingMC, "{.spec.config.ignition.version} {.spec.config.systemd.units[0].name} {.spec.config.systemd.units[0].dropins[0]['name', 'contents']}",
			"3.2.0 crio.service 10-mco-profile-unix-socket.conf [Service]\nEnvironment=\"ENABLE_PROFILE_UNIX_SOCKET=true\"")
		m.wantNoWrites("all")
		m.eventually("the events", ".*node-observability-operator ConfigUpdate Normal x1: profiling is on[^\n]*", func() string { return m.events("all") })

		m.patch("all", disable)
		m.await("all", reasons, "Disabled Disabled")
		m.awaitProfiled("")
		m.want(profilingPool, "", "absent")
		m.want(profilingMC, "", "absent")
	})

	m.run("deleted in the foreground in mid roll-out", func() {
		m.annotate("Node/sandbox-3", hold, "true")
		m.enable("a", "zone: a")
		m.await("Node/sandbox-3", nodeState, "Working")
		m.delete("a", client.PropagationPolicy(metav1.DeletePropagationForeground))
		m.await("a", readyMessage, "[12] nodes have yet to leave the pool.*")
		time.Sleep(time.Second) // for the garbage collector to do its worst
		m.want(profilingPool, "{.metadata.name}{.metadata.deletionTimestamp}", "nodeobservability")
		m.annotate("Node/sandbox-3", hold, "null")
	})

	m.run("a degraded node", func() {
		m.annotate("Node/sandbox-3", fault, "disk full")
		m.enable("degrades", "zone: a")
		m.await("degrades", reasons+" "+readyMessage, "Disabled Failed node sandbox-3 degraded: disk full.*")
		m.awaitProfiled("")
		m.want(profilingPool, "", "absent")
		m.eventually("the events", ".*Warning x1: node sandbox-3 degraded.*", func() string { return m.events("degrades") })
		m.annotate("Node/sandbox-3", fault, "null")
		m.wantNoWrites("degrades")
		m.patch("degrades", disable)
		m.patch("degrades", reenable)
		m.await("degrades", reasons, "Enabled Ready")
	})

	m.run("a node that degrades once it is cordoned", func() {
		m.annotate("Node/sandbox-2", hold, "true")
		m.enable("a", "kubernetes.io/hostname: sandbox-2")
		m.await("Node/sandbox-2", nodeState, "Working")
		m.annotate("Node/sandbox-2", fault, "drain failed")
		m.await("a", reasons+" {.status.conditions[0].message}", "Blocked Failed rolling back: node sandbox-2 is degraded.*uncordon it")
		m.patch("Node/sandbox-2", "spec: {unschedulable: null}")
		m.await("a", reasons, "Disabled Failed")
		m.patch("Node/sandbox-2", "metadata: {annotations: {"+hold+": null, "+fault+": null}}")
	})

	m.run("a narrowed selector, and a node that joins", func() {
		m.enable("a", "zone: a")
		m.awaitProfiled("2 3")
		m.patch("a", "spec: {nodeSelector: {zone: null, rack: b}}")
		m.await("a", reasons, "NoNodes NoNodes")
		m.want(profilingPool, "", "absent")
		m.create("Node/sandbox-7", "metadata: {labels: {rack: b, "+everyWorker+"}}")
		m.patch("Node/sandbox-4", "metadata: {labels: {rack: b}}")
		m.awaitProfiled("4 7")
		m.patch("a", "spec: {nodeSelector: {kubernetes.io/hostname: sandbox-4}}")
		m.awaitProfiled("4")
		m.delete("Node/sandbox-7")
		m.patch("a", "spec: {nodeSelector: {rack: null, kubernetes.io/hostname: null}}")
		m.await("a", reasons, "NoNodes NoNodes")
		m.awaitProfiled("")
	})

	m.run("infra nodes, and a cordoned worker", func() {
		m.create("MachineConfigPool/infra", "spec: {nodeSelector: {matchLabels: {infra: ''}}, machineConfigSelector: {matchLabels: {"+mcoPrefix+"role: worker}}}")
		m.patch("Node/sandbox-3", "metadata: {labels: {infra: ''}}")
		m.patch("Node/sandbox-6", "spec: {unschedulable: true}")
		m.enable("a", "zone: a")
		m.await("a", reasons+" "+readyMessage, "Enabled Ready profiling is on, on 1 nodes; left out.*: sandbox-3")
		m.delete("a")
		m.await("a", readyMessage, ".*MachineConfigPool worker is waiting for 1 that are cordoned or not ready")
		m.patch("MachineConfigPool/worker", "spec: {maxUnavailable: 2}")
		m.await("a", "", "absent")

		m.patch("Node/sandbox-6", "spec: {unschedulable: null}")
		m.patch("Node/sandbox-3", "metadata: {labels: {infra: null}}")
		m.await("MachineConfigPool/worker", "{.status.readyMachineCount}", "5")
		m.delete("MachineConfigPool/infra")
	})

	m.run("two resources", func() {
		m.enable("old", "zone: a")
		time.Sleep(time.Second) // a creation time is in seconds
		m.enable("new", "kubernetes.io/hostname: sandbox-5")
		m.enable("passing", everyWorker)
		m.await("passing", reasons, "Conflict Conflict")
		m.delete("passing")
		m.await("passing", "", "absent")
		m.await("new", reasons+" "+readyMessage, "Conflict Conflict NodeObservabilityMachineConfig old is older.*")
		m.await("old", reasons, "Enabled Ready")
		m.awaitProfiled("2 3")
		m.delete("old")
		m.await("new", reasons, "Enabled Ready")
		m.awaitProfiled("5")
	})

	m.run("repairs, and a pool that cannot go on", func() {
		m.enable("a", "kubernetes.io/hostname: sandbox-2")
		m.await("a", reasons, "Enabled Ready")
		m.patch(profilingPool, "spec: {paused: true, maxUnavailable: 3}")
		m.patch(profilingMC, "spec: {config: {systemd: null}}")
		m.patch(profilingPool, "spec: {machineConfigSelector: {matchLabels: {a: b}}}")
		m.await(profilingMC, "{.spec.config.systemd.units[0].name}", "crio.service")
		m.await(profilingPool, "{.spec.machineConfigSelector.matchLabels} {.spec.paused} {.spec.maxUnavailable}", " true 3")
		m.patch("a", "spec: {nodeSelector: {kubernetes.io/hostname: null, zone: a}}")
		m.await("a", reasons+" "+readyMessage, "Enabled Blocked 1 of 2 nodes are updated, and MachineConfigPool nodeobservability is paused")

		m.create("MachineConfig/99-bad", "{metadata: {labels: {"+mcoPrefix+"role: nodeobservability}}, spec: {config: {ignition: {version: '1'}}}}")
		m.annotate("Node/sandbox-3", hold, "true")
		m.patch(profilingPool, "spec: {paused: false}")
		m.await("a", reasons+" "+readyMessage, "Enabled Blocked .*is degraded: .*99-bad.*")
		m.delete("MachineConfig/99-bad")
		m.annotate("Node/sandbox-3", hold, "null")
		m.await("a", reasons, "Enabled Ready")
	})

	m.run("killed in every phase", func() {
		// Each change is made while the manager is down, and it is killed again as soon as it has answered.
		phase := func(change func(), object, template, pattern string) {
			m.t.Helper()
			m.kill()
			change()
			m.restart()
			m.await(object, template, pattern)
			m.restart()
		}
		held := func(value string) func() { return func() { m.annotate("Node/sandbox-3", hold, value) } }
		held("true")()
		phase(func() { m.enable("a", "zone: a") }, "a", "{.metadata.finalizers}", ".+")
		phase(func() {}, "Node/sandbox-3", nodeState, "Working")
		phase(held("null"), "a", reasons, "Enabled Ready")
		held("true")()
		phase(func() { m.patch("a", disable) }, "a", reasons, "Disabled Progressing")
		phase(held("null"), "a", reasons, "Disabled Disabled")

		m.annotate("Node/sandbox-3", fault, "disk full")
		phase(func() { m.patch("a", reenable) }, "a", reasons, `\w+ Failed`)
		phase(func() { m.annotate("Node/sandbox-3", fault, "null") }, "a", reasons, "Disabled Failed")
		m.awaitProfiled("")
		phase(func() { m.patch("a", "spec: {nodeSelector: {"+everyWorker+"}}") }, "a", reasons, "Enabled Ready")
		held("true")()
		phase(func() { m.delete("a") }, "Node/sandbox-3", nodeState, "Working")
		held("null")()
	})

	m.run("what OpenShift's operator made is taken over", func() {
		m.kill()
		m.create("a", "{metadata: {finalizers: [NodeObservabilityMachineConfig]}, spec: {debug: {enableCrioProfiling: true}, nodeSelector: {zone: a}}}")
		metadata := fmt.Sprintf("metadata: {labels: {%srole: nodeobservability}, ownerReferences: [{apiVersion: nodeobservability.olm.openshift.io/v1alpha2, "+
			"kind: NodeObservabilityMachineConfig, name: a, uid: %s, controller: true, blockOwnerDeletion: true}]}\n", mcoPrefix, m.read("a", "{.metadata.uid}"))
		m.create(profilingMC, metadata+`spec: {config: {ignition: {version: 3.2.0, security: {tls: {}}}, passwd: {}, systemd: {units: [{name: crio.service,
  dropins: [{name: 10-mco-profile-unix-socket.conf, contents: "[Service]\nEnvironment=\"ENABLE_PROFILE_UNIX_SOCKET=true\""}]}]}}}`)
		m.create(profilingPool, metadata+"spec: {nodeSelector: {matchLabels: {"+profilingLabel+": ''}}, "+
			"machineConfigSelector: {matchExpressions: [{key: "+mcoPrefix+"role, operator: In, values: [worker, nodeobservability]}]}}")
		for _, n := range []string{"2", "3"} {
			m.patch("Node/sandbox-"+n, "metadata: {labels: {"+profilingLabel+": ''}}")
		}
		m.awaitProfiled("2 3")
		untouched := m.read("Node/sandbox-2", "{.metadata.resourceVersion}")
		m.restart()
		m.await("a", reasons+" {.metadata.finalizers[*]}", "Enabled Ready nodeobservability.olm.openshift.io/machine-config")
		m.want(profilingMC, "{.metadata.generation}{.metadata.ownerReferences}", "1")
		m.want(profilingPool, "{.metadata.ownerReferences}", "")
		m.want("Node/sandbox-2", "{.metadata.resourceVersion}", untouched)
		m.delete("a", client.PropagationPolicy(metav1.DeletePropagationForeground))
	})

	m.run("workers that profile already", func() {
		m.patch("MachineConfigPool/worker", "spec: {maxUnavailable: 5}")
		m.create("MachineConfig/01-stock", "{metadata: {labels: {"+mcoPrefix+"role: worker}}, spec: {config: {ignition: {version: 3.2.0}, "+
			"systemd: {units: [{name: crio.service, dropins: [{name: a.conf, contents: ENABLE_PROFILE_UNIX_SOCKET=true}]}]}}}}")
		m.await("MachineConfigPool/worker", "{.status.configuration.source[*].name}", "00-worker 01-stock")
		m.enable("a", everyWorker)
		m.await("a", reasons+" "+readyMessage, "Enabled Ready .*none needs a reboot")
		m.want(profilingPool, "", "absent")
		m.awaitProfiled("")
	})
}

func TestNodeObservabilityOn500Nodes(t *testing.T) {
	testenv.Long(t)
	m := startMachines(t)
	m.patch("MachineConfigPool/worker", "spec: {maxUnavailable: 100%}")
	requests, nodes := map[int]int{}, 0
	for _, size := range []int{100, 500} {
		m.run(fmt.Sprint(size), func() {
			for ; nodes < size; nodes++ {
				m.create(fmt.Sprint("Node/extra-", nodes), "metadata: {labels: {extra: '', "+everyWorker+"}}")
			}
			m.awaitProfiled("")
			all := func(*auditv1.Event) bool { return true }
			before := m.count(all)
			m.enable("a", "extra: ''")
			m.await(profilingPool, "{.metadata.name}", "nodeobservability")
			m.patch(profilingPool, "spec: {maxUnavailable: 20%}")
			m.await("a", readyMessage, fmt.Sprintf("profiling is on, on %d nodes", size))
			time.Sleep(time.Second)
			requests[size] = m.count(all) - before
			m.wantNoWrites("a")
		})
	}
	// Each node takes a label, and may change the status when it begins and when it ends.
	if t.Logf("requests, by nodes: %v", requests); requests[100] > 4*100 || requests[500] > 4*500 {
		t.Error("want at most four requests for each node")
	}
}

func TestNodeObservabilityFitsTheRealSchemas(t *testing.T) {
	testenv.Long(t)
	crds := testenv.Corpus(t, "crds")
	t.Parallel()
	m := startMachines(t)
	for _, name := range []string{"machineconfigs", "machineconfigpools"} {
		text, err := os.ReadFile(crds + "/" + name + ".yaml")
		must(t, err)
		must(t, m.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(m.parse(string(text))), client.FieldOwner("test"), client.ForceOwnership))
	}
	m.run("enable", func() {
		m.enable("a", everyWorker)
		m.await("a", reasons, "Enabled Ready")
		m.await(profilingPool, "{.status.readyMachineCount}", "5")
	})
}
