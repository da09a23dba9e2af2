package bootstrap

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The causes that a caller may branch on, with errors.Is.
var (
	// ErrAbsent means that there is no manifest to apply, as when a path is mistyped.
	ErrAbsent = errors.New("found no manifest")
	// ErrInvalid means that a manifest is wrong for any cluster. Nothing was changed.
	ErrInvalid = errors.New("invalid manifest")
	// ErrDowngrade means that a later release has applied an object. Nothing was changed.
	ErrDowngrade = errors.New("refusing a downgrade")
	// ErrStranded means that a CRD would lose objects which are stored, or their fields. Nothing was changed.
	ErrStranded = errors.New("stored objects would be stranded")
	// ErrNeedsMigration is the ErrStranded that Options.Migrate cures.
	ErrNeedsMigration = fmt.Errorf("%w without a migration", ErrStranded)
	// ErrTerminating means that an object is being deleted.
	ErrTerminating = errors.New("it is being deleted: try again when it has gone")
	// ErrUnknownKind means that neither the cluster nor a CRD of the set has an object's kind.
	ErrUnknownKind = errors.New("the cluster does not serve this kind")
)

// Object is a manifest, and where it was read.
type Object struct {
	*unstructured.Unstructured
	// File is empty for an object that no file holds. Line is where its document begins.
	File string
	Line int
}

// String gives the object's kind and name.
func (o Object) String() string {
	if o.Unstructured == nil {
		return ""
	}
	return strings.TrimSpace(o.GetKind() + " " + path.Join(o.GetNamespace(), o.GetName()))
}

var (
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	secretKind    = schema.GroupKind{Kind: "Secret"}
)

func (o Object) kind() schema.GroupKind { return o.GroupVersionKind().GroupKind() }

// isFoundation reports whether other objects live in this one, and would go with it.
func (o Object) isFoundation() bool { return o.kind() == namespaceKind || o.kind() == crdKind }

// identity is the same for an object in every API version.
func (o Object) identity() string {
	return o.kind().String() + " " + o.GetNamespace() + "/" + o.GetName()
}

// Compare orders objects as Apply writes them: namespaces, CRDs, most other kinds, workloads, and
// last the webhooks and APIServices, which would refuse the rest until their server runs.
func Compare(a, b Object) int { return a.rank() - b.rank() }

func (o Object) rank() int {
	switch kind := o.kind(); {
	case kind == namespaceKind:
		return 0
	case kind == crdKind:
		return 1
	case kind.Group == "apps", kind.Group == "batch", kind == schema.GroupKind{Kind: "Pod"}:
		return 3
	case slices.Contains([]string{"admissionregistration.k8s.io", "apiregistration.k8s.io"}, kind.Group):
		return 4
	}
	return 2
}

// Error is a failure with one file or object. Object.Unstructured is nil if the file could not be parsed.
type Error struct {
	Object Object
	Err    error
}

func (e *Error) Error() string {
	text := e.Err.Error()
	if e.Object.Unstructured != nil {
		text = e.Object.String() + ": " + text
	}
	switch {
	case e.Object.Line > 0:
		return fmt.Sprintf("%s:%d: %s", e.Object.File, e.Object.Line, text)
	case e.Object.File != "":
		return e.Object.File + ": " + text
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }

func (o Object) fail(err error) error {
	if err == nil {
		return nil
	}
	return &Error{o, err}
}

// invalid is fail, for a mistake in the manifest.
func (o Object) invalid(err error) error { return &Error{o, invalid{err}} }

type invalid struct{ error }

func (i invalid) Unwrap() []error { return []error{ErrInvalid, i.error} }

// validate finds what is wrong with an object in any cluster.
func (o Object) validate() error {
	switch {
	case o.GetAPIVersion() == "" || o.GetKind() == "":
		return errors.New("it needs an apiVersion and a kind")
	case o.GetName() == "" && o.GetGenerateName() != "":
		return errors.New("generateName would make another object at every start: give it a name")
	case o.GetName() == "":
		return errors.New("it needs a metadata.name, as a string")
	case o.kind() == crdKind && o.GroupVersionKind().Version != "v1":
		return fmt.Errorf("no cluster serves %s any more: convert it to apiextensions.k8s.io/v1", o.GetAPIVersion())
	}
	for _, field := range []string{"labels", "annotations"} {
		if value, _, _ := unstructured.NestedFieldNoCopy(o.Object, "metadata", field); value != nil {
			if _, _, err := unstructured.NestedNullCoercingStringMap(o.Object, "metadata", field); err != nil {
				return fmt.Errorf("the values of metadata.%s must be strings: put numbers and booleans in quotes", field)
			}
		}
	}
	return nil
}
