package conformance

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const defaultChannel = "stable"

// template returns a part of testdata/defaults.yaml, with each of some words replaced by the one after it.
func (r *run) template(name string, words ...string) fields {
	data, err := os.ReadFile("testdata/defaults.yaml")
	r.check(err)
	var all map[string]fields
	r.check(yaml.UnmarshalStrict([]byte(r.fill(strings.NewReplacer(words...).Replace(string(data)))), &all))
	return all[name]
}

func (r *run) manifests(name string) (csv, crd fields) {
	rel, ok := r.Bundles[name]
	if !ok {
		r.check(fmt.Errorf("the scenario has no bundle %s", name))
	}
	pkg, major, _ := strings.Cut(name, ".v")
	words := []string{"PACKAGE", pkg, "MAJOR", major, "GROUP", cmp.Or(rel.API, pkg) + ".example.com"}
	csv = r.template("csv", words...)
	const deployment = "spec.install.spec.deployments.0.spec"
	for path, patch := range map[string]fields{deployment: rel.Deployment, deployment + ".template.spec.containers.0": rel.Container} {
		overlay(at(csv, path).(fields), patch)
	}
	return merge(csv, rel.CSV), merge(r.template("crd", words...), rel.CRD)
}

// entry pushes a bundle, and describes it for a catalog.
func (r *run) entry(name string) catalog.Bundle {
	rel := r.Bundles[name]
	pkg, _, _ := strings.Cut(name, ".v")
	b := &bundle.Bundle{Properties: rel.Properties, Annotations: map[string]string{
		bundle.MediaTypeKey: bundle.MediaType, bundle.ManifestsKey: "manifests/", bundle.MetadataKey: "metadata/",
		bundle.PackageKey: pkg, bundle.ChannelsKey: defaultChannel,
	}}
	csv, crd := r.manifests(name)
	r.check(yaml.UnmarshalStrict([]byte(compact(csv)), &b.CSV))
	for _, f := range append([]fields{crd}, rel.Objects...) {
		o := object(merge(nil, f))
		if o.GetAPIVersion() == "" {
			o.SetAPIVersion(r.kind(o.GetKind()).APIVersion)
		}
		b.Objects = append(b.Objects, manifest.Object{Unstructured: o})
	}
	var ref string
	switch {
	case r.Embedded:
	case rel.Unpushed:
		ref = r.registry + "/absent:" + name
	default:
		files, err := b.Files()
		r.check(err)
		img, err := image.Publishable(files, b.Annotations)
		r.check(err)
		ref = r.push(r.t, "bundle:"+name, img)
	}
	entry, err := render.Bundle(b, ref)
	r.check(err)
	return entry
}

func (r *run) catalog(p publication) (c catalog.Catalog) {
	if p.Bundles == nil {
		p.Bundles = slices.Sorted(maps.Keys(r.Bundles))
	}
	for _, name := range p.Bundles {
		rel, entry := r.Bundles[name], r.entry(name)
		if rel.Channels == nil {
			rel.Channels = []string{defaultChannel}
		}
		for _, channel := range rel.Channels {
			c = c.WithBundle(entry, channel, "")
			ch, _ := c.Channel(entry.Package, channel)
			ch.Entries[len(ch.Entries)-1] = catalog.Entry{Name: name, Replaces: rel.Replaces, Skips: rel.Skips, SkipRange: rel.SkipRange}
		}
	}
	for i, pkg := range c.Packages {
		if _, ok := c.Channel(pkg.Name, defaultChannel); ok {
			c.Packages[i].DefaultChannel = defaultChannel
		}
	}
	if p.Deprecations != nil {
		c.Deprecations = []catalog.Deprecations{{Schema: catalog.DeprecationsSchema, Package: r.fill("$app"), Entries: p.Deprecations}}
	}
	return c
}

func (r *run) catalogImage(p publication) v1.Image {
	files, err := r.catalog(p).Files(catalog.JSON)
	r.check(err)
	bare, err := oci.Build(r.ctx, files, oci.Options{NoServer: true}, nil)
	r.check(err)
	if p.Bare {
		return bare.(v1.Image)
	}
	layers, err := bare.(v1.Image).Layers()
	r.check(err)
	img, err := mutate.AppendLayers(r.server, layers...)
	r.check(err)
	return img
}

// publish pushes a catalog. It waits until a new CatalogSource is ready, and not for one that was there.
func (r *run) publish(p publication) {
	name, namespace := cmp.Or(p.Name, r.fill("$main")), cmp.Or(p.Namespace, r.home)
	ref := "CatalogSource/" + namespace + "/" + name
	if !p.SameTag {
		r.revisions[ref]++
	}
	tag := r.push(r.t, fmt.Sprintf("catalog:%s.%s.%d", namespace, name, r.revisions[ref]), r.catalogImage(p))
	switch {
	case p.SameTag:
	case r.revisions[ref] > 1:
		r.patch(ref, fields{"spec": fields{"image": tag}})
	default:
		r.create(merge(r.template("source", "SOURCE", name, "NAMESPACE", namespace, "IMAGE", tag), p.Source))
		r.await(ref, fields{"status.connectionState.lastObservedState": "READY"})
	}
}
