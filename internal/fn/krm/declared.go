package krm

import (
	"encoding/json"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// The annotation by which an object declares a function and is its config, under its current key and its old one.
const (
	FunctionKey    = "config.kubernetes.io/function"
	OldFunctionKey = "config.k8s.io/function"
)

// Pipeline is the functions that a file lists, each as an Entry or as something that holds one.
type Pipeline[E any] struct {
	Mutators   []E `json:"mutators"`
	Validators []E `json:"validators"`
}

// Entry is a function as a Kptfile declares it.
type Entry struct {
	Name       string `json:"name"`
	Image      string `json:"image"`
	Tag        string `json:"tag"`
	Exec       string `json:"exec"`
	ConfigPath string `json:"configPath"`
	// ConfigMap's values are strings, with or without quotes.
	ConfigMap map[string]json.RawMessage `json:"configMap"`
	Selection
}

// ConfigMap returns keys and values as the functionConfig that kpt makes of them.
func ConfigMap(kind string, data map[string]string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	Set(node, "apiVersion", "v1")
	Set(node, "kind", kind)
	Set(Ensure(node, "metadata"), "name", "function-input")
	SetAll(Ensure(node, "data"), data)
	return node
}
