package record

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// State is the samples at one moment, with all that the operator has made for them.
type State struct {
	At      time.Time
	Samples []Sample
	// Items are sorted by key.
	Items []Item
	// Pods are those of the items' workloads that are meant to keep running.
	Pods []OperandPod
}

// Origin says how an object came to be.
type Origin string

// The origins.
const (
	// Written is a sample.
	Written Origin = "written"
	// Operand is what was made for the samples.
	Operand Origin = "operand"
	// Housekeeping is what the operator made for itself, before there was any sample.
	Housekeeping Origin = "housekeeping"
	// Shipped is what came with a release.
	Shipped Origin = "shipped"
)

// Item is one object of a state.
type Item struct {
	Key    Key
	Kind   string
	UID    types.UID
	Origin Origin
	// Sample is the one that it is, or was made for. It is empty if that is not known.
	Sample types.UID
	// Content is the object, or only the metadata of a CRD. A sample is in the version in which it was
	// written, if that is served. A Secret has a digest in place of each value. Content is nil if it could not be read.
	Content map[string]any
	// Generated are the keys of a Secret whose values are credentials that could not be made again.
	Generated []string `json:",omitempty"`
}

// OperandPod is a pod of a state.
type OperandPod struct {
	UID, Sample types.UID
	Ready       bool
	// Ran names its containers that have a process.
	Ran []string
}

func (i Item) String() string { return i.Kind + " " + i.Key.Name }

// Is reports whether the item is of a resource, such as "statefulsets.apps".
func (i Item) Is(resources ...string) bool {
	return slices.Contains(resources, i.Key.GroupResource.String())
}

// Meta gives access to the item's metadata.
func (i Item) Meta() metav1.Object { return &unstructured.Unstructured{Object: i.Content} }

// IsGoing reports whether the item's deletion has begun.
func (i Item) IsGoing() bool { return i.Meta().GetDeletionTimestamp() != nil }

// As returns an item in the Go type of its kind, or in one that has only some of its fields.
func As[T any](i Item) *T {
	typed := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(i.Content, typed) // the API server has validated it
	return typed
}

// Find returns the item of a key, or nil.
func (s *State) Find(key Key) *Item {
	if i, found := slices.BinarySearchFunc(s.Items, key, func(item Item, key Key) int { return item.Key.Compare(key) }); found {
		return &s.Items[i]
	}
	return nil
}

// Of returns the items of one sample, itself among them.
func (s *State) Of(sample types.UID) (items []Item) {
	for _, item := range s.Items {
		if item.Sample == sample {
			items = append(items, item)
		}
	}
	return items
}

// Sample returns the item that a sample is, or nil if that has gone or could not be read.
func (s *State) Sample(uid types.UID) *Item {
	if i := slices.IndexFunc(s.Items, func(item Item) bool { return item.UID == uid && item.Content != nil }); i >= 0 {
		return &s.Items[i]
	}
	return nil
}

// Change is one object in two states. It lacks one of them if the other alone has it.
type Change struct{ Before, After *Item }

// Item is the object in its later state, if it has one.
func (c Change) Item() Item { return *cmp.Or(c.After, c.Before) }

// IsDeleted reports whether the object has gone, or is going.
func (c Change) IsDeleted() bool {
	return c.Before != nil && !c.Before.IsGoing() && (c.After == nil || c.After.IsGoing())
}

// IsReplaced reports whether another object has taken the name. That has a meaning only within one cluster.
func (c Change) IsReplaced() bool {
	return c.Before != nil && !c.Before.IsGoing() && c.After != nil && c.After.UID != c.Before.UID
}

// Compare pairs the objects of two states, in the order of their keys. It leaves out any that could not be read.
// It serves for one cluster before and after an upgrade, and for two clusters that were given the same samples.
func Compare(before, after *State) (changes []Change) {
	for i := range before.Items {
		changes = append(changes, Change{Before: &before.Items[i], After: after.Find(before.Items[i].Key)})
	}
	for i := range after.Items {
		if before.Find(after.Items[i].Key) == nil {
			changes = append(changes, Change{After: &after.Items[i]})
		}
	}
	changes = slices.DeleteFunc(changes, func(c Change) bool {
		return c.Before != nil && c.Before.Content == nil || c.After != nil && c.After.Content == nil
	})
	slices.SortFunc(changes, func(a, b Change) int { return a.Item().Key.Compare(b.Item().Key) })
	return changes
}

// RoundTrip is an object that was converted to another version of its kind, and back.
type RoundTrip struct {
	Kind, Name string
	// Derived is set if its values are made up.
	Derived bool
	// From is its own version, and Through the other.
	From, Through string
	// Sent is the object, Halfway its form in the other version, and Back what came of that.
	Sent, Halfway, Back map[string]any
}
