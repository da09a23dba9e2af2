package bootstrap

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The annotations that Apply gives each object.
const (
	// HashAnnotation identifies the manifest that was applied last. A Secret's values do not go into it.
	HashAnnotation = "bootstrap.slipway.dev/hash"
	// VersionAnnotation holds Options.Version. A manifest may also set it for itself.
	VersionAnnotation = "bootstrap.slipway.dev/version"
	// InventoryAnnotation names the inventory that may prune the object, as NAMESPACE/NAME.
	InventoryAnnotation = "bootstrap.slipway.dev/inventory"
)

// Options say how to apply. The zero value works.
type Options struct {
	// FieldManager owns the applied fields. The default is "bootstrap".
	FieldManager string
	// NoForce makes it an error to change a field that another manager owns.
	NoForce bool
	// Namespace is for objects that need one and name none, and for the Inventory. The default is "default".
	Namespace string

	// Version is the semantic version of the program. Objects that a later one has applied are not
	// overwritten, unless AllowDowngrade is set. Every version is later than none.
	Version        string
	AllowDowngrade bool
	// Migrate rewrites a CRD's objects in its storage version, so that older versions can be dropped.
	Migrate bool

	// Inventory turns pruning on. It names a ConfigMap that lists what was applied, and an object that
	// has left the set is deleted. Namespaces and CRDs never are, since users' data would go with them.
	Inventory string
	// DryRun has the API server check each change, and store none.
	DryRun bool

	// Timeout bounds the whole call. The default is 5 minutes.
	Timeout time.Duration
	// RetryFor is how long to try again after an error that may pass: a kind, a namespace or a webhook
	// that is not there yet, or a busy server. The default is 30 seconds, and a negative value is none.
	RetryFor time.Duration

	// orUpdate falls back on create and update where patch is forbidden.
	orUpdate bool
}

func (o Options) withDefaults() Options {
	o.FieldManager, o.Namespace = cmp.Or(o.FieldManager, "bootstrap"), cmp.Or(o.Namespace, metav1.NamespaceDefault)
	o.Timeout, o.RetryFor = cmp.Or(o.Timeout, 5*time.Minute), cmp.Or(o.RetryFor, 30*time.Second)
	return o
}

// Action is what became of an object, or would have in a dry run.
type Action string

// The actions.
const (
	Created    Action = "created"
	Configured Action = "configured"
	Unchanged  Action = "unchanged"
	Pruned     Action = "pruned"
	// Orphaned is a namespace or a CRD that has left the set, and stays in the cluster.
	Orphaned Action = "orphaned"
)

// Result is what became of one object.
type Result struct {
	// Object is the manifest, with its namespace filled in.
	Object Object
	Action Action
	// Before and After are the object in the cluster. Either may be nil.
	Before, After *unstructured.Unstructured
	// Migrated counts the stored objects of a CRD that were rewritten.
	Migrated int
}

func (r Result) String() string { return r.Object.String() + " " + string(r.Action) }
