// Package doctor says what of slipway this machine supports, and how to mend what it does not.
package doctor

import (
	"context"
	"slices"

	"github.com/slipway-dev/slipway/internal/host/userns"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

// Status is how a check came out.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Limited means that a rehearsal runs, but checks less or may run short of something.
	Limited Status = "limited"
	// Broken means that a rehearsal cannot run.
	Broken Status = "broken"
)

// Check is one fact about the machine.
type Check struct {
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Run makes every check. It builds nothing, and uses no network.
func Run(ctx context.Context) []Check {
	toolchain, goCheck := checkGo(ctx)
	cache, cacheCheck := checkCache(ctx)
	kube, built := kubebin.Find(kubebin.Version)
	plane := Check{Name: "control-plane", Status: OK, Message: "Kubernetes " + kubebin.Version + " will be compiled on first use, which takes minutes"}
	if built {
		plane.Message = "Kubernetes " + kubebin.Version + " is ready, at " + kube
	}
	namespaces := checkNamespaces(ctx)
	checks := []Check{goCheck, namespaces}
	if namespaces.Status == OK {
		_, lack := userns.Find()
		checks = append(checks, checkUserIDs(lack))
	}
	checks = append(checks, cacheCheck, checkDisk(built, cache, toolchain.GOCACHE, toolchain.GOMODCACHE), plane)
	if cache == "" {
		return checks
	}
	if _, damaged := sandbox.List(); damaged != nil {
		checks = append(checks, Check{"clusters", Limited, damaged.Error(), "delete the cluster with `slipway cluster down --name NAME --delete`"})
	}
	return checks
}

// CanRehearse reports whether no check is Broken.
func CanRehearse(checks []Check) bool {
	return !slices.ContainsFunc(checks, func(c Check) bool { return c.Status == Broken })
}
