package chart

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// The annotations by which a chart tells Helm how to treat an object.
const (
	hookAnnotation   = "helm.sh/hook"
	policyAnnotation = "helm.sh/resource-policy"
	// KeepAnnotation is the line that keeps Helm from deleting an object.
	KeepAnnotation = policyAnnotation + ": keep"
)

// Options are what a user gives `helm install`.
type Options struct {
	Release, Namespace string
	Values             Values
	// Kubernetes is the cluster's version.
	Kubernetes string
	// DefaultsOf, if set, is the chart whose defaults take the place of this one's, as with `helm upgrade --reuse-values`.
	DefaultsOf *Chart
}

// Rendering is what a chart comes to with no cluster. The chart's own objects come before those of its dependencies.
type Rendering struct {
	// CRDs are the files of crds/, which Helm installs once, and never upgrades or deletes.
	CRDs []manifest.Object
	// Manifest is what Helm installs, upgrades and deletes.
	Manifest []manifest.Object
	// Hooks leave out the tests.
	Hooks []manifest.Object
	// Tests are the hooks that only `helm test` creates.
	Tests []manifest.Object

	stored *release.Release
}

// Render runs the templates. A mistake in them or in the values is a finding.Invalid.
func (c *Chart) Render(ctx context.Context, o Options) (*Rendering, error) {
	loaded, values, err := c.prepare(o)
	if err != nil {
		return nil, err
	}
	texts, err := new(engine.Engine).RenderWithContext(ctx, loaded, values)
	if err != nil {
		return nil, c.Explain(err, o.Values)
	}

	r := &Rendering{stored: &release.Release{Chart: loaded, Config: o.Values.Table()}}
	templates := templatesOf(loaded)
	for _, name := range slices.SortedFunc(maps.Keys(texts), ownFirst) {
		if path.Base(name) == "NOTES.txt" {
			continue
		}
		objects, err := parseRendered(c.Path(relative(name)), templates[name], []byte(texts[name]))
		if err != nil {
			return nil, err
		}
		r.stored.Manifest += texts[name]
		for _, o := range objects {
			switch events := HookEvents(o); {
			case events == nil:
				r.Manifest = append(r.Manifest, o)
			case slices.ContainsFunc(events, func(event string) bool { return !strings.HasPrefix(event, "test") }):
				r.Hooks = append(r.Hooks, o)
			default:
				r.Tests = append(r.Tests, o)
			}
		}
	}
	for _, crd := range loaded.CRDObjects() {
		objects, err := manifest.ParseObjects(c.Path(relative(crd.Filename)), manifest.Normalize(crd.File.Data))
		if err != nil {
			return nil, err
		}
		r.CRDs = append(r.CRDs, objects...)
	}
	return r, nil
}

// prepare does what Helm does before it renders.
func (c *Chart) prepare(o Options) (*helmchart.Chart, common.Values, error) {
	loaded, err := c.Load()
	if err != nil {
		return nil, nil, err
	}
	if o.DefaultsOf != nil {
		earlier, err := o.DefaultsOf.Load()
		if err != nil {
			return nil, nil, err
		}
		if loaded.Values, err = commonutil.CoalesceValues(earlier, o.Values.Table()); err != nil {
			return nil, nil, c.Explain(err, o.Values)
		}
	}
	capabilities := common.DefaultCapabilities.Copy()
	if version, err := common.ParseKubeVersion(o.Kubernetes); err == nil {
		capabilities.KubeVersion = *version
	}
	table := o.Values.Table()
	if err := chartutil.ProcessDependencies(loaded, table); err != nil {
		return nil, nil, c.Explain(err, o.Values)
	}
	isUpgrade := o.DefaultsOf != nil
	release := common.ReleaseOptions{Name: o.Release, Namespace: o.Namespace, Revision: 1, IsInstall: !isUpgrade, IsUpgrade: isUpgrade}
	values, err := commonutil.ToRenderValues(loaded, table, release, capabilities)
	if err != nil {
		return nil, nil, c.Explain(err, o.Values)
	}
	return loaded, values, nil
}

// templatesOf returns the templates of a chart and of its dependencies, by the names that Helm renders them under.
func templatesOf(c *helmchart.Chart) map[string][]byte {
	all := map[string][]byte{}
	for _, file := range c.Templates {
		all[path.Join(c.ChartFullPath(), file.Name)] = file.Data
	}
	for _, dependency := range c.Dependencies() {
		maps.Copy(all, templatesOf(dependency))
	}
	return all
}

// ownFirst orders templates so that a chart's own come before those of its dependencies.
func ownFirst(a, b string) int {
	if depth := strings.Count(a, "/charts/") - strings.Count(b, "/charts/"); depth != 0 {
		return depth
	}
	return strings.Compare(a, b)
}

// Objects returns all that an install creates.
func (r *Rendering) Objects() []manifest.Object { return slices.Concat(r.CRDs, r.Manifest, r.Hooks) }

// HookEvents returns when Helm creates an object, such as pre-install. It is nil for an object that is no hook.
func HookEvents(o manifest.Object) (events []string) {
	written, _, _ := unstructured.NestedString(o.Object, "metadata", "annotations", hookAnnotation)
	for event := range strings.SplitSeq(written, ",") {
		if event = strings.ToLower(strings.TrimSpace(event)); event != "" {
			events = append(events, event)
		}
	}
	return events
}

// IsKept reports whether Helm leaves an object in place when it would otherwise delete it.
func IsKept(o manifest.Object) bool {
	policy, _, _ := unstructured.NestedString(o.Object, "metadata", "annotations", policyAnnotation)
	return strings.EqualFold(strings.TrimSpace(policy), "keep")
}

// MaxStoredSize is the most that a Secret holds, and so the most that Helm can store of a release.
const MaxStoredSize = 1 << 20

// StoredSize is about how much Helm stores: the chart's own files and the manifest, compressed, in base64.
// For a release that is nowhere near the limit, it returns the size before compression, which takes no time.
func (r *Rendering) StoredSize() int {
	data, _ := json.Marshal(r.stored) // Helm does the same
	if len(data) < MaxStoredSize/2 {
		return len(data)
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data) // to memory
	_ = w.Close()
	return base64.StdEncoding.EncodedLen(packed.Len())
}
