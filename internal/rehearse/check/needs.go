package check

import (
	"net/http"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

func needOf(r record.Request) permission.Need {
	return permission.Need{Account: r.Account, Group: r.Group, Resource: resourceOf(r), Verb: r.Verb, Namespace: r.Namespace, Name: r.Name}
}

// Needs returns the permissions that the operator's requests for resources took.
func Needs(op record.Operator) (all []permission.Need) {
	for _, r := range op.Requests {
		if r.Resource == "" {
			continue
		}
		n := needOf(r)
		if r.Verb == "create" && r.Subresource == "" { // it is authorized before its name is read
			n.Name = ""
		}
		all = append(all, n)
		switch {
		case r.Verb == "watch":
			// A cache lists first, on a server that cannot stream the list.
			n.Verb = "list"
			all = append(all, n)
		case r.Verb == "patch" && r.Code == http.StatusCreated: // a server-side apply
			n.Verb = "create"
			all = append(all, n)
		}
	}
	return all
}

// UncachedReads returns a get for each watch among some needs. What a cache answers, a client with no cache gets, as in a test.
func UncachedReads(needs []permission.Need) (reads []permission.Need) {
	for _, n := range needs {
		if n.Verb == "watch" {
			n.Verb = "get"
			reads = append(reads, n)
		}
	}
	return reads
}

// OwnerNeeds returns the permissions that OpenShift asks for the owner references of what the operator has created.
func OwnerNeeds(all *record.Activity, op record.Operator) (needs []permission.Need) {
	keys := map[types.UID]record.Key{}
	for key, o := range all.Objects {
		keys[o.UID] = key
	}
	for _, r := range op.Requests {
		if r.Code != http.StatusCreated || r.Subresource != "" {
			continue
		}
		for _, ref := range all.Objects[r.Key].Owners {
			if owner, exists := keys[ref.UID]; exists && ptr.Deref(ref.BlockOwnerDeletion, false) {
				needs = append(needs, permission.Need{Account: r.Account, Group: owner.Group, Resource: owner.Resource + "/finalizers", Verb: "update", Namespace: owner.Namespace, Name: owner.Name})
			}
		}
	}
	return needs
}

// ownerPermissions reports on plain Kubernetes what only OpenShift enforces.
func ownerPermissions(in Input) (found []finding.Finding) {
	severity := finding.Warning
	if in.Release.ForOpenShift {
		severity = finding.Error
	}
	for _, m := range permission.Markers(in.Window.OwnerLacks) {
		f := finding.New(severity, finding.OwnerRBAC, "ServiceAccount %s may not update %s, which an owner reference needs on OpenShift", m.Account, m.Resource)
		found = append(found, f.At(in.Rules).About(finding.Object{Version: "v1", Kind: "ServiceAccount", Name: m.Account}).
			WithEvidence("it creates objects with blockOwnerDeletion, which plain Kubernetes lets pass").
			WithFix("add `%s` and regenerate the manifests", m))
	}
	return found
}
