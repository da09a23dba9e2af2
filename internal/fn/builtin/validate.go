package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/kubeapi/kubeschema"
)

// validate checks objects against Kubernetes' schemas, and those of the CRDs among them.
func validate(list *krm.List) (err error) {
	var data map[string]string
	if list.Config != nil {
		if data, err = settings(list.Config, nil); err != nil {
			return err
		}
	}
	switches := map[string]bool{}
	for _, key := range []string{"strict", "ignore_missing_schemas"} {
		if switches[key], err = strconv.ParseBool(cmp.Or(data[key], "false")); err != nil {
			return fmt.Errorf("%s is %q, and must be true or false", key, data[key])
		}
	}
	skipped := append(strings.Fields(strings.ReplaceAll(data["skip_kinds"], ",", " ")), krm.Kptfile, "Kustomization")
	validator, objects := kubeschema.Validator{Strict: switches["strict"]}, make([][]byte, len(list.Items))
	for i, item := range list.Items {
		if objects[i], err = krm.JSON(item.YNode()); err != nil {
			return fmt.Errorf("%s: %w", item, err)
		}
		if item.GetKind() == "CustomResourceDefinition" {
			_ = validator.AddCRD(objects[i]) // its own check says what is wrong with it
		}
	}
	for i, item := range list.Items {
		if item.IsLocal() || slices.Contains(skipped, item.GetKind()) {
			continue
		}
		problems, known := validator.Validate(objects[i])
		if !known && !switches["ignore_missing_schemas"] {
			problems = []kubeschema.Problem{{Message: fmt.Sprintf(
				"there is no schema for %s of %s: add its CRD, list it in skip_kinds, or set ignore_missing_schemas", item.GetKind(), item.GetApiVersion())}}
		}
		for _, p := range problems {
			r := krm.Result{Message: p.Message, Severity: finding.Error, Pos: item.At(strings.Split(p.Path, ".")...)}
			list.Results = append(list.Results, r.About(item, cmp.Or(p.Unknown, p.Path))) // kubeval names an unknown field alone
		}
	}
	return nil
}

func schemaLocations(config *yaml.Node) string {
	if data := krm.Strings(krm.Field(config, "data")); data["schema_location"]+data["additional_schema_locations"] != "" {
		return "schemas from elsewhere"
	}
	return ""
}
