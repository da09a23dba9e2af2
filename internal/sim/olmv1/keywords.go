package olmv1

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
)

// refusedKeywords returns the changes to one field's own keywords that OLM v1 refuses.
// Only a few keywords may change at all, and those only so as to allow more.
func refusedKeywords(keywords []crdschema.KeywordChange) (changes []change) {
	for _, k := range keywords {
		if k.Kind == crdschema.Widened {
			continue
		}
		c := change{
			what:   describe(k),
			fix:    remedy{step: "leave " + k.Keyword + " as it was", orNewVersion: true},
			detail: string(k.From) + " " + string(k.To),
			at:     []string{k.Keyword},
		}
		values := strings.Join(slices.Sorted(slices.Values(k.Values)), ", ")
		switch {
		case k.Kind == crdschema.RequiredAdded:
			c.what, c.detail = "now requires "+values, ""
			c.fix.step = "make the field optional"
		case k.Kind == crdschema.EnumNarrowed:
			c.what, c.detail = "no longer allows "+values, ""
		case slices.Contains(comparedWhole, k.Keyword):
			c.fix.step = "leave all that is below " + k.Keyword + " as it was, descriptions too"
		case k.Kind == crdschema.Replaced && !slices.Contains(checked, k.Keyword):
			c.fix.step = "OLM v1 refuses every change that it cannot classify: " + c.fix.step
		}
		changes = append(changes, c)
	}
	return changes
}

var (
	// checked are the keywords that OLM v1 has a check for, beside bounds, enum and required.
	checked = []string{"type", "default", "pattern", "nullable"}
	// comparedWhole are the keywords that hold schemas, in which OLM v1 allows no change at all.
	comparedWhole = []string{"additionalProperties", "allOf", "anyOf", "oneOf", "not"}
)

func describe(k crdschema.KeywordChange) string {
	const longest = 60
	brief := len(k.From) <= longest && len(k.To) <= longest
	switch {
	case k.From == nil && brief:
		return fmt.Sprintf("gains %s: %s", k.Keyword, k.To)
	case k.To == nil && brief:
		return fmt.Sprintf("loses %s: %s", k.Keyword, k.From)
	case k.From == nil:
		return "gains " + k.Keyword
	case k.To == nil:
		return "loses " + k.Keyword
	case brief:
		return fmt.Sprintf("changes its %s from %s to %s", k.Keyword, k.From, k.To)
	}
	return "changes its " + k.Keyword
}
