package deploy

import (
	"context"
	"fmt"

	"github.com/slipway-dev/slipway/bootstrap"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// claim divides objects into those that slipway may write, and those of others that need no change and stay theirs.
// If an object of someone else's would have to change, it refuses them all.
func (c *Client) claim(ctx context.Context, objects []manifest.Object) (own []manifest.Object, left []Change, err error) {
	whose := owners{cluster: c}
	var refusals finding.Invalid
	for _, o := range objects {
		o = o.Copy()
		if o.GetName() == "" {
			own = append(own, o) // applying it says what is wrong
			continue
		}
		live, err := c.live(ctx, o)
		if IsWebhookFailure(err) {
			// It cannot be read until its conversion webhook runs, which may be among the objects.
			own = append(own, o)
			continue
		}
		if err != nil {
			return nil, nil, fmt.Errorf("applying %s: %w", o, err)
		}
		if o.GetKind() == namespaceKind && (live == nil || isCreatedBySlipway(live)) {
			markCreated(o)
		}
		if live == nil {
			own = append(own, o)
			continue
		}
		if o.GetKind() == crdKind {
			keepTrust(o, manifest.Object{Unstructured: live})
		}
		owner, err := whose.of(ctx, live)
		if err != nil {
			return nil, nil, err
		}
		if owner == ownedBySlipway || c.Adopt {
			own = append(own, o)
			continue
		}
		unchanged := Change{Object: manifest.Object{Unstructured: live, Source: o.Source}, Verb: string(bootstrap.Unchanged)}
		if o.GetKind() == namespaceKind {
			// It is usual for an administrator to prepare the namespace, and to choose its labels.
			unchanged.Reason = "it keeps its own labels, since " + owner.reason()
			left = append(left, unchanged)
			continue
		}
		differs, err := c.wouldChange(ctx, o)
		if err != nil {
			return nil, nil, err
		}
		if differs {
			refusals = append(refusals, notOurs(o, owner))
		} else {
			left = append(left, unchanged)
		}
	}
	if refusals != nil {
		return nil, nil, refusals
	}
	return own, left, nil
}

func (c *Client) wouldChange(ctx context.Context, o manifest.Object) (bool, error) {
	changes, err := c.write(ctx, []manifest.Object{o}, true)
	if finding.From(err) != nil {
		return true, nil // the cluster objects to the change, so there is one
	}
	if err != nil {
		return false, err
	}
	return changes[0].Verb != string(bootstrap.Unchanged), nil
}

func notOurs(o manifest.Object, owner owner) finding.Finding {
	fix := "check that this is the cluster you meant; if the object is yours, pass --adopt to have slipway manage it from now on"
	if owner == ownedByOLM {
		fix = "use another cluster, or remove that operator with `slipway cleanup PACKAGE --delete-all=false`; --adopt changes the object all the same"
	}
	return finding.New(finding.Error, finding.Ownership, "the cluster has another %s, and %s", o, owner.reason()).At(o.Source.At()).WithFix("%s", fix)
}
