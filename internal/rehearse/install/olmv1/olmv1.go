// Package olmv1 installs releases as users of OLM v1 do: by a ClusterExtension that follows a ClusterCatalog, which gains one release at a time.
package olmv1

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm/extension"
	"github.com/slipway-dev/slipway/internal/rehearse/cluster"
	"github.com/slipway-dev/slipway/internal/rehearse/install"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

// Installer is an install.Installer.
type Installer struct {
	install.Operators
	publications map[*plan.Release]plan.Publication
	cluster      *cluster.Cluster
	client       client.Client
	// name is the package's, which its catalog and its extension have too.
	name, namespace string
	shipped         install.Shipped

	// release is that of the last Apply.
	release    *plan.Release
	isExtended bool
}

// New returns the installer of a plan whose images are built. It contacts nothing.
func New(p *plan.Plan, publications map[*plan.Release]plan.Publication, c *cluster.Cluster) (*Installer, error) {
	i := &Installer{publications: publications, cluster: c, name: p.Newest().Bundle.Package(), namespace: p.Settings.Namespace, shipped: install.Shipped{}}
	for _, r := range p.Releases {
		i.shipped.Add(r.Objects)
	}
	var err error
	i.client, err = c.NewClient()
	return i, err
}

// Apply serves the release's catalog. An existing extension then upgrades by itself, and Poll makes one if there is none.
func (i *Installer) Apply(ctx context.Context, r *plan.Release, _ record.StageID) error {
	i.release = r
	i.Add(r, r.Deployments())
	publication := i.publications[r]
	for _, image := range publication.Images {
		if err := i.cluster.Images.Push(ctx, image.Name, image.Content); err != nil {
			return err
		}
	}
	return extension.Apply(ctx, i.client, extension.NewCatalog(i.name, publication.Catalog.String()))
}

func (i *Installer) Poll(ctx context.Context) (record.Status, error) {
	catalog, err := extension.Get[extension.ClusterCatalog](ctx, i.client, i.name)
	if err != nil {
		return record.Status{}, err
	}
	if !catalog.IsCurrent() {
		return record.Status{Phase: record.Pending, Text: "the catalog is not served yet"}, nil
	}
	if !i.isExtended {
		i.isExtended = true
		return record.Status{Phase: record.Pending, Text: "it has only just been asked"}, extension.Apply(ctx, i.client, extension.New(i.name, i.name, i.namespace))
	}
	e, err := extension.Get[extension.ClusterExtension](ctx, i.client, i.name)
	if err != nil {
		return record.Status{}, err
	}
	progress := meta.FindStatusCondition(e.Status.Conditions, extension.Progressing)
	switch {
	case e.InstalledBundle().Name == i.release.Bundle.CSV.Name:
		// OLM v1 calls a bundle installed once the cluster has taken its objects, whether or not they work.
		return install.Rollout(ctx, i.client, i.namespace, i.release.Deployments())
	case progress == nil || progress.Reason == extension.Succeeded:
		return record.Status{Phase: record.Working, Text: "it has not installed " + i.release.Bundle.CSV.Name + " yet"}, nil
	}
	// It retries every failure for ever, so one counts once it has lasted.
	s := record.Status{Phase: record.Refused, Text: progress.Message, Said: progress.Message}
	if api, isMissing := words.UnmatchedAPI(s.Said); isMissing {
		s.Cause, s.API = record.NoSuchAPI, api.GroupVersionKind
	}
	return s, nil
}

// Remove deletes the extension. The garbage collector takes all that came with it, its CRDs too.
func (i *Installer) Remove(ctx context.Context, _ record.StageID) error {
	i.isExtended = false
	i.Forget()
	return client.IgnoreNotFound(extension.Delete[extension.ClusterExtension](ctx, i.client, i.name))
}

func (i *Installer) Removal(all *record.Activity) record.Status {
	for key, o := range all.Objects {
		if key.GroupResource == extension.Extensions && key.Name == i.name || i.isOwned(o) {
			return record.Status{Phase: record.Working, Text: key.String() + " has not gone"}
		}
	}
	return record.Status{Phase: record.Ready}
}

func (i *Installer) isOwned(o record.Object) bool {
	return slices.ContainsFunc(o.Owners, func(owner metav1.OwnerReference) bool { return owner.Kind == extension.Kind && owner.Name == i.name })
}

func (i *Installer) Removes(operator string) bool { return operator != "" }

func (i *Installer) IsLeftover(key record.Key, o record.Object) bool {
	return i.shipped.Has(key, i.namespace) || i.isOwned(o)
}
