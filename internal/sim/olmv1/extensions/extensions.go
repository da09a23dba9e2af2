package extensions

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/olm/extension"
	"github.com/slipway-dev/slipway/internal/sim/olmv1"
)

func (c *controller) syncExtension(ctx context.Context, e *extension.ClusterExtension, catalogs []*extension.ClusterCatalog) error {
	a, err := c.application(ctx, e)
	if err != nil {
		return err
	}
	choice, failure := c.resolve(e, a.Installed.Bundle, catalogs)
	isResolved := failure == nil
	wanted := revision{Bundle: extension.Bundle{Name: choice.Bundle.Name, Version: choice.Bundle.Version().String()}, Image: choice.Bundle.Image}
	// With every catalog of its own deleted, what is installed is still kept up.
	if version := e.Spec.Source.Catalog.Version; a.Installed.Name != "" && !slices.ContainsFunc(catalogs, e.Selects) && (version == "" || version == a.Installed.Version) {
		wanted, failure = a.Installed, nil
	}
	if failure == nil {
		if failure = c.apply(ctx, e, a, wanted); failure != nil {
			failure = fmt.Errorf("error for resolved bundle %q with version %q: %w", wanted.Name, wanted.Version, failure)
		}
	}

	before := e.Status
	e.Status = extension.Status{Conditions: slices.Clone(before.Conditions)}
	status := conditions{&e.Status.Conditions, e.Generation}
	status.setDeprecations(e.Spec.Source.Catalog, a.Installed.Name, choice.From.Catalog, isResolved)
	// After a failed upgrade, this stays True for the old bundle.
	if a.Installed.Name != "" {
		e.Status.Install = &extension.InstallStatus{Bundle: a.Installed.Bundle}
		status.set(extension.Installed, metav1.ConditionTrue, extension.Succeeded, "Installed bundle "+a.Installed.Image+" successfully")
	} else {
		status.set(extension.Installed, metav1.ConditionFalse, "Failed", "No bundle installed")
	}
	status.setProgress("Desired state reached", failure)
	if reflect.DeepEqual(before, e.Status) {
		return failure
	}
	return errors.Join(failure, extension.UpdateStatus(ctx, c, e))
}

// resolve fails if any of the catalogs that the extension selects cannot be read.
func (c *controller) resolve(e *extension.ClusterExtension, installed extension.Bundle, all []*extension.ClusterCatalog) (olmv1.Choice, error) {
	filter := e.Spec.Source.Catalog
	if _, err := metav1.LabelSelectorAsSelector(filter.Selector); err != nil {
		return olmv1.Choice{}, fmt.Errorf("desired catalog selector is invalid: %w", err)
	}
	var catalogs []olmv1.Catalog
	for _, cc := range all {
		if !e.Selects(cc) || cc.Spec.AvailabilityMode == extension.Unavailable {
			continue
		}
		s := c.served[cc.UID]
		if s == nil {
			return olmv1.Choice{}, fmt.Errorf("error walking catalogs: error getting package %q from catalog %q: catalog %[2]q is not being served", filter.PackageName, cc.Name)
		}
		catalogs = append(catalogs, olmv1.Catalog{Catalog: s.content, Name: cc.Name, Priority: cc.Spec.Priority})
	}
	return olmv1.Resolve(filter, installed, catalogs)
}

// setDeprecations says what the catalog that a bundle was resolved from says of the package, the channels and the installed bundle.
func (c conditions) setDeprecations(filter extension.Filter, installed string, content catalog.Catalog, isResolved bool) {
	messages := map[string][]string{}
	for _, all := range content.Deprecations {
		for _, d := range all.Entries {
			isOthers := all.Package != filter.PackageName ||
				d.Reference.Schema == catalog.ChannelSchema && len(filter.Channels) > 0 && !slices.Contains(filter.Channels, d.Reference.Name) ||
				d.Reference.Schema == catalog.BundleSchema && d.Reference.Name != installed
			if !isOthers {
				messages[d.Reference.Schema] = append(messages[d.Reference.Schema], d.Message)
			}
		}
	}
	pkg, channel, bundle := messages[catalog.PackageSchema], messages[catalog.ChannelSchema], messages[catalog.BundleSchema]
	for _, condition := range []struct {
		prefix   string
		messages []string
	}{{"", slices.Concat(pkg, channel, bundle)}, {"Package", pkg}, {"Channel", channel}, {"Bundle", bundle}} {
		kind := condition.prefix + extension.Deprecated
		switch {
		case condition.prefix == "Bundle" && installed == "":
			c.set(kind, metav1.ConditionUnknown, "Absent", "no bundle installed yet")
		case !isResolved:
			c.set(kind, metav1.ConditionUnknown, "DeprecationStatusUnknown", "deprecation status unknown: catalog data unavailable")
		case len(condition.messages) > 0:
			c.set(kind, metav1.ConditionTrue, extension.Deprecated, strings.Join(condition.messages, "\n"))
		default:
			c.set(kind, metav1.ConditionFalse, "NotDeprecated", strings.TrimSpace(strings.ToLower(condition.prefix)+" not deprecated"))
		}
	}
}
