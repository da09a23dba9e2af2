package openshift_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/sim/openshift/mco"
)

const (
	mcoV1  = "{apiVersion: machineconfiguration.openshift.io/v1, "
	counts = `{.status.machineCount}/{.status.updatedMachineCount}/{.status.readyMachineCount} unavailable={.status.unavailableMachineCount} ` +
		`degraded={.status.degradedMachineCount} {.status.conditions[?(@.status=="True")].type}`
	progress = `{.metadata.annotations.machineconfiguration\.openshift\.io/state}{.spec.unschedulable}`
)

func node(n int) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: sandbox-%d}}", n)
}

func pool(name string) string {
	return mcoV1 + "kind: MachineConfigPool, metadata: {name: " + name + "}, spec: {nodeSelector: {matchLabels: {role/" + name + ": ''}}, " +
		"machineConfigSelector: {matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [worker, custom]}]}}}"
}

func config(name, ignition string) string {
	return mcoV1 + "kind: MachineConfig, metadata: {name: " + name + ", labels: {machineconfiguration.openshift.io/role: custom}}, spec: {config: " + ignition + "}}"
}

func dropIns(list string) string {
	return "{ignition: {version: 3.2.0}, systemd: {units: [{name: crio.service, dropins: [" + list + "]}]}}"
}

func TestAPoolsLife(t *testing.T) {
	f := start(t)
	custom, worker := pool("custom"), pool("worker")
	label := func(value string, nodes ...int) {
		for _, n := range nodes {
			f.patch(node(n), `{"metadata":{"labels":{"role/custom":`+value+`}}}`)
		}
	}
	steer := func(n int, name, value string) {
		f.patch(node(n), `{"metadata":{"annotations":{"slipway.dev/mco-`+name+`":`+value+`}}}`)
	}
	f.await(pool("master"), counts, "1/1/1 unavailable=0 degraded=0 Updated")
	f.await(worker, counts, "3/3/3 unavailable=0 degraded=0 Updated")

	// A later config wins, drop-in by drop-in, and an empty pool is updated.
	f.create(config("10-a", dropIns("{name: a, contents: old}, {name: b, contents: kept}")))
	f.create(config("20-b", dropIns("{name: a, contents: new}")))
	f.create(custom)
	f.await(custom, counts, "0/0/0 unavailable=0 degraded=0 Updated")
	rendered := f.read(custom, "{.status.configuration.name}")
	f.await(custom, "{.spec.configuration.source[*].name}", "00-worker 10-a 20-b")
	f.await(config(rendered, "{}"), "{.metadata.ownerReferences[0].name} {.spec.config.systemd.units[*].dropins[*].contents}", "custom new kept")

	// One node at a time, none while paused, and two with a larger budget.
	f.patch(custom, `{"spec":{"paused":true}}`)
	steer(2, "hold", `"true"`)
	steer(3, "hold", `"true"`)
	label(`""`, 2, 3)
	f.await(worker, counts, "1/1/1 unavailable=0 degraded=0 Updated")
	f.await(custom, counts, "2/0/0 unavailable=0 degraded=0 ")
	f.patch(custom, `{"spec":{"paused":false}}`)
	f.await(node(2), progress, "Workingtrue")
	f.await(custom, counts, "2/0/0 unavailable=1 degraded=0 Updating")
	f.patch(custom, `{"spec":{"maxUnavailable":"100%"}}`)
	f.await(custom, counts, "2/0/0 unavailable=2 degraded=0 Updating")
	steer(2, "hold", "null")
	f.await(custom, counts, "2/1/1 unavailable=1 degraded=0 Updating")
	steer(3, "hold", "null")
	f.await(custom, counts, "2/2/2 unavailable=0 degraded=0 Updated")

	// A config that cannot be rendered leaves the target, and the same content gives the same name.
	f.create(config("30-bad", "{ignition: {version: 9.0.0}}"))
	f.await(custom, counts, "2/2/2 unavailable=0 degraded=0 Updated RenderDegraded Degraded")
	f.patch(config("30-bad", "{}"), `{"spec":{"config":{"ignition":{"version":"3.2.0"}}}}`)
	f.await(custom, "{.spec.configuration.source[*].name} {.spec.configuration.name}", "00-worker 10-a 20-b 30-bad "+rendered)

	// A failing node uses up the budget, and nothing rolls back by itself.
	steer(2, "fault", `"disk full"`)
	label("null", 2)
	f.await(worker, counts, "2/1/1 unavailable=0 degraded=1 Updating NodeDegraded Degraded")
	label("null", 3)
	f.await(worker, counts, "3/1/1 unavailable=0 degraded=1 Updating NodeDegraded Degraded")
	if message := f.read(worker, `{.status.conditions[?(@.type=="NodeDegraded")].message}`); !strings.Contains(message, `sandbox-2 is reporting: "disk full"`) {
		t.Errorf("the message is %q", message)
	}
	steer(2, "fault", "null")
	f.await(worker, counts, "3/3/3 unavailable=0 degraded=0 Updated")

	// A node of two custom pools counts in none.
	f.create(pool("second"))
	f.patch(node(4), `{"metadata":{"labels":{"role/custom":"","role/second":""}}}`)
	f.await(worker, counts, "2/2/2 unavailable=0 degraded=0 Updated")
	f.await(custom, counts, "0/0/0 unavailable=0 degraded=0 Updated")
	f.delete(pool("second"))
	f.await(custom, counts, "1/1/1 unavailable=0 degraded=0 Updated")

	// A pool takes its rendered configs with it, and a node that still has one degrades.
	steer(4, "hold", `"true"`)
	label("null", 4)
	f.await(node(4), progress, "Workingtrue")
	f.delete(custom)
	f.await(node(4), progress, "Degradedtrue")
}

// overtaken lets others write after each list, and notes what it is asked to create.
type overtaken struct {
	client.Client
	afterList func()
	created   []string
}

func (c *overtaken) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	defer c.afterList()
	return c.Client.List(ctx, list, options...)
}

func (c *overtaken) Create(ctx context.Context, o client.Object, options ...client.CreateOption) error {
	c.created = append(c.created, o.GetName())
	return c.Client.Create(ctx, o, options...)
}

func TestAPassSeesOneMoment(t *testing.T) {
	f := start(t)
	add := func(manifest string) {
		manifest = strings.ReplaceAll(manifest, "custom", "NAME")
		f.create(manifest)
		t.Cleanup(func() { must(t, f.Delete(context.Background(), f.object(manifest))) })
	}
	add(config("10-NAME", dropIns("{name: a, contents: old}")))
	c := &overtaken{Client: client.NewDryRunClient(f.Client), afterList: sync.OnceFunc(func() {
		add(config("20-NAME", dropIns("{name: a, contents: new}")))
		add(pool("NAME"))
	})}
	must(t, (&mco.Simulator{Client: c}).Settle(t.Context()))
	if len(c.created) > 0 {
		t.Errorf("rendered %v, for a pool that is younger than the configs it saw", c.created)
	}
}
