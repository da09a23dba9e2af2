package conformance

import (
	"strings"
	"testing"
)

// cleanUp removes what keeps OLM busy or is seen by other scenarios, and leaves the namespaces to end in their own time.
func (r *run) cleanUp() {
	r.doing = "cleaning up"
	r.within(func() {
		// A catalog goes before the one whose address it has, and a CSV before the group that its finalizer needs.
		for _, o := range r.own("CatalogSource") {
			if !strings.HasPrefix(o.GetNamespace(), r.prefix) {
				r.check(r.remove(o))
			}
		}
		for _, kind := range []string{"Subscription", "InstallPlan", "ClusterServiceVersion", "CatalogSource", "OperatorGroup"} {
			r.until(func() string { return r.removeAll(kind) })
		}
		r.removeRest()
	})
}

// removeAll deletes the scenario's objects of a kind, and names one that was there.
func (r *run) removeAll(kind string) (left string) {
	for _, o := range r.own(kind) {
		if o.GetDeletionTimestamp() == nil {
			r.check(r.remove(o))
		}
		left = kind + " " + o.GetName() + " is still there"
	}
	return left
}

// removeRest deletes the namespaces and what lies outside them, and names something that was there.
func (r *run) removeRest() (left string) {
	for name, k := range kinds() {
		if k.OnRequest {
			continue
		}
		for _, o := range r.own(name) {
			if !strings.HasPrefix(o.GetNamespace(), r.prefix) {
				if left = name + " " + o.GetName() + " is still there"; o.GetDeletionTimestamp() == nil {
					r.check(r.remove(o))
				}
			}
		}
	}
	return left
}

// sweep waits until nothing of any scenario is left. OLM brings an Operator back for as long as a part of it exists.
func (c *cluster) sweep(t *testing.T) {
	for _, value := range c.runs.Range {
		r := value.(*run)
		r.t = t
		r.within(func() { r.until(r.removeRest) })
	}
}
