package catalog

import (
	"bytes"
	_ "crypto/sha256" // the digests that references may have
	_ "crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/blang/semver/v4"
	"go.podman.io/image/v5/docker/reference"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest/rawjson"
)

const maxRelease = 20

// inspection is what can be told of a bundle without the rest of its catalog.
type inspection struct {
	identity PackageVersion
	// described is set if a console has something to show.
	described bool
	findings  []finding.Finding
}

// inspector checks bundles. It is for one goroutine.
type inspector struct {
	// repositories are those known to be valid, since matching one takes longer than all else.
	repositories map[string]bool
	decoded      []byte

	bundle Bundle
	result *inspection
}

var metadataShape = sync.OnceValue(rawjson.ShapeOf[Metadata])

func (n *inspector) inspect(b Bundle) *inspection {
	if b.inspected != nil {
		return b.inspected
	}
	n.bundle, n.result = b, &inspection{}
	counts := map[string]int{}
	for i, p := range b.Properties {
		counts[p.Type]++
		n.property(p, strconv.Itoa(i))
	}
	n.result.described = counts[ObjectProperty]+counts[MetadataProperty] > 0
	if counts[PackageProperty] != 1 {
		n.fail(finding.Catalog, "render the bundle again", []string{"properties"}, "must have exactly 1 %q property, found %d", PackageProperty, counts[PackageProperty])
	}
	if counts[MetadataProperty] > 1 {
		n.fail(finding.Property, "keep one of them", []string{"properties"}, "has %d %q properties, and opm serves no catalog with more than one", counts[MetadataProperty], MetadataProperty)
	}
	if b.Image == "" && counts[ObjectProperty] == 0 {
		n.fail(finding.Catalog, "set image to where the bundle is published", nil, "has no image, and no manifests in its place")
	}
	n.image(b.Image, "image", "image")
	for i, related := range b.RelatedImages {
		if !n.isKnown(related.Image) {
			n.image(related.Image, fmt.Sprintf("relatedImages[%d].image", i), "relatedImages", strconv.Itoa(i), "image")
		}
	}
	return n.result
}

func (n *inspector) fail(rule finding.Rule, fix string, path []string, format string, args ...any) {
	n.result.findings = append(n.result.findings, finding.New(finding.Error, rule, "package %q bundle %q %s", n.bundle.Package, n.bundle.Name, fmt.Sprintf(format, args...)).
		At(n.bundle.Origin.At(path...)).WithFix("%s", fix))
}

func (n *inspector) property(p Property, index string) {
	at := []string{"properties", index, "value"}
	decodes := func(into any) bool {
		found := finding.From(decodeAt(n.bundle.Origin, p.Value, into, at...))
		for _, f := range found {
			f.Message = fmt.Sprintf("bundle %q has a malformed %s property: %s", n.bundle.Name, p.Type, f.Message)
			n.result.findings = append(n.result.findings, f)
		}
		return found == nil
	}
	switch {
	case len(p.Value) == 0:
		n.fail(finding.Catalog, "give it one, or remove it", at[:2], "has a property %q with no value", p.Type)
	case p.Type == "":
		n.fail(finding.Property, "give it one, or remove it", at[:2], "has a property with no type")
	case p.Type == PackageProperty:
		if decodes(&n.result.identity) {
			n.identity(n.result.identity, at)
		}
	case p.Type == GVKProperty, p.Type == RequiredGVKProperty:
		if gvk := (GVK{}); !isCompleteGVK(p.Value) && decodes(&gvk) && (gvk.Kind == "" || gvk.Version == "") {
			n.fail(finding.Property, "give group, kind and version", at, "has an %s property that names no kind or no version", p.Type)
		}
	case p.Type == RequiredPackageProperty:
		if required := (RequiredPackage{}); decodes(&required) {
			n.requirement(required, at)
		}
	case p.Type == MetadataProperty:
		if !metadataShape().Fits(p.Value) {
			decodes(&Metadata{})
		}
	case p.Type == ObjectProperty:
		if o := (Object{}); !n.holdsJSON(p.Value) && decodes(&o) {
			if _, err := yaml.ToJSON(o.Data); err != nil {
				n.fail(finding.Catalog, "render the bundle again", at, "has an %s that is neither JSON nor YAML: %v", p.Type, err)
			}
		}
	case p.Type == "olm.channel":
		decodes(&struct {
			ChannelName string `json:"channelName"`
		}{})
	}
}

func (n *inspector) requirement(p RequiredPackage, at []string) {
	if p.PackageName == "" || p.VersionRange == "" {
		n.fail(finding.Property, "give packageName and versionRange", at, "has an %s property that names no package or no versions", RequiredPackageProperty)
	} else if _, err := ParseRange(p.VersionRange); err != nil {
		n.fail(finding.Property, rangeFix, append(at, "versionRange"), "requires package %q in versions %q, which OLM cannot resolve", p.PackageName, p.VersionRange)
		n.result.findings[len(n.result.findings)-1].Severity = finding.Warning // opm's own examples have such ranges
	}
}

// isCompleteGVK and holdsJSON recognise the usual forms of two values without decoding them.
func isCompleteGVK(value json.RawMessage) bool {
	c, found := rawjson.Walk(value), 0
	if c.Peek() != '{' {
		return false
	}
	for key := range c.Members() {
		i := slices.Index([]string{`"group"`, `"kind"`, `"version"`}, string(key))
		if i < 0 || c.Peek() != '"' || len(c.Value()) == len(`""`) {
			return false
		}
		found |= 1 << i
	}
	return found == 0b111
}

func (n *inspector) holdsJSON(value json.RawMessage) (ok bool) {
	c := rawjson.Walk(value)
	if c.Peek() != '{' {
		return false
	}
	for key := range c.Members() {
		if string(key) != `"data"` || c.Peek() != '"' {
			return false
		}
		var err error
		quoted := c.Value()
		n.decoded, err = base64.StdEncoding.AppendDecode(n.decoded[:0], quoted[1:len(quoted)-1])
		ok = err == nil && bytes.HasPrefix(n.decoded, []byte("{"))
	}
	return ok
}

func (n *inspector) identity(p PackageVersion, at []string) {
	if p.PackageName != n.bundle.Package && n.bundle.Package != "" {
		n.fail(finding.Catalog, "make the two names equal", append(at, "packageName"), "does not match %q property %q", PackageProperty, p.PackageName)
	}
	version, err := semver.Parse(p.Version)
	if err != nil {
		n.fail(finding.Catalog, "write three numbers with no leading v, such as 1.2.0", append(at, "version"), "has version %q, which is not a semantic version", p.Version)
	}
	if p.Release == "" || err != nil {
		return
	}
	if _, err := semver.Parse("0.0.0-" + p.Release); err != nil || len(p.Release) > maxRelease || strings.Contains(p.Release, "+") {
		n.fail(finding.Catalog, fmt.Sprintf("use at most %d letters, digits, dashes and dots", maxRelease), append(at, "release"), "has the invalid release %q", p.Release)
	} else if len(version.Build) > 0 {
		n.fail(finding.Catalog, "drop one of the two", append(at, "version"), "has both a release and build metadata in its version")
	} else if want := p.PackageName + "-v" + p.Version + "-" + p.Release; n.bundle.Name != want {
		n.fail(finding.Catalog, "name it "+want, []string{"name"}, "has a release, which its name must end in")
	}
}

// repositoryOf cuts a well-formed SHA-256 digest or tag off an image.
func repositoryOf(image string) string {
	if rest, digest, ok := strings.Cut(image, "@sha256:"); ok && len(digest) == 64 && strings.Trim(digest, "0123456789abcdef") == "" && !strings.Contains(rest, "@") {
		image = rest
	}
	const word = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	if i := strings.LastIndexByte(image, ':'); i >= 0 && !strings.Contains(image, "@") {
		if tag := image[i+1:]; tag != "" && len(tag) <= 128 && strings.Contains(word, tag[:1]) && strings.Trim(tag, word+".-") == "" {
			return image[:i]
		}
	}
	return image
}

func (n *inspector) isKnown(image string) bool {
	return image == "" || n.repositories[repositoryOf(image)]
}

func (n *inspector) image(image, field string, path ...string) {
	if n.isKnown(image) {
		return
	}
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		fix := "write it as registry/repository, with a tag or a digest"
		if strings.TrimSpace(image) != image {
			fix = "remove the space around it"
		}
		n.fail(finding.Catalog, fix, path, "%s: invalid image pull spec %q: %v", field, image, err)
		return
	}
	if n.repositories == nil {
		n.repositories = map[string]bool{}
	}
	if repository := repositoryOf(image); repository == named.Name() {
		n.repositories[repository] = true
	}
}
