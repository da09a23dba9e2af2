package extensions_test

import (
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/olm/extension"
	"github.com/slipway-dev/slipway/internal/olm/why"
)

const (
	manager  = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: manager}}"
	settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"
	widgets  = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$.example.com}}"
)

func version(wanted string) func(*extension.Spec) {
	return func(s *extension.Spec) { s.Source.Catalog.Version = wanted }
}

func (o *tenant) patch(object, change string) {
	must(o, o.Patch(o.Context(), o.object(object), client.RawPatch(types.MergePatchType, []byte(change))))
}

func (o *tenant) deprecate(schema, name string) {
	o.content.Deprecations = append(o.content.Deprecations, catalog.Deprecations{
		Schema: catalog.DeprecationsSchema, Package: o.name,
		Entries: []catalog.Deprecation{{Reference: catalog.Reference{Schema: schema, Name: o.fill(name)}, Message: "move on"}},
	})
}

// A scenario whose name begins with that of a feature file does what one of upstream's scenarios there does, and expects
// what that expects. The others follow upstream's source. None has been run against upstream: see docs/conformance.md.
func TestConformance(t *testing.T) {
	inSandbox(t, map[string]func(*tenant){
		"install.feature: the latest version": func(o *tenant) {
			o.chain("1.0.0", "1.0.1", "1.2.0")
			o.publish("")
			o.extend()
			o.has("1.2.0")
			o.exists(settings, `"olm.operatorframework.io/owner-name":"$"`, `"controller":true`)
			o.exists(manager, `"revisionHistoryLimit":1`, `"olm.targetNamespaces":""`)
			o.shows("Deprecated=False/NotDeprecated", "BundleDeprecated=False/NotDeprecated")
			o.isExplained(why.Installed, "")
		},
		"install.feature: two catalogs of one priority": func(o *tenant) {
			o.chain("1.0.0")
			o.publish("-a")
			o.publish("-b")
			o.extend()
			o.retries(why.AmbiguousCatalogs, `found bundles for package "$" in multiple catalogs with the same priority [$-a $-b]`)
		},
		"install.feature: webhooks": func(o *tenant) {
			o.install("webhookdefinitions: []", `webhookdefinitions: [{type: ValidatingAdmissionWebhook, generateName: $.example.com, deploymentName: manager, containerPort: 443,
    sideEffects: None, admissionReviewVersions: [v1], rules: [{apiGroups: [$.example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE]}]}]`)
			o.exists("{apiVersion: v1, kind: Secret, metadata: {name: manager-service-cert}}", "tls.crt")
			o.exists("{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $.example.com}}", `"caBundle"`, "manager-service")
		},
		"install.feature: an account is ignored": func(o *tenant) {
			o.chain("1.0.0")
			o.publish("")
			o.extend(func(s *extension.Spec) { s.ServiceAccount.Name = "nobody" })
			o.has("1.0.0")
		},
		"update.feature: to a successor": func(o *tenant) {
			o.chain("1.0.0", "1.0.1")
			o.publish("")
			o.extend(version("1.0.0"))
			o.has("1.0.0")
			o.extend(version("1.0.1"))
			o.has("1.0.1")
			o.exists(settings, `"version":"1.0.1"`)
		},
		"update.feature: not to another, unless by force": func(o *tenant) {
			o.chain("1.0.0", "1.0.1", "1.2.0")
			o.publish("")
			o.extend(version("1.0.0"))
			o.has("1.0.0")
			o.extend(version("1.2.0"))
			o.retries(why.NoUpgrade, `error upgrading from currently installed version "1.0.0": no bundles found for package "$" matching version "1.2.0"`, "Installed=True")
			o.extend(version("1.2.0"), func(s *extension.Spec) { s.Source.Catalog.UpgradeConstraintPolicy = extension.SelfCertified })
			o.has("1.2.0")
		},
		"update.feature: when the catalog has a new image": func(o *tenant) {
			o.install()
			o.release("1.1.0", "stable", "1.0.0")
			o.release("1.3.0", "stable", "1.1.0")
			o.publish("")
			o.has("1.3.0")
		},
		"update.feature: a second extension of the package": func(o *tenant) {
			o.install()
			first := o.name
			second := o.extension()
			second.Name += "-again"
			must(o, extension.Apply(o.Context(), o, second))
			o.name = second.Name
			o.retries(why.AlreadyOwned, "already exists in namespace '"+first+"' and cannot be managed by operator-controller")
		},
		"uninstall.feature: everything goes": func(o *tenant) {
			o.install()
			must(o, extension.Delete[extension.ClusterExtension](o.Context(), o, o.name))
			for _, object := range []string{manager, settings, widgets} {
				o.isGone(object)
			}
		},
		"recover.feature: an object is restored": func(o *tenant) {
			o.install()
			must(o, o.Delete(o.Context(), o.object(settings)))
			o.exists(settings)
			o.patch(settings, `{"data":{"version":"mine"}}`)
			o.exists(settings, `"version":"1.0.0"`)
		},
		"recover.feature: the namespace comes later": func(o *tenant) {
			o.chain("1.0.0")
			o.publish("")
			o.extend(func(s *extension.Spec) { s.Namespace += "-later" })
			o.retries(why.NoNamespace, "Installed=False/Failed")
			must(o, o.Create(o.Context(), o.object("{apiVersion: v1, kind: Namespace, metadata: {name: $-later}}")))
			o.has("1.0.0")
		},
		"recover.feature: an object in the way is removed": func(o *tenant) {
			must(o, o.Create(o.Context(), o.object(settings)))
			o.chain("1.0.0")
			o.publish("")
			o.extend()
			o.retries(why.AlreadyOwned, "Installed=False/Failed")
			must(o, o.Delete(o.Context(), o.object(settings)))
			o.has("1.0.0")
		},
		"recover.feature: with the catalog deleted, objects are still restored": func(o *tenant) {
			o.install()
			must(o, extension.Delete[extension.ClusterCatalog](o.Context(), o, o.name))
			o.shows("Deprecated=Unknown/DeprecationStatusUnknown")
			must(o, o.Delete(o.Context(), o.object(settings)))
			o.exists(settings)
		},
		"recover.feature: with the catalog deleted, the spec may change but for its version": func(o *tenant) {
			o.install()
			must(o, extension.Delete[extension.ClusterCatalog](o.Context(), o, o.name))
			o.extend(func(s *extension.Spec) { s.Install.Preflight.CRDUpgradeSafety.Enforcement = extension.NoEnforcement })
			o.has("1.0.0")
			o.extend(version("1.0.1"))
			o.retries(why.NoCatalog, "Installed=True")
		},
		"user-managed-fields.feature: a user's annotation stays": func(o *tenant) {
			o.install()
			o.patch(manager, `{"metadata":{"labels":{"team":"a"}},"spec":{"template":{"metadata":{"annotations":{"restartedAt":"now"}}}}}`)
			o.release("1.1.0", "stable", "1.0.0")
			o.publish("")
			o.has("1.1.0")
			o.exists(manager, "manager:1.1.0", `"team":"a"`, `"restartedAt":"now"`)
		},

		"a range": func(o *tenant) {
			o.chain("1.0.0", "1.0.1", "1.1.0")
			o.publish("")
			o.extend(version("~1.0"))
			o.has("1.0.1")
		},
		"every channel counts, unless some are named": func(o *tenant) {
			o.release("1.0.0", "stable", "")
			o.release("2.0.0", "fast", "1.0.0")
			o.publish("")
			o.extend(func(s *extension.Spec) { s.Source.Catalog.Channels = []string{"stable"} })
			o.has("1.0.0")
			o.extend()
			o.has("2.0.0")
		},
		"a package that is not there": func(o *tenant) {
			o.chain("1.0.0")
			o.publish("")
			o.extend(func(s *extension.Spec) { s.Source.Catalog.PackageName = "other" })
			o.retries(why.NotOffered, `no bundles found for package "other"`, "BundleDeprecated=Unknown/Absent")
		},
		"a range of skipped versions": func(o *tenant) {
			o.install()
			o.release("3.0.0", "stable", "2.0.0")
			o.content.Channels[0].Entries[1].SkipRange = ">=1.0.0 <3.0.0"
			o.publish("")
			o.has("3.0.0")
		},
		"priority beats version": func(o *tenant) {
			o.chain("1.0.0")
			o.publish("-old", func(s *extension.CatalogSpec) { s.Priority = 1 })
			o.release("2.0.0", "stable", "1.0.0")
			o.publish("-new")
			o.extend()
			o.has("1.0.0")
		},
		"a catalog that cannot be read stops it, until that is unavailable": func(o *tenant) {
			o.chain("1.0.0")
			o.publish("")
			o.publish("-broken", func(s *extension.CatalogSpec) { s.Source.Image.Ref = "example.com/nothing:1" })
			o.extend()
			o.retries(why.CatalogDown, "error walking catalogs")
			o.publish("-broken", func(s *extension.CatalogSpec) { s.AvailabilityMode = extension.Unavailable })
			o.has("1.0.0")
			o.exists("{apiVersion: olm.operatorframework.io/v1, kind: ClusterCatalog, metadata: {name: $-broken}}", "UserSpecifiedUnavailable", `metadata.name":"$-broken"`)
		},
		"a deprecated bundle is passed over": func(o *tenant) {
			o.chain("1.0.0", "1.1.0")
			o.deprecate(catalog.BundleSchema, "$.v1.1.0")
			o.publish("")
			o.extend()
			o.has("1.0.0")
			o.extend(version("1.1.0"))
			o.shows("version=1.1.0", " Deprecated=True/Deprecated: move on", "BundleDeprecated=True", "PackageDeprecated=False")
		},
		"a deprecated package": func(o *tenant) {
			o.deprecate(catalog.PackageSchema, "")
			o.install()
			o.shows("PackageDeprecated=True/Deprecated: move on", "ChannelDeprecated=False")
		},
		"a dependency, with no runner-up": func(o *tenant) {
			o.release("1.0.0", "stable", "")
			o.release("2.0.0", "stable", "1.0.0", "{owned:", "{required: [{name: others.example.com, kind: Other, version: v1}], owned:")
			o.publish("")
			o.extend()
			o.retries(why.MissingDependency, `bundle "$.v2.0.0" has a dependency declared via property "olm.gvk.required"`, "version=\n")
		},
		"no AllNamespaces": func(o *tenant) {
			o.release("1.0.0", "stable", "", "AllNamespaces", "OwnNamespace")
			o.publish("")
			o.extend()
			o.retries(why.UnsupportedBundle, `error for resolved bundle "$.v1.0.0" with version "1.0.0": unsupported bundle`)
		},
		"an image that is not there": func(o *tenant) {
			o.chain("1.0.0")
			o.content.Bundles[0].Image = "example.com/nothing:1"
			o.publish("")
			o.extend()
			o.retries(why.Unpack)
		},
		"an unsafe change to a CRD, unless the check is off": func(o *tenant) {
			o.install()
			o.release("1.1.0", "stable", "1.0.0", "size: {type: integer}", "size: {type: integer, minimum: 1}")
			o.publish("")
			o.retries(why.UnsafeCRD, `validating upgrade for CRD "widgets.$.example.com"`, "version=1.0.0", "Installed=True")
			o.exists(settings, `"version":"1.0.0"`)
			o.extend(func(s *extension.Spec) { s.Install.Preflight.CRDUpgradeSafety.Enforcement = extension.NoEnforcement })
			o.has("1.1.0")
		},
		"a changed selector": func(o *tenant) {
			o.install()
			o.release("1.1.0", "stable", "1.0.0", "app: manager", "app: other")
			o.publish("")
			o.retries(why.Selector, "version=1.0.0")
		},
		"what the next bundle lacks is deleted, a CRD and the old roles too": func(o *tenant) {
			o.install()
			o.release("1.1.0", "stable", "1.0.0", crdTemplate, "", configTemplate, "", "{owned: [{name: widgets.$.example.com, kind: Widget, version: v1}]}", "{}")
			o.publish("")
			o.has("1.1.0")
			o.isGone(settings)
			o.isGone(widgets)
			var roles rbacv1.ClusterRoleList
			must(o, o.List(o.Context(), &roles, client.MatchingLabels{extension.OwnerNameLabel: o.name}))
			if len(roles.Items) != 1 || !strings.HasPrefix(roles.Items[0].Name, o.name+".v1.1.0-") {
				o.Errorf("roles = %+v", roles.Items)
			}
		},
		"what is to be kept has no owner, and stays": func(o *tenant) {
			o.install("{name: settings}", "{name: settings, annotations: {helm.sh/resource-policy: keep}}")
			must(o, extension.Delete[extension.ClusterExtension](o.Context(), o, o.name))
			o.isGone(manager)
			if owners := o.exists(settings).GetOwnerReferences(); len(owners) > 0 {
				o.Errorf("owners = %v", owners)
			}
		},
		"it is installed though no pod starts": func(o *tenant) {
			o.install("spec: {serviceAccountName: manager,", "spec: {serviceAccountName: nobody,")
			o.isExplained(why.Stuck, why.NotReady)
		},
		"the API refuses": func(o *tenant) {
			o.extend()
			for want, edit := range map[string]func(*extension.Spec){
				"namespace is immutable":   func(s *extension.Spec) { s.Namespace = "other" },
				"packageName is immutable": func(s *extension.Spec) { s.Source.Catalog.PackageName = "other" },
				"channels[0]":              func(s *extension.Spec) { s.Source.Catalog.Channels = []string{"Stable"} },
			} {
				if err := extension.Apply(o.Context(), o, o.extension(edit)); err == nil || !strings.Contains(err.Error(), want) {
					o.Errorf("want %q: %v", want, err)
				}
			}
			if err := extension.Apply(o.Context(), o, extension.NewCatalog(o.name, "example.com/catalog")); err == nil {
				o.Error("an image with no tag is taken")
			}
		},
	})
}
