// Package suggest reads what held a rehearsal up, and proposes the settings that would take it further.
package suggest

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/sim/certmanager"
	"github.com/slipway-dev/slipway/internal/sim/openshift"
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

var (
	missingKind   = regexp.MustCompile(`needs (\w+) \(([\w.-]+\.\w+)(?:/(\w+))?\), which the cluster does not serve`)
	missingObject = regexp.MustCompile(`(?i)\b(secret|configmap)s? \\*"([\w.-]+)\\*" not found|looking for (secret|configmap)s (?:[\w-]+/)?([\w.-]+)`)
	missingKey    = regexp.MustCompile(`couldn't find key ([\w.-]+) in (Secret|ConfigMap) [\w-]+/([\w.-]+)`)
	missingEnv    = regexp.MustCompile(`\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b\W{0,3}(?:env\w* )?(?:var\w* )?(?:must be (?:set|specified)|(?:is|was) (?:required|empty|missing|unset|not set)|not (?:set|found))|(?:missing|unset|empty)(?: required)? env\w*(?: var\w*)?\W{1,4}([A-Z][A-Z0-9_]+)`)
	missingNode   = regexp.MustCompile(`(?i)\bnodes? \\*"([a-z0-9.-]+)\\*" not found|looking for nodes ([a-z0-9.-]+)`)
	// beyondReach matches what no sandbox can give a sample. To leave out any other would hide what is wrong with it.
	beyondReach   = regexp.MustCompile(`no such host|network is unreachable|no controller watches its kind`)
	refusedInside = regexp.MustCompile(`dial tcp (10|127)\.(96|245)\.\S+ connect: connection refused|no process serves port`)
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
			p.read(r, f.Message+"\n"+f.Evidence)
			slow = slow || strings.Contains(f.Fix, "raise timing.patience")
		}
	}
	for _, c := range r.Skipped {
		p.read(r, c.Reason)
	}
	someWork := slices.ContainsFunc(r.Samples, func(s report.Sample) bool { return s.Outcome == report.Reconciled })
	for _, s := range r.Samples {
		name := s.Kind + "/" + s.Name
		works := slices.ContainsFunc(r.Samples, func(o report.Sample) bool { return o.Kind+"/"+o.Name == name && o.Outcome == report.Reconciled })
		if !works && !p.read(r, s.Detail) && someWork && beyondReach.MatchString(s.Detail) && !slices.Contains(p.Samples.Exclude, name) {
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

// read proposes a cure for each need that a text names, and reports whether there was one.
func (p *proposal) read(r *report.Report, text string) (cured bool) {
	each := func(pattern *regexp.Regexp, cure func(m []string)) {
		for _, m := range pattern.FindAllStringSubmatch(text, -1) {
			cured = true
			cure(m)
		}
	}
	switch needs := strings.Contains(text, "does not serve") || strings.Contains(text, "nothing supplies") || strings.Contains(text, "no matches for"); {
	case needs && r.Cluster == "" && strings.Contains(text, project.CertManager) && !strings.Contains(text, "acme."+certmanager.Group):
		p.simulate(project.CertManager)
		cured = true
	case needs && r.Cluster == "" && supply.Prometheus.MentionedIn(text):
		p.simulate(project.Prometheus)
		cured = true
	case needs && r.Cluster == "" && supply.Gateway.MentionedIn(text):
		p.simulate(project.GatewayAPI)
		cured = true
	case needs && r.Profile == "kubernetes" && openshift.Serves(text):
		p.Install.Profile, cured = "openshift", true
	default:
		each(missingKind, func(m []string) { p.define(schema.GroupVersionKind{Group: m[2], Version: m[3], Kind: m[1]}) })
		if api, found := check.UnmatchedAPI(text); found && api.Kind != "" && r.Verdict != report.Fail {
			p.define(api.GroupVersionKind)
			cured = true
		}
	}
	each(missingObject, func(m []string) { p.hold(m[1]+m[3], m[2]+m[4], "") })
	each(missingNode, func(m []string) {
		node := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Node"}}
		node.SetName(m[1] + m[2])
		p.objects["Node "+node.GetName()] = node
	})
	each(missingKey, func(m []string) { p.hold(m[2], m[3], m[1]) })
	each(missingEnv, func(m []string) {
		if p.Install.Env == nil {
			p.Install.Env = map[string]string{}
		}
		p.Install.Env[m[1]+m[2]] = placeholder
	})
	if refusedInside.MatchString(text) && len(r.Simulated) > 0 {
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

// define proposes a CRD that takes any content.
func (p *proposal) define(kind schema.GroupVersionKind) {
	kind.Version = cmp.Or(kind.Version, "v1")
	p.objects["CRD "+kind.Kind] = manifest.OpenCRD(kind, "Namespaced").Unstructured
}

func (p *proposal) simulate(what string) {
	if !slices.Contains(p.Simulate, what) {
		p.Simulate = append(p.Simulate, what)
	}
}

// hold proposes a Secret or a ConfigMap, with a key if that is known.
func (p *proposal) hold(kind, name, key string) {
	field := "stringData"
	if strings.EqualFold(kind, "secret") {
		kind = "Secret"
	} else {
		kind, field = "ConfigMap", "data"
	}
	o := p.objects[kind+" "+name]
	if o == nil {
		o = &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind, field: map[string]any{}}}
		o.SetName(name)
		p.objects[kind+" "+name] = o
	}
	if key != "" {
		_ = unstructured.SetNestedField(o.Object, placeholder, field, key) // field is a map
	}
}
