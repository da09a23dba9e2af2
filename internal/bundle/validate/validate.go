// Package validate checks a bundle without running it: with upstream's validators, and with rules of our own.
package validate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/validation"
	interfaces "github.com/operator-framework/api/pkg/validation/interfaces"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
)

const suite = "operatorframework"

// Optional is a validator that operator-sdk runs only when asked.
type Optional struct {
	Name, Description string
	inSuite           bool
	validator         interfaces.Validator
}

// Optionals are all of them.
var Optionals = []Optional{
	{"operatorhubv2", "What OperatorHub.io needs to list an operator.", true, validation.OperatorHubV2Validator},
	{"capabilities", "The capability level is a known one.", true, validation.StandardCapabilitiesValidator},
	{"categories", "The categories are known ones.", true, validation.StandardCategoriesValidator},
	{"alpha-deprecated-apis", "No API that Kubernetes has removed.", true, validation.AlphaDeprecatedAPIsValidator},
	{"good-practices", "Resource requests, names and descriptions.", true, validation.GoodPracticesValidator},
	{"operatorhub", "The older form of operatorhubv2, capabilities and categories.", false, validation.OperatorHubValidator}, //nolint:staticcheck // pipelines still select it
	{"community", "The older rules of the community catalog.", false, validation.CommunityOperatorValidator},
	{"multiarch", "The images have the processors that the labels promise. It asks their registries.", false, nil},
}

// Labels are what a selector matches.
func (o Optional) Labels() labels.Set {
	if o.inSuite {
		return labels.Set{"name": o.Name, "suite": suite}
	}
	return labels.Set{"name": o.Name}
}

// Options choose the checks beside those that always run.
type Options struct {
	// Selector chooses the optional validators whose errors count. With Advice, the rest of the suite give warnings.
	Selector labels.Selector
	Advice   bool
	// Strict keeps what would break the release an error, though upstream's validators pass it.
	Strict bool
	// OnlyErrors lets it leave out warnings that take long to find.
	OnlyErrors bool
	// Values are settings of the optional validators, such as k8s-version.
	Values map[string]string
	// Architectures returns the processors that an image is built for.
	Architectures func(image string) ([]string, error)
}

// Bundle returns what is wrong with a bundle, errors first.
func Bundle(s bundle.Source, o Options) []finding.Finding {
	b, findings := s.Parse()
	if b == nil {
		return findings
	}
	return Read(b, s, findings, o)
}

// Read is Bundle for one that has been parsed, with the faults that were passed over then.
func Read(b *bundle.Bundle, s bundle.Source, faults []finding.Finding, o Options) []finding.Finding {
	c := checker{Bundle: b, source: s, options: o}
	c.add(faults...)
	c.format()
	c.objects()
	c.installation()
	c.upstream(finding.Error, finding.Bundle, nil, validation.DefaultBundleValidators...)
	c.releaseFaults()
	var skipped []string
	for _, optional := range Optionals {
		switch selected := o.Selector != nil && o.Selector.Matches(optional.Labels()); {
		case selected && optional.validator == nil:
			c.architectures(o.Architectures)
		case selected:
			c.upstream(finding.Error, finding.Listing, o.Values, optional.validator)
		case o.Advice && optional.inSuite:
			c.upstream(finding.Warning, finding.Listing, o.Values, optional.validator)
		case o.Advice:
			skipped = append(skipped, optional.Name)
		}
	}
	if skipped != nil {
		c.add(finding.New(finding.Info, finding.Listing, "skipped the validators %s", strings.Join(skipped, ", ")).WithFix("--select-optional name=NAME runs one"))
	}
	return c.sorted()
}

// Parsed returns what Bundle finds with no options, but for the faults that package static finds too.
// The source is empty for a bundle that has not been written.
func Parsed(b *bundle.Bundle, s bundle.Source) []finding.Finding {
	c := checker{Bundle: b, source: s}
	c.format()
	c.objects()
	c.installation()
	c.upstream(finding.Error, finding.Bundle, nil, validation.DefaultBundleValidators...)
	c.findings = slices.DeleteFunc(c.findings, func(e entry) bool { return e.sameAs != "" })
	return c.sorted()
}

// releaseFaults adds what would break the release. Unless Options.Strict they are warnings, so that the verdict stays upstream's.
func (c *checker) releaseFaults() {
	release := static.Of(c.Bundle, c.CSV.Name)
	release.OnlyErrors = c.options.OnlyErrors
	for _, f := range release.Alone() {
		switch i := slices.IndexFunc(c.findings, func(o entry) bool { return o.sameAs == f.Rule }); {
		case f.Rule == finding.PodSecurity: // few namespaces enforce that level
			f.Severity = finding.Info
			c.add(f)
		case i < 0 && c.options.Strict:
			c.add(f)
		case i < 0:
			f.Severity = finding.Warning
			c.add(f)
		case f.Rule == finding.CEL: // one rule can cause several refusals, and f stands for them all
			f.Severity = c.findings[i].Severity
			c.findings = slices.DeleteFunc(c.findings, func(o entry) bool {
				return o.Rule == finding.Bundle && o.Position.File == f.Position.File && o.sameAs == f.Rule
			})
			c.add(f)
		default:
			c.findings[i].Rule = f.Rule
		}
	}
}

// Default returns what the scorecard's validation finds: the faults of the format, and those of upstream's default validators.
func Default(s bundle.Source) []finding.Finding {
	b, findings := s.Parse()
	if b == nil {
		return findings
	}
	c := checker{Bundle: b, source: s}
	c.add(findings...)
	c.format()
	c.upstream(finding.Error, finding.Bundle, nil, validation.DefaultBundleValidators...)
	return c.sorted()
}

// CSV returns the errors that operator-sdk would refuse to write a ClusterServiceVersion for.
func CSV(b *bundle.Bundle) error {
	c := checker{Bundle: b}
	c.upstream(finding.Error, finding.Bundle, nil, validation.ClusterServiceVersionValidator)
	return finding.Errors(c.sorted())
}

type checker struct {
	*bundle.Bundle
	source   bundle.Source
	options  Options
	findings []entry
}

// entry is a finding that has been made.
type entry struct {
	finding.Finding
	// sameAs is set for one of upstream's, if a rule of our own finds the same fault.
	sameAs finding.Rule
}

func (c *checker) add(findings ...finding.Finding) {
	for _, f := range findings {
		c.findings = append(c.findings, entry{Finding: f})
	}
}

func (c *checker) report(severity finding.Severity, pos finding.Position, fix, format string, args ...any) {
	c.add(finding.New(severity, finding.Bundle, format, args...).At(pos).WithFix("%s", fix))
}

// orInBundle gives the last finding a fix for someone who has only the bundle.
func (c *checker) orInBundle(fix string) { c.findings[len(c.findings)-1].BundleFix = fix }

// sorted drops what several validators each found, and fixes the order, which some take from maps.
func (c *checker) sorted() []finding.Finding {
	rank := map[finding.Severity]int{finding.Warning: 1, finding.Info: 2}
	var all []finding.Finding
	for _, e := range c.findings {
		all = append(all, e.Finding)
	}
	slices.SortStableFunc(all, func(a, b finding.Finding) int {
		return cmp.Or(rank[a.Severity]-rank[b.Severity], strings.Compare(a.Position.File, b.Position.File), a.Position.Line-b.Position.Line, strings.Compare(a.Message, b.Message))
	})
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(f finding.Finding) bool {
		key := fmt.Sprint(f.Position, f.Message)
		again := seen[key]
		seen[key] = true
		return again
	})
}
