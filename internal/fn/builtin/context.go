package builtin

import (
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
)

// contextName is that of the ConfigMap which tells functions the name of their package.
const contextName = "kptfile.kpt.dev"

// generatePackageContext makes that ConfigMap for the package itself. As in kpt, those of sub-packages are removed.
func generatePackageContext(list *krm.List) error {
	list.Items = slices.DeleteFunc(list.Items, func(item krm.Item) bool {
		return item.GetApiVersion() == "v1" && item.GetKind() == "ConfigMap" && item.GetName() == contextName
	})
	i := slices.IndexFunc(list.Items, func(item krm.Item) bool { return item.Path == krm.Kptfile })
	if i < 0 {
		return nil
	}
	node := krm.ConfigMap("ConfigMap", map[string]string{"name": list.Items[i].GetName()})
	krm.Set(krm.Field(node, "metadata"), "name", contextName)
	krm.Set(krm.Ensure(node, "metadata", "annotations"), krm.LocalConfig, "true")
	made := krm.Item{RNode: yaml.NewRNode(node), Path: "package-context.yaml", Index: krm.Unplaced}
	list.Items = append(list.Items, made)
	list.Results = append(list.Results, krm.Info("generated package context").About(made, ""))
	return nil
}
