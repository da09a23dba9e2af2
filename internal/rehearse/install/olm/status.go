package olm

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/olm/why"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

const (
	// diagnosisInterval paces the diagnosis, which reads the whole namespace. Most installs are done before the second.
	diagnosisInterval = time.Second
	apiServiceKind    = "APIService"
)

func (i *Installer) Poll(ctx context.Context) (record.Status, error) {
	if !i.isSubscribed {
		if err := i.subscribe(ctx); err != nil {
			return record.Status{}, err
		}
	} else if done, err := i.isDone(ctx); err != nil || done {
		return record.Status{Phase: record.Ready}, err
	}
	if time.Since(i.diagnosed) < diagnosisInterval {
		return i.status, nil
	}
	snapshot, err := i.reader.Snapshot(ctx)
	if err != nil {
		return record.Status{}, err
	}
	i.status = i.diagnose(snapshot)
	i.diagnosed = time.Now()
	// Upstream can leave a passing failure standing until its next resync.
	if i.status.Phase == record.Unresolved && time.Since(i.nudged) > i.plan.Settings.Grace/3 {
		i.nudged = time.Now()
		err = i.operator.Nudge(ctx)
	}
	return i.status, err
}

func (i *Installer) get(ctx context.Context, name string, into client.Object) error {
	return i.reader.Client.Get(ctx, client.ObjectKey{Namespace: i.operator.Namespace, Name: name}, into)
}

// isDone reports whether the CSV has Succeeded, and the one that it replaces has gone.
func (i *Installer) isDone(ctx context.Context) (bool, error) {
	var csv v1alpha1.ClusterServiceVersion
	if err := i.get(ctx, i.Name(i.published), &csv); err != nil || csv.Status.Phase != v1alpha1.CSVPhaseSucceeded {
		return false, client.IgnoreNotFound(err)
	}
	if csv.Spec.Replaces == "" {
		return true, nil
	}
	err := i.get(ctx, csv.Spec.Replaces, &v1alpha1.ClusterServiceVersion{})
	return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}

// diagnose puts what `slipway olm why` would say into the terms that all installers share.
func (i *Installer) diagnose(snapshot *why.Snapshot) record.Status {
	p := snapshot.Progress(i.operator.Package, i.Name(i.published))
	s := record.Status{Phase: record.Starting, Text: p.Message, Said: p.Said}
	switch {
	case p.Unplanned:
		if catalog := snapshot.DiagnoseCatalog(i.operator.Namespace, i.operator.Package); catalog.State != why.Installed {
			return record.Status{Phase: record.Pending, Text: catalog.Message}
		}
		return i.unplanned(p, s)
	case p.Busy, p.State == why.Installed:
		s.Phase = record.Working
	case p.Refused:
		return i.refused(p, s)
	case len(p.Unmet) > 0:
		return i.lacking(p.Unmet, s)
	}
	return s
}

func (i *Installer) unplanned(p why.Progress, s record.Status) record.Status {
	s.Phase = record.Pending
	if p.Refused {
		s.Phase = record.Unresolved
	}
	switch {
	case p.Cause == why.Unpack && p.Refused && i.cluster.Sandbox: // its registry has the image, so the bundle is to blame
		s.Phase = record.Refused
	case p.Cause != why.Unpack && i.publications[i.published].Depends: // in an upgrade, OLM says nothing of one that it cannot meet
		s.Cause = record.UnmetDependency
	}
	return s
}

func (i *Installer) refused(p why.Progress, s record.Status) record.Status {
	s.Phase = record.Refused
	s.Final = p.Cause == why.Selector
	switch step := p.Step; {
	case step != nil && step.Resolving != i.Name(i.published):
		s.Cause, s.Dependency = record.BrokenDependency, step.Resolving
	case p.Cause == why.InstallMode:
		s.Cause = record.UnsupportedMode
	case p.Cause == why.MissingAPI && step != nil && step.Resource.Kind != bundle.CRDKind: // every cluster has dropped v1beta1
		s.Cause = record.NoSuchAPI
		s.API = schema.GroupVersionKind{Group: step.Resource.Group, Version: step.Resource.Version, Kind: step.Resource.Kind}
	}
	return s
}

func (i *Installer) lacking(unmet []v1alpha1.RequirementStatus, s record.Status) record.Status {
	s.Phase = record.Lacking
	if slices.ContainsFunc(unmet, i.isShipped) {
		s.Cause = record.NotYetSeen
		return s
	}
	csv := i.published.Bundle.CSV
	for _, r := range unmet {
		isAbsent := r.Status == v1alpha1.RequirementStatusReasonNotPresent && !csv.OwnsCRD(r.Name)
		switch {
		case r.Kind == v1alpha1.ClusterServiceVersionKind:
			s.Cause, s.Said = record.OldKubernetes, r.Message
			return s
		case isAbsent, r.Kind == apiServiceKind && !csv.OwnsAPIService(r.Name):
			s.Cause, s.API = record.NoSuchAPI, apiOf(csv, r)
			return s
		}
	}
	return s
}

// isShipped reports whether one of the plan's bundles brings what a CSV requires.
func (i *Installer) isShipped(r v1alpha1.RequirementStatus) bool {
	for _, b := range i.plan.Bundles() {
		for _, o := range b.Objects {
			if o.GetKind() == r.Kind && o.GetName() == r.Name {
				return true
			}
		}
	}
	return false
}

// apiOf returns the API behind a requirement of a CSV: a CRD, an APIService, or one of nativeAPIs.
func apiOf(csv *v1alpha1.ClusterServiceVersion, r v1alpha1.RequirementStatus) schema.GroupVersionKind {
	first, group, _ := strings.Cut(r.Name, ".")
	switch r.Kind {
	case apiServiceKind:
		return schema.GroupVersionKind{Group: group, Version: first}
	case bundle.CRDKind:
		for _, required := range csv.Spec.CustomResourceDefinitions.Required {
			if required.Name == r.Name {
				return schema.GroupVersionKind{Group: group, Version: required.Version, Kind: required.Kind}
			}
		}
	}
	return schema.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}
}
