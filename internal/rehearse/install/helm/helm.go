// Package helm installs releases with Helm's own library, as the helm command does with its defaults:
// it applies on the server's side, and waits only for hooks.
package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/cluster"
	"github.com/slipway-dev/slipway/internal/rehearse/install"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

const (
	// noTimeout leaves it to the trial to give up on a hook.
	noTimeout = 24 * time.Hour
	// storagePrefix begins the names of the Secrets in which Helm keeps a release's revisions.
	storagePrefix = "sh.helm.release.v1."
)

// Installer is an install.Installer.
type Installer struct {
	install.Operators
	plan    *plan.Plan
	cluster *cluster.Cluster
	client  client.Client
	// name and namespace are the Helm release's.
	name, namespace string
	shipped         install.Shipped

	op *operation
	// isInstalled is set from an install to the next Remove. values are those of that install, which every upgrade keeps.
	isInstalled bool
	values      chart.Values
	// release is that of the last Apply, and deployments has each release's as Helm last rendered them. Only an operation writes it.
	release     *plan.Release
	deployments map[*plan.Release][]plan.Deployment
}

// New returns the installer of a plan. It contacts nothing.
func New(p *plan.Plan, c *cluster.Cluster) (*Installer, error) {
	i := &Installer{
		plan: p, cluster: c, name: p.Newest().Chart.Options.Release, namespace: p.Newest().Chart.Options.Namespace,
		shipped: install.Shipped{}, deployments: map[*plan.Release][]plan.Deployment{},
	}
	for _, r := range p.Releases {
		i.shipped.Add(r.Objects)
		for _, variant := range r.Chart.Variants {
			i.shipped.Add(variant.Objects)
		}
	}
	var err error
	i.client, err = c.NewClient()
	return i, err
}

// Apply starts the command that a stage is about.
func (i *Installer) Apply(ctx context.Context, r *plan.Release, stage record.StageID) error {
	command, run := "upgrade", i.upgrade
	switch {
	case stage.Name == report.StageRollback:
		command, run = "rollback", i.rollback
	case !i.isInstalled:
		command, run = "install", i.install
		i.values = r.Chart.Options.Values
		if v := slices.IndexFunc(r.Chart.Variants, func(v plan.Variant) bool { return v.Name == stage.Mode }); v >= 0 {
			i.values = r.Chart.Variants[v].Values
		}
	}
	i.isInstalled, i.release = true, r
	values := i.values
	i.op = begin(ctx, i.op, command, func(ctx context.Context, op *operation) error {
		helm, err := configure(ctx, i.cluster.Config, i.namespace, op)
		if err != nil {
			return err
		}
		return run(ctx, request{helm: helm, release: r, values: values, stage: stage.Name})
	})
	return nil
}

// request is what one command works with.
type request struct {
	helm    *action.Configuration
	release *plan.Release
	values  chart.Values
	stage   string
}

func (i *Installer) install(ctx context.Context, q request) error {
	loaded, err := q.release.Chart.Load()
	if err != nil {
		return err
	}
	// Helm would refuse to take over the namespace that the rehearsal has made, and would delete it with all that the rehearsal keeps there.
	if err := i.applyByHand(ctx, slices.Concat(manifest.OfKind(q.release.Chart.Manifest, "Namespace"), q.release.Chart.Beside)); err != nil {
		return err
	}
	command := action.NewInstall(q.helm)
	command.ReleaseName, command.Namespace = i.name, i.namespace
	command.CreateNamespace = i.namespace != i.plan.Settings.Namespace
	command.WaitStrategy, command.Timeout = kube.HookOnlyStrategy, noTimeout
	command.PostRenderer = postRenderer{i, q.release}
	_, err = command.RunWithContext(ctx, loaded, q.values.Table())
	return err
}

func (i *Installer) upgrade(ctx context.Context, q request) error {
	crds := q.release.Chart.Beside
	if i.plan.AppliesCRDs(q.release) && q.stage != report.StageSameChart {
		crds = slices.Concat(crds, q.release.Chart.CRDs)
	}
	if err := i.applyByHand(ctx, crds); err != nil {
		return err
	}
	return pastOwnChanges(func(force bool) error {
		loaded, err := q.release.Chart.Load()
		if err != nil {
			return err
		}
		command := action.NewUpgrade(q.helm)
		command.Namespace, command.ForceConflicts = i.namespace, force
		command.ReuseValues = q.stage == report.StageReuseValues
		command.WaitStrategy, command.Timeout = kube.HookOnlyStrategy, noTimeout
		command.PostRenderer = postRenderer{i, q.release}
		_, err = command.RunWithContext(ctx, i.name, loaded, q.values.Table())
		return err
	})
}

// rollback goes back to the release that was installed first.
func (i *Installer) rollback(_ context.Context, q request) error {
	i.Add(q.release, i.deployments[q.release])
	return pastOwnChanges(func(force bool) error {
		command := action.NewRollback(q.helm)
		command.Version, command.ForceConflicts = 1, force
		command.ServerSideApply = "auto"
		command.WaitStrategy, command.Timeout = kube.HookOnlyStrategy, noTimeout
		return command.Run(i.name)
	})
}

// pastOwnChanges runs a command, and again by force if it conflicts only with what the rehearsal itself has changed.
func pastOwnChanges(run func(force bool) error) error {
	err := run(false)
	if err != nil && slices.Equal(words.ConflictingManagers(err.Error()), []string{install.FieldOwner}) {
		return run(true)
	}
	return err
}

// applyByHand applies objects as a user would with kubectl, and waits until any CRDs among them are served.
func (i *Installer) applyByHand(ctx context.Context, objects []manifest.Object) error {
	for _, o := range objects {
		if err := i.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(o.DeepCopy()), client.FieldOwner("kubectl"), client.ForceOwnership); err != nil {
			return fmt.Errorf("applying %s: %w", o, err)
		}
	}
	return wait.PollUntilContextTimeout(ctx, i.plan.Settings.Poll, i.plan.Settings.InstallPatience, true, func(context.Context) (bool, error) {
		return !slices.ContainsFunc(manifest.OfKind(objects, bundle.CRDKind), func(crd manifest.Object) bool {
			kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
			_, err := i.client.RESTMapper().RESTMapping(schema.GroupKind{Group: supply.GroupOf(crd), Kind: kind})
			return err != nil
		}), nil
	})
}

// postRenderer gives what a chart has rendered the release's images and the user's settings, since no two charts take them alike.
type postRenderer struct {
	*Installer
	release *plan.Release
}

func (p postRenderer) Run(rendered *bytes.Buffer) (*bytes.Buffer, error) {
	objects, err := manifest.ParseObjects(p.release.Chart.Origin, rendered.Bytes())
	if err == nil {
		objects, err = p.release.Adapt(objects)
	}
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	var installed []manifest.Object
	for _, o := range objects {
		if o.GetKind() == "Namespace" && o.GetAPIVersion() == "v1" {
			continue
		}
		text, err := yaml.Marshal(o.Object)
		if err != nil {
			return nil, err
		}
		out.WriteString("---\n")
		out.Write(text)
		if chart.HookEvents(o) == nil {
			installed = append(installed, o)
		}
	}
	if p.deployments[p.release], err = plan.DeploymentsIn(installed); err != nil {
		return nil, err
	}
	p.Add(p.release, p.deployments[p.release])
	return &out, nil
}

func (i *Installer) Poll(ctx context.Context) (record.Status, error) {
	if status := i.op.status(); status.Phase != record.Ready {
		return status, nil
	}
	return install.Rollout(ctx, i.client, i.namespace, i.deployments[i.release])
}

// Remove runs the chart's hooks only where the uninstall is on trial. Elsewhere it just clears the cluster.
func (i *Installer) Remove(ctx context.Context, stage record.StageID) error {
	i.isInstalled = false
	i.Forget()
	i.op = begin(ctx, i.op, "uninstall", func(ctx context.Context, op *operation) error {
		helm, err := configure(ctx, i.cluster.Config, i.namespace, op)
		if err != nil {
			return err
		}
		command := action.NewUninstall(helm)
		command.IgnoreNotFound = true
		command.DisableHooks = stage.Name != report.StageUninstall
		command.DeletionPropagation = "background"
		command.WaitStrategy, command.Timeout = kube.HookOnlyStrategy, noTimeout
		if _, err = command.Run(i.name); command.DisableHooks && !errors.Is(err, context.Canceled) {
			return nil // whatever stays of a release that had failed is a leftover
		}
		return err
	})
	return nil
}

func (i *Installer) Removal(*record.Activity) record.Status { return i.op.status() }

// Removes is true for every release, since an upgrade has deleted what the last one lacks.
func (i *Installer) Removes(operator string) bool { return operator != "" }

func (i *Installer) IsLeftover(key record.Key, _ record.Object) bool {
	return i.shipped.Has(key, i.namespace) || key.Resource == record.Secrets && strings.HasPrefix(key.Name, storagePrefix)
}
