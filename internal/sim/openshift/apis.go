package openshift

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

//go:embed apis.txt
var apiTable string

// columns are what kubectl prints for the kinds that are simulated.
var columns = map[string][]apiextensionsv1.CustomResourceColumnDefinition{
	"MachineConfigPool": {
		{Name: "Config", Type: "string", JSONPath: ".status.configuration.name"},
		{Name: "Updated", Type: "string", JSONPath: `.status.conditions[?(@.type=="Updated")].status`},
		{Name: "Updating", Type: "string", JSONPath: `.status.conditions[?(@.type=="Updating")].status`},
		{Name: "Degraded", Type: "string", JSONPath: `.status.conditions[?(@.type=="Degraded")].status`},
		{Name: "MachineCount", Type: "integer", JSONPath: ".status.machineCount"},
		{Name: "UpdatedMachineCount", Type: "integer", JSONPath: ".status.updatedMachineCount"},
	},
	"Route": {
		{Name: "Host", Type: "string", JSONPath: ".spec.host"},
		{Name: "Admitted", Type: "string", JSONPath: ".status.ingress[0].conditions[0].status"},
		{Name: "Service", Type: "string", JSONPath: ".spec.to.name"},
	},
}

// definitions take any content: upstream's schemas are not to be had as a Go module, and would be most of the start.
var definitions = sync.OnceValue(func() (all []*apiextensionsv1.CustomResourceDefinition) {
	var heading []string
	for line := range strings.Lines(apiTable) {
		switch line[0] {
		case '#':
		case ' ':
			for _, entry := range strings.Fields(line) {
				all = append(all, definition(schema.GroupVersion{Group: heading[0], Version: heading[1]}, apiextensionsv1.ResourceScope(heading[2]), entry))
			}
		default:
			heading = strings.Fields(line)
		}
	}
	return all
})

func definition(gv schema.GroupVersion, scope apiextensionsv1.ResourceScope, entry string) *apiextensionsv1.CustomResourceDefinition {
	names := strings.Split(entry, ",")
	kind, plural, _ := strings.Cut(names[0], "/")
	kind, noStatus := strings.CutSuffix(kind, "-")
	guess, _ := meta.UnsafeGuessKindToResource(gv.WithKind(kind))
	plural = cmp.Or(plural, guess.Resource)
	version := apiextensionsv1.CustomResourceDefinitionVersion{
		Name: gv.Version, Served: true, Storage: true, AdditionalPrinterColumns: columns[kind],
		Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{
			Type: "object", XPreserveUnknownFields: new(true), Description: "Simulated by slipway: any content is accepted.",
		}},
	}
	if !noStatus {
		version.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + gv.Group, Annotations: map[string]string{node.SimulatedAnnotation: "true"}},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: gv.Group, Scope: scope, Versions: []apiextensionsv1.CustomResourceDefinitionVersion{version},
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural, ShortNames: names[1:]},
		},
	}
}

// Serves reports whether a text names an API group that the profile has.
func Serves(text string) bool {
	words := strings.FieldsFunc(text, func(r rune) bool { return r != '.' && r != '-' && !unicode.IsLetter(r) })
	return slices.ContainsFunc(definitions(), func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return slices.Contains(words, crd.Spec.Group)
	})
}

// installAPIs leaves alone the CRDs that exist, since a user may have put upstream's in their place.
func (s *simulator) installAPIs(ctx context.Context) error {
	for _, step := range []func(*apiextensionsv1.CustomResourceDefinition) error{
		func(crd *apiextensionsv1.CustomResourceDefinition) error {
			return client.IgnoreAlreadyExists(s.Create(ctx, crd))
		},
		func(crd *apiextensionsv1.CustomResourceDefinition) error { return s.establish(ctx, crd) },
	} {
		var all errgroup.Group
		all.SetLimit(8)
		for _, crd := range definitions() {
			all.Go(func() error { return step(crd.DeepCopy()) })
		}
		if err := all.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// seeded are the groups in which the profile creates objects at once.
var seeded = []string{"config.openshift.io", "machineconfiguration.openshift.io", "security.openshift.io"}

// establish waits until a CRD is served. For a seeded one it backdates that, or each create would sleep two seconds.
func (s *simulator) establish(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		if err := s.Get(ctx, client.ObjectKeyFromObject(crd), crd); err != nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
			return false, err
		}
		if since := &apihelpers.FindCRDCondition(crd, apiextensionsv1.Established).LastTransitionTime; slices.Contains(seeded, crd.Spec.Group) && time.Since(since.Time) < time.Minute {
			*since = metav1.NewTime(time.Now().Add(-time.Hour))
			if s.Status().Update(ctx, crd) != nil {
				return false, nil
			}
		}
		_, err := s.RESTMapper().RESTMapping(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, crd.Spec.Versions[0].Name)
		return err == nil, nil
	})
}
