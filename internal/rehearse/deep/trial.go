// Package deep looks for the faults of a reconciler that only edits, crashes and stale reads reveal. It plans
// trials, and judges each by comparing what came of it with what comes of an undisturbed run. A Bench runs them.
package deep

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/sandbox/apiproxy"
)

// Action is what a step does.
type Action string

// The actions. The first three are done to a custom resource, and the next two to an object that the operator has made.
const (
	Create Action = "create"
	Change Action = "change"
	Delete Action = "delete"
	Remove Action = "remove"
	Tamper Action = "tamper"
	// Rewind restarts the operator, shows it the cluster as it was after an earlier step's request, and then lets it catch up.
	Rewind Action = "rewind"
	// Upgrade installs the new release. The steps before it are taken under the release before that.
	Upgrade Action = "upgrade"
)

// Step is one thing that happens, after which the operator gets its time.
type Step struct {
	Do Action `json:"do"`
	// Name and Spec are the custom resource's. Says tells how that differs from the sample's spec.
	Name string `json:"name,omitempty"`
	Spec Spec   `json:"spec,omitempty"`
	Says string `json:"says,omitempty"`
	// Operand is the object to remove or tamper with.
	Operand ID `json:"operand,omitzero"`
	// To is the index of the step to rewind to.
	To int `json:"to,omitempty"`
	// OnlyOwnKinds rewinds only those of the resource's API group. Each kind has a watch of its own, which may go to another API server.
	OnlyOwnKinds bool `json:"onlyOwnKinds,omitempty"`
	// Fault, if set, is to strike while the operator works on the step.
	Fault apiproxy.Fault `json:"fault,omitzero"`
	// Unseen keeps the operator from hearing of the step, until the next one's request has been made too.
	Unseen bool `json:"unseen,omitempty"`
}

// Spec is a custom resource's. Its shape is the CRD's to decide.
type Spec = map[string]any

// Resource is a sample, apart from its spec.
type Resource struct {
	APIVersion  string            `json:"apiVersion"`
	Kind        string            `json:"kind"`
	Namespace   string            `json:"namespace,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Trial holds that two lists of steps end alike.
type Trial struct {
	Rule     finding.Rule `json:"rule"`
	Resource Resource     `json:"resource"`
	// Field is the one of the spec that it is about, if any.
	Field string `json:"field,omitempty"`
	// Reached are the objects in which the operator has been seen to carry out the opposite change, so that nothing holds it up before those.
	Reached []ID `json:"reached,omitempty"`
	// From names the earlier release, if a step upgrades from that.
	From      string `json:"from,omitempty"`
	Steps     []Step `json:"steps"`
	Reference []Step `json:"reference"`
}

func (t Trial) last() Step { return t.Steps[len(t.Steps)-1] }

// Upgrades reports whether some steps begin under the earlier release.
func Upgrades(steps []Step) bool {
	return slices.ContainsFunc(steps, func(s Step) bool { return s.Do == Upgrade })
}

// Pace is how long a bench waits after a step.
type Pace int

const (
	// Quick goes on as soon as the operator is idle.
	Quick Pace = iota
	// Patient also waits out a quiet time, and does not leave an operator waiting that has asked to be called again.
	Patient
)

// Bench is a cluster with the operator installed.
type Bench interface {
	// Run takes some steps on a cluster that has nothing of earlier ones, and returns what came of each.
	// It ends early after a step that is refused, or in which the operator panics.
	Run(ctx context.Context, of Resource, steps []Step, pace Pace) ([]Outcome, error)
}

// describe tells a step as an order to a person.
func (s Step) describe(kind string) string {
	resource := kind + " " + s.Name
	var text string
	switch s.Do {
	case Create:
		text = strings.TrimSuffix("create "+resource+", "+s.Says, ", ")
	case Change:
		text = "change " + resource + " back to the sample"
		if s.Says != "" {
			text = "change " + resource + " so that it is " + s.Says
		}
	case Delete:
		text = "delete " + resource
	case Remove:
		text = "delete " + s.Operand.String()
	case Tamper:
		text = "edit " + s.Operand.String()
	case Rewind:
		text = fmt.Sprintf("restart the operator against an API server that has seen nothing since the request of step %d, and then let that catch up", s.To+1)
		if s.OnlyOwnKinds {
			text += "; it reads all but its own kinds from one that is current"
		}
	case Upgrade:
		text = "upgrade the operator"
	}
	if s.Unseen {
		text += ", while the operator's watches are cut off until after the next step"
	}
	if s.Fault.Kind != "" {
		text += ", and " + describeFault(s.Fault)
	}
	return text
}

func describeFault(f apiproxy.Fault) string {
	write := fmt.Sprintf("%s number %d of %s", f.Write.Verb, f.Write.Nth, f.Write.Resource)
	switch f.Kind {
	case apiproxy.Crash:
		return "kill the operator just after its " + write
	case apiproxy.Delay:
		return "delay the events of the objects that the operator makes, until it is idle"
	case apiproxy.Conflict:
		return "refuse the operator's " + write + " once, with a conflict"
	case apiproxy.Timeout:
		return "let the operator's " + write + " take effect, but time out"
	default:
		return "refuse the operator's " + write + " once, with an error 500"
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // it holds only JSON's types
	return string(text)
}
