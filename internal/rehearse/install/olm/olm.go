// Package olm installs releases as OLM's users do: by a Subscription to a catalog, which gains one release at a time.
package olm

import (
	"context"
	"slices"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	olmclient "github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/olm/why"
	"github.com/slipway-dev/slipway/internal/rehearse/cluster"
	"github.com/slipway-dev/slipway/internal/rehearse/install"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

var csvResource = v1alpha1.Resource("clusterserviceversions")

// Installer is an install.Installer.
type Installer struct {
	plan         *plan.Plan
	publications map[*plan.Release]plan.Publication
	cluster      *cluster.Cluster
	operator     olmclient.Operator
	reader       *why.Reader
	// csvs and shipped are those of the releases and of their dependencies.
	csvs    []string
	shipped install.Shipped

	// published is the release whose catalog is served, and mode the install mode of the last Apply.
	published    *plan.Release
	mode         string
	isSubscribed bool

	// status is the last diagnosis, which was made at diagnosed.
	status            record.Status
	diagnosed, nudged time.Time
}

// New returns the installer of a plan whose images are built. It contacts nothing.
func New(p *plan.Plan, publications map[*plan.Release]plan.Publication, c *cluster.Cluster) (*Installer, error) {
	reader, err := why.NewReader(c.Config, p.Settings.Namespace)
	if err != nil {
		return nil, err
	}
	i := &Installer{
		plan: p, publications: publications, cluster: c, reader: reader, shipped: install.Shipped{},
		operator: olmclient.Operator{
			Client: reader.Client, Namespace: p.Settings.Namespace, Package: p.Newest().Bundle.Package(), OwnCatalogOnly: true,
		},
	}
	for _, b := range p.Bundles() {
		i.csvs = append(i.csvs, b.CSV.Name)
		i.shipped.Add(b.Objects)
	}
	return i, nil
}

// Apply serves the release's catalog. An existing Subscription then upgrades by itself, and Poll makes one if there is none.
func (i *Installer) Apply(ctx context.Context, r *plan.Release, stage record.StageID) error {
	i.mode = stage.Mode
	i.status = record.Status{Phase: record.Pending, Text: "it has only just been asked"}
	i.diagnosed = time.Now()
	if i.published == r {
		return nil
	}
	publication := i.publications[r]
	for _, image := range publication.Images {
		if err := i.cluster.Images.Push(ctx, image.Name, image.Content); err != nil {
			return err
		}
	}
	i.published = r
	return i.operator.Publish(ctx, publication.Catalog.String())
}

// subscribe makes the Subscription once OLM can read the catalog. One that comes sooner is told of a failure, and then waits for a retry.
func (i *Installer) subscribe(ctx context.Context) error {
	var source v1alpha1.CatalogSource
	if err := i.get(ctx, i.operator.Package, &source); err != nil || !olmclient.IsConnected(&source) {
		return err
	}
	if footprint := i.cluster.Footprint; footprint != nil {
		if err := footprint.Claim(ctx); err != nil {
			return err
		}
	}
	i.isSubscribed = true
	return i.operator.Subscribe(ctx, i.plan.Channel(), i.plan.Settings.Targets(i.mode))
}

// Remove deletes the Subscription and the CSVs. The catalog stays if the next Subscription can use it.
func (i *Installer) Remove(ctx context.Context, _ record.StageID) error {
	i.isSubscribed = false
	if i.published == i.plan.Newest() {
		return i.operator.Unsubscribe(ctx, i.csvs...)
	}
	i.published = nil
	return i.operator.Uninstall(ctx, i.csvs...)
}

func (i *Installer) Removal(all *record.Activity) record.Status {
	for _, csv := range i.csvs {
		if _, exists := all.Objects[record.Key{GroupResource: csvResource, Namespace: i.operator.Namespace, Name: csv}]; exists {
			return record.Status{Phase: record.Working, Text: "ClusterServiceVersion " + csv + " has not gone"}
		}
	}
	return record.Status{Phase: record.Ready}
}

func (i *Installer) Removes(operator string) bool { return slices.Contains(i.csvs, operator) }

// IsLeftover also counts what a CSV owns: the garbage collector may be slow, and would then take an account or a role from under the next install.
func (i *Installer) IsLeftover(key record.Key, o record.Object) bool {
	isOurCSV := func(owner metav1.OwnerReference) bool {
		return owner.Kind == v1alpha1.ClusterServiceVersionKind && slices.Contains(i.csvs, owner.Name)
	}
	if key.GroupResource == csvResource {
		return key.Namespace == i.operator.Namespace && slices.Contains(i.csvs, key.Name)
	}
	return i.shipped.Has(key, i.operator.Namespace) || slices.ContainsFunc(o.Owners, isOurCSV)
}

func (i *Installer) Name(r *plan.Release) string { return r.Bundle.CSV.Name }

// OperatorOf reads the variable in which OLM gives each container the name of its CSV.
func (i *Installer) OperatorOf(pod *corev1.Pod) string {
	for _, c := range pod.Spec.Containers {
		for _, variable := range c.Env {
			if variable.Name == olmclient.ConditionVariable {
				return variable.Value
			}
		}
	}
	return ""
}
