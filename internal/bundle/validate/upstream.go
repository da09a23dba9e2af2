package validate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/operator-framework/api/pkg/encoding"
	"github.com/operator-framework/api/pkg/manifests"
	"github.com/operator-framework/api/pkg/validation/errors"
	interfaces "github.com/operator-framework/api/pkg/validation/interfaces"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// convert returns the bundle as upstream's validators take it. They change the CSV, so each run gets its own.
func (c *checker) convert() (*manifests.Bundle, error) {
	b := &manifests.Bundle{Name: c.CSV.Name, Package: c.Package(), Channels: c.Channels(), DefaultChannel: c.Annotations[bundle.DefaultChannelKey], CSV: c.CSV.DeepCopy()}
	objects, err := c.Manifests()
	for _, o := range objects {
		if o.GetKind() != bundle.CRDKind {
			b.Objects = append(b.Objects, o.DeepCopy())
			continue
		}
		b.Objects = append(b.Objects, o.Unstructured)
		crd := bundle.Derived(c.Bundle, o, func() typedCRD { return decodeCRD(o) })
		if crd.v1 != nil {
			b.V1CRDs = append(b.V1CRDs, crd.v1)
		} else if crd.v1beta1 != nil {
			b.V1beta1CRDs = append(b.V1beta1CRDs, crd.v1beta1)
		} else {
			err = cmp.Or(err, decodeCRD(o).err)
		}
	}
	return b, err
}

// typedCRD is a CRD of either version, or why it cannot be decoded.
type typedCRD struct {
	v1      *apiextensionsv1.CustomResourceDefinition
	v1beta1 *v1beta1.CustomResourceDefinition
	err     error
}

func decodeCRD(o manifest.Object) (crd typedCRD) {
	if o.GroupVersionKind().Version == "v1beta1" {
		crd.err = o.Decode(&crd.v1beta1)
	} else {
		crd.err = o.Decode(&crd.v1)
	}
	if crd.err != nil {
		return typedCRD{err: crd.err}
	}
	return crd
}

func (c *checker) measure(b *manifests.Bundle) {
	for _, data := range c.source.Files {
		b.Size += int64(len(data))
	}
	// Upstream warns from 85% of the limit, which base64 cannot make of less than half.
	if b.CompressedSize = b.Size; b.Size < 1<<19 {
		return
	}
	b.CompressedSize = 0
	for name, data := range c.source.Files {
		if i := slices.IndexFunc(c.Objects, func(o manifest.Object) bool { return o.Source.Pos.File == c.source.Path(name) }); i >= 0 && c.IsOfSeries() {
			b.CompressedSize += int64(static.PackedSize(c.Bundle, c.Objects[i]))
			continue
		}
		packed, _ := encoding.GzipBase64Encode(data) // to memory
		b.CompressedSize += int64(len(packed))
	}
}

// crdResults are what upstream's default validators make of one CRD alone.
type crdResults []errors.ManifestResult

// validateCRDs takes the CRDs out of some objects, and validates each. That is most of the work, and is done once for a bundle.Series.
func (c *checker) validateCRDs(validators interfaces.Validators, objects []any) (rest []any, results []errors.ManifestResult) {
	for _, o := range manifest.OfKind(c.Objects, bundle.CRDKind) {
		results = append(results, bundle.Derived(c.Bundle, o, func() crdResults {
			crd := bundle.Derived(c.Bundle, o, func() typedCRD { return decodeCRD(o) })
			if crd.v1 == nil { // upstream holds one of v1beta1 to the rules of v1, which the clusters that served it did not
				return nil
			}
			return validators.Validate(crd.v1.DeepCopy())
		})...)
	}
	return slices.DeleteFunc(objects, func(object any) bool {
		_, isV1 := object.(*apiextensionsv1.CustomResourceDefinition)
		_, isV1beta1 := object.(*v1beta1.CustomResourceDefinition)
		return isV1 || isV1beta1
	}), results
}

// upstream runs validators, and gives their errors a severity.
func (c *checker) upstream(severity finding.Severity, rule finding.Rule, values map[string]string, validators ...interfaces.Validator) {
	defer func() {
		if r := recover(); r != nil {
			c.report(severity, c.Position(), "correct the bundle's other faults first", "one of upstream's validators crashes on this bundle: %v", r)
		}
	}()
	b, err := c.convert()
	if err != nil {
		c.add(finding.From(err)...)
		return
	}
	objects := append(b.ObjectsToValidate(), values)
	var results []errors.ManifestResult
	if rule == finding.Bundle {
		c.measure(b)
	}
	if rule == finding.Bundle && c.IsOfSeries() {
		objects, results = c.validateCRDs(validators, objects)
	}
	for _, result := range append(results, interfaces.Validators(validators).Validate(objects...)...) {
		for _, e := range result.Errors {
			c.findings = append(c.findings, entry{c.explain(severity, rule, result.Name, e), ownRuleFor(e)})
		}
		if c.options.OnlyErrors {
			continue
		}
		for _, e := range result.Warnings {
			f := c.explain(finding.Warning, rule, result.Name, e)
			if isMatterOfTaste.MatchString(e.Detail) {
				f.Severity = finding.Info
			}
			c.findings = append(c.findings, entry{f, ownRuleFor(e)})
		}
	}
}

// isMatterOfTaste matches upstream's warnings of what most published bundles do, with no harm to their users.
var isMatterOfTaste = regexp.MustCompile(`(?i)minKubeVersion is not informed|recommended naming convention`)

// ownRuleFor returns the rule of our own that finds the same fault as one of upstream's validators, if any does.
func ownRuleFor(e errors.Error) finding.Rule {
	switch {
	case static.IsCost(e.Detail):
		return finding.CEL
	case strings.Contains(e.Detail, "conversionCRDs"):
		return finding.InstallMode
	case strings.Contains(e.Detail, "maximum bundle compressed size"):
		return finding.Size
	}
	return ""
}

// remedy is for one of upstream's messages. bundleFix is set where fix names the project.
type remedy struct{ pattern, path, fix, bundleFix string }

// remedies give upstream's messages a field of the CSV and a fix. The first that matches counts.
var remedies = []remedy{
	// It comes first, since its message quotes an image, whose name may have any word.
	{`(?i)related ?image`, "spec.relatedImages", "write each image as registry/repository, with a tag or a digest", ""},
	{`(?i)minKubeVersion`, "spec.minKubeVersion", "set spec.minKubeVersion to the oldest Kubernetes that you support, such as 1.30.0", ""},
	{`(?i)install ?mode`, "spec.installModes", "list each mode once and support at least one; a conversion webhook allows only AllNamespaces", ""},
	{`owned CRD .* not found`, "spec.customresourcedefinitions.owned", "ship that version of the CRD, or remove its entry", ""},
	{`not defined in CSV`, "spec.customresourcedefinitions.owned", "list it among the owned CRDs, or delete its file", ""},
	{`duplicate CRD`, "spec.customresourcedefinitions.owned", "delete one of the files", ""},
	{`empty description`, "spec.customresourcedefinitions", "give the kind's Go type a comment, or the entry a description", "give the entry a description"},
	{`plural\.group`, "spec.customresourcedefinitions", "name the CRD as PLURAL.GROUP", ""},
	{`should have an example|example annotations not found`, "metadata.annotations.alm-examples", "add a sample of each kind to config/samples", "add an example of each kind to alm-examples"},
	{`(?i)example`, "metadata.annotations.alm-examples", "make it a JSON array that holds only objects of the kinds and versions that the operator owns", ""},
	{`service account`, "spec.install", "delete the ServiceAccount's file: OLM creates the accounts of the Deployments", ""},
	{`(?i)bundle.* size`, "", "keep the bundle below 1 MiB compressed: generators.trimDescriptions shrinks CRDs", "keep the bundle below 1 MiB compressed: leave the descriptions out of the largest CRDs"},
	{`spec\.replaces`, "spec.replaces", "name the previous ClusterServiceVersion", ""},
	{`(?i)metadata\.name|bundle name`, "metadata.name", "name it PACKAGE.vVERSION, in lower case and at most 63 characters", ""},
	{`Icon`, "spec.icon", "give it one with `slipway generate kustomize manifests --icon FILE`", "give it an icon, with base64data and mediatype"},
	{`Links`, "spec.links", "give each link a name and a whole URL", ""},
	{`Maintainers`, "spec.maintainers", "give each maintainer a name and an e-mail address", ""},
	{`Provider`, "spec.provider", "set spec.provider.name", ""},
	{`Spec\.Version`, "spec.version", "generate the bundle with --version", "set spec.version"},
	{`(?i)capabilities`, "metadata.annotations.capabilities", "choose Basic Install, Seamless Upgrades, Full Lifecycle, Deep Insights or Auto Pilot", ""},
	{`categories`, "metadata.annotations.categories", "choose among OperatorHub.io's categories, such as Database or Monitoring", ""},
	{`resource requests`, "spec.install.spec.deployments", "give the container resources.requests for cpu and memory", ""},
	{`olm\.properties`, "metadata.annotations.olm.properties", "move the properties to metadata/properties.yaml", ""},
	{`(?i)annotation`, "metadata.annotations", "correct the annotation", ""},
	{`(?i)deprecated|removed`, "", "move the objects that it names to their current API versions", ""},
	{`(?i)permission`, "spec.install.spec", "remove the permission, unless the operator needs it", ""},
	{`channel`, "", "name channels candidate, fast or stable, with a version after a dash if you like", ""},
}

var remedyPatterns = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for _, r := range remedies {
		patterns = append(patterns, regexp.MustCompile(r.pattern))
	}
	return patterns
})

func (c *checker) explain(severity finding.Severity, rule finding.Rule, subject string, e errors.Error) finding.Finding {
	detail := strings.Join(strings.Fields(strings.TrimPrefix(e.Detail, "("+c.CSV.Name+") ")), " ")
	f := finding.New(severity, rule, "%s", detail)
	if e.Type == errors.ErrorFieldMissing {
		path := strings.Split(e.Field, ".")
		for i, step := range path {
			path[i] = strings.ToLower(step[:1]) + step[1:]
		}
		field := strings.NewReplacer("objectMeta", "metadata", "installStrategy", "install", "strategyName", "strategy").Replace(strings.Join(path, "."))
		f.Message += ": " + field
		return f.At(c.Position(strings.Split(field, ".")...)).WithFix("set %s", field)
	}
	for _, crd := range manifest.OfKind(c.Objects, bundle.CRDKind) {
		if crd.GetName() == subject {
			return f.At(crd.Source.AtField(e.Field)).WithFix("correct the CRD: the API server would refuse it")
		}
	}
	f.Fix, f.Position = "correct the ClusterServiceVersion", c.Position()
	subject, _, _ = strings.Cut(detail, "(e.g. ") // Kubernetes' example of a name is example.com
	for i, r := range remedies {
		if remedyPatterns()[i].MatchString(subject) {
			f.Fix, f.BundleFix, f.Position = r.fix, r.bundleFix, c.Position(strings.Split(r.path, ".")...)
			break
		}
	}
	if strings.HasPrefix(detail, "channel") {
		f.Position = c.AnnotationPosition(bundle.ChannelsKey)
	}
	if value := fmt.Sprint(e.BadValue); e.BadValue != nil && value != c.CSV.Name && value != "" && !strings.Contains(detail, value) {
		f.Message += ": " + value
	}
	return f
}
