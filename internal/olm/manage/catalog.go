package manage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/artifact"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/olm/why"
)

// serve gives the namespace a catalog that holds the bundle alone, and any index, and waits until OLM reads them.
func (m *Manager) serve(ctx context.Context, s *why.Snapshot, r *release, entry catalog.Entry) (err error) {
	content := catalog.Catalog{
		Packages: []catalog.Package{{Schema: catalog.PackageSchema, Name: r.Package(), DefaultChannel: r.channel()}},
		Bundles:  []catalog.Bundle{r.rendered.WithMetadata()},
	}
	for _, channel := range slices.Compact(slices.Sorted(slices.Values(r.channels()))) {
		content.Channels = append(content.Channels, catalog.Channel{Schema: catalog.ChannelSchema, Package: r.Package(), Name: channel, Entries: []catalog.Entry{entry}})
	}
	files, err := content.Files(catalog.JSON)
	if err != nil {
		return err
	} else if err := finding.Errors(content.Validate()); err != nil {
		return err
	}
	if r.unpushed != nil {
		if _, err := m.push(ctx, r, "bundle", r.unpushed); err != nil {
			return err
		}
	}
	images := map[string]string{}
	if images[r.catalogName()], err = m.pushCatalog(ctx, r, "catalog", files); err != nil {
		return err
	}
	if r.trial.Index != "" {
		if images[r.sourceName("index")], err = m.index(ctx, r); err != nil {
			return err
		}
	}
	// One that an earlier try left, and that does not answer, would stop all resolution.
	if err := m.dropCatalogs(ctx, s, r); err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(images))
	defer func() {
		if err != nil { // as would one of these
			err = errors.Join(err, m.withdraw(ctx, s, names))
		}
	}()
	for _, name := range names {
		if err := m.putSource(ctx, r, name, images[name]); err != nil {
			return fmt.Errorf("creating CatalogSource %s: %w", name, err)
		}
	}
	_, err = m.await(ctx, "Starting the catalog", func(s *why.Snapshot) (d why.Diagnosis, _ error) {
		for _, name := range names {
			if d = s.DiagnoseCatalog(m.Namespace, name); d.State != why.Installed {
				break
			}
		}
		return d, nil
	})
	return err
}

// withdraw deletes those of the named catalogs that no Subscription follows, even after an interrupt.
func (m *Manager) withdraw(ctx context.Context, s *why.Snapshot, names []string) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	for _, name := range names {
		if !slices.ContainsFunc(s.Subscriptions, func(sub v1alpha1.Subscription) bool { return sub.Spec.CatalogSource == name }) {
			err = errors.Join(err, client.IgnoreNotFound(m.Client.Delete(ctx, &v1alpha1.CatalogSource{ObjectMeta: m.meta(name)})))
		}
	}
	return err
}

// index returns the image of the trial's further catalog. Another cluster pulls one itself.
func (m *Manager) index(ctx context.Context, r *release) (string, error) {
	t := r.trial
	if _, isImage := imageOf(t.Index); isImage && m.cluster.Sandbox == nil {
		return t.Index, nil
	}
	var tree catalog.Tree
	img, err := m.inSandbox(ctx, t.Index, t.Remote)
	if img != nil {
		tree, err = oci.Open(t.Index, img)
	} else if err == nil {
		tree, err = artifact.Opener{Remote: t.Remote, Note: m.report.Note}.OpenCatalog(ctx, t.Index)
	}
	if err != nil {
		return "", err
	}
	files, err := tree.Snapshot()
	if err != nil {
		return "", err
	}
	return m.pushCatalog(ctx, r, "index", files)
}

// pushCatalog builds an image that serves the files on any version of OLM. A sandbox brings its own server.
func (m *Manager) pushCatalog(ctx context.Context, r *release, what string, files catalog.Files) (string, error) {
	var built store.Artifact
	if err := m.report.Do("Building the "+what, func(detail func(string)) (err error) {
		built, err = oci.Build(ctx, files, oci.Options{Platforms: m.cluster.Platforms(ctx), NoServer: m.cluster.Sandbox != nil}, detail)
		return err
	}); err != nil {
		return "", err
	}
	return m.push(ctx, r, what, built)
}

// push returns the image by digest. Its tag is new, so nothing that the user has published moves.
func (m *Manager) push(ctx context.Context, r *release, what string, built store.Artifact) (string, error) {
	digest, err := built.Digest()
	if err != nil {
		return "", err
	}
	repo := bundle.Repository(r.image.String())
	if r.trial.Registry != "" {
		repo = fmt.Sprintf("%s/%s-%s", r.trial.Registry, r.Package(), what)
	}
	tag, err := name.NewTag(fmt.Sprintf("%s:slipway-%s-%.12s", repo, what, digest.Hex))
	if img, isImage := built.(v1.Image); err == nil && isImage && m.cluster.Sandbox != nil {
		err = m.cluster.Sandbox.Push(ctx, tag, img)
	} else if err == nil {
		err = m.report.Do("Pushing "+tag.String(), func(func(string)) error { return r.trial.Remote.Push(ctx, tag, built) })
	}
	if err != nil && r.trial.Registry == "" && ctx.Err() == nil {
		err = fmt.Errorf("%w\nor name a registry that you can push to, and the cluster pull from, with --registry PREFIX", err)
	}
	return repo + "@" + digest.String(), err
}

func (m *Manager) putSource(ctx context.Context, r *release, name, image string) error {
	source := &v1alpha1.CatalogSource{ObjectMeta: m.meta(name)}
	_, err := controllerutil.CreateOrPatch(ctx, m.Client, source, func() error {
		source.Labels = map[string]string{olm.TrialLabel: r.Package()}
		source.Spec = v1alpha1.CatalogSourceSpec{
			SourceType: v1alpha1.SourceTypeGrpc, Image: image, DisplayName: r.Package(), Publisher: "slipway",
			GrpcPodConfig: &v1alpha1.GrpcPodConfig{SecurityContextConfig: r.trial.SecurityContext},
		}
		if r.trial.PullSecret != "" {
			source.Spec.Secrets = []string{r.trial.PullSecret}
		}
		if m.cluster.Sandbox != nil {
			source.Spec.GrpcPodConfig.ExtractContent = &v1alpha1.ExtractContentConfig{CatalogDir: oci.Dir}
		}
		return nil
	})
	return err
}

// dropCatalogs deletes those that earlier trials of the package made, unless a Subscription uses them.
func (m *Manager) dropCatalogs(ctx context.Context, s *why.Snapshot, r *release) error {
	for _, source := range s.Catalogs {
		isNeeded := source.Name == r.catalogName() || source.Name == r.sourceName("index") && olm.IsConnected(&source) ||
			slices.ContainsFunc(s.Subscriptions, func(sub v1alpha1.Subscription) bool { return sub.Spec.CatalogSource == source.Name })
		if source.Namespace == m.Namespace && source.Labels[olm.TrialLabel] == r.Package() && !isNeeded {
			if err := m.Client.Delete(ctx, &source); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("deleting CatalogSource %s: %w", source.Name, err)
			}
		}
	}
	return nil
}
