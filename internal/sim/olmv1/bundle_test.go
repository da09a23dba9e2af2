package olmv1_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/sim/olmv1"
)

func TestBundle(t *testing.T) {
	edit := func(pairs ...string) files {
		return files{"manifests/csv.yaml": strings.NewReplacer(pairs...).Replace(csv)}
	}
	add := func(lines string) files { return files{"manifests/csv.yaml": csv + lines} }
	hooks := func(list ...string) files {
		return add("  webhookdefinitions:\n  - {deploymentName: manager, " + strings.Join(list, "}\n  - {deploymentName: manager, ") + "}\n")
	}
	const (
		validating = "type: ValidatingAdmissionWebhook, generateName: v.example.com"
		converting = "type: ConversionWebhook, generateName: c.example.com, conversionCRDs: [apps.example.com]"
	)
	plain := crd(stored("v1", "{type: object}"))
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"plain":               {},
		"own namespace only":  {edit("AllNamespaces", "OwnNamespace"), "csv.yaml:5 install mode AllNamespaces"},
		"mode not supported":  {edit("true", "false"), "csv.yaml:5 install mode AllNamespaces"},
		"required CRD":        {add("    required: [{name: dbs.example.com}]\n"), "csv.yaml:9 the CRD dbs.example.com"},
		"required APIService": {add("  apiservicedefinitions: {required: [{group: a.io, version: v1}]}\n"), "csv.yaml:9 depends on the APIService v1.a.io"},
		"owned APIService":    {add("  apiservicedefinitions: {owned: [{group: a.io, version: v1}]}\n"), "csv.yaml:9 owns the APIService v1.a.io"},
		"package dependency": {
			files{"metadata/dependencies.yaml": "dependencies:\n- {type: olm.label, value: {label: a}}\n- {type: olm.package, value: {packageName: db}}\n"},
			`dependencies.yaml:3 olm.package {"packageName":"db"}`,
		},
		"constraint": {
			files{"metadata/properties.yaml": "properties:\n- {type: olm.gvk, value: {}}\n- {type: olm.constraint, value: {}}\n"}, "properties.yaml:3 olm.constraint {}",
		},
		"annotated dependency": {edit("app.v1}", `app.v1, annotations: {olm.properties: '[{"type": "olm.gvk.required", "value": {}}]'}}`), "csv.yaml:3 olm.gvk.required {}"},
		"broken annotation":    {edit("app.v1}", `app.v1, annotations: {olm.properties: '['}}`), "csv.yaml:3 array of properties"},
		"repeated Deployment":  {edit("{name: manager}", "{name: manager}, {name: manager}"), "csv.yaml:6 named manager"},
		"Deployment's name":    {edit("manager", "Manager"), "csv.yaml:6 name for a Deployment"},
		"CRD not shipped":      {edit("apps.example", "dbs.example"), "csv.yaml:8 does not ship it"},
		"repeated CRD":         {files{"manifests/dup.yaml": plain}, "dup.yaml:3 twice"},
		"v1beta1 CRD":          {files{"manifests/crd.yaml": strings.Replace(plain, "io/v1", "io/v1beta1", 1)}, "crd.yaml:1 does not serve"},
		"other kind":           {files{"manifests/job.yaml": "apiVersion: batch/v1\nkind: Job\nmetadata: {name: a}\n"}, "job.yaml:2 Job a"},
		"webhooks":             {files: hooks(validating, converting, "type: MutatingAdmissionWebhook, generateName: v.example.com")},
		"repeated webhook":     {hooks(validating, validating), "csv.yaml:11 named v.example.com"},
		"webhook's name":       {hooks(validating + "-"), "csv.yaml:10 name for a webhook"},
		"webhook's Deployment": {add("  webhookdefinitions: [{" + validating + "}]\n"), "csv.yaml:9 does not have"},
		"every group":          {hooks(validating + ", rules: [{apiGroups: ['*']}]"), "csv.yaml:10 every API group"},
		"OLM v1's group":       {hooks(validating + ", rules: [{apiGroups: [olm.operatorframework.io]}]"), "csv.yaml:10 own API group"},
		"OLM v0's group":       {files: hooks(validating + ", rules: [{apiGroups: [operators.coreos.com]}]")},
		"webhook configurations": {
			hooks(validating + ", rules: [{apiGroups: [admissionregistration.k8s.io], resources: [MutatingWebhookConfigurations]}]"), "csv.yaml:10 webhook configurations",
		},
		"converts another's CRD": {hooks(strings.Replace(converting, "apps", "dbs", 1)), "csv.yaml:10 does not own"},
		"converted twice":        {hooks(converting, strings.Replace(converting, "c.example", "d.example", 1)), "csv.yaml:11 two conversion webhooks"},
		"conversion and modes": {
			files{"manifests/csv.yaml": strings.Replace(hooks(converting)["manifests/csv.yaml"], "true}", "true}, {type: OwnNamespace, supported: true}", 1)},
			"csv.yaml:5 other install modes than AllNamespaces",
		},
		"conversion and unknown fields": {
			files{"manifests/csv.yaml": hooks(converting)["manifests/csv.yaml"], "manifests/crd.yaml": plain + "  preserveUnknownFields: true\n"}, "crd.yaml:12 preserves unknown fields",
		},
	} {
		t.Run(name, func(t *testing.T) { expect(t, olmv1.Bundle(parse(t, c.files)), lines(c.want)...) })
	}
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}
