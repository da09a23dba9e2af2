package deep

import (
	"regexp"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
)

// meanings are values for the fields that Kubernetes' own types have, by the end of a field's name. Each leaves a pod able to run.
var meanings = []struct {
	name   string
	values []string
}{
	{`labels|annotations`, []string{`{"example.com/first": "one"}`}},
	{`nodeSelector`, []string{`{"kubernetes.io/os": "linux"}`}},
	{`resources|resourceRequirements`, []string{`{"requests": {"cpu": "20m", "memory": "300Mi"}, "limits": {"memory": "400Mi"}}`}},
	{`tolerations`, []string{`[{"key": "example.com/busy", "operator": "Exists", "effect": "NoSchedule"}]`}},
	{`affinity`, []string{`{"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": {"matchExpressions": [{"key": "example.com/fast", "operator": "Exists"}]}}]}}`}},
	{`topologySpreadConstraints`, []string{`[{"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}]`}},
	{`securityContext`, []string{`{"runAsGroup": 2000}`}},
	{`env|envVars|envs`, []string{`[{"name": "EXAMPLE", "value": "one"}]`}},
	{`imagePullSecrets`, []string{`[{"name": "example"}]`}},
	{`volumes`, []string{`[{"name": "example", "emptyDir": {}}]`}},
	{`containers|sidecars`, []string{`[{"name": "example", "image": "example.invalid/sidecar:1"}]`}},
	{`probe`, []string{`{"periodSeconds": 7, "failureThreshold": 9}`}},
	{`pullPolicy`, []string{`"Always"`}},
	{`storageClass|storageClassName`, []string{`"standard"`}},
	{`serviceType`, []string{`"NodePort"`}},
	{`priorityClassName`, []string{`"system-cluster-critical"`}},
	{`accessModes`, []string{`["ReadWriteMany"]`}},
	{`timeout|interval|period|duration`, []string{`"2m"`}},
}

// countName matches a field that says how many pods there are.
var countName = regexp.MustCompile(`(?i)(replicas|replicaCount|size|members|instances|nodes)$`)

// sizeName matches a field that says how large a volume is.
var sizeName = regexp.MustCompile(`(?i)(storage|(storage|volume|disk)Size|capacity)$`)

// wellKnown returns meaningful values for a field, if its name and its schema are those of a type that is known.
func wellKnown(name string, s *crdschema.Schema, value any) (all []any) {
	if s.Type == "integer" && countName.MatchString(name) {
		count, _ := value.(int64)
		return []any{max(count, 1) + 2, int64(0)}
	}
	if (s.Type == "string" || s.XIntOrString) && sizeName.MatchString(name) || s.Type == "boolean" && switchName.MatchString(name) {
		if s.Type != "boolean" && value == nil && s.Default == nil {
			return []any{"20Gi"}
		}
		return otherValues(s, value)
	}
	for _, meaning := range meanings {
		if !regexp.MustCompile(`(?i)(` + meaning.name + `)$`).MatchString(name) {
			continue
		}
		for _, text := range meaning.values {
			all = append(all, decoded(text))
		}
	}
	holder := &crdschema.Schema{Type: "object", Properties: map[string]crdschema.Schema{name: *s}}
	return slices.DeleteFunc(all, func(other any) bool {
		return len(crdschema.Validate(s, other)) > 0 || len(crdschema.Pruned(holder, map[string]any{name: other})) > 0
	})
}

func decoded(text string) (value any) {
	_ = utiljson.Unmarshal([]byte(text), &value) // it is a constant, or was read from JSON
	return value
}
