// Package suggest reads what held a rehearsal up, and proposes the settings that would take it further.
package suggest

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

const (
	// File is where the proposed objects go.
	File        = "hack/slipway-prerequisites.yaml"
	placeholder = "CHANGE-ME"
)

// settings are the keys of slipway.yaml that can be proposed.
type settings struct {
	Simulate []string `json:"simulate,omitempty"`
	Install  struct {
		Profile string            `json:"profile,omitempty"`
		Env     map[string]string `json:"env,omitempty"`
	} `json:"install,omitzero"`
	Prerequisites []string `json:"prerequisites,omitempty"`
	Images        []stub   `json:"images,omitempty"`
	Samples       struct {
		Exclude []string `json:"exclude"`
	} `json:"samples,omitzero"`
	Timing struct {
		Patience string `json:"patience"`
	} `json:"timing,omitzero"`
}

type stub struct {
	Name string `json:"name"`
	Main string `json:"main"`
}

// What operators and nodes say when they lack something that a setting can supply.
var (
	missingObject = regexp.MustCompile(`(?i)\b(secret|configmap|node)s? \\*"([\w.-]+)\\*" not found`)
	missingKey    = regexp.MustCompile(`couldn't find key ([\w.-]+) in (Secret|ConfigMap) [\w-]+/([\w.-]+)`)
	missingEnv    = regexp.MustCompile(`\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b\W{0,3}(?:env\w* )?(?:var\w* )?(?:must be (?:set|specified)|(?:is|was) (?:required|empty|missing|unset|not set)|not (?:set|found))|(?:missing|unset|empty)(?: required)? env\w*(?: var\w*)?\W{1,4}([A-Z][A-Z0-9_]+)`)
)

// proposal grows as a report is read.
type proposal struct {
	settings
	// objects are by kind and name.
	objects map[string]*unstructured.Unstructured
}

// For returns the additions to slipway.yaml, and then the objects that they name, as YAML documents.
// If no setting would help, it is the report's next step as a comment, or else empty.
func For(r *report.Report) string {
	p := &proposal{objects: map[string]*unstructured.Unstructured{}}
	slow := false
	for _, f := range r.Findings {
		// To supply an API that the release is wrong to need would only hide that.
		if f.Severity != finding.Info && (f.Severity != finding.Error || f.Rule != finding.OptionalAPI && f.Rule != finding.Install) {
			p.read(r, f.Cause)
			slow = slow || f.Cause.Kind == finding.Slow
		}
	}
	for _, c := range r.Skipped {
		p.read(r, c.Cause)
	}
	someWork := slices.ContainsFunc(r.Samples, func(s report.Sample) bool { return s.Outcome == report.Reconciled })
	for _, s := range r.Samples {
		name := s.Kind + "/" + s.Name
		works := slices.ContainsFunc(r.Samples, func(o report.Sample) bool { return o.Kind+"/"+o.Name == name && o.Outcome == report.Reconciled })
		// No sandbox can give a sample these. To leave out any other would hide what is wrong with it.
		isBeyondReach := s.Cause.Kind == finding.Unwatched || words.OutsideUnreachable(s.Cause.Quote)
		if !works && !p.read(r, s.Cause) && someWork && isBeyondReach && !slices.Contains(p.Samples.Exclude, name) {
			p.Samples.Exclude = append(p.Samples.Exclude, name)
		}
	}
	if len(p.objects) > 0 {
		p.Prerequisites = []string{File}
	}
	if toYAML(p.settings) == "{}\n" {
		switch {
		case slow:
			p.Timing.Patience = "2m"
		case r.Next != "":
			return "# No setting is known to help. To get further, " + strings.ReplaceAll(r.Next, "\n", "\n# ") + "\n"
		default:
			return ""
		}
	}
	out := "# Add to " + project.ConfigFile + "\n" + toYAML(p.settings)
	for i, key := range slices.Sorted(maps.Keys(p.objects)) {
		if out += "---\n"; i == 0 {
			out += "# Save as " + File + "\n"
		}
		out += toYAML(p.objects[key].Object)
	}
	return out
}

func toYAML(value any) string {
	data, _ := yaml.Marshal(value) // it holds only JSON's types
	return string(data)
}

// read proposes a cure for each need that a cause names, and reports whether there was one.
func (p *proposal) read(r *report.Report, cause finding.Cause) (cured bool) {
	each := func(pattern *regexp.Regexp, cure func(m []string)) {
		for _, m := range pattern.FindAllStringSubmatch(cause.Quote, -1) {
			cured = true
			cure(m)
		}
	}
	switch api, isUnmatched := words.UnmatchedAPI(cause.Quote); {
	case cause.Kind == finding.MissingAPI:
		cured = p.standIn(r, cause.Needs.Group) || p.define(words.APIOf(cause.Needs))
	case cause.Kind == finding.UnmetDependency:
		cured = p.standIn(r, cause.Needs.Group)
	case cause.Kind == finding.MissingObject:
		p.hold(cause.Needs.Kind, cause.Needs.Name, "")
		cured = true
	case isUnmatched:
		cured = p.standIn(r, api.Group) || r.Verdict != report.Fail && p.define(api)
	}
	each(missingObject, func(m []string) { p.hold(m[1], m[2], "") })
	each(missingKey, func(m []string) { p.hold(m[2], m[3], m[1]) })
	each(missingEnv, func(m []string) {
		if p.Install.Env == nil {
			p.Install.Env = map[string]string{}
		}
		p.Install.Env[m[1]+m[2]] = placeholder
	})
	if words.RefusedInside(cause.Quote) && len(r.Simulated) > 0 {
		p.Images, cured = nil, true
		for _, image := range r.Simulated {
			if strings.Contains(image, "kube-rbac-proxy") || strings.Contains(image, " ") { // the manager's own sidecar, or one program of its image
				continue
			}
			image, _, _ = strings.Cut(image, "@") // a name with no tag stands for every digest too
			p.Images = append(p.Images, stub{image, "./hack/stub"})
		}
	}
	return cured
}

// standIn proposes the setting that has a sandbox simulate an API group, and reports whether there is one.
func (p *proposal) standIn(r *report.Report, group string) bool {
	api, known := supply.OfGroup(group)
	switch {
	case !known || r.Cluster != "":
		return false
	case api != supply.OpenShift:
		p.simulate(string(api))
	case r.Profile == string(sandbox.Plain):
		p.Install.Profile = string(sandbox.OpenShift)
	default:
		return false
	}
	return true
}

// define proposes a CRD that takes any content, and reports whether enough is known for one.
func (p *proposal) define(api words.API) bool {
	if api.Kind == "" || !strings.Contains(api.Group, ".") {
		return false
	}
	api.Version = cmp.Or(api.Version, "v1")
	p.objects["CRD "+api.Kind] = manifest.OpenCRD(api.GroupVersionKind, "Namespaced").Unstructured
	return true
}

func (p *proposal) simulate(what string) {
	if !slices.Contains(p.Simulate, what) {
		p.Simulate = append(p.Simulate, what)
	}
}

// hold proposes a Secret, a ConfigMap or a Node, with a key if that is known. The kind may be in any case.
func (p *proposal) hold(kind, name, key string) {
	var field string
	switch strings.ToLower(kind) {
	case "secret":
		kind, field = "Secret", "stringData"
	case "configmap":
		kind, field = "ConfigMap", "data"
	default:
		kind = "Node"
	}
	o := p.objects[kind+" "+name]
	if o == nil {
		o = &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind}}
		o.SetName(name)
		if field != "" {
			o.Object[field] = map[string]any{}
		}
		p.objects[kind+" "+name] = o
	}
	if key != "" {
		_ = unstructured.SetNestedField(o.Object, placeholder, field, key) // field is a map
	}
}
