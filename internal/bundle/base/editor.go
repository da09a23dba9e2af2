package base

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/manifest/yamledit"
	"github.com/slipway-dev/slipway/internal/project"
)

type editor struct {
	path string
	text []byte
	err  error
}

// written is what an edit depends on.
type written struct {
	Spec struct {
		InstallModes []v1alpha1.InstallMode             `json:"installModes"`
		CRDs         v1alpha1.CustomResourceDefinitions `json:"customresourcedefinitions"`
	} `json:"spec"`
}

func (e *editor) decode() (csv written, err error) {
	documents, err := manifest.Parse(e.path, manifest.Normalize(e.text))
	if err != nil {
		return csv, err
	}
	if len(documents) != 1 {
		return csv, finding.Reject(finding.Manifest, finding.Position{File: e.path}, fmt.Sprintf("the base holds %d documents", len(documents)), "keep one ClusterServiceVersion in it, or delete it to get a new one")
	}
	err = documents[0].Decode(finding.Manifest, &csv)
	return csv, err
}

func (e *editor) set(value any, path ...string) { e.keep(yamledit.Set(e.text, value, path...)) }

func (e *editor) add(value any, path ...string) { e.keep(yamledit.Append(e.text, value, path...)) }

func (e *editor) keep(text []byte, err error) {
	if err != nil {
		e.err = finding.Reject(finding.Manifest, finding.Position{File: e.path}, err.Error(), "write the value out in place of the alias")
	} else {
		e.text = text
	}
}

func (e *editor) apply(s Settings, modes []v1alpha1.InstallMode) {
	for _, field := range [][2]string{{"displayName", s.DisplayName}, {"description", s.Description}, {"provider.name", s.Provider}, {"provider.url", s.ProviderURL}} {
		if field[1] != "" {
			e.set(field[1], strings.Split("spec."+field[0], ".")...)
		}
	}
	if len(s.Keywords) > 0 {
		e.set(s.Keywords, "spec", "keywords")
	}
	if len(s.Maintainers) > 0 {
		e.set(s.Maintainers, "spec", "maintainers")
	}
	if s.Icon != nil {
		e.set([]v1alpha1.Icon{{Data: base64.StdEncoding.EncodeToString(s.Icon.Data), MediaType: s.Icon.MediaType}}, "spec", "icon")
	}
	if len(s.InstallModes) == 0 {
		return
	}
	for _, mode := range project.InstallModes {
		supported := slices.Contains(s.InstallModes, mode)
		if i := slices.IndexFunc(modes, func(m v1alpha1.InstallMode) bool { return string(m.Type) == mode }); i >= 0 {
			e.set(supported, "spec", "installModes", strconv.Itoa(i), "supported")
		} else {
			e.add(v1alpha1.InstallMode{Type: v1alpha1.InstallModeType(mode), Supported: supported}, "spec", "installModes")
		}
	}
}

// setOwned changes single fields where that is enough, which keeps the comments among them.
func (e *editor) setOwned(before, after []v1alpha1.CRDDescription) {
	list := []string{"spec", "customresourcedefinitions", "owned"}
	for i := range min(len(before), len(after)) {
		var fields map[string]json.RawMessage
		if data, err := json.Marshal(after[i]); err == nil && before[i].Name == after[i].Name && json.Unmarshal(data, &fields) == nil {
			for _, key := range slices.Sorted(maps.Keys(fields)) {
				e.set(fields[key], append(list, strconv.Itoa(i), key)...)
			}
		}
	}
	for _, added := range after[min(len(before), len(after)):] {
		e.add(added, list...)
	}
	e.set(after, list...)
}
