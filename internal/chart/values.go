package chart

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Values are those that a user gives, over the chart's defaults. The zero value has none.
type Values struct {
	table map[string]any
	// files are those that they came from, in order.
	files []manifest.Document
}

// WithFile returns the values with those of a file over them, as `--values` gives them.
func (v Values) WithFile(path string) (Values, error) {
	documents, err := manifest.ReadFile(path)
	if manifest.IsMissing(err) {
		return v, finding.Reject(finding.Chart, finding.Position{File: path}, "there is no such file of values", "correct its path")
	}
	for _, document := range documents {
		table, err := loader.LoadValues(bytes.NewReader(document.JSON))
		if err != nil {
			return v, finding.Reject(finding.Chart, document.Pos, "the values are no mapping", "write them as keys with values, as in the chart's values.yaml")
		}
		v = Values{table: loader.MergeMaps(v.table, table), files: append(slices.Clip(v.files), document)}
	}
	return v, err
}

// WithJSON returns the values with those of a mapping over them.
func (v Values) WithJSON(mapping []byte) (Values, error) {
	table, err := loader.LoadValues(bytes.NewReader(mapping))
	v.table = loader.MergeMaps(v.table, table)
	return v, err
}

// With returns the values with an assignment over them, as `--set` gives it. at is where that is written, if in a file.
func (v Values) With(assignment string, at finding.Position) (Values, error) {
	v.table = v.Table()
	if err := strvals.ParseInto(assignment, v.table); err != nil {
		return v, finding.Reject(finding.Chart, at, fmt.Sprintf("cannot set %q: %v", assignment, err), "write it as Helm's --set takes it, such as webhook.enabled=true")
	}
	return v, nil
}

// Table returns a copy of the values, for Helm to change.
func (v Values) Table() map[string]any {
	if v.table == nil {
		return map[string]any{}
	}
	return runtime.DeepCopyJSON(v.table)
}

// at is where a value is written: in the last of the user's files that has it, or else among the chart's defaults.
func (v Values) at(c *Chart, field []string) finding.Position {
	for _, file := range slices.Backward(v.files) {
		if len(field) > 0 && file.At(field...) != file.At(field[:len(field)-1]...) {
			return file.At(field...)
		}
	}
	return c.At(ValuesFile, field...)
}

// eachValue calls visit for each value below a table that is no table itself, in the order of their paths.
func eachValue(table map[string]any, path []string, visit func(path []string, value any)) {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		below := append(slices.Clip(path), key)
		if inner, isTable := table[key].(map[string]any); isTable {
			eachValue(inner, below, visit)
		} else {
			visit(below, table[key])
		}
	}
}

var aboutCRDs = regexp.MustCompile(`(?i)crd|customresourcedefinition`)

// CRDSwitch returns an assignment that has the chart render CRDs, for one that renders none by default. It is empty if there is none.
func (c *Chart) CRDSwitch(ctx context.Context, o Options) (assignment string) {
	loaded, err := c.Load()
	if err != nil {
		return ""
	}
	most := 0
	eachValue(loaded.Values, nil, func(path []string, value any) {
		name := strings.Join(path, ".")
		isOn, isSwitch := value.(bool)
		if !isSwitch || !aboutCRDs.MatchString(name) {
			return
		}
		tried, candidate := o, fmt.Sprintf("%s=%t", name, !isOn) // it may be called skipCRDs
		tried.Values, _ = o.Values.With(candidate, finding.Position{})
		if r, err := c.Render(ctx, tried); err == nil {
			if n := len(manifest.OfKind(r.Objects(), "CustomResourceDefinition")); n > most {
				assignment, most = candidate, n
			}
		}
	})
	return assignment
}

var remoteReference = regexp.MustCompile(`"\$ref"\s*:\s*"https?://`)

// WithoutRemoteSchema returns the chart without a schema that Helm would have to fetch parts of, and whether it had one.
func (c *Chart) WithoutRemoteSchema() (*Chart, bool) {
	next := c.clone()
	maps.DeleteFunc(next.files, func(name string, data []byte) bool {
		return strings.HasSuffix(name, schemaFile) && remoteReference.Match(data)
	})
	return next, len(next.files) < len(c.files)
}
