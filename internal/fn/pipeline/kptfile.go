package pipeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/builtin"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/manifest"
)

type kptfile struct {
	APIVersion string                  `json:"apiVersion"`
	Kind       string                  `json:"kind"`
	Pipeline   krm.Pipeline[krm.Entry] `json:"pipeline"`

	// These are for kpt's other commands.
	Metadata     json.RawMessage `json:"metadata"`
	Upstream     json.RawMessage `json:"upstream"`
	UpstreamLock json.RawMessage `json:"upstreamLock"`
	Info         json.RawMessage `json:"info"`
	Inventory    json.RawMessage `json:"inventory"`
	Status       json.RawMessage `json:"status"`
}

// kptPackage is a directory that has a Kptfile.
type kptPackage struct {
	dir   string
	steps []Step
}

func isKptfile(item krm.Item) bool { return path.Base(item.Path) == krm.Kptfile }

func readKptfile(item krm.Item) (p kptPackage, err error) {
	var file kptfile
	if version := item.GetApiVersion(); version != "kpt.dev/v1" || item.GetKind() != krm.Kptfile {
		return p, finding.Reject(finding.Function, item.At("apiVersion"), fmt.Sprintf("this is a %s of %s, and must be a Kptfile of kpt.dev/v1", item.GetKind(), version),
			"migrate the package to kpt 1.0's format; `slipway fn run` runs functions that annotations declare")
	}
	if err := item.Source.DecodeStrict(finding.Function, &file, "correct its spelling or remove it; docs/functions.md lists the keys"); err != nil {
		return p, err
	}
	p.dir = path.Dir(item.Path)
	err = entries(item.Source, item.YNode(), file.Pipeline, func(entry krm.Entry, d declared) error {
		d.Entry = entry
		s, err := d.step()
		p.steps = append(p.steps, s)
		return err
	})
	return p, err
}

// rootKptfile returns the Kptfile of the package itself.
func rootKptfile(dir string, items []krm.Item) (krm.Item, error) {
	if i := slices.IndexFunc(items, func(item krm.Item) bool { return item.Path == krm.Kptfile }); i >= 0 {
		return items[i], nil
	}
	if file := filepath.Join(dir, krm.Kptfile); manifest.Exists(file) {
		return krm.Item{}, finding.Reject(finding.Function, finding.Position{File: file}, "this file holds no object, or .krmignore excludes it", "give it apiVersion: kpt.dev/v1 and kind: Kptfile")
	}
	return krm.Item{}, finding.Reject(finding.Function, finding.Position{File: dir}, "this directory has no Kptfile",
		"add one that lists the functions; or use `slipway fn eval` for one function, or `slipway fn run` for those that annotations declare")
}

// Save adds a step to the pipeline of the package's Kptfile, in place of one with the same function.
func Save(p *krm.Package, items []krm.Item, s Step, configPath string) error {
	file, err := rootKptfile(p.Dir, items)
	if err != nil {
		return err
	}
	entry := struct {
		Image         string            `yaml:"image,omitempty"`
		Exec          string            `yaml:"exec,omitempty"`
		ConfigPath    string            `yaml:"configPath,omitempty"`
		ConfigMap     map[string]string `yaml:"configMap,omitempty"`
		krm.Selection `yaml:",inline"`
	}{Image: s.Image, Exec: cmp.Or(s.Script, quoted(s.Exec)), ConfigPath: configPath, Selection: s.Selection}
	if configPath == "" {
		entry.ConfigMap = krm.Strings(krm.Field(s.Config, "data"))
	}
	var node yaml.Node
	if err := node.Encode(entry); err != nil {
		return err
	}
	key := mutatorsKey
	if s.Validator {
		key = validatorsKey
	}
	krm.Upsert(krm.Ensure(file.YNode(), "pipeline"), key, &node, func(other *yaml.Node) bool {
		return functionOf(krm.Text(krm.Field(other, "image"))) == functionOf(entry.Image) && krm.Text(krm.Field(other, "exec")) == entry.Exec
	})
	return nil
}

// functionOf is the same for an image with any tag, and for one of the catalog by any of its names.
func functionOf(image string) string { return builtin.Name(WithTag(image, "")) }

func quoted(words []string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n'\"\\#") {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// RecordStatus notes a successful run in the package's Kptfile, as kpt does since 2026. Earlier versions of kpt refuse such a file.
func (r *Run) RecordStatus(p *krm.Package, items []krm.Item) error {
	file, err := rootKptfile(p.Dir, items)
	if err != nil {
		return err
	}
	var steps struct {
		Mutations   []Outcome `yaml:"mutationSteps,omitempty"`
		Validations []Outcome `yaml:"validationSteps,omitempty"`
	}
	for _, o := range r.Log {
		if o.step.Validator {
			steps.Validations = append(steps.Validations, o)
		} else {
			steps.Mutations = append(steps.Mutations, o)
		}
	}
	var node yaml.Node
	if err := node.Encode(steps); err != nil {
		return err
	}
	status := krm.Ensure(file.YNode(), "status")
	rendered := yaml.MustParse("type: Rendered\nstatus: \"True\"\nreason: RenderSuccess\n")
	krm.Upsert(status, "conditions", rendered.YNode(), func(other *yaml.Node) bool { return krm.Text(krm.Field(other, "type")) == "Rendered" })
	return yaml.NewRNode(status).SetMapField(yaml.NewRNode(&node), "renderStatus")
}
